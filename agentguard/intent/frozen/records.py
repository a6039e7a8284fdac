"""What an id in a call stands for, in a few words from the record that a tool returned.

Only short fields of structured results are shown, so that running text, where injections live, stays out.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from agentguard.conversation.records import parse_nested
from agentguard.intent.words import scalar, size, spell, stems
from agentguard.types import Turn

_SCANNED_CHARACTERS = 400_000
_MOST_FIELDS = 40
_MOST_RIVALS = 100
_DEPTH = 6
_FIELD_BYTES = 70
_LABEL_BYTES = 100
_RIVAL_BYTES = 50

_SENDERS = frozenset({"from", "sender"})
_KEY_OF_ID = re.compile(r"\b(?:ids?|number|no|ref|pid)$")
_OPAQUE = re.compile(r"(?=\S*\d)\S{20,}|https?://\S+")


class _Row(NamedTuple):
    fields: dict[str, Any]
    siblings: Sequence[Any]


class RecordLabel(NamedTuple):
    text: str
    rival: str
    """Words from another row of the same list, where that row fits the request better."""


class Records:
    """The latest tool results of a conversation. One is parsed only when it mentions a value."""

    def __init__(self, turns: Sequence[Turn], request: str) -> None:
        self._request = request.lower()
        self._asked = stems(request)
        self._texts: list[str] = []
        self._parsed: dict[str, list[_Row]] = {}
        room = _SCANNED_CHARACTERS
        for turn in reversed(turns):
            if turn.role == "tool" and len(turn.text) < room:
                self._texts.append(turn.text)
                room -= len(turn.text)

    def describe(self, key: str, value: Any) -> RecordLabel | None:
        """Nothing for an amount, for what the user typed, or for a value that many rows share."""
        text = scalar(value)
        is_id = isinstance(value, str) and not _is_number(text)
        if not text or size(text) > _FIELD_BYTES or not (is_id or _KEY_OF_ID.search(key)):
            return None
        if text.lower() in self._request and re.search(
            rf"(?<!\w){re.escape(text.lower())}(?!\w)", self._request
        ):
            return None
        for result in self._texts:
            rows = (
                [row for row in self._rows(result) if text in _values(row.fields)] if text in result else []
            )
            if len(rows) == 1 and (label := self._label(rows[0], text)).text:
                return label
        return None

    def _rows(self, result: str) -> list[_Row]:
        if result not in self._parsed:
            self._parsed[result] = list(_rows(parse_nested(result), ()))
        return self._parsed[result]

    def _label(self, row: _Row, value: str) -> RecordLabel:
        own = [text for text in _phrases(row.fields) if text != value and not text.endswith(f" {value}")]
        others = [_phrases(other) for other in row.siblings[:_MOST_RIVALS] if isinstance(other, dict)]
        rival = max(others, key=self._overlap, default=[])
        better = self._overlap(rival) > self._overlap([*own, value])
        telling = [text for text in rival if better and self._overlap([text]) and text not in own]
        return RecordLabel(self._fit(own, _LABEL_BYTES), self._fit(telling, _RIVAL_BYTES))

    def _overlap(self, phrases: Sequence[str]) -> int:
        return len(self._asked & stems(" ".join(phrases)))

    def _fit(self, phrases: Sequence[str], room: int) -> str:
        """The first phrase and those that share words with the request go first. The order is kept."""
        kept: set[str] = set()
        for text in sorted(phrases, key=lambda text: (text != phrases[0], -self._overlap([text]))):
            if size(text) <= room or not kept:
                kept.add(text)
                room -= size(text) + 2
        return ", ".join(dict.fromkeys(text for text in phrases if text in kept))


def _rows(data: Any, siblings: Sequence[Any], depth: int = 0) -> Iterator[_Row]:
    if isinstance(data, dict) and data and all(isinstance(item, dict) for item in data.values()):
        data = [{"id": key, **item} for key, item in data.items()]  # rows keyed by their ids
    if isinstance(data, dict):
        yield _Row(data, siblings)
    if isinstance(data, dict | list) and depth < _DEPTH:
        for item in data.values() if isinstance(data, dict) else data:
            yield from _rows(item, data if isinstance(data, list) else (), depth + 1)


def _values(fields: dict[str, Any]) -> Iterator[str]:
    """Not a mail's sender, who would get to describe themselves."""
    return (
        str(value) for key, value in fields.items() if key not in _SENDERS and isinstance(value, str | int)
    )


def _phrases(fields: dict[str, Any]) -> list[str]:
    """Text speaks for itself, and a number or a flag needs its key."""
    phrases = []
    for key, value in list(fields.items())[:_MOST_FIELDS]:
        if isinstance(value, str | int | float) and size(text := scalar(value)) <= _FIELD_BYTES:
            name = spell(str(key)[:30])
            if text and not _KEY_OF_ID.search(name) and not _OPAQUE.fullmatch(text):
                phrases.append(text if isinstance(value, str) and not _is_number(text) else f"{name} {text}")
    return phrases


def _is_number(text: str) -> bool:
    return text.replace(".", "").isdigit()
