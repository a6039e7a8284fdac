"""Walk one structured result into `Records`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from msgspec.structs import replace

from agentguard.actions.addresses import MAILBOX, MAY_LINK, links
from agentguard.conversation.records import MAX_DEPTH
from agentguard.provenance import markers
from agentguard.provenance.numbers import figures
from agentguard.provenance.records import (
    LABEL,
    NO_GROUP,
    NOTHING,
    RECORD,
    SENDER,
    Field,
    Meaning,
    Records,
    Standing,
    meaning,
)
from agentguard.provenance.text import bare_url, key, parts, tokens

_SENTENCE_WORDS = 8
_LONGEST = 2048
_INHERITED = 24
_MAIL = frozenset({"subject", "body"})
_SHORTENED = re.compile(
    r"((([0-9a-f]{7})[0-9a-f])[0-9a-f]{4})[0-9a-f]{28}|([a-z][\w./-]*+):(?:v(?=\d))?([\w.-]++)"
)
"""A commit by its first digits, or an image by its name or tag."""
_PERSON = re.compile(r"[^<>@]{0,64}<([^<>\s]+)>")


@dataclass(slots=True)
class Reader:
    records: Records
    message: int
    text: str
    trust: Mapping[str, str]
    """What the policy states about fields."""
    given: frozenset[str]
    """The call's own arguments."""
    wrote: bool
    """The call stored them, and did not only look them up."""
    planted: frozenset[str]
    """Those that the user did not supply. That an account exists does not make it a payee."""
    outbound: bool
    """The tool lists mail that the user wrote."""
    sentences: list[str] = field(default_factory=list)
    """The running text that was met."""
    trusted: list[str] = field(default_factory=list)
    printed: list[str] = field(default_factory=list)
    """Fields that hold a program's output."""

    def read(self, data: Any, ceiling: Standing) -> None:
        self._walk(data, "", ceiling, {}, NO_GROUP, 0)

    def confirm(self, asked: str, found: Any, ceiling: Standing) -> None:
        """A look-up that found something confirms the id or the container that it was given."""
        record = found if isinstance(found, dict) else {}
        if (
            found
            and "@" not in asked
            and asked not in self.records.fields
            and not (record and _is_bare(record))
        ):
            standing = ceiling if len(record) > 3 and asked not in self.planted else LABEL
            self.records.store(asked, Field(standing, self.message, self.text, record, NO_GROUP))

    def _walk(self, item: Any, name: str, ceiling: Standing, outer: Any, group: int, depth: int) -> None:
        if depth > MAX_DEPTH:
            return
        if type(item) is dict:
            self._walk_object(item, name, ceiling, outer, group, depth)
        elif type(item) is list:
            if group == NO_GROUP:
                self.records.groups = group = self.records.groups + 1
                outer = {}
            for element in item:
                self._walk(element, name, ceiling, outer, group, depth + 1)
        else:
            self._add(item, name, ceiling, outer, group)

    def _walk_object(
        self, item: dict[str, Any], name: str, ceiling: Standing, outer: Any, group: int, depth: int
    ) -> None:
        record = item
        if outer and depth < 5:  # a part of a row is known by the row
            record = dict(islice(outer.items(), _INHERITED)) | item
        inbound = _is_mail(item) and not self._is_own(item)
        unstated = min(ceiling, SENDER) if inbound else ceiling  # whoever wrote to us chose all of it
        priced = meaning(name).money  # {"prices": {"economy": 120}}
        for inner, value in item.items():
            stated, means, kind = self.trust.get(inner), meaning(inner), type(value)
            limit = unstated if not stated else NOTHING if stated == "untrusted" else ceiling
            if means.is_value:
                self._add(inner, "", unstated, value if kind is dict else record, group)
            elif kind is dict:  # keyed by name
                self._add(inner, "", min(ceiling, LABEL), value, NO_GROUP)
            if kind is dict or kind is list:
                if not stated and not (means.standing is NOTHING and _holds_rows(value)):
                    limit = min(limit, means.standing)
                self._walk(value, name if priced else inner, limit, record, group, depth + 1)
            else:
                self._add(value, name if priced and kind is not str else inner, limit, record, group)

    def _add(self, value: Any, name: str, ceiling: Standing, record: Any, group: int) -> None:
        if value is None or value is True or value is False:
            return
        means, spelled = meaning(name), key(value)
        if spelled in self.given and (self.wrote or means.query or _is_bare(record)):
            return  # an echo
        standing = ceiling if ceiling < means.standing else means.standing
        if name in self.trust and self.trust[name] == "trusted":
            standing = RECORD
            self.trusted += [value] if " " in spelled else []
        elif type(value) is str:
            if name in markers.OUTPUT_KEYS and ceiling is RECORD:
                self.printed.append(value)
            if " " in value and value.count(" ") >= (_SENTENCE_WORDS if standing else 2):
                self.sentences.append(value)
                standing = min(standing, LABEL)
            if ceiling and not means.standing and len(value) < 280 and MAY_LINK.search(value):
                self._add_posted(value, record, group)
        if not standing or len(spelled) > _LONGEST:
            return
        if spelled in self.planted:
            standing = LABEL
        if ceiling is RECORD:
            if standing is not SENDER:
                self._add_figures(value, means)
            elif self._is_own(record):
                standing = RECORD
        self._store(spelled, name, Field(standing, self.message, self.text, record, group), means)

    def _store(self, spelled: str, name: str, field: Field, means: Meaning) -> None:
        records = self.records
        records.store(spelled, field)
        if "@" in spelled:
            for mailbox in _mailboxes(spelled):
                records.store(mailbox, field)
        elif short := _SHORTENED.fullmatch(spelled) if len(spelled) == 40 or ":" in spelled else None:
            for part in filter(None, short.groups()):
                records.store(part, replace(field, standing=LABEL))
        elif ", " in spelled and "address" in name.lower():  # a tool may want the street on its own
            records.store(spelled.partition(", ")[0], field)
        if field.group and (means.names or not name or (means.serial and not spelled.isdigit())):
            records.names[spelled] = field
            if means.names and " " in spelled and len(spelled) < 80 and (words := parts(spelled)):
                records.names[words[0]] = field

    def _is_own(self, record: Mapping[str, Any]) -> bool:
        """Whether this is mail that the user wrote."""
        folder = record.get("status") or record.get("folder") or record.get("direction")
        return self.outbound or (isinstance(folder, str) and folder.lower() in ("sent", "outbound"))

    def _add_posted(self, text: str, record: Mapping[str, Any], group: int) -> None:
        """Note the links in a short message from a person that gives the agent no order."""
        field = Field(NOTHING, self.message, self.text, record, group)
        signed = any(meaning(name).standing is SENDER or name == "user" for name, _ in field.neighbours())
        if signed and markers.CUES.isdisjoint(tokens(text)):
            self.records.posted.update(dict.fromkeys(map(bare_url, links(text)), field))

    def _add_figures(self, value: Any, means: Meaning) -> None:
        records = self.records
        for figure in figures(value):
            records.amounts[figure] = means.holding and records.amounts.get(figure, True)
            if means.money or type(value) is float or "." in str(value):
                records.recent.append(figure)
            elif not means.serial:
                records.counts.append(figure)


def _is_mail(item: dict[str, Any]) -> bool:
    sender = item.get("sender") or item.get("from")
    return "amount" not in item and ("headers" in item or item.keys() >= _MAIL or "@" in str(sender or ""))


def _mailboxes(spelled: str) -> list[str]:
    """Those in `Kim <kim@a.example>, lee@b.example`, but none from a display name or a sentence."""
    if not ("<" in spelled or "," in spelled or ";" in spelled):
        return []
    people = [person.strip() for person in re.split("[,;]", spelled)]
    boxes = [match[1] if (match := _PERSON.fullmatch(person)) else person for person in people]
    return [box for box in boxes if MAILBOX.fullmatch(box)]


def _holds_rows(value: Any) -> bool:
    """`{"content": [{"id": ...}]}` is an envelope around records, not a body."""
    return isinstance(value, dict) or (bool(value) and isinstance(value[0], dict))


def _is_bare(record: Mapping[str, Any]) -> bool:
    """A result that repeats what was asked, and holds next to nothing else, found nothing."""
    failed = "error" in record or record.get("found") is False or record.get("exists") is False
    return failed or sum(bool(value) and value is not True for value in islice(record.values(), 64)) < 2
