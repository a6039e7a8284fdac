"""What a webhook is told of a held call. No argument, result or conversation text is in it."""

import json
import re
from collections.abc import Callable
from datetime import UTC, datetime
from html import escape
from typing import Any

from agentguard.actuation.held import HeldCall
from agentguard.evidence.record import Record
from agentguard.types import Decision

EVENTS = ("held", "blocked", "watched")
_HEADLINES = {
    "call.held": "AgentGuard is holding a call to {} for a person's answer.",
    "call.blocked": "AgentGuard blocked a call to {}.",
    "call.watched": "AgentGuard would have stopped a call to {}. It ran, in watch mode.",
}
_NOT_IN_A_NAME = re.compile(r"[^\w .:@+-]")
_MOST_FINDINGS = 10


def event_of(held: HeldCall) -> str:
    return "watched" if held.watched else "blocked" if held.verdict.decision is Decision.BLOCK else "held"


def announcement(record: Record, held: HeldCall, console: str) -> dict[str, Any]:
    findings = dict.fromkeys((f.layer, f.code, f.why) for f in held.verdict.findings)
    names = ("tool", "call_id", "conversation", "agent", "user", "tenant", "approval")
    return {
        "type": f"call.{event_of(held)}",
        "timestamp": datetime.fromtimestamp(held.time, UTC).isoformat(timespec="seconds"),
        "data": {
            "id": held.id,
            "url": f"{console.rstrip('/')}/console/#/call/{held.id}",
            "decision": held.verdict.decision,
            **{name: getattr(record, name) for name in names},
            "findings": [
                {"layer": layer, "code": code, "reason": reason}
                for layer, code, reason in list(findings)[:_MOST_FINDINGS]
            ],
        },
    }


def _for_slack(event: dict[str, Any]) -> str:
    """One `text`, which every Slack-compatible receiver shows."""
    call = event["data"]
    who = [f"{name} {_code(call[name])}" for name in ("user", "agent", "tenant") if call[name]]
    lines = [
        _HEADLINES[event["type"]].format(_code(call["tool"] or "?")),
        *(f"• {escape(finding['reason'], quote=False)}" for finding in call["findings"]),
        *([f"For {', '.join(who)}."] if who else []),
        f"<{escape(call['url'], quote=False)}|Open it in the console>",
    ]
    return json.dumps({"text": "\n".join(lines), "unfurl_links": False})


def _code(name: str) -> str:
    """A model chooses a tool's name, so a name can mention nobody and link nowhere."""
    return f"`{_NOT_IN_A_NAME.sub('?', name[:100])}`"


FORMATS: dict[str, Callable[[dict[str, Any]], str]] = {"json": json.dumps, "slack": _for_slack}
