"""What each host wants to read on a hook's stdout. This file must load when nothing else can."""

import json

from agentguard.integrations.hooks.client import Reply

Output = dict[str, object]


def denial(host: str, reason: str) -> Output:
    if host == "cursor":
        return {"permission": "deny", "user_message": reason, "agent_message": reason}
    if host == "gemini":
        return {"decision": "deny", "reason": reason}
    return permission("deny", reason)


def permission(decision: str, reason: str) -> Output:
    fields = {"permissionDecision": decision, "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **fields}}


def reply(output: Output, remark: str = "") -> Reply:
    return 0, json.dumps(output) + "\n" if output else "", remark and remark + "\n"


def failure(host: str, cause: str) -> Reply:
    """Status 2 blocks in every host, whichever event this was."""
    reason = f"AgentGuard could not check this, and denied it. {cause}"
    return 2, json.dumps(denial(host, reason)) + "\n", reason + "\n"
