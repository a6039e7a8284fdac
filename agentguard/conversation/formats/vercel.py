"""The Vercel AI SDK's model messages and UI messages."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from agentguard.conversation.formats import blocks
from agentguard.conversation.formats.blocks import Block, Piece, Reader, as_list, as_object, each
from agentguard.errors import InputError
from agentguard.types import Result

_OUTPUTS = ("text", "json", "content", "error-text", "error-json", "execution-denied")
_WAITING = "input-streaming input-available approval-requested approval-responded call partial-call".split()


def _call(part: Block) -> list[Piece]:
    return [blocks.call(part.get("toolName"), part.get("input", part.get("args")), part.get("toolCallId"))]


def _result(part: Block) -> list[Piece]:
    content, failed = part.get("result"), bool(part.get("isError"))  # before version 5
    if "output" in part:
        output = as_object(part["output"], "A result's `output`")
        if output.get("type") not in _OUTPUTS:
            raise InputError(f"A result's `output.type` must be one of {', '.join(_OUTPUTS)}.")
        content, failed = output.get("value", output.get("reason")), output["type"] in _OUTPUTS[3:]
    return [blocks.result(content, part.get("toolCallId"), part.get("toolName"), failed=failed)]


def _invocation(part: Block) -> list[Piece]:
    """In a UI message, one part holds a call and its result."""
    if "toolInvocation" in part:
        part = as_object(part["toolInvocation"], "`toolInvocation`")
    kind, state = str(part.get("type")), part.get("state")
    name = part.get("toolName") if kind in ("dynamic-tool", "None") else kind.removeprefix("tool-")
    given = next((part[key] for key in ("input", "args", "rawInput") if part.get(key) is not None), None)
    call = blocks.call(name, given, part.get("toolCallId"))
    if state in ("output-available", "result"):
        return [call, blocks.result(part.get("output", part.get("result")), call.id, name)]
    if state in ("output-error", "output-denied"):
        return [call, blocks.result(part.get("errorText"), call.id, name, failed=True)]
    if state not in _WAITING:
        raise InputError("A tool part's `state` is not one that the AI SDK writes.")
    return [call]


def find_reader(part: Block) -> Reader | None:
    """For the UI parts whose type holds a name of the application's own."""
    kind = part["type"]
    if kind.startswith("tool-") and "state" in part:
        return _invocation
    return blocks.attached if kind.startswith("data-") else None


def older_parts(message: Block) -> Iterator[Block]:
    """What UI messages kept beside their content before version 5."""
    if not message.get("parts"):
        for invocation in as_list(message.get("toolInvocations"), "`toolInvocations`"):
            yield {"type": "tool-invocation", "toolInvocation": invocation}
    if message.get("experimental_attachments"):
        yield {"type": "file"}


def starts_step(part: Any) -> bool:
    return isinstance(part, Mapping) and part.get("type") == "step-start"


def calls_first(step: Sequence[Piece]) -> list[Piece]:
    """The model made all the calls of a step before it saw any of their results."""
    return sorted(step, key=lambda piece: isinstance(piece, Result))


BLOCKS: dict[str, Reader] = {
    "tool-call": _call,
    "tool-result": _result,
    **each("dynamic-tool tool-invocation", _invocation),
    **each("source source-url source-document", blocks.attached),
    **each("step-start redacted-reasoning tool-approval-request tool-approval-response", blocks.nothing),
}
