"""A firewall, with the tools and the conversations that one integration has met."""

import os
import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Collection, Hashable, Mapping
from operator import attrgetter
from typing import Any, Generic, TypeVar

from msgspec.structs import asdict

from agentguard.errors import InputError
from agentguard.evidence import MemoryStore
from agentguard.firewall import Firewall
from agentguard.integrations.framework.boundary import RUNNING
from agentguard.integrations.framework.journal import Journal
from agentguard.integrations.framework.transcript import Transcript
from agentguard.types import Context

T = TypeVar("T")
CONVERSATIONS = 1024
"""Kept indexed. One that was dropped is indexed again from the host's history and from the store."""
_RUN = "run:"
_label = attrgetter("name", "description")


class Lru(Generic[T]):
    def __init__(self, size: int = CONVERSATIONS) -> None:
        self._size = size
        self._items: OrderedDict[Hashable, T] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            if key not in self._items:
                self._items[key] = make()
                if len(self._items) > self._size:
                    self._items.popitem(last=False)
            self._items.move_to_end(key)
            return self._items[key]


class Guard:
    def __init__(
        self, firewall: Firewall | None, context: Callable[[Any], Context] | None, delegated: bool
    ) -> None:
        if not isinstance(firewall, Firewall | None):
            raise InputError(f"Pass a Firewall, not {type(firewall).__name__}: Firewall(policy=...).")
        self.firewall = firewall or Firewall()
        self._context, self._delegated = context, delegated
        self._firewalls: Lru[Firewall] = Lru(64)
        self._transcripts: Lru[Transcript] = Lru()
        self._runs: dict[int, str] = {}

    def for_tools(self, tools: Collection[T], define: Callable[[T], Mapping[str, Any]]) -> Firewall:
        """A definition that the firewall was given wins over the host's.

        Each of `tools` has a `name` and a `description`. `define` gives the rest, and can be slow.
        """
        labels = tuple(map(_label, tools))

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
        if (running := RUNNING.get()) and running.child:
            return running.child
        delegated = delegated or self._delegated or running is not None
        store = self.firewall.store
        durable = not (isinstance(store, MemoryStore) or name.startswith(_RUN))
        return self._transcripts.get(
            (name, delegated), lambda: Transcript(name, Journal(store if durable else None, name), delegated)
        )

    def context(self, host: Any) -> Context | None:
        """`host` is what the application's function is given."""
        context = self._context(host) if self._context else None
        if not isinstance(context, Context | None):
            raise InputError(f"`context` must return an agentguard.Context, not {type(context).__name__}.")
        return context
