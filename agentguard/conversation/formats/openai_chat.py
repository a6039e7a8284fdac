"""OpenAI's Chat Completions."""

from typing import Any

from agentguard.conversation.formats import blocks
from agentguard.conversation.formats.blocks import Block, as_list, as_object, each
from agentguard.types import Result, ToolCall

BLOCKS = {
    "text": blocks.words,
    "refusal": blocks.nothing,
    **each("image_url input_audio file", blocks.unseen),
}


def read_calls(message: Block) -> list[ToolCall]:
    older = [message["function_call"]] if message.get("function_call") else []
    return [read_call(call) for call in (*as_list(message.get("tool_calls"), "`tool_calls`"), *older)]


def read_call(call: Any) -> ToolCall:
    """Also reads the flat calls of the Responses API, LangChain and OpenTelemetry."""
    call = as_object(call, "A tool call")
    id = call.get("call_id", call.get("id"))
    if call.get("custom"):
        custom = as_object(call["custom"], "A tool call's `custom`")
        return blocks.call(custom.get("name"), {"input": custom.get("input")}, id)
    function = as_object(call.get("function") or call, "A tool call's `function`")
    given = next((function[key] for key in ("arguments", "args", "input") if key in function), None)
    return blocks.call(function.get("name"), given, id)


def read_result(message: Block) -> Result:
    failed = message.get("is_error") is True or message.get("status") == "error"
    return blocks.result(
        message.get("content"), message.get("tool_call_id"), message.get("name"), failed=failed
    )
