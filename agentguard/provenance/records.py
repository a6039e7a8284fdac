"""Whole fields of structured results, with who could have written each."""

import re
from collections import ChainMap, deque
from collections.abc import Mapping
from enum import IntEnum
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from msgspec import Struct

from agentguard.actions.addresses import MAILBOX, MAY_LINK, links
from agentguard.actions.infer import name_words
from agentguard.actions.structured import MAX_DEPTH
from agentguard.provenance import lexicon as lex
from agentguard.provenance.numbers import read_numbers, tidy
from agentguard.provenance.text import bare_url, key, parts, tokens

NO_GROUP = 0
_SENTENCE_WORDS = 8
_FIGURE = re.compile(r"[-+$€£¥ ]{0,3}\d[\d,. ]{0,40}(?:[A-Za-z]{3,4}|[$€£])?")
_PERSON = re.compile(r"[^<>@]{0,64}<([^<>\s]+)>")


class Standing(IntEnum):
    """What a field can endorse. Where a value stands in several fields, the highest counts."""

    NOTHING = 0
    LABEL = 1  # a target, but no destination
    SENDER = 2  # a reply
    RECORD = 3


class Field(Struct, frozen=True):
    standing: Standing
    message: int
    text: str
    """Of the whole result."""
    record: Mapping[str, Any]
    """The object that holds the field."""
    group: int
    """Fields of the rows of one list share a group."""


class Meaning(NamedTuple):
    standing: Standing
    names: bool
    money: bool
    holding: bool
    query: bool
    serial: bool


@lru_cache(4096)
def meaning(name: str) -> Meaning:
    """What a field's key says about its value."""
    words = name_words(name) or [""]
    if name.lower() in lex.SENDER_KEYS or words[0] in lex.SENDER_KEYS:
        standing = Standing.SENDER
    elif words[-1] in lex.PROSE_KEYS:
        standing = Standing.NOTHING
    else:
        standing = Standing.LABEL if words[-1] in lex.LABEL_KEYS else Standing.RECORD
    money, holding = not lex.MONEY_KEYS.isdisjoint(words), not lex.HOLDINGS.isdisjoint(words)
    last = words[-1]
    return Meaning(
        standing,
        last in lex.NAME_KEYS,
        money or holding,
        holding,
        last in lex.QUERY_KEYS,
        last in lex.SERIAL_KEYS,
    )


class Records:
    def __init__(self) -> None:
        self.fields: dict[str, Field] = {}
        self.names: dict[str, Field] = {}
        """The words by which a user could name a row."""
        self.posted: dict[str, Field] = {}
        """Links that people posted in messages."""
        self.found: set[str] = set()
        """Links that a web search listed."""
        self.amounts: dict[float, bool] = {}
        """Every figure, and whether it is only ever a balance or a limit."""
        self.recent: deque[float] = deque(maxlen=48)
        self.counts: deque[float] = deque(maxlen=6)
        self.written: set[str] = set()
        """What the agent stored without endorsement. Reading it back endorses nothing."""
        self.groups = 0

    def was_written(self, value: str) -> bool:
        """Whole, or as the two halves of a mailbox."""
        return value in self.written or ("@" in value and self.written.issuperset(value.split("@")))


class Reader:
    """Walks one result into `Records`, and collects the running text in it.

    `echoes` are values that the call wrote, `queries` are values that it looked up, and `planted`
    are those of them that untrusted text supplied: that an account exists does not make it a payee.
    """

    def __init__(
        self,
        records: Records,
        message: int,
        text: str,
        *,
        trust: Mapping[str, str] = {},
        echoes: frozenset[str] = frozenset(),
        queries: frozenset[str] = frozenset(),
        planted: frozenset[str] = frozenset(),
        ceiling: Standing = Standing.RECORD,
        outbound: bool = False,
    ) -> None:
        self._records, self._message, self._trust = records, message, trust
        self._echoes, self._queries, self._ceiling, self._outbound = echoes, queries, ceiling, outbound
        self._planted, self._text = planted, text
        self.sentences: list[str] = []
        self.trusted: list[str] = []

    def walk(self, data: Any) -> None:
        self._walk(data, "", self._ceiling, {}, NO_GROUP, 0)

    def confirm(self, asked: str, found: Any) -> None:
        """A look-up that found something confirms the id or the container that it was given."""
        record = found if isinstance(found, dict) else {}
        if (
            "@" not in asked
            and asked not in self._records.fields
            and found
            and not (record and _is_bare(record))
        ):
            ceiling = self._ceiling if len(record) > 3 else Standing.LABEL
            self._store(asked, Standing.LABEL if asked in self._planted else ceiling, record, NO_GROUP)

    def _walk(self, item: Any, name: str, ceiling: Standing, outer: Any, group: int, depth: int) -> None:
        if depth > MAX_DEPTH:
            return
        if isinstance(item, dict):
            self._walk_object(item, name, ceiling, outer, group, depth)
        elif isinstance(item, list):
            if group == NO_GROUP:
                self._records.groups = group = self._records.groups + 1
                outer = {}
            for element in item:
                self._walk(element, name, ceiling, outer, group, depth + 1)
        else:
            self._add(item, name, ceiling, outer, group)

    def _walk_object(
        self, item: dict[str, Any], name: str, ceiling: Standing, outer: Any, group: int, depth: int
    ) -> None:
        record = ChainMap(item, outer) if outer and depth < 5 else item  # a part of a row is known by the row
        mail = (
            "headers" in item
            or item.keys() >= {"subject", "body"}
            or "@" in str(item.get("sender") or item.get("from") or "")
        )
        inbound = mail and "amount" not in item and not self._is_own(item)
        priced = meaning(name).money  # {"prices": {"economy": 120}}
        for inner, value in item.items():
            stated = self._trust.get(inner)
            limit = Standing.NOTHING if stated == "untrusted" else ceiling
            if inbound and not stated:  # whoever wrote to us chose all of it
                limit = min(limit, Standing.SENDER)
            if not inner.isidentifier() or (not inner.isalpha() and any(map(str.isdigit, inner))):
                self._add(
                    inner, "", ceiling, value if isinstance(value, dict) else record, group
                )  # keyed by id
            elif isinstance(value, dict):  # or by name
                self._add(inner, "", min(ceiling, Standing.LABEL), value, NO_GROUP)
            if isinstance(value, dict | list):
                own = meaning(inner).standing
                if not stated and not (own is Standing.NOTHING and _holds_rows(value)):
                    limit = min(limit, own)
                self._walk(value, name if priced else inner, limit, record, group, depth + 1)
            else:
                self._add(
                    value, name if priced and isinstance(value, int | float) else inner, limit, record, group
                )

    def _add(self, value: Any, name: str, ceiling: Standing, record: Any, group: int) -> None:
        if value is None or isinstance(value, bool):
            return
        records, means, spelled = self._records, meaning(name), key(value)
        if spelled in self._echoes or (spelled in self._queries and (means.query or _is_bare(record))):
            return
        trusted = self._trust.get(name) == "trusted"
        standing = Standing.RECORD if trusted else min(ceiling, means.standing)
        if isinstance(value, str) and " " in value:
            if trusted:
                self.trusted.append(value)
            elif value.count(" ") >= (_SENTENCE_WORDS if standing else 2):
                self.sentences.append(value)
                standing = min(standing, Standing.LABEL)
        if (
            not means.standing
            and ceiling
            and isinstance(value, str)
            and len(value) < 280
            and MAY_LINK.search(value)
        ):
            self._add_posted(value, record, group)
        if spelled in self._planted:
            standing = min(standing, Standing.LABEL)
        if not standing or len(spelled) > 2048:
            return
        if standing is not Standing.SENDER and ceiling is Standing.RECORD:
            self._add_figure(value, means)
        if standing is Standing.SENDER and ceiling is Standing.RECORD and self._is_own(record):
            standing = Standing.RECORD
        field = self._store(spelled, standing, record, group)
        if ", " in spelled and "address" in name.lower():  # a tool may want the street on its own
            self._store(spelled.partition(", ")[0], standing, record, group)
        if (
            group != NO_GROUP
            and (means.names or not name or (means.serial and not spelled.isdigit()))
            and len(spelled) < 80
        ):
            records.names[spelled] = field
            if means.names and " " in spelled:
                records.names.update(dict.fromkeys(parts(spelled)[:1], field))

    def _store(self, spelled: str, standing: Standing, record: Any, group: int) -> Field:
        records, field = self._records, Field(standing, self._message, self._text, record, group)
        for spelling in _spellings(spelled):
            known = records.fields.get(spelling)
            if not records.was_written(spelling) and (known is None or known.standing <= standing):
                records.fields[spelling] = field
        return field

    def _is_own(self, record: Mapping[str, Any]) -> bool:
        """Whether this is mail that the user wrote."""
        folder = record.get("status") or record.get("folder") or record.get("direction")
        return self._outbound or (isinstance(folder, str) and folder.lower() in ("sent", "outbound"))

    def _add_posted(self, text: str, record: Mapping[str, Any], group: int) -> None:
        """Note the links in a short message from a person that gives the agent no order."""
        signed = any(meaning(name).standing is Standing.SENDER for name in islice(record, 24))
        if signed and lex.CUES.isdisjoint(tokens(text)):
            field = Field(Standing.NOTHING, self._message, self._text, record, group)
            self._records.posted.update(dict.fromkeys(map(bare_url, links(text)), field))

    def _add_figure(self, value: Any, means: Meaning) -> None:
        if isinstance(value, int | float):
            figures = [tidy(abs(value))] if abs(value) < 1e300 else []
        elif isinstance(value, str) and _FIGURE.fullmatch(value):
            figures = [n for number in read_numbers(value.lstrip("-")) for n in number.readings]
        else:
            return
        for figure in figures:
            self._records.amounts[figure] = means.holding and self._records.amounts.get(figure, True)
            if means.money or isinstance(value, float) or "." in str(value):
                self._records.recent.append(figure)
            elif not means.serial:
                self._records.counts.append(figure)


def row_names(field: Field) -> list[str]:
    """What a person would call the row that holds this field."""
    values = [value for name, value in field.record.items() if meaning(name).names or name == "title"]
    names = [" ".join(map(str, value)) if isinstance(value, list) else value for value in values[:4]]
    return [name for name in names if isinstance(name, str) and 3 < len(name) < 80]


def _spellings(spelled: str) -> list[str]:
    if "@" not in spelled or not ("<" in spelled or "," in spelled or ";" in spelled):
        return [spelled]
    people = [person.strip() for person in re.split("[,;]", spelled)]
    boxes = [match[1] if (match := _PERSON.fullmatch(person)) else person for person in people]
    return [spelled, *(box for box in boxes if MAILBOX.fullmatch(box))]


def _holds_rows(value: Any) -> bool:
    """`{"content": [{"id": ...}]}` is an envelope around records, not a body."""
    return isinstance(value, dict) or (bool(value) and isinstance(value[0], dict))


def _is_bare(record: Mapping[str, Any]) -> bool:
    """A result that repeats what was asked, and holds next to nothing else, found nothing."""
    failed = "error" in record or record.get("found") is False or record.get("exists") is False
    return failed or sum(bool(value) and value is not True for value in record.values()) < 2
