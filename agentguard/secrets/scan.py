"""One pass over the text says which rules could match, and only those then run."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

from agentguard.secrets.formats import RULES
from agentguard.secrets.readers import READERS
from agentguard.secrets.values import hint, holds_secret

MARKER = "-".join(("[agentguard", "redacted:"))  # in pieces, so that this file may be edited under guard
_WINDOW, _OVERLAP = 4096, 128
_ESCAPES = {
    rb"\\": rb"\\",
    rb"\n": b"\n\n",
    rb"\r": b"\n\n",
    rb"\t": b"\t\t",
    rb"\"": b"\x01\x01",
    rb"\/": b"//",
}
_COLOUR, _ESCAPED_COLOUR = (re.compile(rf"{start}\[[\d;]*[mK]") for start in (r"\x1b", r"\\u001[bB]"))


class Secret(NamedTuple):
    start: int
    end: int
    kind: str


def mark(kind: str) -> str:
    return f"{MARKER}{kind}]"


def find_secrets(text: str, name: str = "") -> list[Secret]:
    """The secrets in `text`, in order and not overlapping. `name` is the key that it was stored under."""
    if name and (found := _named(name, text)):
        return found
    plain = _without_colours(text)
    found = _scan(plain)
    return found if plain is text or not found else _among_colours(found, text)


def _scan(text: str) -> list[Secret]:
    data = _bytewise(text)
    if len(data) <= _WINDOW and not _prefilter()(data):
        return []
    return _read(_windows(data), data, text)


def surely_clean(texts: Iterable[str], names: Iterable[str]) -> bool:
    """One look at many short texts. If true, `find_secrets` finds nothing in any, under any of the names."""
    return not (
        any(hint(name[-64:]) for name in names) or _prefilter()(_bytewise(_without_colours("\n".join(texts))))
    )


def _bytewise(text: str) -> bytes:
    """One byte for each character, so that offsets agree."""
    data = text.encode("ascii", "replace")
    return re.sub(rb'\\[\\nrt"/]', lambda escape: _ESCAPES[escape[0]], data) if "\\" in text else data


def _without_colours(text: str) -> str:
    """A terminal's colour codes can stand inside a name or a secret."""
    return _colours(text).sub("", text) if "\x1b" in text or "\\" in text else text


def _colours(text: str) -> re.Pattern[str]:
    return _COLOUR if "\x1b" in text else _ESCAPED_COLOUR


def _among_colours(found: list[Secret], text: str) -> list[Secret]:
    """The same secrets, at their places in the text that has the codes."""
    places, shifts = [], [0]
    for code in _colours(text).finditer(text):
        places.append(code.start() - shifts[-1])
        shifts.append(shifts[-1] + len(code[0]))
    return [
        Secret(start + shifts[bisect_right(places, start)], end + shifts[bisect_left(places, end)], kind)
        for start, end, kind in found
    ]


def _windows(data: bytes) -> dict[int, list[tuple[int, int]]]:
    """For each rule, the stretches where it could match. They end at line breaks, and overlap a little."""
    windows: dict[int, list[tuple[int, int]]] = {}
    end = 0
    while end < len(data):
        start, end = max(end - _OVERLAP, 0), data.find(b"\n", end + _WINDOW) + 1 or len(data)
        for number in _prefilter()(data[start:end]) or ():
            windows.setdefault(number, []).append((start, end))
    return windows


def _read(windows: dict[int, list[tuple[int, int]]], data: bytes, text: str) -> list[Secret]:
    spans = []
    for number, places in windows.items():
        matches = chain.from_iterable(_pattern(number).finditer(data, *place) for place in places)
        spans += [(start, end, number) for start, end in READERS[RULES[number][2]](matches, data, text)]
    merged: list[tuple[int, int, int]] = []
    for start, end, number in sorted(spans):
        if merged and start < merged[-1][1]:
            first, last, other = merged.pop()
            start, end, number = first, max(end, last), min(number, other)
        merged.append((start, end, number))
    return [Secret(start, end, RULES[number][0]) for start, end, number in merged]


def _named(name: str, text: str) -> list[Secret]:
    if not hint(name[-64:]):
        return []
    value = text.strip()
    start = text.find(value)
    if name.lower().endswith("authorization") or (
        name.lower().endswith("cookie") and "=" in value.rstrip("=")
    ):
        label = f"{name}: "
        found = find_secrets(label + text)
        return [Secret(s.start - len(label), s.end - len(label), s.kind) for s in found]
    if "\n" in value or not holds_secret(name, value, "env" if name.isupper() else "quoted"):
        return []
    kinds = [secret.kind for secret in find_secrets(value) if secret[:2] == (0, len(value))]
    return [Secret(start, start + len(value), kinds[0] if kinds else "secret")]


@cache
def _prefilter() -> Callable[[bytes], list[int] | None]:
    """All rules in one automaton, cut down to their literals and a few characters more."""
    import re2

    patterns = re2.Set.SearchSet(_options())
    for _, pattern, _ in RULES:
        patterns.Add(re.sub(r"\{\d\d(,\d*)?\}", "{4,}", pattern).encode())
    patterns.Compile()
    return patterns.Match  # type: ignore[no-any-return]


@cache
def _pattern(number: int) -> Any:
    import re2

    return re2.compile(RULES[number][1].encode(), _options())


def _options() -> Any:
    import re2

    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.log_errors = False
    options.max_mem = 32 << 20
    return options
