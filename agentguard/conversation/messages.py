"""Moved to `formats`."""

from agentguard.conversation.formats import UNSEEN, read_message, result_content

__all__ = ["UNSEEN", "read_message", "result_content"]
