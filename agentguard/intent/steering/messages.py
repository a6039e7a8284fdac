"""Chat messages, and the shapes that strict chat templates need them in."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from agentguard.actions.arguments import parse_arguments
from agentguard.conversation.formats import read_message, result_content
from agentguard.errors import InputError
from agentguard.types import ToolCall

Message = Mapping[str, Any]


def assistant_message(text: str, calls: Sequence[ToolCall]) -> dict[str, Any]:
    written = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        for call in calls
    ]
    return {"role": "assistant", "content": text} | ({"tool_calls": written} if calls else {})


def plain_text(message: Message) -> str:
    content = result_content(message.get("content"))
    if isinstance(content, str):
        return content
    if message.get("role") != "tool":
        raise InputError("GuardedModel takes text as content, and calls under `tool_calls`.")
    return json.dumps(content, ensure_ascii=False, default=str)


def calls_in(message: Message) -> list[ToolCall]:
    calls = [event for event in read_message(message) if isinstance(event, ToolCall)]
    return [ToolCall(call.name, parse_arguments(call.arguments), call.id) for call in calls]


def alternating(messages: Sequence[Message]) -> list[Message]:
    """Neighbours with one role become one message. Only for messages that are all text."""
    joined: list[Message] = []
    for message in messages:
        if joined and joined[-1]["role"] == message["role"]:
            message = {**message, "content": f"{joined.pop()['content']}\n\n{message['content']}"}
        joined.append(message)
    return joined


def one_call_each(messages: Sequence[Message]) -> list[Message]:
    """Parallel calls become turns of one call, each followed by its result."""
    turns: list[Message] = []
    waiting: list[Message] = []
    for message in messages:
        if message["role"] != "tool":
            turns += waiting
            waiting = [
                {**message, "content": "" if number else message["content"], "tool_calls": [call]}
                for number, call in enumerate(message.get("tool_calls") or ())
            ]
        elif waiting:
            ids = [turn["tool_calls"][0]["id"] for turn in waiting]
            answered = message.get("tool_call_id")
            turns.append(waiting.pop(ids.index(answered) if answered in ids else 0))
        if not message.get("tool_calls"):
            turns.append(message)
    return turns + waiting


def without_calls(messages: Sequence[Message]) -> list[Message]:
    """The conversation as prose, with no call to imitate. Each result says which call it answers."""
    calls: dict[str | None, ToolCall] = {}
    prose: list[Message] = []
    for message in messages:
        calls |= {call.id: call for call in calls_in(message)}
        role, text = message["role"], plain_text(message)
        if role == "tool":
            call = calls.get(message.get("tool_call_id"), ToolCall("A tool", {}))
            given = ", ".join(map(str, call.arguments.values()))
            role, text = "user", f"Result of {call.name}({given}): {text}"
        if text:
            prose.append({"role": role, "content": text})
    return alternating(prose)
