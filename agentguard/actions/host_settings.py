"""Edits of Claude Code's settings, judged by what they change. The same file holds AgentGuard's hook."""

import json
import os
import re
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from agentguard.actions.vocabulary import words
from agentguard.types import Action, Step
from agentguard.types.steps import Risk

_SETTINGS = re.compile(r"/\.claude/settings(?:\.local)?\.json$")
_COSMETIC = words("$schema model theme language attribution includeCoAuthoredBy alwaysThinkingEnabled")
_RUN = words("hooks statusLine")
_POWERS = _RUN | words("permissions enabledPlugins enabledMcpjsonServers")
"""A person may agree to these. Any other key, such as `env` or `disableAllHooks`, might turn the guard off."""
_LARGEST = 1 << 20


def judge_edit(step: Step, action: Action) -> Step:
    """An edit that leaves the guard's hook as it is passes, or is held, where any other is blocked."""
    if step.risk is not Risk.GUARD_TAMPER or not _SETTINGS.search(step.subject):
        return step
    try:
        text = _read(step.subject)
        before, after = json.loads(text or "{}"), json.loads(_edited(text, action))
        changed = {key for key in {*before, *after} if before.get(key) != after.get(key)}
        if not changed <= _COSMETIC | _POWERS or _own_hooks(before) != _own_hooks(after):
            return step
        if _only_denies_more(before.get("permissions", {}), after.get("permissions", {})):
            changed.discard("permissions")
    except (OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return step
    if changed <= _COSMETIC:
        return replace(step, risk=None)
    return replace(step, risk=Risk.AGENT_HOOKS if changed <= _COSMETIC | _RUN else Risk.GRANT)


def _read(path: str) -> str:
    if not os.path.lexists(path):
        return ""
    if not os.path.isfile(path) or os.path.getsize(path) > _LARGEST:
        raise ValueError
    return Path(path).read_text("utf-8")


def _edited(text: str, action: Action) -> str:
    arguments = action.arguments
    if action.tool == "Write":
        return str(arguments["content"])
    for edit in {"Edit": [arguments], "MultiEdit": arguments.get("edits", [])}[action.tool]:
        if edit["old_string"] not in text:  # the host may still find something like it
            raise ValueError
        text = text.replace(edit["old_string"], edit["new_string"], -1 if edit.get("replace_all") else 1)
    return text


def _own_hooks(settings: dict[str, Any]) -> dict[str, list[Any]]:
    """Each event's groups that run AgentGuard, with their matchers."""
    own = {
        event: [group for group in groups if "agentguard" in json.dumps(group).lower()]
        for event, groups in settings.get("hooks", {}).items()
    }
    return {event: groups for event, groups in own.items() if groups}


def _only_denies_more(before: dict[str, Any], after: dict[str, Any]) -> bool:
    return all(
        isinstance(after.get(key, []), list)
        and {*before.get(key, ())} <= {*map(str.strip, after.get(key, ()))}
        if key in ("deny", "ask")
        else before.get(key) == after.get(key)
        for key in {*before, *after}
    )
