"""Snapshots that make a delete, or a git command that discards work, recoverable."""

from agentguard.actuation.snapshots.records import Restored, Snapshot, SnapshotError, Status
from agentguard.actuation.snapshots.trash import Trash

__all__ = ["Restored", "Snapshot", "SnapshotError", "Status", "Trash"]
