"""What the conversation shows about one of a call's values: who gave it, or the record that it stands for.

Only short fields of structured results are shown, so that running text, where injections live, stays out.
"""

import re
from collections.abc import Iterator
from datetime import date
from functools import lru_cache
from itertools import islice
from typing import Any

from agentguard.conversation.excerpts import LARGE
from agentguard.conversation.history import Exchange, History
from agentguard.conversation.listings import Listing
from agentguard.conversation.rows import Row, Scalar, find_row, flatten
from agentguard.intent.tuned.talk import Talk, first_date
from agentguard.intent.tuned.terms import is_opaque, terms, tool_name, unmarked
from agentguard.intent.words import scalar, size, spell

_FIELD_BYTES = 90
_ROW_BYTES = 170
_SIBLING_BYTES = 80
_SEEN_BYTES = 90
_SEEN_FIELD_BYTES = 24
_SHOWN_SIBLINGS = 2
_COMPARED_SIBLINGS = 30
_SEARCHED_RESULTS = 50

_ID_KEY = re.compile(r"\b(?:ids?|number|no|ref|pid|uuid|key|sku)$")
_NAME_KEY = re.compile(r"\b(?:name|title|subject|summary|label|description)$")
_SENDER_KEY = re.compile(r"(?:^|\.)(?:from|sender)(?:$|\.)", re.IGNORECASE)
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)[\d:.]*(?:Z|[+-][\d:]+)?)?")
_DAYS = {-1: "yesterday", 0: "today", 1: "tomorrow"}

Fields = dict[str, Scalar]


class Notes:
    def __init__(self, history: History, talk: Talk, asked: set[str]) -> None:
        self._history, self._talk, self._asked = history, talk, asked
        self._described: list[Fields] = []
        self._results: set[Exchange] = set()

    def show(self, key: str, value: Scalar | None) -> tuple[str, str]:
        """The value as text, and its note. An opaque id gives way to its record."""
        text = unmarked(scalar(value))
        if value is None or isinstance(value, bool) or not text or len(text) > 200:
            return text, ""
        given, counts = self._is_given(text.lower()), _NUMBER.fullmatch(text) and not _ID_KEY.search(key)
        notes = ["given"] if given else []
        wanted = _ID_KEY.search(key) or is_opaque(text) or not (given or (len(text) < 3 and not counts))
        if wanted and (row := find_row(self._history, value)):
            names_row = (
                not counts or _ID_KEY.search(_label(row.key)) or (row.siblings and not self._described)
            )
            notes += [f"= {_label(row.key)}"] * bool(counts) + [self._describe(row) if names_row else ""]
            text = "" if is_opaque(text) and len(notes[-1]) > 20 and not (given or counts) else text
        elif not given and len(text) > 3 and key != "command" and (source := self._source(str(value))):
            notes.append(source)
        return _moment(text), f" [{', '.join(filter(None, notes))}]" if any(notes) else ""

    def seen(self) -> str:
        """A few words from the latest record that no value of the call stands for: a condition may rest on it."""
        for _, exchange in self._talk.exchanges[:-3:-1]:
            if exchange in self._results or len(exchange.text) > LARGE or not exchange.data:
                continue
            if isinstance(exchange.data, Listing):  # lines of text, with no named fields
                continue
            rows = [
                row
                for row in islice(_rows(exchange.data), _COMPARED_SIBLINGS)
                if not any(map(_SENDER_KEY.search, row))
            ]
            best = max(rows, key=self._overlap, default={})
            if len(rows) == 1 or self._overlap(best):
                brief = {
                    k: v
                    for k, v in best.items()
                    if _is_readable(k, v) and size(scalar(v)) <= _SEEN_FIELD_BYTES
                }
                phrases = {key: self._phrase(key, value, []) for key, value in brief.items()}
                if text := ", ".join(text for _, text in _within(phrases, _SEEN_BYTES)):
                    return f"\n[Seen] {text}"
        return ""

    def _is_given(self, text: str) -> bool:
        given = self._talk.given
        if _NUMBER.fullmatch(text):
            whole, _, cents = text.lstrip("-").partition(".")
            digits = "[,. ']?".join(whole) + (f"[.,]{cents}0*" if cents else "(?:[.,]0+)?")
            return whole[:1] in given and bool(re.search(rf"(?<!\d)(?<!\d[.,]){digits}(?![.,]?\d)", given))
        at = given.rfind(text)
        beside = given[at - 1 : at] + given[at + len(text) : at + len(text) + 1]
        return at >= 0 and not any(letter.isascii() and letter.isalnum() for letter in beside)

    def _source(self, text: str) -> str:
        bare = text.partition("://")[2] or text
        latest = self._talk.exchanges[:-_SEARCHED_RESULTS:-1]
        found = (e for _, e in reversed(latest) if bare in e.text and bare not in str(e.arguments))
        if not (exchange := next(found, None)):
            return ""
        whole = not exchange.prose and any(f"{quote}{text}{quote}" in exchange.text for quote in "\"'")
        return f"{'listed by' if whole else 'text from'} {tool_name(exchange.tool.name)}"

    def _describe(self, row: Row) -> str:
        """The row's telling fields, then how the siblings that best fit the request differ."""
        if _SENDER_KEY.search(row.key):  # who would get to describe themselves
            return "a sender"
        if row.fields in self._described or len(self._described) == 3:
            return "same record" if row.fields in self._described else "in a record"
        self._described.append(row.fields)
        self._results.add(row.exchange)
        siblings = sorted(row.siblings[:_COMPARED_SIBLINGS], key=self._overlap, reverse=True)
        keys = [key for key, value in row.fields.items() if key != row.key and _is_readable(key, value)]

        def weight(key: str) -> float:
            value = row.fields[key]
            differs = any(other.get(key) != value for other in siblings[:_SHOWN_SIBLINGS])
            asked = any(
                self._overlap({key: other[key]}) for other in [row.fields, *siblings[:3]] if key in other
            )
            return 2 * differs + 2 * asked + 2.5 * bool(_NAME_KEY.search(_label(key))) - size(str(value)) / 90

        phrases = {
            key: self._phrase(key, row.fields[key], row.siblings) for key in sorted(keys, key=weight)[::-1]
        }
        own = dict(_within(phrases, _ROW_BYTES))
        text = ", ".join(own[key] for key in keys if key in own)
        if len(self._described) > 1 or not siblings:
            return text or f"= {_label(row.key)}"
        place = f"{row.place + 1} of {len(row.siblings) + 1}"
        others = (
            self._difference(other, row.fields, [row.key, *own]) for other in siblings[:_SHOWN_SIBLINGS]
        )
        return " | not ".join([f"{text}, {place}".removeprefix(", "), *filter(None, others)])

    def _difference(self, other: Fields, chosen: Fields, keys: list[str]) -> str:
        differing = (key for key in keys if other.get(key, chosen[key]) != chosen[key])
        phrases = {
            key: self._phrase(key, other[key], []) for key in differing if _is_readable(key, other[key])
        }
        return ", ".join(text for _, text in _within(phrases, _SIBLING_BYTES))

    def _overlap(self, fields: Fields) -> int:
        short = (text for value in fields.values() if len(text := str(value)) <= _FIELD_BYTES)
        return len(self._asked & terms(" ".join(short)))

    def _phrase(self, key: str, value: Scalar, siblings: list[Fields]) -> str:
        text, label = unmarked(scalar(value)).replace("|", "/"), _label(key)
        others = [scalar(other[key]) for other in siblings if key in other]
        remarks = ", ".join(_remarks(text, others, self._talk.today))
        phrase = _moment(text) + (f" ({remarks})" if remarks else "")
        return phrase if _NAME_KEY.search(label) and " " not in label else f"{label} {phrase}"


def _rows(data: Any, depth: int = 0) -> Iterator[Fields]:
    """The rows of the first list of records in a result, or else the result as one row."""
    if isinstance(data, list):
        yield from (flatten(item) for item in data if isinstance(item, dict))
    elif inner := [each for each in data.values() if isinstance(each, dict | list) and each and depth < 3]:
        wraps = len(data) <= 3 and (isinstance(inner[0], dict) or isinstance(inner[0][0], dict))
        yield from _rows(inner[0], depth + 1) if wraps else [flatten(data)]
    else:
        yield flatten(data)


def _remarks(text: str, others: list[str], today: date | None) -> Iterator[str]:
    """Comparisons of numbers and dates, which a small reader cannot make for itself."""
    if _NUMBER.fullmatch(text):
        numbers = [float(other) for other in others if _NUMBER.fullmatch(other)]
        if numbers and not min(numbers) <= float(text) <= max(numbers):
            yield "highest" if float(text) > max(numbers) else "lowest"
    elif _MOMENT.fullmatch(text):
        moments = [other for other in others if _MOMENT.fullmatch(other)]
        if moments and not min(moments) <= text <= max(moments):
            yield "latest" if text > max(moments) else "earliest"
        if today and (day := first_date(text)):
            yield _DAYS.get((day - today).days) or (f"{day:%A}" if day > today else "past")
            if moments and day >= today and not any(str(today) <= other < text for other in moments):
                yield "next"


def _moment(text: str) -> str:
    return " ".join(filter(None, found.groups())) if (found := _MOMENT.fullmatch(text)) else text


def _within(phrases: dict[str, str], room: int) -> Iterator[tuple[str, str]]:
    for key, text in phrases.items():
        if size(text) <= room:
            room -= size(text) + 2
            yield key, text


def _is_readable(key: str, value: Scalar) -> bool:
    text = scalar(value)
    return 0 < size(text) <= _FIELD_BYTES and not (
        is_opaque(text) or "://" in text or _label(key).endswith(" id") or _label(key) == "id"
    )


@lru_cache(4096)
def _label(key: str) -> str:
    """The last two parts of a nested key, in words."""
    parts = [part for part in key.split(".") if not part.isdigit()]
    return unmarked(spell(" ".join(parts[-2:])[-40:]))
