"""What is new in a history that its host may extend, trim, rewrite or rewind."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import takewhile
from operator import eq, is_
from typing import Any

from agentguard.types import Event, ToolCall, Turn

Read = Callable[[Any], Iterable[Event]]
"""Translates one of the host's messages."""


class News:
    """Remembers the last history that it was shown."""

    def __init__(self) -> None:
        self._messages: list[Any] = []
        self._keys: list[Hashable] = []
        self._seen: set[Hashable] = set()

    def advance(self, messages: Sequence[Any], read: Read, partial: bool) -> list[Event] | None:
        """The events not seen before, or None if the history does not continue the last one.

        `partial` says that the host may show only what its model's server does not hold yet.
        """
        if _starts_with(messages, self._messages):
            news = [event for message in messages[len(self._messages) :] for event in read(message)]
            keys = [_key(event) for event in news]
            self._messages += messages[len(self._messages) :]
            self._keys += keys
        else:
            events = [event for message in messages for event in read(message)]
            keys = [_key(event) for event in events]
            end = _overlap(self._keys, keys)
            if self._keys and not end and not (partial and set(keys).isdisjoint(self._keys)):
                return None
            news = [event for at, event in enumerate(events) if at >= end or keys[at] not in self._seen]
            self._messages, self._keys = list(messages), keys
        self._seen.update(keys)
        return news


def _key(event: Event) -> Hashable:
    if isinstance(event, Turn):
        return event
    if isinstance(event, ToolCall):
        return "call", event.id, event.name
    return ("result", event.call_id) if event.call_id else ("text", str(event.content))


def _starts_with(messages: Sequence[Any], start: list[Any]) -> bool:
    """Only dicts are compared by value: a host's own objects are slow to compare, and may refuse to be."""
    same = eq if start and type(start[0]) is dict else is_
    return len(messages) >= len(start) and all(map(same, messages, start))


def _overlap(old: list[Hashable], new: list[Hashable]) -> int:
    """Where the old history ends in the new one, or 0. Words repeat, so the longest match wins."""

    def matched(end: int) -> int:
        return sum(takewhile(bool, map(eq, reversed(old), (new[at] for at in reversed(range(end))))))

    ends = [at + 1 for at, key in enumerate(new) if old and key == old[-1]]
    return max(ends, key=matched, default=0)
