"""An agent that drives the user's browser must not answer its own question in the console that is open there."""

import re

from agentguard.conversation import Conversation
from agentguard.conversation.history import Exchange
from agentguard.types import Action, Context, Finding
from agentguard.types.steps import Risk

_BROWSER = re.compile("browser|playwright|puppeteer|chrom(?:e|ium)|firefox", re.IGNORECASE)
_LEAVES = re.compile("navigate|close|tabs|(?:new|list|select)_page", re.IGNORECASE)
_TITLE = "AgentGuard console"
_REASON = "The browser shows AgentGuard's console, which only a person may use. Go to another page first."


def is_browser(tool: str) -> bool:
    return bool(_BROWSER.search(tool))


def keep_out_of_console(action: Action, context: Context, conversation: Conversation) -> Finding | None:
    """Goes by the latest browser result that gives a page's title."""
    if not is_browser(action.tool) or _LEAVES.search(action.tool):
        return None
    for _, entry in reversed(conversation.history.entries):
        if isinstance(entry, Exchange) and is_browser(entry.call.name):
            if _TITLE in entry.text:
                return Finding("policy", Risk.GUARD_TAMPER.value, _REASON, "deny")
            if "title" in entry.text.lower() or _LEAVES.search(entry.call.name):
                break
    return None
