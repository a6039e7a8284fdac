"""Ask the client's user about a held call, in an elicitation form."""

from typing import Any

import mcp_types as types

from agentguard.conversation import Conversation
from agentguard.firewall import Firewall
from agentguard.integrations.mcp.asking import RequestingClient
from agentguard.types import Answer, Verdict

_APPROVE = {"type": "boolean", "title": "Run this call", "default": False}
_NOTE = {"type": "string", "title": "A note, which the agent gets if you say no"}
_SCOPES = {"once": "Only this call", "conversation": "For this conversation", "always": "Always"}


async def ask_person(
    caller: RequestingClient, firewall: Firewall, verdict: Verdict, conversation: Conversation
) -> Answer | None:
    """The person's answer. A question that was dismissed has none, and leaves the call waiting."""
    offered = {offer.scope for offer in firewall.approvals.get(verdict.approval or "").offers}
    message = firewall.questions.ask(verdict, conversation)
    form = types.ElicitRequestFormParams(message=message, requested_schema=_form(offered))
    reply = await caller.ask(types.ElicitRequest(params=form))
    if reply is None or reply.action == "cancel":
        return None
    content = (reply.content or {}) if reply.action == "accept" else {}
    approved, note = content.get("approve") is True, content.get("note")
    remember = next((scope for scope in offered if approved and scope == content.get("remember")), None)
    reason = note if isinstance(note, str) else ""
    return Answer(approved, how="mcp", reason=reason, remember=remember, vouched=True)


def _form(offered: set[Any]) -> dict[str, Any]:
    fields: dict[str, Any] = {"approve": _APPROVE}
    if offered:
        choices = [
            {"const": key, "title": text} for key, text in _SCOPES.items() if key in {"once", *offered}
        ]
        fields["remember"] = {"type": "string", "title": "Allow", "oneOf": choices, "default": "once"}
    return {"type": "object", "properties": fields | {"note": _NOTE}, "required": ["approve"]}
