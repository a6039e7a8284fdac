"""Who is calling, from a request's headers."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from agentguard.evidence import Keys
from agentguard.types import Context

OURS = "x-agentguard-"
_CREDENTIALS = "authorization x-api-key api-key x-goog-api-key x-litellm-api-key".split()
_SESSIONS = {"claude-code": "x-claude-code-session-id", "codex": "session-id"}
_SUB_AGENTS = ("x-claude-code-agent-id", "x-openai-subagent", "x-codex-parent-thread-id")


class Caller(NamedTuple):
    owner: str
    """A keyed digest of the API key and the user. Nothing is shared between two owners' conversations."""
    conversation: str | None
    """The id that follows from the client's own name for the conversation, if it gave one."""
    context: Context


def coding_agent(headers: Mapping[str, str]) -> str | None:
    """The name of the host, as its hook has it."""
    if headers.get("user-agent", "").startswith("claude-cli/"):
        return "claude-code"
    return "codex" if headers.get("originator", "").lower().startswith("codex") else None


def is_sub_agent(headers: Mapping[str, str]) -> bool:
    return any(name in headers for name in _SUB_AGENTS)


def identify(headers: Mapping[str, str], option: Callable[[str], Any], keys: Keys) -> Caller:
    host = coding_agent(headers)
    key = keys.digest(ascii([headers.get(name) for name in _CREDENTIALS]).encode())
    user = headers.get(f"{OURS}user") or (None if host else _named_user(option))
    tenant = headers.get(f"{OURS}tenant")
    owner = keys.digest(ascii((key, user, tenant)).encode())[:32]
    name = headers.get(f"{OURS}conversation") or (host and headers.get(_SESSIONS[host]))
    context = Context(
        agent=host, user=user or f"key-{key[:12]}", role=headers.get(f"{OURS}role"), tenant=tenant
    )
    return Caller(owner, f"{name}@{owner[:16]}" if name else None, context)


def _named_user(option: Callable[[str], Any]) -> str | None:
    """The APIs' own fields for the end user."""
    metadata = option("metadata")
    named = (
        option("user")
        or option("safety_identifier")
        or (isinstance(metadata, dict) and metadata.get("user_id"))
    )
    return str(named) if named else None
