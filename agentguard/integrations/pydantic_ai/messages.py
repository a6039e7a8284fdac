"""Pydantic AI's messages and validated arguments, read for the firewall."""

from collections.abc import Collection, Iterator
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, SecretStr
from pydantic_ai import RunContext, ToolDefinition
from pydantic_ai import messages as m
from pydantic_core import to_jsonable_python

from agentguard.conversation.formats import UNSEEN
from agentguard.types import Event, Result, ToolCall, Turn


def read(ctx: RunContext[Any], message: m.ModelMessage) -> Iterator[Event]:
    if isinstance(message, m.ModelRequest) and message.instructions:
        yield Turn("system", message.instructions)
    after_tool = False
    for part in message.parts:
        if isinstance(part, m.UserPromptPart):
            # What a tool gives as `ToolReturn.content` arrives as a user prompt too, after its result.
            yield from _read_prompt(part.content, not after_tool or part.content == ctx.prompt)
        elif isinstance(part, m.BaseToolReturnPart):
            after_tool |= part.tool_name not in ctx.output_tools
            failed = part.outcome != "success"
            yield Result(part.model_response_str(), part.tool_call_id, prose=failed, failed=failed)
        elif isinstance(part, m.RetryPromptPart) and part.tool_name:
            yield Result(part.content, part.tool_call_id, prose=True, failed=True)
        elif isinstance(part, m.BaseToolCallPart):
            yield ToolCall(part.tool_name, part.args or {}, part.tool_call_id)
        elif isinstance(part, m.TextPart):
            yield Turn("assistant", part.content)
        elif isinstance(part, m.SpeechPart):
            yield Turn(part.speaker, part.transcript or "")
        elif isinstance(part, m.SystemPromptPart):
            yield Turn("system", part.content)
        elif isinstance(part, m.CapabilityPart | m.InstructionDeltaPart | m.CompactionPart):
            yield from _read_added(part)


def _read_prompt(content: Any, users_own: bool) -> Iterator[Event]:
    words = []
    for item in [content] if isinstance(content, str) else content:
        text = item.content if isinstance(item, m.TextContent) else item
        marks = item.metadata if isinstance(item, m.TextContent) else None
        if not isinstance(text, str):
            if not isinstance(item, m.CachePoint):
                yield Result(UNSEEN, prose=True)
        elif users_own and not (isinstance(marks, dict) and marks.get("retrieved")):
            words.append(text)
        else:
            yield Result(text, prose=True)
    if words:
        yield Turn("user", "\n".join(words))


def _read_added(part: Any) -> Iterator[Event]:
    content = getattr(part, "content", None)
    if isinstance(content, str) and isinstance(getattr(part, "source", None), m.OperatorSource):
        yield Turn("system", content)
    elif content:
        yield Result(content, prose=True)


def spell_arguments(
    arguments: dict[str, Any], tool: ToolDefinition, ruled: Collection[str]
) -> dict[str, Any]:
    """What will run, under the schema's names. A default is the application's, so only a rule needs it."""
    properties = tool.parameters_json_schema.get("properties", {})
    plain: dict[str, Any] = _plain(arguments)
    if len(plain) == 1 and plain.keys().isdisjoint(properties):
        (only,) = arguments.values()
        if not isinstance(only, str | list) and isinstance(inner := _plain(only), dict):
            plain = inner  # a lone model's fields are the tool's arguments
    return {name: v for name, v in plain.items() if name in ruled or not _is_default(v, properties.get(name))}


def _is_default(value: Any, schema: Any) -> bool:
    return isinstance(schema, dict) and "default" in schema and schema["default"] == value


def _plain(value: Any) -> Any:
    """A model's own serialisers are passed over: they can hide a field that the tool still gets."""
    if isinstance(value, BaseModel) and not value.__pydantic_root_model__:
        fields = type(value).model_fields
        return {(name in fields and fields[name].alias) or name: _plain(item) for name, item in value}
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_plain(item) for item in value]
    if isinstance(value, SecretStr):
        return value.get_secret_value()
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return to_jsonable_python(value, fallback=str)
