"""Whose question a yes answers.

Pydantic AI has one flag for a yes to anybody's question. So ours is noted on the model's response, and
travels with the history to whichever process resumes the run.
"""

from typing import Any, Literal

import msgspec
from pydantic_ai import RunContext
from pydantic_ai.messages import ModelResponse

from agentguard.errors import InputError
from agentguard.types import Answer

_ASKED = "agentguard_asked"


class _Details(msgspec.Struct):
    """What the application may put in a call's `metadata` when it answers."""

    by: str | None = None
    reason: str = ""
    remember: Literal["conversation", "always"] | None = None


def note_question(ctx: RunContext[Any]) -> None:
    if response := _response(ctx):
        marks = response.metadata or {}
        response.metadata = {**marks, _ASKED: [*marks.get(_ASKED, ()), ctx.tool_call_id]}


def read_answer(ctx: RunContext[Any]) -> Answer:
    """The yes that the run was resumed with."""
    given = ctx.tool_call_metadata
    try:
        details = msgspec.convert(given.get("agentguard", {}) if isinstance(given, dict) else {}, _Details)
    except msgspec.ValidationError as error:
        raise InputError(f"An approval's `agentguard` metadata cannot be read: {error}.") from None
    response = _response(ctx)
    asked = (response.metadata or {}).get(_ASKED, ()) if response else ()
    return Answer(
        True, how="pydantic-ai", vouched=ctx.tool_call_id in asked, **msgspec.structs.asdict(details)
    )


def _response(ctx: RunContext[Any]) -> ModelResponse | None:
    """The response that made the current call."""
    return next((message for message in reversed(ctx.messages) if isinstance(message, ModelResponse)), None)
