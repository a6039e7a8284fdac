"""The stored form of one piece of evidence: a line of JSON, chained to the one before."""

from hashlib import sha256
from typing import Literal

import msgspec
from msgspec import Struct

VERSION = 1
_HASH = slice(9, 73)  # a line starts with {"hash":"...", and that hash covers the rest
_COVERED = slice(75, None)
encode = msgspec.json.Encoder().encode


class Record(Struct, omit_defaults=True, gc=False):
    """docs/ledger.md describes each field. `hash` and `number` are filled in by the chain."""

    version: int
    kind: Literal["decision", "outcome", "receipt", "answer", "trim"]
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
    would: str | None = None
    user: str | None = None
    tenant: str | None = None
    held: str | None = None
    by: str | None = None
    how: str | None = None
    remember: str | None = None
    remembered: tuple[str, ...] = ()
    number: int = 0
    hash: str = ""

    def seal(self, number: int, last: bytes | None) -> bytes:
        self.number = number
        return _line(last[_HASH] if last else b"", encode(self)[1:])


def follows(previous: str, line: bytes) -> bool:
    """Whether the line is as it was sealed, after the record whose hash is `previous`."""
    return line == _line(previous.encode(), line[_COVERED])


def _line(previous: bytes, covered: bytes) -> bytes:
    return b'{"hash":"%b",%b' % (sha256(previous + covered).hexdigest().encode(), covered)
