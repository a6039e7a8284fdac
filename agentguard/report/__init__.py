"""What was held and why, the policy lines that would quiet it, and what a changed policy would flip."""

from agentguard.report.groups import Report, summarise
from agentguard.report.page import as_html
from agentguard.report.sources import from_recordings, from_store
from agentguard.report.text import as_text

__all__ = ["Report", "as_html", "as_text", "from_recordings", "from_store", "summarise"]
