"""Conversations that live in a store, so that separate processes and replicas judge on the same history."""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Generic, Protocol, Self, TypeVar

from agentguard.actions.tools import Toolbox
from agentguard.conversation.cache import CAPACITY, size_of, sized_cache
from agentguard.conversation.conversation import Conversation
from agentguard.conversation.formats import read_messages
from agentguard.conversation.log import Log, LogEntry, exchange, redacted
from agentguard.errors import Unreadable
from agentguard.evidence import Store
from agentguard.types import ToolCall, Turn

Keep = Callable[[ToolCall, Any], Any]
"""From a call and the result that the model is shown, the result that is stored."""
_OPENED = "opened-"
"""Starts the id of a conversation that `open` made, which must not go on without its settings."""


class FirewallLike(Protocol):
    """What a stored conversation needs of a firewall."""

    tools: Toolbox

    @property
    def redacts(self) -> bool: ...

    def conversation(self, id: str | None = None, *, user: Any = None) -> Conversation: ...

    def with_tools(self, tools: Any) -> Self: ...

    def observe(self, call: ToolCall, result: Any, conversation: Any, *, error: bool) -> Any: ...


G = TypeVar("G", bound=FirewallLike)


class Conversations:
    """The store has every conversation for `ttl` seconds after its last message, and memory has a cache.

    `silent` is how far a conversation is trusted until the user's first words arrive.
    """

    def __init__(
        self, store: Store, ttl: float, *, silent: str | None = None, capacity: int = CAPACITY
    ) -> None:
        self._store, self._ttl, self._silent = store, ttl, silent
        self._lock = threading.Lock()
        self._loaded = sized_cache(_Loaded[Any].size, capacity)

    def open(self, messages: Sequence[Any] = (), **setup: Any) -> str:
        """Start a conversation and return its id. `setup` may give it its own `tools` and `user`."""
        id = _OPENED + os.urandom(16).hex()
        self._log(id).append([LogEntry(setup=setup), *_entries(messages)])
        return id

    def add(self, id: str, messages: Sequence[Any]) -> None:
        """Add all of these messages, or none. An id starts on first use."""
        self._log(id).append(_entries(messages))

    def observe(
        self,
        firewall: FirewallLike,
        id: str,
        call: ToolCall,
        result: Any,
        error: bool,
        keep: Keep | None = None,
    ) -> Any:
        """`Firewall.observe`, which withholds a result that the store cannot take."""

        def save(call: ToolCall, shown: Any, error: bool) -> None:
            made, answer = exchange(call, keep(call, shown) if keep else shown, prose=error, failed=error)
            self._log(id).append([LogEntry([redacted(made), answer])])

        return firewall.observe(call, result, ResultSink(firewall, id, save), error=error)

    def load(self, firewall: G, id: str) -> tuple[G, Conversation]:
        """The firewall for the conversation's tools, and the conversation as the store has it now."""
        with self._lock:
            loaded: _Loaded[G] | None = self._loaded.get(id)
            if loaded is None or loaded.base is not firewall:
                loaded = self._loaded[id] = _Loaded(firewall, id, self._log(id), self._silent)
        with loaded.lock:
            if loaded.catch_up():
                with self._lock:
                    self._loaded[id] = loaded  # with its new size
            return loaded.firewall, loaded.conversation

    def prepare(self, firewall: FirewallLike, id: str) -> None:
        """`load` ahead of the next call, which is blocked, and says why, if this fails."""
        with suppress(Exception):
            self.load(firewall, id)

    def knows(self, id: str) -> bool:
        """Whether this id was ever used, even if its conversation has expired."""
        return self._log(id).exists()

    def fork(self, parent: str, id: str, messages: int | None = None) -> None:
        """Start `id` as a copy of `parent`, or of its first `messages`. The two share one budget."""
        log = self._log(parent)
        entries = log.read()
        setup = {"origin": parent, **_setup(entries)}
        if not entries or log.has_lost(entries):
            setup["lost"] = True
        copied = [LogEntry(entry.events) for entry in entries if entry.events][:messages]
        self._log(id).append([LogEntry(setup=setup), *copied])

    def lose(self, id: str) -> None:
        """Say that the conversation has a past that nobody can show, so its calls need a person."""
        self._log(id).append([LogEntry(setup={"lost": True})])

    def forget(self, id: str) -> None:
        """Let the id start afresh, for a host that knows that the model's context is gone too."""
        self._log(id).clear()

    def _log(self, id: str) -> Log:
        return Log(self._store, f"conversation/{id}", self._ttl)


class ResultSink(Conversation):
    """Hands each result from `observe` to `save`, so that the reply need not wait for the history."""

    def __init__(self, firewall: FirewallLike, id: str, save: Callable[[ToolCall, Any, bool], None]) -> None:
        super().__init__(firewall.tools, "unseen", id)
        self._save = save

    def add_result(self, call: ToolCall, content: Any, *, error: bool = False) -> None:
        self._save(call, content, error)


class _Loaded(Generic[G]):
    """One stored conversation in memory."""

    def __init__(self, base: G, id: str, log: Log, silent: str | None) -> None:
        self.base, self.lock = base, threading.Lock()
        self.firewall, self.conversation = base, base.conversation(id)
        self._id, self._log, self._silent = id, log, silent
        self._current, self._heard = False, False

    def size(self) -> int:
        return size_of(self.conversation.history)

    def catch_up(self) -> bool:
        """Read what is new in the store, and return whether there was any."""
        current, self._current = self._current, False  # a failure in here makes the next call start over
        entries = self._log.read_new() if current else None
        if entries is None or any(map(self._changes_settings, entries)):
            broken, first = current and entries is None, self._log.first
            entries = self._log.read()
            if broken and first and first == self._log.first and not self._log.has_lost(entries):
                self._log.append([LogEntry(setup={"lost": True})])  # the store has lost its latest writes
                entries = self._log.read()
            self._start(entries)
        for entry in entries:
            if entry.events:
                self.conversation.add_events(entry.events)
        self._current = True
        return bool(entries)

    def _changes_settings(self, entry: LogEntry) -> bool:
        return bool(entry.setup or (self._silent and not self._heard and _is_users(entry)))

    def _start(self, entries: list[LogEntry]) -> None:
        if self._id.startswith(_OPENED) and not (entries and entries[0].setup is not None):
            reason = "This conversation has expired. The application must open a new one."
            raise Unreadable("conversation_expired", reason)
        setup, self._heard = _setup(entries), any(map(_is_users, entries))
        self.firewall = self.base.with_tools(setup["tools"]) if "tools" in setup else self.base
        user = setup.get("user") or (None if self._heard else self._silent)
        self.conversation = self.firewall.conversation(self._id, user=user)
        self.conversation.origin = setup.get("origin", self._id)
        self.conversation.history.lost = "lost" in setup or self._log.has_lost(entries)


def _entries(messages: Sequence[Any]) -> list[LogEntry]:
    return [LogEntry([*map(redacted, events)]) for events in read_messages(messages)]


def _setup(entries: list[LogEntry]) -> dict[str, Any]:
    return {name: value for entry in entries for name, value in (entry.setup or {}).items()}


def _is_users(entry: LogEntry) -> bool:
    return any(isinstance(event, Turn) and event.role == "user" for event in entry.events)
