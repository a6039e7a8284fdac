"""Whole fields of structured results, with who could have written each."""

from collections import deque
from collections.abc import Iterator, Mapping
from enum import IntEnum
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from msgspec import Struct

from agentguard.actions.infer import name_words
from agentguard.provenance import markers

NO_GROUP = 0
_WIDEST = 24


class Standing(IntEnum):
    """What a field can endorse. Where a value stands in several fields, the highest counts."""

    NOTHING = 0
    LABEL = 1  # a target, but no destination
    SENDER = 2  # a reply
    RECORD = 3


NOTHING, LABEL, SENDER, RECORD = Standing


class Meaning(NamedTuple):
    standing: Standing
    names: bool
    money: bool
    holding: bool
    query: bool
    serial: bool
    is_value: bool
    """The key is itself an id or an address."""


@lru_cache(4096)
def meaning(name: str) -> Meaning:
    """What a field's key says about its value."""
    words = name_words(name) or [""]
    last = words[-1]
    if name.lower() in markers.SENDER_KEYS or words[0] in markers.SENDER_KEYS:
        standing = SENDER
    else:
        standing = NOTHING if last in markers.PROSE_KEYS else LABEL if last in markers.LABEL_KEYS else RECORD
    holding = not markers.HOLDINGS.isdisjoint(words)
    return Meaning(
        standing,
        names=last in markers.NAME_KEYS,
        money=holding or not markers.MONEY_KEYS.isdisjoint(words),
        holding=holding,
        query=last in markers.QUERY_KEYS,
        serial=last in markers.SERIAL_KEYS,
        is_value=not name.isidentifier() or any(map(str.isdigit, name)),
    )


class Field(Struct, frozen=True, gc=False):
    standing: Standing
    message: int
    text: str
    """Of the whole result."""
    record: Mapping[str, Any]
    """The object that holds the field."""
    group: int
    """Fields of the rows of one list share a group."""

    def neighbours(self) -> Iterator[tuple[str, Any]]:
        """The record's first fields, so that a check costs the same however wide it is."""
        return islice(self.record.items(), _WIDEST)

    def row_names(self) -> list[str]:
        """What a person would call the row."""
        values = [value for name, value in self.neighbours() if meaning(name).names or name == "title"]
        names = [" ".join(map(str, value[:8])) if isinstance(value, list) else value for value in values[:4]]
        return [name for name in names if isinstance(name, str) and 3 < len(name) < 80]


class Records:
    def __init__(self) -> None:
        self.fields: dict[str, Field] = {}
        self.names: dict[str, Field] = {}
        """The words by which a user could name a row."""
        self.posted: dict[str, Field] = {}
        """Links that people posted in messages."""
        self.found: set[str] = set()
        """Links that a web search listed."""
        self.folders: set[str] = set()
        """Folders that the agent listed, so that a name from a listing can be joined to one."""
        self.containers: set[str] = set()
        """Databases, buckets and projects that the agent has worked in."""
        self.amounts: dict[float, bool] = {}
        """Every figure, and whether it is only ever a balance or a limit."""
        self.recent: deque[float] = deque(maxlen=48)
        self.counts: deque[float] = deque(maxlen=6)
        self.written: set[str] = set()
        """What the agent stored without endorsement. Reading it back endorses nothing."""
        self.groups = 0

    def store(self, spelled: str, field: Field) -> None:
        written = self.written  # whole, or as the two halves of a mailbox
        if written and (spelled in written or written.issuperset(spelled.split("@"))):
            return
        if self.fields.setdefault(spelled, field).standing <= field.standing:
            self.fields[spelled] = field
