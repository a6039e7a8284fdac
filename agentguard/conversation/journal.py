"""A conversation's outside text and its user's words, kept for when its host no longer shows them."""

import logging
import threading
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from typing import Any

from cachetools import LRUCache
from msgspec.structs import replace

from agentguard.conversation.identity import is_unique
from agentguard.conversation.log import Log, LogEntry, redacted
from agentguard.conversation.records import as_text
from agentguard.evidence import Store, StoreError
from agentguard.secrets import redact
from agentguard.types import Event, Result, ToolCall, Turn

TTL = 30 * 86400
CAPACITY = 128 << 20
"""Characters that memory keeps."""
_NAMES = 1 << 17
_CALLS_TRIED = 8
_TURN = "turn/"
_LOST, _REWOUND = {"lost": True}, {"rewound": True}


def key_of(call: ToolCall, content: Any) -> str:
    """Tell a result from any other: by its call if that has a unique id, and otherwise by its content."""
    spelled = ascii((call.name, call.id) if is_unique(call.id) else content)
    return sha256(spelled.encode()).hexdigest()[:32]


def turn_entry(turn: Turn) -> LogEntry:
    return LogEntry([turn], key=_TURN + key_of(ToolCall(""), turn.text))


class Unstored:
    """The journals that are in no store. As in a store, the key of a first result outlasts the entries."""

    def __init__(self, capacity: int = CAPACITY) -> None:
        self.lock = threading.Lock()
        self.entries: LRUCache[str, tuple[int, list[LogEntry]]] = LRUCache(
            capacity, lambda kept: min(kept[0], capacity // 4)
        )
        self.first: LRUCache[str, str] = LRUCache(_NAMES)
        self.owners: LRUCache[str, str] = LRUCache(_NAMES)
        """The conversation in which each call ran."""

    def append(self, name: str, entries: Sequence[LogEntry]) -> None:
        added = sum(512 + len(_text(event)) for entry in entries for event in entry.events)
        with self.lock:
            size, kept = self.entries.get(name, (0, []))
            kept += entries
            self.entries[name] = size + added, kept
            if first := _first_result(entries):
                self.first.setdefault(name, first)


class Journal:
    """One conversation's entries: in `store`, or in memory if there is none or it fails."""

    def __init__(self, name: str, store: Store | None, unstored: Unstored) -> None:
        self._name, self._store, self._unstored = name, store, unstored
        self._keys: set[str] = set()
        self._marked = False

    def add(self, entries: Sequence[LogEntry], *, scanned: bool = False) -> None:
        """Keep those that are new. `scanned` says that they have been redacted already."""
        if not (entries := [*{e.key: e for e in entries if e.key not in self._keys}.values()]):
            return
        self._keys.update(entry.key for entry in entries)
        if self._store is not None:
            clean = entries if scanned else [replace(e, events=[*map(_redacted, e.events)]) for e in entries]
            try:
                log = _log(self._store, self._name)
                log.append(clean)
                if not self._marked and (first := _first_result(entries)):
                    log.mark(first)
                    self._marked = True
                return
            except StoreError as error:  # the tool has run, and the next `admit` meets the same store
                logging.getLogger("agentguard").error("A result was kept in memory only. %s", error)
        self._unstored.append(self._name, entries)

    def claim(self, call_id: str | None) -> None:
        """Note that this call ran here, so that a copy of the history under another name finds this journal."""
        if call_id and is_unique(call_id):
            with self._unstored.lock:
                self._unstored.owners[call_id] = self._name
            if self._store is not None:
                with suppress(StoreError):  # `add` has reported it
                    self._store.swap(f"call-owner/{call_id!a}", None, self._name.encode(), TTL)

    def restore(
        self, shown: set[str], call_ids: Sequence[str], *, turns: bool = True
    ) -> tuple[list[LogEntry], bool]:
        """The entries whose keys are not `shown`, and whether others are lost.

        A conversation with no journal takes over that of the one in which any of `call_ids` ran. The user's
        turns come back only if the newest entry is shown, since the history was otherwise rewound.
        """
        entries, first = self._read(self._name)
        self._keys = {entry.key for entry in entries}
        if not (entries or first) and (parent := self._parent(call_ids)):
            entries, first = self._read(parent)
            self.add(entries)
        lost = any(entry.setup == _LOST for entry in entries)
        if not lost and first is not None and first not in shown | self._keys:
            self.add([LogEntry(setup=_LOST)])  # so that a fork is lost too
            lost = True
        hidden: dict[str, LogEntry] = {}
        for entry in entries:
            if entry.setup == _REWOUND:
                hidden = _without_turns(hidden)
            elif entry.events:
                hidden.setdefault(entry.key, entry)
        if turns and hidden and next(reversed(hidden)) not in shown:
            self.add([LogEntry(setup=_REWOUND)])
            turns = False
        hidden = hidden if turns else _without_turns(hidden)
        self._keys = set(hidden)
        return [entry for key, entry in hidden.items() if key not in shown], lost

    def _read(self, name: str) -> tuple[list[LogEntry], str | None]:
        """A journal's entries, and the key of its first result, which may have expired."""
        with self._unstored.lock:
            kept, first = self._unstored.entries.get(name, (0, []))[1][:], self._unstored.first.get(name)
        if self._store is None:
            return kept, first
        log = _log(self._store, name)
        stored = log.read()
        if log.first is None and (unmarked := _first_result(stored)):
            log.mark(unmarked)
        return stored + kept, log.first or first

    def _parent(self, call_ids: Sequence[str]) -> str | None:
        return next(filter(None, map(self._owner, call_ids[:_CALLS_TRIED])), None)

    def _owner(self, call_id: str) -> str | None:
        with self._unstored.lock:
            name = self._unstored.owners.get(call_id)
        stored = None if name or self._store is None else self._store.get(f"call-owner/{call_id!a}")
        return stored.decode() if stored else name


def _log(store: Store, name: str) -> Log:
    return Log(store, f"met/{name}", TTL, marks=False)


def _first_result(entries: Sequence[LogEntry]) -> str | None:
    return next((entry.key for entry in entries if entry.events and not entry.key.startswith(_TURN)), None)


def _without_turns(entries: dict[str, LogEntry]) -> dict[str, LogEntry]:
    return {key: entry for key, entry in entries.items() if not key.startswith(_TURN)}


def _redacted(event: Event) -> Event:
    """The user's words too, since the host's history is where a secret of theirs belongs."""
    return replace(event, text=redact(event.text)) if isinstance(event, Turn) else redacted(event)


def _text(event: Event) -> str:
    return as_text(event.content) if isinstance(event, Result) else getattr(event, "text", "")
