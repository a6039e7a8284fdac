"""The envelope around messages: a request to a model, and the model's reply."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from agentguard.actions.schemas import list_tools
from agentguard.conversation.formats import gemini, opentelemetry, responses
from agentguard.conversation.formats.blocks import UNSEEN, Block, as_list, as_object
from agentguard.errors import InputError

HISTORIES = ("messages", "input", "contents", "prompt")
_SYSTEM = ("system", "instructions", "systemInstruction", "system_instruction")
_TOOLS = ("tools", "functions", "toolConfig")
ENVELOPE = frozenset({*HISTORIES, *_SYSTEM, *_TOOLS})
"""The fields of a request that hold messages or tools."""
_STORED = ("previous_response_id", "conversation", "cachedContent", "cached_content")
"""Each points to earlier messages that only the provider holds."""


class Request(NamedTuple):
    messages: list[Any]
    """The system prompt is the first of them."""
    tools: list[Any]

    def __repr__(self) -> str:
        return f"Request({len(self.messages)} messages, {len(self.tools)} tools)"


def read_request(body: Any) -> Request:
    """The messages and tools of a request to any provider, or of an OpenTelemetry span."""
    body = as_object(body, "A request")
    body = opentelemetry.request_of(body) or body
    if "contents" in body and body.get("config"):  # as Gemini's SDKs take it
        body = {**as_object(body["config"], "`config`"), **body}
    key = next((key for key in HISTORIES if body.get(key) is not None), None)
    if key is None:
        raise InputError('a trace needs a list under "messages", "input" or "contents".')
    messages = [_system(body[name]) for name in _SYSTEM if body.get(name)]
    if key != "messages" and any(map(body.get, _STORED)):
        messages.append({"role": "user", "content": UNSEEN, "retrieved": True})
    messages += _history(key, body[key])
    found = [body.get(name) for name in _TOOLS]
    found += [
        m.get("tools") for m in messages if isinstance(m, Mapping) and m.get("type") in responses.TOOL_LISTS
    ]
    return Request(messages, [tool for tools in found for tool in list_tools(tools)])


def read_reply(body: Any) -> list[Any]:
    """The messages in a model's whole reply, with every choice or candidate. Empty if it has none."""
    body = as_object(body, "A reply")
    body = opentelemetry.request_of(body) or body
    for key, inner in (("choices", "message"), ("candidates", "content")):
        if key in body:
            options = (as_object(option, f"Each of `{key}`") for option in as_list(body[key], f"`{key}`"))
            return [_assistant(option[inner]) for option in options if option.get(inner)]
    output = body.get("output")
    if isinstance(output, Mapping) and "message" in output:  # Bedrock
        return [output["message"]]
    if "role" in body:  # Anthropic
        return [body]
    return list(output if isinstance(output, list) else as_list(body.get("messages"), "`messages`"))


def _history(key: str, history: Any) -> list[Any]:
    if key == "contents":
        return [*map(gemini.read_content, history if isinstance(history, list) else [history])]
    if isinstance(history, str) and key != "messages":
        return [{"role": "user", "content": history}]
    return list(as_list(history, f"`{key}`"))


def _system(content: Any) -> Block:
    if not isinstance(content, str | list):
        content = as_object(content, "The system prompt")
        content = content.get("parts") or content.get("content") or content
    return {"role": "system", "content": content}


def _assistant(message: Any) -> Block:
    return {**as_object(message, "A reply's message"), "role": "assistant"}
