"""OpenAI's Responses."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from agentguard.conversation.formats import UNSEEN
from agentguard.conversation.log import to_json
from agentguard.service.gateway.apis.base import Api, Redact, Reply, redact_field
from agentguard.service.gateway.wire import Fault, Json, frame, malformed, read_object, unchecked

NOTICE = "msg_agentguard"
"""Starts the id of a message that the gateway wrote, which the upstream does not know."""
_ENDINGS = ("response.completed", "response.incomplete", "response.failed", "response.done")
_HOSTED = frozenset(
    """web_search_call file_search_call code_interpreter_call image_generation_call mcp_call clock_call
    video_metadata_call video_read_call program""".split()
)
_STREAMED = {
    "function_call": ("arguments", "response.function_call_arguments"),
    "custom_tool_call": ("input", "response.custom_tool_call_input"),
}
_BLANK = (
    "data:image/png;base64,"
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
)


@dataclass
class _Item:
    content: Json
    index: int | None = None
    """Where the client has it, or None while it is held."""
    events: list[Json] = field(default_factory=list)
    done: bool = False


class ResponsesReply(Reply):
    """The items after a call wait with it, since reasoning must keep its place."""

    def __init__(self, streaming: bool) -> None:
        super().__init__(streaming)
        self._sent: list[_Item] = []
        self._sequence: int | None = None
        self._second = False

    def begin(self) -> None:
        super().begin()
        self._second = self.id is not None
        self._items: dict[Any, _Item] = {}
        self._held: list[_Item] = []
        self._ending: Json = {}
        self.response: Json = {}

    @property
    def output(self) -> list[Json]:
        return [item.content for item in self._sent]

    def load(self, body: Json) -> None:
        self.answer.failed = bool(body.get("error")) and not body.get("output")
        if not self.answer.failed:
            self._end({**body, "output": body["output"]})

    def feed(self, data: bytes) -> bytes:
        event = read_object(data)
        kind = event["type"]
        if self._sequence is None:
            self._sequence = event.get("sequence_number")
        if kind in _ENDINGS:
            self._ending = event
            self.answer.failed = kind == "response.failed"
            if self.answer.failed:
                self.answer.ended = True
                return self._frame({**event, "response": self._shown(event["response"])})
            return self._end(event["response"])
        if "response" in event:
            self.id = self.id or event["response"].get("id")
            return b"" if self._second else self._frame({**event, "response": self._shown(event["response"])})
        key = event.get("output_index", event.get("item_id") or (event.get("item") or {}).get("id"))
        if event.get("item"):
            self._note(key, event["item"], done=kind == "response.output_item.done")
        if (item := self._items.get(key)) is None:
            self.answer.ended = self.answer.failed = kind == "error"
            return b"" if "_call" in kind else self._frame(event)
        if item.index is not None:
            return self._about(item, event)
        self.answer.hold(len(data))
        item.events += [] if _is_call(item.content) else [event]
        return b""

    def release(self, allowed: Sequence[bool], notice: str) -> bytes:
        refused = {id(call) for call, ok in zip(self.answer.calls, allowed, strict=True) if not ok}
        items = [item for item in self._held if id(item.content) not in refused]
        if notice:
            part = {"type": "output_text", "text": notice, "annotations": [], "logprobs": []}
            message = {"type": "message", "role": "assistant", "status": "completed", "content": [part]}
            items.insert(0, _Item({"id": NOTICE + os.urandom(12).hex(), **message}))
        return b"".join(map(self._whole, items))

    def close(self) -> bytes:
        response = self._shown(self.response)
        return self._frame({**self._ending, "response": response}) if self.streaming else to_json(response)

    def message_of(self, call: Json) -> Json:
        return call

    def refusals(self, reasons: Sequence[str]) -> list[Json]:
        said = [item.content for item in self._items.values()]
        return [*said, *map(refusal, self.answer.calls, reasons)]

    def error(self, fault: Fault) -> bytes:
        return self._frame({**fault.body(), "sequence_number": 0})

    def _note(self, key: Any, content: Json, *, done: bool) -> _Item:
        item = self._items.get(key)
        if item and item.done:  # some servers number no item
            self._items[object()], item = self._items.pop(key), None
        if item is None:
            item = self._items[key] = _Item(content)
            if self._held or _is_call(content):
                self._held.append(item)
            else:
                self._place(item)
        elif _is_call(content) != _is_call(item.content):
            raise malformed("changes an item into a tool call")
        item.content, item.done = content, done
        return item

    def _end(self, response: Json) -> bytes:
        """The last event repeats the items. One that was not streamed is treated like any other."""
        self.id, self.response = self.id or response.get("id"), response
        streamed = [*self._items.values()]
        known = {_name(item.content): item for item in streamed}
        late = []
        for position, content in enumerate(response.get("output") or ()):
            item = known.get(_name(content))
            if item is None and position < len(streamed) and not _is_call(content):
                item = streamed[position] if streamed[position].content["type"] == content["type"] else None
            if item is None:
                late.append(self._note(object(), content, done=True))
            elif _is_call(content) == _is_call(item.content) and not (item.done and _is_call(content)):
                item.content, item.done = content, True
        contents = [item.content for item in self._items.values()]
        ran = {content.get("call_id") for content in contents if content["type"] == "shell_call_output"}
        calls = [
            item
            for item in self._held
            if _is_call(item.content)
            and not (item.content["type"] == "shell_call" and item.content["call_id"] in ran)
        ]
        answer = self.answer
        answer.calls = [item.content for item in calls]
        answer.hosted = [c for c in contents if c["type"] != "message" and c not in answer.calls]
        answer.signed = bool(answer.hosted)
        answer.cut = (
            self._ending.get("type") == "response.incomplete"
            or response.get("status") not in (None, "completed")
            or any(not item.done or item.content.get("status") == "incomplete" for item in calls)
        )
        answer.ended = True
        return b"".join(self._events(item) for item in late if item.index is not None)

    def _place(self, item: _Item) -> None:
        item.index = len(self._sent)
        self._sent.append(item)

    def _whole(self, item: _Item) -> bytes:
        self._place(item)
        return self._events(item)

    def _events(self, item: _Item) -> bytes:
        events = (item.events or _spell_out(item.content)) if self.streaming else ()
        return b"".join(self._about(item, event) for event in events)

    def _about(self, item: _Item, event: Json) -> bytes:
        return self._frame({**event, "output_index": item.index})

    def _shown(self, response: Json) -> Json:
        shown = {key: value for key, value in response.items() if key != "output_text"}
        return shown | {"output": self.output} | ({"id": self.id} if self.id else {})

    def _frame(self, event: Json) -> bytes:
        if self._sequence is not None:
            event, self._sequence = {**event, "sequence_number": self._sequence}, self._sequence + 1
        return frame(event)


def _is_call(item: Json) -> bool:
    """Whether the client may run it. An item of an unknown kind counts, if it looks like a call."""
    kind = item["type"]
    if (
        kind in _HOSTED
        or kind.endswith("_output")
        or (kind, item.get("execution")) == ("tool_search_call", "server")
    ):
        return False
    return kind.endswith(("_call", "_request")) or "call_id" in item


def _name(item: Json) -> tuple[str, Any]:
    return item["type"], item.get("call_id") or item.get("id")


def _spell_out(item: Json) -> Iterator[Json]:
    """The events that stream a whole item."""
    about = {"item_id": item.get("id")}
    if item["type"] in _STREAMED:
        name, kind = _STREAMED[item["type"]]
        yield {"type": "response.output_item.added", "item": {**item, name: "", "status": "in_progress"}}
        yield {"type": f"{kind}.delta", **about, "delta": item.get(name)}
        yield {"type": f"{kind}.done", **about, "name": item.get("name"), name: item.get(name)}
    elif item["type"] == "message" and [part["type"] for part in item["content"]] == ["output_text"]:
        part, about = item["content"][0], {**about, "content_index": 0}
        yield {"type": "response.output_item.added", "item": {**item, "content": [], "status": "in_progress"}}
        yield {"type": "response.content_part.added", **about, "part": {**part, "text": ""}}
        yield {"type": "response.output_text.delta", **about, "delta": part["text"], "logprobs": []}
        yield {"type": "response.output_text.done", **about, "text": part["text"], "logprobs": []}
        yield {"type": "response.content_part.done", **about, "part": part}
    else:
        yield {"type": "response.output_item.added", "item": item}
    yield {"type": "response.output_item.done", "item": item}


def refusal(call: Json, reason: str) -> Json:
    """The item that answers a refused call, in the form that its kind takes."""
    answer = {"type": f"{call['type']}_output", "call_id": call.get("call_id"), "output": reason}
    match call["type"]:
        case "mcp_approval_request":
            about = {"approval_request_id": call["id"], "approve": False, "reason": reason}
            return {"type": "mcp_approval_response", **about}
        case "shell_call":
            outcome = {"type": "exit", "exit_code": 1}
            return answer | {"output": [{"stdout": "", "stderr": reason, "outcome": outcome}]}
        case "apply_patch_call":
            return answer | {"status": "failed"}
        case "computer_call":
            return answer | {"output": {"type": "computer_screenshot", "image_url": _BLANK}}
        case "tool_search_call":
            return {
                "type": "tool_search_output",
                "call_id": call.get("call_id"),
                "execution": "client",
                "tools": [],
            }
    return answer


class Responses(Api):
    history, system, reply = "input", "instructions", ResponsesReply

    def check(self, option: Callable[[str], Any]) -> None:
        if option("background"):
            raise unchecked("`background`, whose reply is fetched later,", "Use `stream` instead.")
        if option("conversation"):
            raise unchecked("`conversation`, which only the provider holds,", "Use `previous_response_id`.")

    def redacted(self, message: Json, redact: Redact) -> Json:
        if str(message.get("id")).startswith(NOTICE):  # a reference to it has no text
            parts = message.get("content") or [{"text": "AgentGuard did not run a tool call."}]
            text = parts if isinstance(parts, str) else "".join(part.get("text", UNSEEN) for part in parts)
            return {"role": "assistant", "content": text}
        is_result = str(message.get("type")).endswith("_output") or message.get("role") == "tool"
        name = "content" if "role" in message else "output"
        return redact_field(message, name, redact) if is_result else message
