"""What the store keeps of each reply, so that any replica knows a conversation when the client comes back."""

import os
import threading
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from agentguard.actuation.attempt import fingerprint
from agentguard.conversation.cache import sized_cache
from agentguard.conversation.formats import Events
from agentguard.conversation.log import Log, LogEntry, redacted
from agentguard.conversation.records import as_text
from agentguard.evidence import Store, StoreError
from agentguard.service.gateway.requests import Message
from agentguard.types import Result, Turn

VERSION = 1
_MOST_ALIKE = 16


class Link(Struct, frozen=True, kw_only=True):
    """One reply, with the messages since the link before it."""

    version: int = VERSION
    id: str = msgspec.field(default_factory=lambda: os.urandom(16).hex())
    conversation: str
    origin: str
    """The conversation whose budget it spends."""
    previous: str | None = None
    whole: bool = True
    """The client showed all of the history."""
    lost: bool = False
    messages: Sequence[Any] = ()
    """Each a `Message`."""
    released: dict[str, str] = {}
    """The id of each call that the client got, with the key that tells a retry of it."""
    upstream_id: str | None = None
    """The upstream's id for the reply, where the client knows it by another."""
    owed: list[dict[str, Any]] = []
    """Answers to the refused calls in a response that the upstream has stored."""

    def __repr__(self) -> str:
        return f"Link({self.id})"


class Links:
    def __init__(self, store: Store, ttl: float) -> None:
        self._store, self._ttl = store, ttl
        self._cached, self._lock = sized_cache(_size), threading.Lock()

    def add(self, link: Link, names: Iterable[object]) -> None:
        about = msgspec.structs.asdict(link) | {"messages": [(m.kind, m.digest.hex()) for m in link.messages]}
        entries = [LogEntry([*map(redacted, message.events)]) for message in link.messages]
        self._log(link.id).append([LogEntry(setup=about), *entries])
        self._cache(link)
        for name in names:
            self.note(name, link.id)

    def get(self, id: str) -> Link | None:
        with self._lock:
            link: Link | None = self._cached.get(id)
        if link is None and (entries := self._log(id).read()):
            about = entries[0].setup or {}
            if about.get("version") != VERSION:
                raise StoreError("A stored conversation comes from another version. Upgrade AgentGuard.")
            messages = [
                Message(kind, Events(entry.events), bytes.fromhex(digest))
                for (kind, digest), entry in zip(about["messages"], entries[1:], strict=False)
            ]
            about["messages"] = messages
            self._cache(link := Link(**about))
        return link

    def history(self, link: Link) -> tuple[list[Message], bool]:
        """Every message up to this link's reply, and whether earlier ones are lost."""
        chain = [link]
        while chain[-1].previous and (earlier := self.get(chain[-1].previous)):
            chain.append(earlier)
        messages = [message for each in reversed(chain) for message in each.messages]
        return messages, link.lost or chain[-1].previous is not None

    def note(self, name: object, value: str, ttl: float | None = None) -> None:
        """Add to the newest few values under a name."""
        key = _key(name)
        while True:
            stored = self._store.get(key)
            kept = [*(stored or b"").split(), value.encode()][-_MOST_ALIKE:]
            if self._store.swap(key, stored, b" ".join(kept), ttl or self._ttl):
                return

    def noted(self, name: object) -> list[str]:
        """Newest first."""
        return (self._store.get(_key(name)) or b"").decode().split()[::-1]

    def forget(self, name: object) -> None:
        self._store.swap(_key(name), self._store.get(_key(name)), None, 0)

    def claim(self, id: str) -> bool:
        """True for the first request that goes on from this link."""
        return self._store.swap(_key(("continued", id)), None, b"1", self._ttl)

    def _cache(self, link: Link) -> None:
        with self._lock:
            self._cached[link.id] = link

    def _log(self, id: str) -> Log:
        return Log(self._store, f"gateway/{id}", self._ttl, marks=False)


def _key(name: object) -> str:
    return f"gateway/{fingerprint(VERSION, name)}"


def _size(link: Link) -> int:
    return 1024 + sum(message.size or 512 + sum(map(_length, message.events)) for message in link.messages)


def _length(event: Any) -> int:
    if isinstance(event, Turn):
        return len(event.text)
    return len(as_text(event.content if isinstance(event, Result) else event.arguments))
