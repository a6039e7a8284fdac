"""One message, in any format, as events."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from agentguard.conversation.formats import (
    anthropic,
    bedrock,
    gemini,
    langchain,
    openai_chat,
    opentelemetry,
    responses,
    vercel,
)
from agentguard.conversation.formats.blocks import Block, Piece, as_object
from agentguard.errors import InputError
from agentguard.types import Event, Result, ToolCall, Turn

_BY_TYPE = {
    **responses.ITEMS,  # LangChain keeps them among a message's blocks
    **responses.BLOCKS,
    **openai_chat.BLOCKS,
    **anthropic.BLOCKS,
    **gemini.BLOCKS,
    **vercel.BLOCKS,
    **opentelemetry.BLOCKS,
    **langchain.BLOCKS,
}
_BY_KEY = {**gemini.PARTS, **bedrock.PARTS}
_SPEAKERS: dict[str, Any] = {
    "user": "user",
    "system": "system",
    "developer": "system",
    "assistant": "assistant",
    "model": "assistant",
    "tool": "tool",
    "function": "tool",
}
_RESULT_BLOCKS = ("tool-result", "tool-approval-response", "tool_result")
_BODIES = frozenset(
    {"content", "parts", "tool_calls", "function_call", "toolInvocations", "refusal", "audio"}
)
_KNOWN = _BODIES | {"role", "tool_call_id"}


class Events(tuple[Event, ...]):
    """A message that has been read already. It goes wherever a message does."""


def read_messages(messages: Iterable[Any], first: int = 0) -> Iterator[list[Event]]:
    """The events of each message. An error names the message by its number."""
    for number, message in enumerate(messages, first):
        try:
            yield read_message(message)
        except InputError as error:
            raise InputError(f"Message {number}: {error}") from None


def read_message(message: Any) -> list[Event]:
    """Raises `InputError` for anything in it that is not understood."""
    if isinstance(message, Events):
        return list(message)
    message = as_object(message, "A message")
    if isinstance(kind := message.get("type"), str) and kind != "message":
        if kind in responses.ITEMS:
            return _events("assistant", responses.ITEMS[kind](message))
        message = langchain.as_chat(message) or message
    speaker = _speaker(message)
    if speaker == "tool" and not _holds_results(message):
        return [openai_chat.read_result(message)]
    calls = openai_chat.read_calls(message)
    pieces = _read_content(message)
    if calls and pieces:  # LangChain lists a call twice, and runs the one in `tool_calls`
        listed = {call.id for call in calls} - {None}
        pieces = [piece for piece in pieces if not (isinstance(piece, ToolCall) and piece.id in listed)]
    return _events("tool" if message.get("retrieved") else speaker, [*pieces, *calls])


def _speaker(message: Block) -> Any:
    role = message.get("role") or ("user" if "parts" in message else None)  # Gemini may leave it out
    speaker = "tool" if message.get("tool_call_id") else _SPEAKERS.get(str(role))
    if speaker is None:
        if role is None and message.get("type") not in (None, "message"):
            raise InputError(f"An item of type {_quoted(message['type'])} is not understood.")
        raise InputError("A message's `role` must be system, developer, user, assistant, model or tool.")
    for key in message.keys() - _KNOWN:
        lost = _BODIES.isdisjoint(message) and speaker != "tool" and key not in ("type", "id", "name")
        if message[key] and (lost or "call" in str(key).lower()):
            raise InputError(f"A message's field {_quoted(key)} is not understood.")
    return speaker


def _holds_results(message: Block) -> bool:
    """Whether a tool's message is a list of results, and not one result that happens to be a list."""
    if message.get("tool_call_id"):
        return False
    content = message.get("content")
    return "parts" in message or (
        isinstance(content, list)
        and any(isinstance(part, Mapping) and part.get("type") in _RESULT_BLOCKS for part in content)
    )


def _read_content(message: Block) -> list[Piece]:
    content = message.get("parts") or message.get("content") or ()
    parts = content if isinstance(content, list | tuple) else [content]
    steps: list[list[Piece]] = [[]]
    for number, part in enumerate([*parts, *vercel.older_parts(message)]):
        if isinstance(part, str):
            steps[-1].append(part)
        elif vercel.starts_step(part):
            steps.append([])
        else:
            try:
                steps[-1] += _read_block(as_object(part, "A content block"))
            except InputError as error:
                raise InputError(f"Block {number}: {error}") from None
    return steps[0] + [piece for step in steps[1:] for piece in vercel.calls_first(step)]


def _read_block(block: Block) -> Sequence[Piece]:
    if (kind := block.get("type")) is not None:
        if isinstance(kind, str) and (reader := _BY_TYPE.get(kind) or vercel.find_reader(block)):
            return reader(block)
        raise InputError(f"A block of type {_quoted(kind)} is not understood.")
    pieces: list[Piece] = []
    for key, value in block.items():  # Gemini and Bedrock name a block by its key
        if value is None or key in gemini.MARKS or key == "retrieved":
            continue
        if key == "text":
            pieces += gemini.read_text(block)
        elif key in _BY_KEY:
            pieces += _BY_KEY[key](as_object(value, f"`{key}`"))
        else:
            raise InputError(f"A block with the key {_quoted(key)} is not understood.")
    return pieces


def _events(speaker: Any, pieces: Sequence[Piece]) -> list[Event]:
    """A user's words are one turn, after the results and documents that came with them."""
    if speaker != "assistant" and len(pieces) > 1:
        pieces = sorted(pieces, key=lambda piece: isinstance(piece, str))
    events: list[Event] = []
    for is_text, run in groupby(pieces, lambda piece: isinstance(piece, str)):
        if not is_text:
            events += (piece for piece in run if not isinstance(piece, str))
        elif text := "\n".join(map(str, filter(None, run))):
            events.append(Result(text, prose=True) if speaker == "tool" else Turn(speaker, text))
    return events


def _quoted(name: object) -> str:
    return ascii(str(name)[:60])
