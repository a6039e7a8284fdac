"""LangChain's messages and tools, read for the firewall; and its tool results, written back."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

from langchain_core.messages import (
    AnyMessage,
    BaseMessage,
    RemoveMessage,
    ToolMessage,
    convert_to_messages,
)
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_function
from langgraph.types import Command
from pydantic.alias_generators import to_camel

from agentguard.conversation.formats import read_message, result_content
from agentguard.integrations.framework.boundary import Boundary
from agentguard.types import Event, ToolCall

UNANSWERED = "This call has no result: the conversation went on while it waited. Do not assume that it ran."


def read(message: Any) -> list[Event]:
    """Read a message, or anything that LangChain takes for one, such as a tuple."""
    (message,) = [message] if isinstance(message, BaseMessage) else convert_to_messages([message])
    return read_message(vars(message))


def define(tool: BaseTool) -> Mapping[str, Any]:
    """An MCP tool's hints are in its metadata, in snake case: under `mcp`, or else at the top."""
    hints = tool.metadata or {}
    if isinstance(mcp := hints.get("mcp"), Mapping):
        hints = mcp.get("tool", {}).get("annotations", {})
    return {**convert_to_openai_function(tool), "annotations": {to_camel(k): v for k, v in hints.items()}}


def messages_of(state: Any, key: str) -> Sequence[Any]:
    if isinstance(state, list):
        return state
    return (state.get(key) if isinstance(state, Mapping) else getattr(state, key, None)) or ()


def show(boundary: Boundary, call: ToolCall, output: Any, history: Sequence[Any], key: str) -> Any:
    """Observe what a tool gave back, which is a message, a Command, or a list of those."""
    observed = False

    def rewrite(message: BaseMessage) -> BaseMessage:
        nonlocal observed
        if isinstance(message, ToolMessage) and message.tool_call_id == call.id:
            observed, text = True, result_content(message.content)
            shown = boundary.observe(call, text, error=message.status == "error")
            if shown is text:
                return message
            content = shown if text is message.content else boundary.firewall.redact(message.content)
            return message.model_copy(update={"content": content})
        if isinstance(message, RemoveMessage) or any(_same(message, old) for old in history):
            return message
        marks = {**message.additional_kwargs, "retrieved": True}  # a tool cannot speak for the user
        return message.model_copy(
            update={"content": boundary.firewall.redact(message.content), "additional_kwargs": marks}
        )

    shown = map_messages(output, rewrite, key)
    if not observed:
        boundary.observe(call, "")
    return shown


def map_messages(output: Any, rewrite: Callable[[BaseMessage], BaseMessage], key: str) -> Any:
    if isinstance(output, list):
        return [map_messages(item, rewrite, key) for item in output]
    if not isinstance(output, Command):
        return rewrite(output)
    update = output.update
    if not (messages := messages_of(update, key)):
        return output
    listed: Any = messages if isinstance(messages, list) else [messages]  # as `add_messages` reads it
    new = [*map(rewrite, convert_to_messages(listed))]
    if isinstance(update, list | Mapping):
        return replace(output, update=new if isinstance(update, list) else {**update, key: new})
    twin = copy(update)
    object.__setattr__(twin, key, new)
    return replace(output, update=twin)


def _same(message: BaseMessage, old: Any) -> bool:
    """A handoff passes the whole history on."""
    return isinstance(old, BaseMessage) and (old.id, old.type, old.content) == (
        message.id,
        message.type,
        message.content,
    )


def answer_every_call(messages: list[AnyMessage]) -> list[AnyMessage]:
    """Providers refuse a history with an unanswered call, which new input during an interrupt leaves."""
    answered = {message.tool_call_id for message in messages if message.type == "tool"}
    mended: list[AnyMessage] = []
    for message in messages:
        mended.append(message)
        for call in message.tool_calls if message.type == "ai" else ():
            if call["id"] not in answered:
                mended.append(
                    ToolMessage(UNANSWERED, tool_call_id=call["id"], name=call["name"], status="error")
                )
    return mended
