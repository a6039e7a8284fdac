"""Asking a person through LangGraph's `interrupt`."""

import json
from hashlib import sha256
from typing import Any, Literal

import msgspec
from langgraph._internal._constants import CONFIG_KEY_CHECKPOINTER, CONFIG_KEY_SCRATCHPAD
from langgraph.config import get_config
from langgraph.types import interrupt

from agentguard.types import Answer, ToolCall

HOW = 'Resume with {"ticket": this ticket, "type": "approve" | "reject" | "edit"}.'


class Edit(msgspec.Struct):
    args: dict[str, Any]
    name: str | None = None


class Resume(msgspec.Struct):
    """The value with which the application resumes."""

    ticket: str
    type: Literal["approve", "reject", "edit"]
    edited_action: Edit | None = None
    message: str = ""
    by: str | None = None
    remember: Literal["conversation", "always"] | None = None


def can_ask() -> bool:
    return get_config()["configurable"].get(CONFIG_KEY_CHECKPOINTER) is not None


def was_answered(call: ToolCall) -> bool:
    """`interrupt` cannot look without asking, and an answer must be read even if the call is no longer held."""
    pad = get_config()["configurable"].get(CONFIG_KEY_SCRATCHPAD)
    values = [*pad.resume, pad.get_null_resume(False)] if pad else []
    return any(value is not None and isinstance(_read(value, call), Resume) for value in values)


def ask(call: ToolCall, question: str) -> tuple[ToolCall, Answer]:
    """Interrupt until this very call has a clear answer, and return that with the call as it was edited."""
    request = {
        "type": "tool_approval",
        "ticket": _ticket(call),
        "tool_call_id": call.id,
        "name": call.name,
        "args": call.arguments,
        "description": question,
    }
    while isinstance(given := _read(interrupt(request), call), str):
        request = {**request, "error": f"{given} {HOW}"}
    if given.type == "edit" and given.edited_action:
        call = ToolCall(call.name, given.edited_action.args, call.id)
    return call, Answer(
        given.type != "reject",
        by=given.by,
        how="langchain",
        reason=given.message,
        remember=given.remember,
        vouched=True,  # by the ticket
    )


def _read(value: Any, call: ToolCall) -> Resume | str:
    """The answer, or what is wrong with it."""
    try:
        answer = msgspec.convert(value, Resume)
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
