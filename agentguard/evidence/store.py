"""The few atomic steps on which approvals, receipts, budgets, conversations and the ledger are built."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from agentguard.errors import AgentGuardError

Seal = Callable[[int, bytes | None], bytes]
"""Makes the ledger's next record from its number, counted from 1, and the record before it."""


class StoreError(AgentGuardError):
    """The store cannot be read or written. A call that needed it is blocked."""


class Store(Protocol):
    """Each method is atomic for all who share the store, and raises `StoreError` on any failure.

    Keys, lists and the ledger are three separate spaces. `ttl` is in seconds, and may be a fraction.
    No key or list is dropped before it expires: a full store refuses the write.
    """

    def get(self, key: str) -> bytes | None: ...

    def swap(self, key: str, old: bytes | None, new: bytes | None, ttl: float) -> bool:
        """If the key holds `old`, make it hold `new` for `ttl`, and return True. None means absent."""

    def scan(self, prefix: str) -> list[bytes]:
        """The values of all keys that start with this literal text, in any order."""

    def append(self, name: str, entries: Sequence[bytes], ttl: float) -> int:
        """Add to a list, such as a conversation's messages, and renew its `ttl`. Returns its new length."""

    def read(self, name: str, start: int = 0) -> list[bytes]:
        """A list's entries from offset `start`. An expired list is empty, and starts again at 0."""

    def record(self, seal: Seal) -> int:
        """Add `seal`'s record to the ledger and return its number.

        `seal` may be called more than once. A store that cannot outlive its process may put it off.
        """

    def records(self) -> Iterator[bytes]:
        """The ledger, oldest first."""

    def newest(self, count: int, before: int | None = None) -> list[bytes]:
        """The last `count` records whose numbers are below `before`, newest first. Only paging needs it."""

    def trim(self, through: int) -> None:
        """Drop the records up to this number, which is never the last one. The rest keep their numbers."""
