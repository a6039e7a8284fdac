"""A firewall, with the tools and the conversations that one integration has met."""

import os
import threading
import weakref
from collections.abc import Callable, Collection, Hashable, Mapping
from functools import partial
from typing import Any, Generic, TypeVar

from cachetools import LRUCache
from msgspec.structs import asdict

from agentguard.conversation.cache import size_of
from agentguard.conversation.journal import CAPACITY, Journal, Unstored
from agentguard.conversation.transcript import Transcript
from agentguard.errors import InputError
from agentguard.evidence import MemoryStore
from agentguard.firewall import Firewall
from agentguard.integrations.framework.boundary import RUNNING
from agentguard.types import Context

T = TypeVar("T")
_RUN = "run-"


class Cache(Generic[T]):
    """The most recently used values, each made on first use. It is safe under threads."""

    def __init__(self, capacity: int, size: Callable[[T], int] | None = None) -> None:
        self._values: LRUCache[Hashable, T] = LRUCache(capacity, size)
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        """The value, whose size is taken anew."""
        with self._lock:
            value = self._values[key] = self._values[key] if key in self._values else make()
            return value


class Guard:
    def __init__(
        self, firewall: Firewall | None, context: Callable[[Any], Context] | None, delegated: bool
    ) -> None:
        if not isinstance(firewall, Firewall | None):
            raise InputError(f"Pass a Firewall, not {type(firewall).__name__}: Firewall(policy=...).")
        self.firewall = firewall or Firewall()
        self._context, self._delegated = context, delegated
        self._firewalls: Cache[Firewall] = Cache(256)
        self._transcripts: Cache[Transcript] = Cache(CAPACITY, _size)
        self._unstored = Unstored()
        self._runs: dict[int, str] = {}

    def for_tools(self, tools: Collection[Any], define: Callable[[Any], Mapping[str, Any]]) -> Firewall:
        """A definition that the firewall was given wins over the host's.

        Each of `tools` has a `name` and a `description`. `define` gives the rest, and can be slow.
        """
        labels = tuple((tool.name, tool.description) for tool in tools)

        def make() -> Firewall:
            found = [
                {**define(tool), "name": name, "description": description}
                for tool, (name, description) in zip(tools, labels, strict=True)
            ]
            return self.firewall.with_tools([*found, *map(asdict, self.firewall.tools.schemas.values())])

        return self._firewalls.get(labels, make)

    def name_run(self, run: object, resumes: Callable[[], str | None] = lambda: None) -> str:
        """A name for a conversation that has none, for as long as `run`, an object of that run, lives."""
        if id(run) not in self._runs:
            self._runs.setdefault(id(run), resumes() or _RUN + os.urandom(12).hex())
            weakref.finalize(run, self._runs.pop, id(run), None)
        return self._runs[id(run)]

    def transcript(self, name: str, delegated: bool = False) -> Transcript:
        """One that was dropped from memory is read again from the host's history and the journal."""
        if (running := RUNNING.get()) and running.child:
            return running.child
        delegated = delegated or self._delegated or running is not None
        return self._transcripts.get((name, delegated), partial(self._start, name, delegated))

    def context(self, host: Any) -> Context | None:
        """`host` is what the application's function is given."""
        context = self._context(host) if self._context else None
        if not isinstance(context, Context | None):
            raise InputError(f"`context` must return an agentguard.Context, not {type(context).__name__}.")
        return context

    def _start(self, name: str, delegated: bool) -> Transcript:
        firewall = self.firewall
        durable = not (isinstance(firewall.store, MemoryStore) or name.startswith(_RUN))
        journal = Journal(name, firewall.store if durable else None, self._unstored)
        return Transcript(partial(firewall.conversation, name), journal, firewall.questions, delegated)


def _size(transcript: Transcript) -> int:
    return min(size_of(transcript.conversation.history), CAPACITY // 4) if transcript.conversation else 1024
