"""A hash chain of decisions and outcomes. A record is one line of JSON, and holds no raw value."""

from binascii import hexlify
from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import NamedTuple

import msgspec

from agentguard.errors import AgentGuardError, InputError
from agentguard.evidence.history import Call, history
from agentguard.evidence.memory import MemoryStore
from agentguard.evidence.record import VERSION, Record
from agentguard.evidence.store import Store
from agentguard.files import Ambiguous, read_records

_HASH = slice(9, 73)  # a line starts with {"hash":"...", and that hash covers the rest
_COVERED = slice(75, None)
_encode = msgspec.json.Encoder().encode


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

        def seal(number: int, last: bytes | None) -> bytes:
            record.number = number
            return _line(last[_HASH] if last else b"", _encode(record)[1:])

        return self._store.record(seal)

    def __iter__(self) -> Iterator[Record]:
        return read(self._store.records())

    def verify(self, known: Head | None = None) -> Head:
        return verify(self._store.records(), known, whole=not isinstance(self._store, MemoryStore))

    def calls(self) -> list[Call]:
        """Each decision, with what became of its call."""
        return history(self)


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
            line = _encode({key: fields[key] for key in order | fields if key in fields})
        except (InputError, ValueError):
            fields, line = {}, b""
        yield b"" if isinstance(fields, Ambiguous) else line


def verify(lines: Iterable[bytes], known: Head | None = None, *, whole: bool = True) -> Head:
    """Raises `BrokenChain` at the first altered or missing record.

    Without `whole`, the oldest records may be gone, as in a memory store, and the first is taken on trust.
    """
    head = Head(0, "")
    for line in lines:
        expected = head.number + 1
        record = _parse(line, expected)
        trusted = not (whole or head.number or record.number == 1)
        if not trusted and not (record.number == expected and _follows(head, line)):
            renumbered = line.replace(b'"number":%d' % record.number, b'"number":%d' % expected, 1)
            gap = record.number > expected and not _follows(head, renumbered)
            raise BrokenChain(expected, "is missing" if gap else "was altered")
        head = Head(record.number, record.hash)
        if known and known.number == head.number and known != head:
            raise BrokenChain(
                head.number, "differs from the known head: the chain was rewritten at or before it"
            )
    if known and known.number > head.number:
        raise BrokenChain(head.number + 1, "is missing: the chain ends before the known head")
    return head


def _follows(head: Head, line: bytes) -> bool:
    return line == _line(head.hash.encode(), line[_COVERED])


def _line(previous: bytes, covered: bytes) -> bytes:
    return b"".join((b'{"hash":"', hexlify(sha256(previous + covered).digest()), b'",', covered))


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
