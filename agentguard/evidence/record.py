"""The stored form of one piece of evidence."""

from typing import Literal

from msgspec import Struct

VERSION = 1


class Record(Struct, omit_defaults=True, gc=False):
    """docs/enforcement.md describes each field. `hash` and `number` are filled in by the chain."""

    version: int
    kind: Literal["decision", "outcome", "receipt", "answer"]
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
