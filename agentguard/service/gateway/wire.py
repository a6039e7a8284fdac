"""Server-sent events, JSON objects, and errors in a shape that every client reads."""

from typing import Any

from agentguard.conversation.log import to_json
from agentguard.errors import AgentGuardError
from agentguard.files import parse_json

Json = dict[str, Any]
MAX_REPLY = 64 << 20
"""Bytes of one reply that may wait in memory."""


class Fault(AgentGuardError):
    """Ends a request with this status. The reason never quotes the request or the reply."""

    def __init__(self, status: int, code: str, reason: str) -> None:
        super().__init__(reason)
        self.status, self.code = status, code

    def body(self) -> Json:
        kind = "api_error" if self.status >= 500 else "invalid_request_error"
        details = {"code": self.code, "message": f"AgentGuard: {self}", "param": None}
        return {"type": "error", "error": {"type": kind, **details}, **details}


def malformed(how: str) -> Fault:
    return Fault(502, "upstream_malformed", f"The upstream's reply {how}, so no tool call was released.")


def unchecked(what: str, advice: str) -> Fault:
    return Fault(400, "unchecked", f"{what} could return a tool call that was not checked. {advice}")


def read_object(data: bytes) -> Json:
    """A reply, or one event of it."""
    try:
        value = parse_json(data.decode())
    except (ValueError, RecursionError):
        raise malformed("is not valid JSON") from None
    if not isinstance(value, dict):
        raise malformed("is not a JSON object")
    return value


def frame(event: Json, *, named: bool = True) -> bytes:
    """A client gets only events that were written here, so it cannot read one otherwise than we did."""
    if not named:
        return b"data: %b\n\n" % to_json(event)
    if not event["type"].isprintable():
        raise malformed("has an event with no usable type")
    return b"event: %b\ndata: %b\n\n" % (event["type"].encode(), to_json(event))


class EventReader:
    """Splits a stream into the data of its events, wherever its chunks end."""

    def __init__(self) -> None:
        self._line, self._data = bytearray(), bytearray()
        self._after_return = False

    def feed(self, chunk: bytes) -> list[bytes]:
        if self._after_return:
            chunk = chunk.removeprefix(b"\n")
        self._after_return = chunk.endswith(b"\r")
        events = []
        for piece in chunk.splitlines(keepends=True):
            self._line += piece
            if not piece.endswith((b"\n", b"\r")):
                break
            line, self._line = self._line.removeprefix(b"\xef\xbb\xbf").rstrip(b"\r\n"), bytearray()
            if line.startswith(b"data:"):
                self._data += line[5:] + b"\n"
            elif not line:
                events += [bytes(data)] if (data := self._data.strip()) else []
                self._data.clear()
        if len(self._line) + len(self._data) > MAX_REPLY:
            raise malformed("has an event that is too large")
        return events
