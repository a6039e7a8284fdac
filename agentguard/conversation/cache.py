"""How many conversations stay in memory: as many as fit, by their size."""

from collections.abc import Callable
from typing import Any, TypeVar

from cachetools import RRCache

from agentguard.conversation.history import History

T = TypeVar("T")
CAPACITY = 32 << 20
"""In characters."""


def size_of(history: History) -> int:
    """Its characters, with an allowance for the index of even a short conversation."""
    return 2048 + 64 * len(history.entries) + history.characters


def sized_cache(size: Callable[[T], int], capacity: int = CAPACITY) -> "RRCache[Any, T]":
    """A cache that drops entries at random, so that one conversation too many does not make all miss."""
    return RRCache(capacity, getsizeof=lambda value: min(size(value), capacity // 4))
