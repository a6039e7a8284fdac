"""Asking a person through LangGraph's `interrupt`."""

import json
from hashlib import sha256
from typing import Any, Literal

import msgspec
from langgraph._internal._constants import CONFIG_KEY_CHECKPOINTER, CONFIG_KEY_SCRATCHPAD
from langgraph.config import get_config
from langgraph.types import interrupt

from agentguard.types import ToolCall, Verdict

HOW = 'Resume with {"ticket": this ticket, "type": "approve" | "reject" | "edit"}.'


class Edit(msgspec.Struct):
    args: dict[str, Any]
    name: str | None = None


class Answer(msgspec.Struct):
    ticket: str
    type: Literal["approve", "reject", "edit"]
    edited_action: Edit | None = None
    message: str = ""


def can_ask() -> bool:
    return get_config()["configurable"].get(CONFIG_KEY_CHECKPOINTER) is not None


def was_answered(call: ToolCall) -> bool:
    """`interrupt` cannot look without asking, and an answer must be read even if the call is no longer held."""
    pad = get_config()["configurable"].get(CONFIG_KEY_SCRATCHPAD)
    values = [*pad.resume, pad.get_null_resume(False)] if pad else []
    return any(value is not None and isinstance(_read(value, call), Answer) for value in values)


def ask(call: ToolCall, verdict: Verdict | None) -> Answer:
    """Raises LangGraph's interrupt until this very call has a clear answer."""
    request = {
        "type": "tool_approval",
        "ticket": _ticket(call),
        "tool_call_id": call.id,
        "name": call.name,
        "args": call.arguments,
        "description": "" if verdict is None else verdict.explain(),
    }
    while isinstance(answer := _read(interrupt(request), call), str):
        request = {**request, "error": f"{answer} {HOW}"}
    return answer


def _read(value: Any, call: ToolCall) -> Answer | str:
    """The answer, or what is wrong with it."""
    try:
        answer = msgspec.convert(value, Answer)
    except msgspec.ValidationError as error:
        return f"{error}."
    edit = answer.edited_action
    if answer.ticket != _ticket(call):
        return "That answer was for another call, or for other arguments."
    if answer.type == "edit" and (edit is None or edit.name not in (None, call.name)):
        return 'An edit needs "edited_action": {"args": ...}, and cannot change the tool.'
    return answer


def _ticket(call: ToolCall) -> str:
    """It binds an answer to the call's id, tool and arguments, in any process."""
    spelled = json.dumps([call.name, call.arguments], sort_keys=True, default=repr)
    return f"{call.id}:{sha256(spelled.encode()).hexdigest()[:32]}"
