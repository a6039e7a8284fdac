"""OpenAI's Chat Completions."""

import os
from collections.abc import Callable, Sequence
from typing import Any

from agentguard.conversation.log import to_json
from agentguard.service.gateway.apis.base import Api, Redact, Reply, redact_field
from agentguard.service.gateway.wire import Fault, Json, frame, malformed, read_object, unchecked

_DONE = b"[DONE]"
_FINISHED = ("tool_calls", "stop", "function_call", "eos", "eos_token", "stop_sequence")
_BODIES = {"function": "arguments", "custom": "input"}


class ChatReply(Reply):
    def __init__(self, streaming: bool) -> None:
        super().__init__(streaming)
        self._text, self._released = "", list[Json]()
        self._has_role = self._has_text = False

    def begin(self) -> None:
        super().begin()
        self._body: Json = {}
        """The whole reply, or the latest chunk."""
        self._ending: list[Json] = []
        """The chunks from the finish reason on."""
        self._open: dict[Any, Json] = {}
        self._reason: str | None = None
        self._refused = False

    def load(self, body: Json) -> None:
        self._body, self.answer.failed = body, bool(body.get("error")) and not body.get("choices")
        for position, choice in enumerate(body.get("choices") or ()):
            self.answer.calls += self._take_calls(choice["message"], position)
        if not self.answer.failed:
            first = body["choices"][0]
            self._note(first["message"])
            self._reason = first.get("finish_reason") or "stop"
        self._end()

    def feed(self, data: bytes) -> bytes:
        if data == _DONE:
            self._end()
            return b""
        chunk = read_object(data)
        choices = chunk.get("choices") or []
        if chunk.get("error"):
            self.answer.ended = self.answer.failed = True
            return frame({"error": chunk["error"]}, named=False)
        self.id = self.id or chunk.get("id")
        self._body = chunk = {**chunk, "id": self.id} if chunk.get("id") else chunk
        had_calls = False
        for choice in choices:
            had_calls |= self._read_delta(choice, len(data))
        if had_calls:  # these may quote a call
            choices = [{**choice, "logprobs": None} for choice in choices]
        endings: list[Json] = [c | {"delta": {}, "logprobs": None} for c in choices if c.get("finish_reason")]
        if endings:
            self._reason = endings[0]["finish_reason"]
            self._ending.append({**chunk, "choices": endings})
            chunk = {key: value for key, value in chunk.items() if key != "usage"}
        elif self._ending and not any(choice.get("delta") for choice in choices):
            self.answer.hold(len(data))
            self._ending.append(chunk)
            return b""
        if endings or had_calls:
            choices = [{**c, "finish_reason": None} for c in choices if any((c.get("delta") or {}).values())]
            if not choices:
                return b""
            chunk = {**chunk, "choices": choices}
        return frame(chunk, named=False)

    def release(self, allowed: Sequence[bool], notice: str) -> bytes:
        calls = [call for call, ok in zip(self.answer.calls, allowed, strict=True) if ok]
        self._released, self._refused = calls, not all(allowed)
        notice = notice and "\n\n" * self._has_text + notice + "\n\n"
        self._has_text |= bool(notice)
        if not self.streaming:
            self._text += (self._body["choices"][0]["message"].get("content") or "") + notice
            return b""
        deltas: list[Json] = [{"content": notice}] if notice else []
        deltas += [{"tool_calls": [{"index": index, **call}]} for index, call in enumerate(calls)]
        return b"".join(map(self._chunk, deltas))

    def close(self) -> bytes:
        for chunk in self._ending if self.streaming else [self._body]:
            for choice in chunk.get("choices") or ():
                if self._refused and not self._released and choice.get("finish_reason") == "tool_calls":
                    choice["finish_reason"] = "stop"
        if self.streaming:
            return b"".join(frame(chunk, named=False) for chunk in self._ending) + b"data: %b\n\n" % _DONE
        choice = self._body["choices"][0]
        choice["message"] |= {"content": self._text or None}
        choice["message"] |= {"tool_calls": self._released} if self._released else {}
        return to_json({**self._body, "choices": [{**choice, "logprobs": None}]})

    def message_of(self, call: Json) -> Json:
        return {"role": "assistant", "tool_calls": [call]}

    def refusals(self, reasons: Sequence[str]) -> list[Json]:
        calls = self.answer.calls
        return [
            {"role": "assistant", "content": self.answer.text or None, "tool_calls": calls},
            *(
                {"role": "tool", "tool_call_id": call["id"], "content": reason}
                for call, reason in zip(calls, reasons, strict=True)
            ),
        ]

    def error(self, fault: Fault) -> bytes:
        return frame({"error": fault.body()["error"]}, named=False)

    def _read_delta(self, choice: Json, size: int) -> bool:
        """Take the fragments of calls out of a choice, and return whether it had any."""
        if self._take_calls(choice.get("message") or {}, 0):
            raise malformed("has a tool call outside its deltas")
        delta = choice.get("delta") or {}
        fragments = self._take_calls(delta, choice.get("index"))
        for fragment in fragments:
            self.answer.hold(size)
            self._join(fragment)
        if delta.get("role") and not choice.get("index"):
            if self._has_role:  # some clients would join the two
                del delta["role"]
            self._has_role = True
        self._note(delta)
        return bool(fragments)

    def _take_calls(self, message: Json, choice: int | None) -> list[Json]:
        calls = message.pop("tool_calls", None) or []
        if message.get("function_call") or (calls and choice):
            raise malformed("has a tool call that the request did not ask for")
        return list(calls)

    def _join(self, fragment: Json) -> None:
        """Some servers give every call the same index, or none, and some repeat its name."""
        index = fragment.pop("index", None)
        call = self._open.get(index)
        if call is None or (fragment.get("id") and call.get("id") not in (None, fragment["id"])):
            call = self._open[index] = {}
            self.answer.calls.append(call)
        for key, value in fragment.items():
            if key in _BODIES and value:
                body = call.setdefault(key, {"name": "", _BODIES[key]: []})
                if (name := value.pop("name", None) or "") != body["name"]:
                    body["name"] += name
                body[_BODIES[key]].append(_as_text(value.pop(_BODIES[key], None)))
                body |= value
            elif value:
                call[key] = value

    def _note(self, message: Json) -> None:
        if isinstance(text := message.get("content"), str) and text:
            self.answer.say(text)
            self._has_text = True
        self.answer.signed |= any(map(message.get, ("thinking_blocks", "reasoning_details")))

    def _end(self) -> None:
        if self.answer.calls and not self._reason:
            raise malformed("ended with no finish reason")
        for call in self.answer.calls:
            (kind,) = (key for key in _BODIES if call.get(key))
            given = call[kind].get(_BODIES[kind])
            text = "".join(given or ()) if self.streaming else _as_text(given)
            call[kind][_BODIES[kind]] = text or "{}" * (kind == "function")
            call |= {"id": call.get("id") or f"call_{os.urandom(12).hex()}", "type": kind}
        self.answer.ended, self.answer.cut = True, self._reason not in _FINISHED

    def _chunk(self, delta: Json) -> bytes:
        if not self._has_role:
            delta, self._has_role = {"role": "assistant", **delta}, True
        about: Json = {
            key: self._body[key] for key in ("id", "object", "created", "model") if key in self._body
        }
        return frame({**about, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}, named=False)


def _as_text(arguments: Any) -> str:
    if isinstance(arguments, str | None):
        return arguments or ""
    return to_json(arguments).decode()


class ChatApi(Api):
    reply = ChatReply

    def check(self, option: Callable[[str], Any]) -> None:
        if option("functions"):
            raise unchecked("The deprecated `functions`", "Use `tools`.")
        if option("n") not in (None, 1) and option("tools"):
            raise unchecked("`n` above 1, with tools,", "Send one request for each choice.")

    def redacted(self, message: Json, redact: Redact) -> Json:
        is_result = message.get("role") in ("tool", "function")
        return redact_field(message, "content", redact) if is_result else message
