"""Finding secrets in text, and the mark that stands in for one."""

from agentguard.secrets.scan import MARKER, Secret, find_secrets, mark, surely_clean

__all__ = ["MARKER", "Secret", "find_secrets", "mark", "surely_clean"]
