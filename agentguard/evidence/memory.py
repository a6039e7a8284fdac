"""The library's default store: bounded, and private to one process."""

import os
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice
from time import monotonic
from weakref import WeakSet

from agentguard.evidence.store import Seal, StoreError

_OVERHEAD = 250  # bytes that Python spends on an entry besides its content
_SWEEP_FROM = 1 << 20
_STORES: "WeakSet[MemoryStore]" = WeakSet()


class MemoryStore:
    """Keys and lists share `max_bytes`. The ledger keeps its last `max_records`."""

    def __init__(self, max_bytes: int = 128 << 20, max_records: int = 10_000) -> None:
        self._max_bytes = max_bytes
        self._ledger: deque[bytes] = deque(maxlen=max_records)
        self._unsealed: deque[Seal] = deque(maxlen=max_records)
        self._recorded = 0
        self._start()
        _STORES.add(self)

    def _start(self) -> None:
        self._lock = threading.Lock()
        self._keys: dict[str, tuple[float, bytes]] = {}
        self._lists: dict[str, tuple[float, list[bytes]]] = {}
        self._used = 0  # an upper bound, made exact by each sweep
        self._sweep_at = min(_SWEEP_FROM, self._max_bytes)

    def get(self, key: str) -> bytes | None:
        entry = self._keys.get(key)
        return entry[1] if entry and entry[0] > monotonic() else None

    def swap(self, key: str, old: bytes | None, new: bytes | None, ttl: float) -> bool:
        with self._lock:
            if self.get(key) != old:
                return False
            freed = 0 if old is None else len(key) + len(old) + _OVERHEAD
            if new is None:
                self._keys.pop(key, None)
                self._used -= freed
            else:
                self._reserve(len(key) + len(new) + _OVERHEAD - freed)
                self._keys[key] = (monotonic() + ttl, new)
            return True

    def scan(self, prefix: str) -> list[bytes]:
        with self._lock:
            now = monotonic()
            return [value for key, (end, value) in self._keys.items() if end > now and key.startswith(prefix)]

    def append(self, name: str, entries: Sequence[bytes], ttl: float) -> int:
        with self._lock:
            self._reserve(_weigh(name, entries))
            kept = self._list(name)
            kept += entries
            if kept:
                self._lists[name] = (monotonic() + ttl, kept)
            return len(kept)

    def read(self, name: str, start: int = 0) -> list[bytes]:
        return self._list(name)[start:]

    def record(self, seal: Seal) -> int:
        """Most of these records are never read, so they are encoded and hashed only when one is."""
        with self._lock:
            self._unsealed.append(seal)
            self._recorded += 1
            return self._recorded

    def records(self) -> Iterator[bytes]:
        with self._lock:
            return iter(list(self._sealed()))

    def newest(self, count: int, before: int | None = None) -> list[bytes]:
        with self._lock:
            skipped = max(self._recorded + 1 - before, 0) if before else 0
            return list(islice(reversed(self._sealed()), skipped, skipped + count))

    def trim(self, through: int) -> None:
        with self._lock:
            ledger = self._sealed()
            while len(ledger) > self._recorded - through:
                ledger.popleft()

    def _sealed(self) -> deque[bytes]:
        ledger, waiting = self._ledger, self._unsealed
        while waiting:
            ledger.append(waiting[0](self._recorded - len(waiting) + 1, ledger[-1] if ledger else None))
            waiting.popleft()
        return ledger

    def _list(self, name: str) -> list[bytes]:
        entry = self._lists.get(name)
        return entry[1] if entry and entry[0] > monotonic() else []

    def _reserve(self, size: int) -> None:
        if self._used + size > self._sweep_at:
            self._sweep()
            if self._used + size > self._max_bytes:
                raise StoreError("The memory store is full. Give the firewall an SQLite store.")
        self._used += size

    def _sweep(self) -> None:
        now = monotonic()
        self._keys = {key: entry for key, entry in self._keys.items() if entry[0] > now}
        self._lists = {name: entry for name, entry in self._lists.items() if entry[0] > now}
        self._used = sum(_weigh(key, [value]) for key, (_, value) in self._keys.items())
        self._used += sum(_weigh(name, entries) for name, (_, entries) in self._lists.items())
        self._sweep_at = min(max(2 * self._used, _SWEEP_FROM), self._max_bytes)


def _weigh(name: str, entries: Sequence[bytes]) -> int:
    return len(name) + sum(map(len, entries)) + _OVERHEAD * len(entries)


def _forget_all() -> None:
    """A forked child must not spend its own copy of the parent's receipts and approvals."""
    for store in _STORES:
        store._start()


os.register_at_fork(after_in_child=_forget_all)
