"""Conversations made from plain message lists, so that a growing list is read only once."""

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from agentguard.conversation.cache import CAPACITY, size_of, sized_cache
from agentguard.conversation.conversation import Conversation
from agentguard.errors import InputError

_MOST_ALIKE = 256
"""Lists under one key, which differ only in their middles."""


class _Known(NamedTuple):
    messages: list[Any]
    """A copy of the list, which shows a later edit of the original."""
    conversation: Conversation


class Recent:
    """Finds the conversation that a list continues, by the list's length and its first and last messages."""

    def __init__(self, start: Callable[[], Conversation], capacity: int = CAPACITY) -> None:
        self._start = start
        self._lock = threading.Lock()
        self._alike = sized_cache(_size, capacity)

    @contextmanager
    def borrow(self, messages: Iterable[Any]) -> Iterator[Conversation]:
        """The conversation of exactly these messages, which nobody else can extend meanwhile."""
        if not isinstance(messages, Sequence) or isinstance(messages, str):
            raise InputError("Pass a list of messages, or a conversation.")
        messages = list(messages)
        known = self._take(messages) or _Known([], self._start())
        for message in messages[len(known.messages) :]:
            known.conversation.add(message)
            known.messages.append(_copy(message))
        yield known.conversation
        if messages:
            key = _key(messages, len(messages))
            with self._lock:
                self._alike[key] = [known, *self._alike.get(key, ())[: _MOST_ALIKE - 1]]

    def _take(self, messages: list[Any]) -> _Known | None:
        for length in range(len(messages), 0, -1):
            key = _key(messages, length)
            with self._lock:
                for known in self._alike.get(key, ()):
                    if known.messages == messages[:length]:
                        if others := [other for other in self._alike.pop(key) if other is not known]:
                            self._alike[key] = others
                        return known
        return None


def _size(alike: list[_Known]) -> int:
    return sum(size_of(known.conversation.history) for known in alike)


def _key(messages: list[Any], length: int) -> Hashable:
    return length, _hash(messages[: min(length, 3)]), _hash(messages[length - 1])


def _hash(item: Any) -> int:
    """A hash of the text in a message, an event or an SDK's object."""
    if isinstance(item, str):
        return hash((len(item), item[:256], item[-256:]))
    if isinstance(item, dict | list | tuple):
        return sum(map(_hash, item.values() if isinstance(item, dict) else item))
    parts = (getattr(item, name, None) for name in ("text", "content", "id"))
    return sum(_hash(part) for part in parts if isinstance(part, str | list))


def _copy(item: Any) -> Any:
    """A deep copy that shares its strings, so that comparing costs nothing for their length."""
    if isinstance(item, dict):
        return {key: _copy(value) for key, value in item.items()}
    return [_copy(value) for value in item] if isinstance(item, list) else item
