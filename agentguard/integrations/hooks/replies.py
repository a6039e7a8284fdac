"""What each host wants to read on a hook's stdout. This file must load when nothing else can."""

import json
from contextlib import suppress
from typing import Any

from agentguard.integrations.hooks.client import Reply

Output = dict[str, object]
WATCHING = "AgentGuard is only watching: nothing is enforced. `agentguard report` shows what it would hold."
RESULT_FIELDS = ("tool_response", "tool_output", "result_json", "output")
_REPLACING = {"codex": "block", "gemini": "deny"}
"""The `decision` whose `reason` takes the place of a result."""
_SHAPE = ("type", "mode", "kind", "status", "filePath")


def allowance(host: str) -> Output:
    """Only Cursor is told. Elsewhere, saying "allow" would skip the user's own permission prompt."""
    return {"permission": "allow"} if host == "cursor" else {}


def denial(host: str, reason: str) -> Output:
    if host == "cursor":
        return {"permission": "deny", "user_message": reason, "agent_message": reason}
    if host == "gemini":
        return {"decision": "deny", "reason": reason}
    return _permission("deny", reason)


def question(words: str) -> Output:
    return _permission("ask", words)


def notice(host: str, words: str) -> Output:
    """Words that the host shows to the user, and not to the model."""
    return {"user_message" if host == "cursor" else "systemMessage": words} if words else {}


def replacement(host: str, shown: Any) -> Output:
    """Show the model this in place of a tool's result."""
    if decision := _REPLACING.get(host):
        body = shown.get("llmContent", shown) if isinstance(shown, dict) else shown
        text = body if isinstance(body, str) else json.dumps(body, ensure_ascii=False)
        return {"decision": decision, "reason": f"The call ran. Its redacted result:\n{text}"}
    if host == "cursor":
        with suppress(TypeError, ValueError):
            shown = json.loads(shown)
        return {"updated_mcp_tool_output": shown}
    return {"hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": shown}}


def withholding(host: str, result: Any, reason: str) -> Reply:
    if host == "deepseek":  # its plugin withholds a result on any failure
        return 2, "", reason + "\n"
    return reply(host, replacement(host, _blank(result, reason) if host == "claude-code" else reason), reason)


def reply(host: str, output: Output, remark: str = "") -> Reply:
    """Cursor may take silence for a failure."""
    return 0, json.dumps(output) + "\n" if output or host == "cursor" else "", remark and remark + "\n"


def failure(host: str, payload: bytes, cause: str, *, watching: bool = False) -> Reply:
    """Withhold a result, and block anything else with status 2. While watching, only say what went wrong."""
    fields: dict[str, Any] = {}
    with suppress(ValueError, TypeError, RecursionError):
        fields = dict(json.loads(payload))
    host = "cursor" if "cursor_version" in fields else host
    if watching:
        return reply(host, allowance(host), f"AgentGuard is only watching, and could not check this. {cause}")
    for field in fields.keys() & RESULT_FIELDS:
        reason = f"The call ran, but AgentGuard could not check its result, and withheld it. {cause}"
        return withholding(host, fields[field], reason)
    reason = f"AgentGuard could not check this, and denied it. {cause}"
    return 2, json.dumps(denial(host, reason)) + "\n", reason + "\n"


def _permission(decision: str, reason: str) -> Output:
    fields = {"permissionDecision": decision, "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **fields}}


def _blank(value: Any, reason: str, key: str = "") -> Any:
    """The same shape with no text, since Claude Code ignores a replacement of any other shape."""
    if isinstance(value, dict):
        return {name: _blank(item, reason, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_blank(item, reason) for item in value[:1]]
    return reason if isinstance(value, str) and value and key not in _SHAPE else value
