"""How a conversation is written to a store, and how a loss is noticed.

A conversation is a list of entries, which expires. A small marker names its first entry and is kept far
longer, so a list that has expired, or has begun again since, is never taken for a new conversation.
"""

import json
import os
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import asdict, replace

from agentguard.conversation.conversation import NO_CALL
from agentguard.conversation.formats import read_message
from agentguard.conversation.records import as_text
from agentguard.evidence import Store, StoreError
from agentguard.secrets import redact
from agentguard.types import Event, Result, ToolCall, Turn

VERSION = 2
MARKER_TTL = 10 * 365 * 86400
_EVENTS: dict[str, type[Event]] = {kind.__name__: kind for kind in (Turn, ToolCall, Result)}
_LONG = 4096


class LogEntry(Struct, frozen=True):
    """One message, or the conversation's settings."""

    events: Sequence[Event] = ()
    setup: dict[str, Any] | None = None
    key: str = field(default_factory=lambda: os.urandom(8).hex())

    def __repr__(self) -> str:
        return f"LogEntry({len(self.events)} events)"


def exchange(call: ToolCall, content: Any, *, prose: bool, failed: bool = False) -> list[Event]:
    """A call with its result, as one message."""
    name = call.name if isinstance(call.name, str) and call.name else NO_CALL.name
    return [ToolCall(name, call.arguments, call.id), Result(content, call.id, name, prose, failed)]


def redacted(event: Event) -> Event:
    """A secret is kept only in words that authorise, since a call may have to be traced to it."""
    if isinstance(event, ToolCall):
        return replace(event, arguments=redact(event.arguments))
    if isinstance(event, Result):
        return replace(event, content=redact(event.content))
    return event if event.role in ("user", "system") else replace(event, text=redact(event.text))


class Log:
    """One list in a store, and how far this reader has come in it.

    It marks its first entry, unless `marks` is False, in which case the caller chooses one with `mark`.
    """

    def __init__(self, store: Store, name: str, ttl: float, *, marks: bool = True) -> None:
        self._store, self._name, self._ttl, self._marks = store, name, ttl, marks
        self._marker = f"began/{name}"
        self._count, self._last = 0, 0
        self.first: str | None = None
        """The key of the entry with which the conversation began, as of the last `read`."""

    def exists(self) -> bool:
        """Whether anything was ever written, even if it has expired since."""
        return self._store.get(self._marker) is not None or bool(self._store.read(self._name))

    def append(self, entries: Sequence[LogEntry]) -> None:
        """Write all of them, or none."""
        if not entries:
            return
        lines = [*map(_encode, entries)]
        if len(lines[-1]) > _LONG:  # `read_new` reads the last line again, so it should be short
            lines.append(_encode(LogEntry()))
        if self._store.append(self._name, lines, self._ttl) == len(lines) and self._marks:
            self.mark(entries[0].key)

    def mark(self, key: str) -> None:
        """Name the entry without which the conversation is lost, if none is named yet."""
        self._store.swap(self._marker, None, key.encode(), MARKER_TTL)

    def clear(self) -> None:
        """Drop every entry on purpose, so that what follows is a new conversation."""
        start = LogEntry()
        self._store.append(self._name, [], 0)
        self._store.append(self._name, [_encode(start)], MARKER_TTL)
        self._store.swap(self._marker, self._store.get(self._marker), start.key.encode(), MARKER_TTL)

    def read(self) -> list[LogEntry]:
        """Every entry that the store still has."""
        marker, self._count = self._store.get(self._marker), 0
        entries = self._advance(self._store.read(self._name))
        if marker is not None:
            self.first = marker.decode()
        elif first := self.first or (
            entries[0].key if entries and self._marks else None
        ):  # the store lost its marker too
            self.first = first
            self.mark(first)
        return entries

    def has_lost(self, entries: Sequence[LogEntry]) -> bool:
        """Whether these entries, from `read`, lack the conversation's beginning."""
        return self.first is not None and all(entry.key != self.first for entry in entries)

    def read_new(self) -> list[LogEntry] | None:
        """The entries since the last read, or None if the list does not continue what was read."""
        lines = self._store.read(self._name, self._count - 1) if self._count else []
        return self._advance(lines[1:]) if lines and hash(lines[0]) == self._last else None

    def _advance(self, lines: list[bytes]) -> list[LogEntry]:
        entries = [*map(_decode, lines)]
        if lines:
            self._count, self._last = self._count + len(lines), hash(lines[-1])
        return entries


def _encode(entry: LogEntry) -> bytes:
    events = [
        (type(e).__name__, asdict(replace(e, content=as_text(e.content)) if isinstance(e, Result) else e))
        for e in entry.events
    ]
    return to_json({"version": VERSION, "key": entry.key, "setup": entry.setup, "events": events})


def to_json(data: Any) -> bytes:
    """JSON in UTF-8, for any text that a tool may return."""
    try:
        return msgspec.json.encode(data)  # several milliseconds faster for a megabyte
    except (UnicodeError, TypeError):  # a lone surrogate, or an application's own type
        return json.dumps(data, default=as_text, skipkeys=True).encode()


def _from_json(line: bytes) -> Any:
    try:
        return msgspec.json.decode(line)
    except ValueError:  # what `to_json` could write only the slow way
        return json.loads(line)


def _decode(line: bytes) -> LogEntry:
    try:
        data = _from_json(line)
        version = data[0] if isinstance(data, list) else data["version"]
        if version == VERSION:
            events = [_EVENTS[kind](**fields) for kind, fields in data["events"]]
            return LogEntry(events, data["setup"], data["key"])
        if version == 1:
            return _from_version_1(data)
    except (ValueError, LookupError, TypeError):
        raise StoreError("A stored conversation is damaged. Start a new conversation.") from None
    raise StoreError(f"A stored conversation has version {version}, not {VERSION}. Upgrade AgentGuard.")


def _from_version_1(data: Any) -> LogEntry:
    match data:
        case [_, key, content, tool]:
            return LogEntry(exchange(ToolCall(tool), content, prose=True), key=key)
        case {"result": [name, arguments, content, error], "nonce": key}:
            return LogEntry(exchange(ToolCall(name, arguments), content, prose=error, failed=error), key=key)
        case {"message": message, "nonce": key}:
            return LogEntry(read_message(message), key=key)
    return LogEntry(setup=data["setup"], key=data["nonce"])
