"""OpenTelemetry's GenAI conventions: message parts, and the spans that carry them."""

from collections.abc import Iterator, Mapping
from typing import Any

from agentguard.conversation.formats import blocks
from agentguard.conversation.formats.blocks import Block, Piece, Reader, as_list, as_object, each
from agentguard.conversation.formats.openai_chat import read_call
from agentguard.errors import InputError
from agentguard.files import parse_json

_FIELDS = {
    "gen_ai.system_instructions": "system",
    "gen_ai.input.messages": "messages",
    "gen_ai.output.messages": "output",
    "gen_ai.tool.definitions": "tools",
}


def _response(part: Block) -> list[Piece]:
    content = part.get("response", part.get("result"))
    return [blocks.result(content, part.get("id"), part.get("name"), prose=bool(part.get("builtin")))]


def _hosted_call(part: Block) -> list[Piece]:
    return [
        read_call({"arguments": part["server_tool_call"], **part} if "server_tool_call" in part else part)
    ]


def _hosted_response(part: Block) -> list[Piece]:
    return [blocks.result(part.get("server_tool_call_response"), part.get("id"), prose=True)]


def request_of(span: Block) -> Block | None:
    """What a span, a log record or their bare attributes say of a request. None if they hold no messages."""
    attributes = span.get("attributes", span)
    if isinstance(attributes, list):
        attributes = _plain({"kvlistValue": {"values": attributes}})
    if not isinstance(attributes, Mapping) or _FIELDS.keys().isdisjoint(attributes):
        return None
    return {field: _parsed(attributes[key], key) for key, field in _FIELDS.items() if key in attributes}


def spans_of(export: Block) -> Iterator[Block]:
    """The spans or log records of an OTLP export."""
    for outer, middle, inner in (
        ("resourceSpans", "scopeSpans", "spans"),
        ("resourceLogs", "scopeLogs", "logRecords"),
    ):
        for resource in _objects(export, outer):
            for scope in _objects(resource, middle):
                yield from _objects(scope, inner)


def _objects(holder: Block, key: str) -> list[Block]:
    return [as_object(item, f"Each of `{key}`") for item in as_list(holder.get(key), f"`{key}`")]


def _parsed(value: Any, key: str) -> Any:
    try:
        return parse_json(value) if isinstance(value, str) else value
    except ValueError:
        raise InputError(f"`{key}` is not valid JSON. The exporter may have cut it short.") from None


def _plain(typed: Any) -> Any:
    """OTLP wraps each value in an object that names its type."""
    for kind, value in as_object(typed or {}, "An attribute's value").items():
        if kind == "kvlistValue":
            pairs = _objects(as_object(value, f"`{kind}`"), "values")
            return {str(pair.get("key")): _plain(pair.get("value")) for pair in pairs}
        if kind == "arrayValue":
            return [*map(_plain, _objects(as_object(value, f"`{kind}`"), "values"))]
        return parse_json(value) if kind == "intValue" and isinstance(value, str) else value
    return None


BLOCKS: dict[str, Reader] = {
    "tool_call": lambda part: [read_call(part)],
    "tool_call_response": _response,
    "server_tool_call": _hosted_call,
    "server_tool_call_response": _hosted_response,
    **each("blob uri binary image-url audio-url video-url document-url", blocks.unseen),
}
