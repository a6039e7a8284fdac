"""The record behind an id, with the other rows of the list that it came in."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from agentguard.conversation.history import Exchange, History

Scalar = str | int | float | bool

_DEPTH = 8
_MOST_FIELDS = 60
_MOST_SIBLINGS = 100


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
        if isinstance(entry, Exchange) and text in entry.text and entry.data:
            found = list(islice(_holders(entry.data, text, None, ()), 2))
            if len(found) == 1 and (row := _row(*found[0], text, entry)):
                if row.siblings:
                    return row
                alone = alone or row
    return alone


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
