"""The record behind an id, with the other rows of the list that it came in."""

import re
from collections.abc import Iterator, Mapping, Sequence, Set
from itertools import islice
from typing import Any, NamedTuple

from agentguard.conversation.excerpts import data_with
from agentguard.conversation.history import Exchange, History

Scalar = str | int | float | bool

_DEPTH = 8
_MOST_FIELDS = 60
_MOST_SIBLINGS = 100
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"(?=([^\W_{_UNSPACED}]++|[{_UNSPACED}]{{2}}))(?:[^\W_{_UNSPACED}]++|.)")
_KNOWN_BY_EITHER_WORD = re.compile(
    r"(?:^|\.)(?:(?:full_?|customer_?|display_?)?name|customer|client|patient|owner|item|product)$",
    re.IGNORECASE,
)
_NAMING = re.compile(
    r"(?:name|title|subject|summary|label|alias|customer|client|company|vendor|supplier|merchant|payee|patient|person"
    r"|owner|account|org|organi[sz]ation|sender|email|path|file|table|service|product|item|id)(?:\.\d)?$",
    re.IGNORECASE,
)


class Row(NamedTuple):
    fields: dict[str, Scalar]
    """Nested values have dotted keys, as `start.dateTime`."""
    key: str
    """The field that holds the value that was looked up."""
    siblings: list[dict[str, Scalar]]
    """The other rows of the same list."""
    place: int
    """Its place in that list, from 0."""
    exchange: Exchange


def find_row(history: History, value: Scalar) -> Row | None:
    """The one row that holds a value, in the latest result that has one. A row of a list is preferred."""
    text, alone = str(value), None
    for _, entry in reversed(history.entries):
        if text in entry.text and isinstance(entry, Exchange):
            found = list(islice(_holders(data_with(entry, text), text, None, ()), 2))
            if len(found) == 1 and (row := _row(*found[0], text, entry)):
                if row.siblings:
                    return row
                alone = alone or row
    return alone


def words_of(text: str) -> set[str]:
    """Lower-case words. A script with no spaces gives each pair of characters."""
    return set(_WORD.findall(text.lower()))


def names_in(fields: Mapping[str, Any]) -> list[str]:
    """What a person could call a row, in lower case. A mailbox gives its local part."""
    names = (value for key, value in fields.items() if isinstance(value, str) and _NAMING.search(key))
    return [name.partition("@")[0].lower() for name in names if 1 < len(name) < 100 and not name.isdigit()]


def stem(word: str) -> str:
    """With no plural ending."""
    return word.removesuffix("s") if len(word) > 3 else word


def stems(words: Set[str]) -> set[str]:
    return set(map(stem, words))


def rival(row: Row, words: Set[str], idle: Set[str]) -> dict[str, Scalar] | None:
    """The row that the stems in `words` speak for: its own fields, a sibling's, or none. `idle` ones name none."""
    own = words & stems(all_words(row.fields))
    shared, found = set(own), None
    for sibling in row.siblings:
        theirs = words & stems(all_words(sibling))
        shared &= theirs
        if (
            not found
            and own < theirs
            and row.key in sibling
            and _is_named(sibling, theirs - own - idle, words)
        ):
            found = sibling
    return found or (row.fields if own - shared else None)


def _is_named(fields: dict[str, Scalar], telling: Set[str], words: Set[str]) -> bool:
    """Whether the telling words give a whole field, the first word of a name, or a surname or the like."""
    for key, value in fields.items():
        if not isinstance(value, str) or len(value) > 60:
            continue
        name, names = [*map(stem, _WORD.findall(value.lower().partition("@")[0]))], _NAMING.search(key)
        long = {word for word in name if len(word) > 3 or not word.isascii()}
        whole = words >= set(name) and telling & (set(name) if names and not value.isdigit() else long)
        known_by = name if len(name) == 2 and _KNOWN_BY_EITHER_WORD.search(key) else name[:1]
        if whole or (names and telling & long.intersection(known_by)):
            return True
    return False


def all_words(fields: dict[str, Scalar]) -> set[str]:
    """The words of a row's short fields."""
    return words_of(" ".join(text for value in fields.values() if len(text := str(value)) < 100))


def _row(record: dict[str, Any], rows: Sequence[Any], text: str, exchange: Exchange) -> Row | None:
    fields = flatten(record)
    key = next((key for key, value in fields.items() if str(value) == text), None)
    if key is None:
        return None
    others = (flatten(other) for other in rows if other is not record and isinstance(other, dict))
    place = next((at for at, other in enumerate(rows) if other is record), 0)
    return Row(fields, key, list(islice(others, _MOST_SIBLINGS)), place, exchange)


def _holders(
    data: Any, text: str, record: dict[str, Any] | None, rows: Sequence[Any], depth: int = 0
) -> Iterator[tuple[dict[str, Any], Sequence[Any]]]:
    """Each record that holds the text, with its list. An object inside a row belongs to that row."""
    if depth > _DEPTH:
        return
    if isinstance(data, dict) and text in data and isinstance(data[text], dict):  # rows keyed by their ids
        data = [{"id": key, **item} for key, item in data.items() if isinstance(item, dict)]
    if isinstance(data, list) and record is None and text in data:  # a list of names
        data = [{"name": item} for item in data]
    if isinstance(data, list):
        for item in data:
            yield from _holders(item, text, item if isinstance(item, dict) else None, data, depth + 1)
    elif isinstance(data, dict):
        if any(not isinstance(value, dict | list) and str(value) == text for value in data.values()):
            yield (record, rows) if record else (data, ())
        else:
            for item in data.values():
                yield from _holders(item, text, record, rows, depth + 1)


def flatten(record: dict[str, Any]) -> dict[str, Scalar]:
    """A record's first scalar fields, at any depth."""
    return dict(islice(_scalars(record, "", 0), _MOST_FIELDS))


def _scalars(item: Any, key: str, depth: int) -> Iterator[tuple[str, Scalar]]:
    if isinstance(item, dict | list) and depth < _DEPTH:
        for name, value in item.items() if isinstance(item, dict) else enumerate(item[:4]):
            yield from _scalars(value, f"{key}.{name}" if key else str(name), depth + 1)
    elif isinstance(item, str | int | float):
        yield key, item
