"""The outside text that a conversation has read, kept for when its host no longer shows it."""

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
from agentguard.types import Result, ToolCall

TTL = 30 * 86400
CAPACITY = 128 << 20
"""Characters that memory keeps."""
_NAMES = 1 << 17
_CALLS_TRIED = 8


def key_of(call: ToolCall, content: Any) -> str:
    """Tell a result from any other: by its call if that has a unique id, and otherwise by its content."""
    spelled = ascii((call.name, call.id) if is_unique(call.id) else content)
    return sha256(spelled.encode()).hexdigest()[:32]


class Unstored:
    """The journals that are in no store. As in a store, a journal's first key outlasts its entries."""

    def __init__(self, capacity: int = CAPACITY) -> None:
        self.lock = threading.Lock()
        self.entries: LRUCache[str, tuple[int, list[LogEntry]]] = LRUCache(
            capacity, lambda kept: min(kept[0], capacity // 4)
        )
        self.first: LRUCache[str, str] = LRUCache(_NAMES)
        self.owners: LRUCache[str, str] = LRUCache(_NAMES)
        """The conversation in which each call ran."""

    def append(self, name: str, entries: Sequence[LogEntry]) -> None:
        results = [event for entry in entries for event in entry.events if isinstance(event, Result)]
        added = sum(1024 + len(as_text(result.content)) for result in results)
        with self.lock:
            size, kept = self.entries.get(name, (0, []))
            kept += entries
            self.entries[name] = size + added, kept
            self.first.setdefault(name, entries[0].key)


class Journal:
    """One conversation's outside text: in `store`, or in memory if there is none or it fails."""

    def __init__(self, name: str, store: Store | None, unstored: Unstored) -> None:
        self._name, self._store, self._unstored = name, store, unstored
        self._keys: set[str] = set()

    def add(self, entries: Sequence[LogEntry], *, scanned: bool = False) -> None:
        """Keep those that are new. `scanned` says that they have been redacted already."""
        if not (entries := [*{e.key: e for e in entries if e.key not in self._keys}.values()]):
            return
        self._keys.update(entry.key for entry in entries)
        if self._store is not None:
            clean = entries if scanned else [replace(e, events=[*map(redacted, e.events)]) for e in entries]
            try:
                _log(self._store, self._name).append(clean)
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
                    self._store.swap(f"call/{call_id!a}", None, self._name.encode(), TTL)

    def restore(self, shown: set[str], call_ids: Sequence[str]) -> tuple[list[LogEntry], bool]:
        """The entries whose keys are not `shown`, and whether others are lost.

        A conversation with no journal takes over that of the one in which any of `call_ids` ran.
        """
        entries, first = self._read(self._name)
        self._keys = {entry.key for entry in entries}
        if first is None and (parent := next(filter(None, map(self._owner, call_ids[:_CALLS_TRIED])), None)):
            entries, first = self._read(parent)
            self.add(entries)
        lost = any(entry.setup for entry in entries)
        if not lost and first is not None and first not in shown | self._keys:
            self.add([LogEntry(setup={"lost": True})])  # so that a fork is lost too
            lost = True
        return [entry for entry in entries if entry.events and entry.key not in shown], lost

    def _read(self, name: str) -> tuple[list[LogEntry], str | None]:
        """A journal's entries, and the key with which it began."""
        with self._unstored.lock:
            kept, first = self._unstored.entries.get(name, (0, []))[1][:], self._unstored.first.get(name)
        if self._store is None:
            return kept, first
        log = _log(self._store, name)
        return log.read() + kept, log.first or first

    def _owner(self, call_id: str) -> str | None:
        with self._unstored.lock:
            name = self._unstored.owners.get(call_id)
        stored = None if name or self._store is None else self._store.get(f"call/{call_id!a}")
        return stored.decode() if stored else name


def _log(store: Store, name: str) -> Log:
    return Log(store, f"met/{name}", TTL)
