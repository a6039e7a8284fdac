"""OpenAI and Anthropic messages, read as events."""

from collections.abc import Mapping
from typing import Any

from agentguard.errors import InputError
from agentguard.types import Event, Result, ToolCall, Turn

_TEXT = ("text", "input_text", "output_text")
_SILENT = ("thinking", "redacted_thinking", "reasoning", "refusal")
_MEDIA = ("image", "image_url", "input_image", "audio", "input_audio", "file", "input_file")
_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use")
UNSEEN = "[An image, recording or file whose content cannot be read here.]"


def read_message(message: Any) -> list[Event]:
    message = _mapping(message, "A message")
    role, kind = message.get("role"), message.get("type")
    if role in ("tool", "function") or message.get("tool_call_id"):
        failed = message.get("is_error") is True or message.get("status") == "error"
        content = result_content(message.get("content"))
        return [Result(content, _id(message.get("tool_call_id")), _id(message.get("name")), failed)]
    if role in ("user", "assistant", "system", "developer"):
        events = _read_content("system" if role == "developer" else role, message.get("content"))
        if message.get("retrieved"):
            return [Result(e.text, prose=True) if isinstance(e, Turn) else e for e in events]
        calls = message.get("tool_calls") or (
            [message["function_call"]] if message.get("function_call") else []
        )
        if not isinstance(calls, list | tuple):
            raise InputError("A message's `tool_calls` must be a list.")
        return events + [_read_call(call) for call in calls]
    if kind == "function_call":
        return [_read_call(message)]
    if kind == "function_call_output":
        return [Result(result_content(message.get("output")), _id(message.get("call_id")))]
    if kind == "reasoning":
        return []
    raise InputError("A message's `role` must be system, developer, user, assistant or tool.")


def result_content(content: Any) -> Any:
    """Join a list of content blocks into text. Any other result is data, and stays as it is."""
    if isinstance(content, list) and content and all(_is_block(part) for part in content):
        return "\n".join(_text(part) if part["type"] in _TEXT else UNSEEN for part in content)
    return "" if content is None else content


def _read_content(role: Any, content: Any) -> list[Event]:
    if content is None or isinstance(content, str):
        return [Turn(role, content)] if content else []
    texts: list[str] = []
    events: list[Event] = []
    for part in content if isinstance(content, list | tuple) else [content]:
        block = {"type": "text", "text": part} if isinstance(part, str) else _mapping(part, "A content block")
        kind = str(block.get("type", "text"))
        if kind in _TEXT and not block.get("retrieved"):
            texts.append(_text(block))
        elif kind in _CALLS:
            events.append(ToolCall(block.get("name", ""), block.get("input", {}), _id(block.get("id"))))
        elif kind.endswith("tool_result"):
            result = result_content(block.get("content"))
            events.append(Result(result, _id(block.get("tool_use_id")), prose=bool(block.get("is_error"))))
        elif kind not in _SILENT:  # documents, search results and whatever comes next: not the user's words
            events.append(Result(UNSEEN if kind in _MEDIA else dict(block), prose=True))
    if text := "\n".join(texts):
        events.insert(0 if role == "assistant" else len(events), Turn(role, text))
    return events


def _read_call(call: Any) -> ToolCall:
    call = _mapping(call, "A tool call")
    function = _mapping(call.get("function") or call, "A tool call's `function`")
    arguments = function.get("arguments", function.get("args", {}))
    return ToolCall(function.get("name", ""), arguments, _id(call.get("call_id", call.get("id"))))


def _is_block(part: Any) -> bool:
    if not isinstance(part, Mapping):
        return False
    if part.get("type") in _TEXT:
        return isinstance(part.get("text", part.get("content")), str) and "id" not in part
    return part.get("type") in _MEDIA and any(key in part for key in ("source", "data", "image_url"))


def _text(block: Mapping[str, Any]) -> str:
    text = block.get("text", block.get("content")) or ""
    if not isinstance(text, str):
        raise InputError("A text block's `text` must be a string.")
    return text


def _id(value: Any) -> str | None:
    return None if value is None else str(value)


def _mapping(value: Any, what: str) -> Mapping[str, Any]:
    if hasattr(value, "model_dump"):  # the providers' SDK objects
        value = value.model_dump(exclude_none=True)
    if not isinstance(value, Mapping):
        raise InputError(f"{what} must be an object, not {type(value).__name__}.")
    return value
