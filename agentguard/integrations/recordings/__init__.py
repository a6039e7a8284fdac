"""Recorded conversations and coding sessions: find them in files, and judge their calls."""

from agentguard.integrations.recordings.judging import Judge, NoCalls
from agentguard.integrations.recordings.reading import read_traces, recording_files

__all__ = ["Judge", "NoCalls", "read_traces", "recording_files"]
