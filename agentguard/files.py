"""The files that ship with the package, and the one reader for files of records."""

import gzip
import json
import os
import re
import zlib
from collections.abc import Iterator
from io import TextIOWrapper
from itertools import count, islice, tee
from pathlib import Path
from typing import Any, NamedTuple

from agentguard.errors import InputError

_TOKEN = re.compile(r"[^\s,\[\]]")
_GZIP = b"\x1f\x8b"
_PACKAGE = Path(__file__).parent
SHIPPED = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent
"""Holds `models.yaml`, `probes/` and `bench/scenarios/`, in a wheel and in a checkout."""


def state_folder() -> Path:
    """Where one user's ledger, approvals, keys and snapshots live. It may not exist yet."""
    if chosen := os.environ.get("AGENTGUARD_HOME"):
        return Path(chosen)
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "agentguard"


class FileRecord(NamedTuple):
    """One entry of a file. A broken entry raises only when it is read, so the rest are not lost."""

    number: int
    place: str
    value: Any
    problem: str = ""
    array: int = 0
    """How many arrays had opened before it, which tells the items of one from those of the next."""

    def __repr__(self) -> str:
        return f"FileRecord({self.place})"

    def read(self) -> dict[str, Any]:
        if self.problem or not isinstance(self.value, dict):
            problem = self.problem or f"expected a JSON object, found {type(self.value).__name__}"
            raise InputError(f"{self.place}: {problem}.")
        return self.value


def read_records(path: str | os.PathLike[str]) -> Iterator[FileRecord]:
    """Stream JSON Lines. A JSON array, or indented objects, are read whole. A gzip file is unpacked."""
    try:
        with open(path, "rb") as stored:
            raw = gzip.GzipFile(fileobj=stored) if stored.peek(2).startswith(_GZIP) else stored
            file = TextIOWrapper(raw, json.detect_encoding(raw.peek(4)[:4]), "surrogateescape")
            head, rest = tee(file)
            opening = list(islice(filter(str.strip, head), 2))
            del head  # or it would keep every line
            yield from _items("".join(rest), path) if _spans_lines(*opening) else _lines(rest, path)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path} is not a whole gzip file.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _spans_lines(first: str = "{}", second: str = "{") -> bool:
    """A line of JSON Lines may be cut short too, but then the next one starts an object of its own."""
    first = first.strip()
    return first[0] == "[" or (first[0] == "{" and first[-1] != "}" and second[0] != "{")


def _lines(lines: Iterator[str], path: object) -> Iterator[FileRecord]:
    for number, line in enumerate(lines, 1):
        if text := line.rstrip().lstrip("\ufeff"):  # files that were joined keep their marks
            try:
                value, problem = parse_json(_checked(text)), ""
            except (ValueError, RecursionError) as error:
                value, problem = None, _problem(error)
            yield FileRecord(number, f"{path}, line {number}", value, problem)


def _items(text: str, path: object) -> Iterator[FileRecord]:
    """Each object, and each item of each array, with the line where it starts."""
    line, end, depth, arrays = 1, 0, 0, 0
    for number in count(1):
        token = _TOKEN.search(text, end)
        start = token.start() if token else len(text)
        depth += text.count("[", end, start) - text.count("]", end, start)
        arrays += text.count("[", end, start)
        line += text.count("\n", end, start)
        if not (token or depth):
            return
        try:
            value, end = _decoder.raw_decode(text, start)
            _checked(text[start:end])
        except (ValueError, RecursionError) as error:
            problem = f"{_problem(error)}. Nothing after it was read"
            yield FileRecord(number, f"{path}, line {getattr(error, 'lineno', line)}", None, problem)
            return
        yield FileRecord(number, f"{path}, line {line}, item {number}", value, array=arrays)
        line += text.count("\n", start, end)


def _checked(text: str) -> str:
    if not text.isascii():
        text.encode()  # fails on the bytes that could not be decoded
    return text


def _problem(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON ({error.msg}, column {error.colno})"
    if isinstance(error, UnicodeError):
        return "not UTF-8 text. Save the file as UTF-8"
    return "the JSON is nested too deeply or holds an overlong number"


class Ambiguous(dict[str, Any]):
    """A JSON object that repeats a key. As a call's arguments, it is refused."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    return value if len(value) == len(pairs) else Ambiguous(value)


_decoder = json.JSONDecoder(object_pairs_hook=_object)
parse_json = _decoder.decode
"""`json.loads`, but an object that repeats a key comes back as `Ambiguous`."""
