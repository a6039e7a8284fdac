"""A firewall for AI agents' tool calls.

Names load on first use, so that a hook process pays only for what it touches.
"""

TYPE_CHECKING = False  # importing `typing` costs a hook several milliseconds
if TYPE_CHECKING:
    from agentguard.conversation import Conversation
    from agentguard.errors import AgentGuardError
    from agentguard.evidence import Store, user_store
    from agentguard.firewall import Firewall
    from agentguard.policy import Policy
    from agentguard.types import Answer, Context, Decision, Finding, Outcome, Refused, ToolCall, Verdict

__version__ = "0.2.0"
__all__ = [
    "AgentGuardError",
    "Answer",
    "Context",
    "Conversation",
    "Decision",
    "Finding",
    "Firewall",
    "Outcome",
    "Policy",
    "Refused",
    "Store",
    "ToolCall",
    "Verdict",
    "user_store",
]

_HOMES = {
    "AgentGuardError": "errors",
    "Answer": "types",
    "Context": "types",
    "Conversation": "conversation",
    "Decision": "types",
    "Finding": "types",
    "Firewall": "firewall",
    "Outcome": "types",
    "Policy": "policy",
    "Refused": "types",
    "Store": "evidence",
    "ToolCall": "types",
    "Verdict": "types",
    "user_store": "evidence",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'agentguard' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"agentguard.{_HOMES[name]}"), name)
