"""The files that ship with the package, and the one reader for files of records."""

import json
import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from agentguard.errors import InputError

_PACKAGE = Path(__file__).parent
SHIPPED = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent
"""Holds `models.yaml`, `probes/` and `bench/scenarios/`, in a wheel and in a checkout."""


def state_folder() -> Path:
    """Where one user's ledger, approvals, keys and snapshots live. It may not exist yet."""
    if chosen := os.environ.get("AGENTGUARD_HOME"):
        return Path(chosen)
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "agentguard"


class Record(NamedTuple):
    """One entry of a file. A broken entry raises only when it is read, so the rest are not lost."""

    number: int
    place: str
    source: Any
    parsed: bool = False

    def read(self) -> dict[str, Any]:
        value = self.source if self.parsed else _parse(self.source, self.place)
        if not isinstance(value, dict):
            raise InputError(f"{self.place}: expected a JSON object, found {type(value).__name__}.")
        return value


def read_records(path: str | os.PathLike[str]) -> Iterator[Record]:
    """Stream JSON Lines. One JSON array, or one indented object, is read whole."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            lines = ((number, line) for number, line in enumerate(file, 1) if not line.isspace())
            if (first := next(lines, None)) is None:
                return
            opening = first[1].strip()
            if opening.startswith("[") or opening == "{":
                whole = _parse("\n" * (first[0] - 1) + first[1] + file.read(), str(path))
                for number, item in enumerate(whole if isinstance(whole, list) else [whole], 1):
                    yield Record(number, f"{path}, item {number}", item, parsed=True)
            else:
                for number, line in chain([first], lines):
                    yield Record(number, f"{path}, line {number}", line.strip())
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


class Ambiguous(dict[str, Any]):
    """A JSON object that repeats a key. As a call's arguments, it is refused."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    return value if len(value) == len(pairs) else Ambiguous(value)


parse_json = json.JSONDecoder(object_pairs_hook=_object).decode
"""`json.loads`, but an object that repeats a key comes back as `Ambiguous`."""


def _parse(text: str, place: str) -> Any:
    try:
        return parse_json(text)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}" if "\n" in text else f"column {error.colno}"
        raise InputError(f"{place}: not valid JSON ({error.msg}, {where}).") from None
    except (ValueError, RecursionError):
        raise InputError(f"{place}: the JSON is nested too deeply or holds an overlong number.") from None
