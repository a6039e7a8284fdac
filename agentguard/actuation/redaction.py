"""Redaction is the last step of a call that ran. The work is done in `agentguard.secrets`."""

from agentguard.secrets import redact

__all__ = ["redact"]
