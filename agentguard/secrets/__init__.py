"""Finding secrets in text, and replacing them with a mark."""

from agentguard.secrets.redaction import redact, withheld
from agentguard.secrets.scan import MARKER, Secret, find_secrets, mark

__all__ = ["MARKER", "Secret", "find_secrets", "mark", "redact", "withheld"]
