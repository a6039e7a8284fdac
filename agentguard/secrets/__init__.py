"""Finding secrets in text, and replacing them with a mark."""

from agentguard.secrets.redaction import redact, withheld
from agentguard.secrets.scan import MARKER, Secret, find_secrets, mark
from agentguard.secrets.values import is_placeholder, looks_random

__all__ = ["MARKER", "Secret", "find_secrets", "is_placeholder", "looks_random", "mark", "redact", "withheld"]
