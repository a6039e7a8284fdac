"""A hash chain of decisions and outcomes. A record is one line of JSON, and holds no raw value."""

from collections.abc import Iterable, Iterator
from itertools import takewhile
from time import time
from typing import NamedTuple

import msgspec

from agentguard.errors import AgentGuardError, InputError
from agentguard.evidence.history import LoggedCall, history
from agentguard.evidence.memory import MemoryStore
from agentguard.evidence.record import VERSION, Record, encode, follows
from agentguard.evidence.store import Store
from agentguard.files import Ambiguous, read_records

_decode = msgspec.json.Decoder(Record).decode


class Head(NamedTuple):
    """The end of a chain. Kept somewhere else, it shows later that no record up to it was removed."""

    number: int
    hash: str


class BrokenChain(AgentGuardError):
    def __init__(self, number: int, how: str) -> None:
        super().__init__(f"Record {number} {how}.")
        self.number = number


class Ledger:
    def __init__(self, store: Store) -> None:
        self._store = store

    def __iter__(self) -> Iterator[Record]:
        return read(self._store.records())

    def verify(self, known: Head | None = None) -> Head:
        return verify(self._store.records(), known, whole=not isinstance(self._store, MemoryStore))

    def calls(self) -> list[LoggedCall]:
        """Each decision, with what became of its call."""
        return history(self)

    def trim(self, before: float) -> int:
        """Drop the records older than this time, and record that. Returns how many went.

        A broken chain is refused, so that trimming never hides an alteration.
        """
        head, dropped, last = self.verify(), 0, None
        for record in takewhile(lambda record: record.time < before and record.number <= head.number, self):
            dropped, last = dropped + 1, record
        if last:
            self._store.record(Record(VERSION, "trim", time(), follows=last.number, result=last.hash).seal)
            self._store.trim(last.number)
        return dropped


def read(lines: Iterable[bytes]) -> Iterator[Record]:
    number = 0
    for line in lines:
        record = _parse(line, number + 1)
        number = record.number
        yield record


def exported(path: str) -> Iterator[bytes]:
    """An export's records as they were written, whatever has since been done to spacing and key order."""
    order = dict.fromkeys(("hash", *Record.__struct_fields__))
    for entry in read_records(path):
        try:
            fields = entry.read()
            line = encode({key: fields[key] for key in order | fields if key in fields})
        except (InputError, ValueError):
            fields, line = {}, b""
        yield b"" if isinstance(fields, Ambiguous) else line


def verify(lines: Iterable[bytes], known: Head | None = None, *, whole: bool = True) -> Head:
    """Raises `BrokenChain` at the first altered or missing record.

    A chain starts at 1, or where one of its own `trim` records says. Without `whole`, it may start anywhere,
    as in a memory store.
    """
    start = head = Head(0, "")
    first: tuple[Record, bytes] | None = None
    for line in lines:
        record = _parse(line, head.number + 1)
        if first:
            _check_link(head, record, line)
        else:
            first = record, line
            if record.number == 1:
                _check_link(head, record, line)
        if record.kind == "trim" and (record.follows or 0) < first[0].number:
            start = max(start, Head(record.follows or 0, record.result or ""))
        head = Head(record.number, record.hash)
        if known and known.number == head.number and known != head:
            raise BrokenChain(
                head.number, "differs from the known head: the chain was rewritten at or before it"
            )
    if first and whole:
        _check_link(start, *first)
    if known and known.number > head.number:
        raise BrokenChain(head.number + 1, "is missing: the chain ends before the known head")
    if known and first and known.number < first[0].number and known != start:
        raise BrokenChain(
            known.number, "is no longer kept, so the known head proves nothing. Use a later one"
        )
    return head


def _check_link(head: Head, record: Record, line: bytes) -> None:
    expected = head.number + 1
    if record.number != expected or not follows(head.hash, line):
        renumbered = line.replace(b'"number":%d' % record.number, b'"number":%d' % expected, 1)
        gap = record.number > expected and not follows(head.hash, renumbered)
        raise BrokenChain(expected, "is missing" if gap else "was altered")


def _parse(line: bytes, number: int) -> Record:
    try:
        record = _decode(line)
    except (ValueError, RecursionError):
        raise BrokenChain(number, "was altered, and cannot be read") from None
    if record.version != VERSION:
        raise BrokenChain(
            number, f"has version {record.version}, not {VERSION}. Upgrade AgentGuard to read it"
        )
    return record
