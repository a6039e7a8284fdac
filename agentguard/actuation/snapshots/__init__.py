"""Snapshots of a workspace, taken before each call that may change it, and the ways to bring files back."""

from agentguard.actuation.snapshots.calls import save_before
from agentguard.actuation.snapshots.records import Change, Restored, Snapshot, SnapshotError, StoreStatus
from agentguard.actuation.snapshots.trash import Trash

__all__ = ["Change", "Restored", "Snapshot", "SnapshotError", "StoreStatus", "Trash", "save_before"]
