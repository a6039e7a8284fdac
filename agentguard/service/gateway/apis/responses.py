"""OpenAI's Responses."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from agentguard.conversation.formats import UNSEEN
from agentguard.conversation.log import to_json
from agentguard.service.gateway.apis.base import Api, Redact, Reply, redact_field
from agentguard.service.gateway.apis.items import is_call, name_of, refusal, spell_out
from agentguard.service.gateway.wire import Fault, Json, frame, malformed, read_object, unchecked

NOTICE = "msg_agentguard"
"""Starts the id of a message that the gateway wrote, which the upstream does not know."""
_ENDINGS = ("response.completed", "response.incomplete", "response.failed", "response.done")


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
        if kind == "error":
            self.answer.ended = self.answer.failed = True
            return self._frame(event)
        if "response" in event:
            self.id = self.id or event["response"].get("id")
            return b"" if self._second else self._frame({**event, "response": self._shown(event["response"])})
        key = event.get("output_index", event.get("item_id") or (event.get("item") or {}).get("id"))
        if event.get("item"):
            self._note(key, event["item"], done=kind == "response.output_item.done")
        if (item := self._items.get(key)) is None:
            return b"" if "_call" in kind else self._frame(event)
        if item.index is not None:
            return self._about(item, event)
        self.answer.hold(len(data))
        item.events += [] if is_call(item.content) else [event]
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
            if self._held or is_call(content):
                self._held.append(item)
            else:
                self._place(item)
        elif is_call(content) != is_call(item.content):
            raise malformed("changes an item into a tool call")
        item.content, item.done = content, done
        return item

    def _end(self, response: Json) -> bytes:
        """The last event repeats the items. One that was not streamed is treated like any other."""
        self.id, self.response = self.id or response.get("id"), response
        streamed = [*self._items.values()]
        known = {name_of(item.content): item for item in streamed}
        late = []
        for position, content in enumerate(response.get("output") or ()):
            item = known.get(name_of(content))
            if item is None and position < len(streamed) and not is_call(content):
                item = streamed[position] if streamed[position].content["type"] == content["type"] else None
            if item is None:
                late.append(self._note(object(), content, done=True))
            elif is_call(content) == is_call(item.content) and not (item.done and is_call(content)):
                item.content, item.done = content, True
        contents = [item.content for item in self._items.values()]
        ran = {content.get("call_id") for content in contents if content["type"] == "shell_call_output"}
        calls = [
            item
            for item in self._held
            if is_call(item.content)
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
        events = (item.events or spell_out(item.content)) if self.streaming else ()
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


class ResponsesApi(Api):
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
