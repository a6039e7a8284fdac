"""Anthropic's Messages."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from agentguard.conversation.log import to_json
from agentguard.files import parse_json
from agentguard.service.gateway.apis.base import Api, Redact, Reply, redact_field
from agentguard.service.gateway.wire import Json, frame, malformed, read_object, unchecked

_FINISHED = ("tool_use", "end_turn", "stop_sequence", "pause_turn")
_HOSTED_CALLS = ("server_tool_use", "mcp_tool_use")


@dataclass
class _Block:
    content: Json
    index: int | None = None
    """Where the client has it, or None while it is held."""
    deltas: list[Json] = field(default_factory=list)


class MessagesReply(Reply):
    """The blocks after a call wait with it, since signed thinking must keep its place."""

    KEEP_ALIVE = frame({"type": "ping"})

    def __init__(self, streaming: bool) -> None:
        super().__init__(streaming)
        self._content: list[Json] = []
        self._sent, self._started = 0, False

    def begin(self) -> None:
        super().begin()
        self._body: Json = {}
        self._open: dict[int, _Block] = {}
        self._held: list[_Block] = []
        self._ending: list[Json] = []
        self._reason: str | None = None
        self._dropped_all = False

    def load(self, body: Json) -> None:
        self._body, self.answer.failed = body, body.get("type") == "error" and not body.get("content")
        for content in () if self.answer.failed else body["content"]:
            self._start(_Block(content))
        self._reason = body.get("stop_reason") or "end_turn"
        self._end()

    def feed(self, data: bytes) -> bytes:
        event = read_object(data)
        match event["type"]:
            case "content_block_delta":
                block = self._open[event["index"]]
                if block.index is None:
                    self.answer.hold(len(data))
                    block.deltas.append(event["delta"])
                    return b""
                self.answer.say(event["delta"].get("text") or "")
                return frame({**event, "index": block.index})
            case "content_block_start":
                if event["index"] in self._open:
                    raise malformed("starts a block twice")
                self.answer.hold(len(data))
                block = self._open[event["index"]] = _Block(event["content_block"])
                return self._start(block)
            case "content_block_stop":
                return self._stop(self._open.pop(event["index"]))
            case "message_start":
                return self._begin_message(event)
            case "message_delta":
                self._reason = event["delta"].get("stop_reason") or self._reason
                self._ending.append(event)
            case "message_stop":
                self._ending.append(event)
                self._end()
            case kind:
                self.answer.ended = self.answer.failed = kind == "error"
                return b"" if self._held and kind not in ("error", "ping") else frame(event)
        return b""

    def release(self, allowed: Sequence[bool], notice: str) -> bytes:
        self._dropped_all = bool(allowed) and not any(allowed)
        verdicts = iter(allowed)
        blocks = [block for block in self._held if not _is_call(block.content) or next(verdicts)]
        if notice:
            blocks.insert(0, _Block({"type": "text", "text": notice}))
        return b"".join(map(self._whole, blocks))

    def close(self) -> bytes:
        for ending in [event.get("delta", {}) for event in self._ending] or [self._body]:
            if self._dropped_all and ending.get("stop_reason") == "tool_use":
                ending["stop_reason"] = "end_turn"
        if self.streaming:
            return b"".join(map(frame, self._ending))
        return to_json({**self._body, "content": self._content})

    def message_of(self, call: Json) -> Json:
        return {"role": "assistant", "content": [call]}

    def refusals(self, reasons: Sequence[str]) -> list[Json]:
        text = [{"type": "text", "text": self.answer.text}] if self.answer.text.strip() else []
        calls = [
            call if isinstance(call["input"], dict) else call | {"input": {}} for call in self.answer.calls
        ]
        results = [
            {"type": "tool_result", "tool_use_id": call["id"], "content": reason, "is_error": True}
            for call, reason in zip(calls, reasons, strict=True)
        ]
        return [{"role": "assistant", "content": [*text, *calls]}, {"role": "user", "content": results}]

    def _begin_message(self, event: Json) -> bytes:
        """A call that a provider's program makes comes whole, in the first event."""
        message = event["message"]
        self._reason = message.get("stop_reason")
        blocks = [_Block(content) for content in message.get("content") or ()]
        start = b"" if self._started else frame({**event, "message": {**message, "content": []}})
        self._started = True
        return start + b"".join(self._start(block) + self._stop(block) for block in blocks)

    def _start(self, block: _Block) -> bytes:
        kind = block.content["type"]
        self.answer.signed |= kind != "text" and not _is_call(block.content)
        if kind.endswith("_tool_result"):
            self.answer.hosted.append(self.message_of(block.content))
        if self._held or _is_call(block.content):
            self._held.append(block)
            return b""
        self.answer.say(block.content.get("text") or "")
        return self._send(block, block.content)

    def _send(self, block: _Block, start: Json) -> bytes:
        block.index, self._sent = self._sent, self._sent + 1
        if self.streaming:
            return frame({"type": "content_block_start", "index": block.index, "content_block": start})
        self._content.append(block.content)
        return b""

    def _stop(self, block: _Block) -> bytes:
        return b"" if block.index is None else frame({"type": "content_block_stop", "index": block.index})

    def _whole(self, block: _Block) -> bytes:
        start, deltas = block.content, block.deltas
        if _is_call(start):
            given = start["input"] if isinstance(start["input"], str) else to_json(start["input"]).decode()
            text = "".join(delta["partial_json"] for delta in deltas) or given
            start, deltas = {**start, "input": {}}, [{"type": "input_json_delta", "partial_json": text}]
        elif start["type"] == "text" and start["text"]:
            start, deltas = {**start, "text": ""}, [{"type": "text_delta", "text": start["text"]}, *deltas]
        opening = self._send(block, start)
        if not self.streaming:
            return b""
        events = ({"type": "content_block_delta", "index": block.index, "delta": delta} for delta in deltas)
        return opening + b"".join(map(frame, events)) + self._stop(block)

    def _end(self) -> None:
        if self._held and not self._reason:
            raise malformed("ended with no stop reason")
        for block in self._held:
            if _is_call(call := block.content):
                call.setdefault("input", {})
                if text := "".join(delta["partial_json"] for delta in block.deltas):
                    call["input"] = text  # which the firewall refuses, unless it is an object
                    with suppress(ValueError, RecursionError):
                        call["input"] = value if isinstance(value := parse_json(text), dict) else text
                self.answer.calls.append(call)
        unfinished = any(_is_call(block.content) for block in self._open.values())
        self.answer.ended, self.answer.cut = True, unfinished or self._reason not in _FINISHED


def _is_call(block: Json) -> bool:
    return block["type"].endswith("tool_use") and block["type"] not in _HOSTED_CALLS


class MessagesApi(Api):
    reply = MessagesReply

    def check(self, option: Callable[[str], Any]) -> None:
        if option("thread"):
            raise unchecked("`thread`, whose history only the provider has,", "Send the messages themselves.")

    def redacted(self, message: Json, redact: Redact) -> Json:
        if not isinstance(blocks := message.get("content"), list):
            return message
        shown = [
            redact_field(block, "content", redact)
            if isinstance(block, dict) and block.get("type") == "tool_result"
            else block
            for block in blocks
        ]
        return message if shown == blocks else {**message, "content": shown}
