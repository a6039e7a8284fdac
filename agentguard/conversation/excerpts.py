"""Cut a large result down to the rows that hold some text, so that only those are parsed."""

import json
import re
from contextlib import suppress
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary

import msgspec
from cachetools import LRUCache

from agentguard.conversation.history import Exchange
from agentguard.conversation.records import MAX_DEPTH, parse

LARGE = 32_768
"""A result of more characters is not kept in parsed form."""
_MOST_ROWS = 16
_SMALL_PART = 512
_PARTS = msgspec.json.Decoder(list[msgspec.Raw] | dict[str, msgspec.Raw])
_REPR_ROW = re.compile(r"""(?:[^'"{}]++|'[^'\\]*+(?:\\.[^'\\]*+)*+'|"[^"\\]*+(?:\\.[^"\\]*+)*+")*+([{}])""")
_excerpts: WeakKeyDictionary[Exchange, LRUCache[str, Any]] = WeakKeyDictionary()


def data_with(exchange: Exchange, wanted: str) -> Any:
    """The result's data. Of a large one, only the first rows and those that hold `wanted`, in any case."""
    text = exchange.text
    if len(text) <= LARGE or exchange.prose:
        return exchange.data
    known = _excerpts.setdefault(exchange, LRUCache(_MOST_ROWS))
    if (wanted := wanted.lower()) not in known:
        known[wanted] = _excerpt(text, wanted)
    return known[wanted]


def _excerpt(text: str, wanted: str) -> Any:
    if text.startswith(("[{'", "{'")) and '"' not in text:  # a plain repr is JSON but for its spelling
        text = text.replace("'", '"').replace(": None", ": null")
        text = text.replace(": True", ": true").replace(": False", ": false")
    if text[0] in "[{":
        with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
            spellings = wanted.encode(), json.dumps(wanted)[1:-1].encode()
            return parse(_json(text.encode(), set(spellings), 0).decode())
        if "}\n{" not in text:  # a repr, and not JSON lines
            return parse(_repr(text, wanted))
    return parse(_lines(text, wanted))


def _json(data: bytes, spellings: set[bytes], depth: int) -> bytes:
    if len(data) <= _SMALL_PART or data[:1] not in b"[{" or depth > MAX_DEPTH:
        return data
    parts = _PARTS.decode(data)
    keys = list(parts) if isinstance(parts, dict) else []
    items = list(parts.values()) if isinstance(parts, dict) else parts
    kept = list(range(len(items)))
    if len(items) > 4 * _MOST_ROWS:
        rows = b"\0".join(items).lower()
        places = {0, 1}
        for spelling in spellings:
            places.update(_row_numbers(rows, spelling))
            places.update(_row_numbers(json.dumps(keys, separators=("\0", "")).encode().lower(), spelling))
        kept = sorted(places)
    cut = [_json(bytes(items[at]), spellings, depth + 1) for at in kept]
    if keys:
        return b"{%s}" % b",".join(
            json.dumps(keys[at]).encode() + b":" + part for at, part in zip(kept, cut, strict=True)
        )
    return b"[%s]" % b",".join(cut)


def _row_numbers(rows: bytes, spelling: bytes) -> list[int]:
    """The rows that hold the spelling as a whole word."""
    numbers, number, done = [], 0, 0
    for match in islice(re.finditer(_whole(spelling.decode()).encode(), rows), _MOST_ROWS):
        number, done = number + rows.count(b"\0", done, match.start()), match.start()
        numbers.append(number)
    return numbers


def _whole(wanted: str) -> str:
    word = re.escape(wanted)
    return rf"{word}(?<![a-z0-9]{word})(?![a-z0-9])"


def _repr(text: str, wanted: str) -> str:
    """The dicts of a list that hold `wanted`. Strings are skipped whole, so none can pose as a row."""
    rows: list[str] = []
    depth = start = at = 0
    while text[0] == "[" and len(rows) < _MOST_ROWS and (match := _REPR_ROW.match(text, at)):
        at = match.end()
        start = start if depth else at - 1
        depth += 1 if match[1] == "{" else -1
        if not depth and wanted in (row := text[start:at]).lower():
            rows.append(row)
    return f"[{','.join(rows)}]" if at else text


def _lines(text: str, wanted: str) -> str:
    """The opening lines, which decide the format, and each line or YAML item that holds `wanted`."""
    mark = "\n- " if text.startswith("- ") else "\n"
    if mark == "\n" and re.match(r"[\w-]+:\s*\n[ -]", text):
        return text  # a YAML mapping has no rows to pick
    done = max(text.rfind(mark, 0, 2048), 0)
    kept, lowered = [text[:done]], text.replace("İ", "I").lower()
    for match in islice(re.finditer(_whole(wanted), lowered), _MOST_ROWS):
        start, end = max(text.rfind(mark, 0, match.start() + 1), 0), text.find(mark, match.end())
        quoted = mark == "\n" and "," in kept[0][:80] and text[0] != "{" and text.count('"', 0, start) % 2
        if start >= done and not quoted:  # a line inside a quoted cell is no row
            done = len(text) if end < 0 else end
            kept.append(text[start:done])
    return "".join(kept)
