"""A conversation with no user's words, which forgets its oldest text so that it can run for weeks."""

import logging
from contextlib import suppress
from functools import partial
from hashlib import sha256
from typing import Any

from msgspec.structs import replace

from agentguard.conversation.conversation import Conversation
from agentguard.conversation.log import MARKER_TTL, Log, LogEntry, exchange, redacted
from agentguard.conversation.records import as_text
from agentguard.conversation.stored import FirewallLike, ResultSink
from agentguard.evidence import Store, StoreError
from agentguard.types import Result, ToolCall

SIZE = 4 << 20
"""Characters that are always remembered: about a million tokens, more than a model keeps."""
TTL = 30 * 86400
_FEWEST, _MOST = 32, 8192
"""Bounds on the texts in a window. A few huge results cannot push out the text that asked for them."""


class Saved:
    """A window in a store: two lists, which take turns to be the newer one."""

    def __init__(self, store: Store, name: str) -> None:
        self._store, self._key = store, f"window/{name}"
        self._logs = [Log(store, f"{self._key}/{half}", TTL) for half in (0, 1)]
        self._turn = int(store.get(self._key) or 0)

    def read(self) -> tuple[list[LogEntry], list[LogEntry], bool]:
        """The older entries, the newer ones, and whether those have expired."""
        older, newer = self._logs[1 - self._turn % 2], self._logs[self._turn % 2]
        entries = newer.read()
        return older.read(), entries, newer.has_lost(entries)

    def append(self, entry: LogEntry) -> None:
        try:
            self._logs[self._turn % 2].append([entry])
        except StoreError as error:  # the tool has run, and the next `admit` meets the same store
            logging.getLogger("agentguard").error("A result was kept in memory only. %s", error)

    def turn(self) -> None:
        """Empty the older list and make it the newer, unless another process has just done so."""
        before = b"%d" % self._turn if self._turn else None
        with suppress(StoreError):  # the newer list then goes on growing
            if self._store.swap(self._key, before, b"%d" % (self._turn + 1), MARKER_TTL):
                self._logs[1 - self._turn % 2].clear()
            self._turn = int(self._store.get(self._key) or 0)


class Window:
    """Keeps between `size` characters and twice that. With `saved`, it outlives its process."""

    def __init__(self, firewall: FirewallLike, id: str, saved: Saved | None = None, size: int = SIZE) -> None:
        self._firewall, self._id, self._saved, self._size = firewall, id, saved, size
        self._older, self._newer, self.lost = saved.read() if saved else ([], [], False)
        self._filled = sum(map(self._weigh, self._newer))
        self._keys = {entry.key for entry in self._older + self._newer}
        self._kept: dict[str, LogEntry] = {}
        self._conversation: Conversation | None = None

    @property
    def conversation(self) -> Conversation:
        if self._conversation is None:
            conversation = self._firewall.conversation(self._id, user="unseen")
            conversation.history.lost = self.lost
            dropped = [entry for entry in self._kept.values() if entry.key not in self._keys]
            for entry in dropped + self._older + self._newer:
                if entry.events:
                    conversation.add_events(entry.events)
            self._conversation = conversation
        return self._conversation

    def use(self, firewall: FirewallLike) -> None:
        """Read later results by this firewall's tools."""
        self._firewall = firewall
        self._conversation = self._conversation and self._conversation.child(firewall.tools)

    def keep(self, place: str, text: str) -> None:
        """Add untrusted text that a client shows its model in every turn, so it is never forgotten."""
        key = sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]
        entry = self._kept[place] = LogEntry([Result(text, prose=True)] if text else [], key=key)
        if text and key not in self._keys:
            self._add(entry)

    def read(self, text: str) -> None:
        """Add untrusted text that answers no call."""
        if text:
            self._add(LogEntry([Result(text, prose=True)]))

    def add_result(self, call: ToolCall, content: Any, prose: bool, scanned: bool = False) -> None:
        self._add(LogEntry(exchange(call, content, prose=prose, failed=prose)), scanned)

    def observe(self, call: ToolCall, result: Any, *, error: bool) -> Any:
        """`Firewall.observe`, into this window."""
        add = partial(self.add_result, scanned=self._firewall.redacts)
        sink = ResultSink(self._firewall, self._id, add)
        return self._firewall.observe(call, result, sink, error=error)

    def _add(self, entry: LogEntry, scanned: bool = False) -> None:
        if self._saved:
            events = [e if scanned and isinstance(e, Result) else redacted(e) for e in entry.events]
            self._saved.append(replace(entry, events=events))
        if self._conversation:
            self._conversation.add_events(entry.events)
        self._newer.append(entry)
        self._keys.add(entry.key)
        self._filled += self._weigh(entry)
        if self._filled >= self._size:
            if self._older:
                self._conversation = None
            self._older, self._newer, self._filled = self._newer, [], 0
            self._keys = {entry.key for entry in self._older}
            if self._saved:
                self._saved.turn()

    def _weigh(self, entry: LogEntry) -> int:
        size = sum(len(as_text(event.content)) for event in entry.events if isinstance(event, Result))
        return min(max(size, self._size // _MOST), self._size // _FEWEST)
