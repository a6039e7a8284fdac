"""A hash chain of decisions and outcomes. A record is one line of JSON, and holds no raw value."""

from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from agentguard.errors import AgentGuardError
from agentguard.evidence.store import Store

VERSION = 1
_HASH = slice(9, 73)  # a line starts with {"hash":"...", and that hash covers the rest
_COVERED = slice(75, None)
_encode = msgspec.json.Encoder().encode


class Record(Struct, omit_defaults=True, gc=False):
    """docs/enforcement.md describes each field. `hash` and `number` are filled in by the chain."""

    version: int
    kind: Literal["decision", "outcome", "answer"]
    time: float
    tool: str | None = None
    call_id: str | None = None
    conversation: str | None = None
    arguments: str | None = None
    policy: str | None = None
    status: str = ""
    started: bool | None = None
    process: str | None = None
    layers: tuple[str, ...] = ()
    findings: tuple[tuple[str, str], ...] = ()
    approval: str | None = None
    snapshot: str | None = None
    receipt: str | None = None
    agent: str | None = None
    run: str | None = None
    follows: int | None = None
    result: str | None = None
    number: int = 0
    hash: str = ""


class Head(NamedTuple):
    """The end of a chain. Kept somewhere else, it shows later that no record up to it was removed."""

    number: int
    hash: str


class BrokenChain(AgentGuardError):
    def __init__(self, number: int, how: str) -> None:
        super().__init__(f"Record {number} {how}.")
        self.number = number


_decode = msgspec.json.Decoder(Record).decode


class Ledger:
    def __init__(self, store: Store) -> None:
        self._store = store

    def write(self, record: Record) -> int:
        """Returns the record's number once the store has it."""
        fields = _encode(record)[1:]

        def seal(number: int, last: bytes | None) -> bytes:
            covered = b'"number":%d,%b' % (number, fields)
            return _line(last[_HASH] if last else b"", covered)

        return self._store.record(seal)

    def __iter__(self) -> Iterator[Record]:
        return read(self._store.records())

    def verify(self, known: Head | None = None, *, whole: bool = True) -> Head:
        return verify(self._store.records(), known, whole=whole)


def read(lines: Iterable[bytes]) -> Iterator[Record]:
    number = 0
    for line in lines:
        record = _parse(line, number + 1)
        number = record.number
        yield record


def verify(lines: Iterable[bytes], known: Head | None = None, *, whole: bool = True) -> Head:
    """Raises `BrokenChain` at the first altered or missing record.

    Without `whole`, the oldest records may be gone, as in a memory store, and the first is taken on trust.
    """
    head = Head(0, "")
    for line in lines:
        expected = head.number + 1
        record = _parse(line, expected)
        if whole or head.number or record.number == 1:
            if line != _line(head.hash.encode(), line[_COVERED]) or record.number != expected:
                renumbered = line.replace(b'"number":%d' % record.number, b'"number":%d' % expected, 1)
                intact = renumbered == _line(head.hash.encode(), renumbered[_COVERED])
                gap = record.number > expected and not intact
                raise BrokenChain(expected, "is missing" if gap else "was altered")
        head = Head(record.number, record.hash)
        if known and known.number == head.number and known != head:
            raise BrokenChain(
                head.number, "differs from the known head: the chain was rewritten at or before it"
            )
    if known and known.number > head.number:
        raise BrokenChain(head.number + 1, "is missing: the chain ends before the known head")
    return head


def _line(previous: bytes, covered: bytes) -> bytes:
    return b'{"hash":"%b",%b' % (sha256(previous + covered).hexdigest().encode(), covered)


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
