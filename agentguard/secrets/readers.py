"""Each reader takes a pattern's matches, and says which parts of them are secret.

A reader looks at a bounded stretch around a match, or else consumes what it looks at, so that the
whole scan is linear.
"""

import re
from collections.abc import Callable
from functools import partial
from itertools import zip_longest

from agentguard.secrets import named, tables
from agentguard.secrets.named import Matches, Spans
from agentguard.secrets.values import LONGEST, is_name, is_placeholder, is_secret, looks_random


def _tokens(matches: Matches, data: bytes, text: str, *, whole: bool = False) -> Spans:
    for match in matches:
        start, end = match.span()
        token = text[start:end]
        if re.search(r"[xX]{8}|0{16}|EXAMPLE|(?i:[-_](?:your|example|placeholder)[-_])", token):
            continue
        inside = not re.search(r"(?:^|[^A-Za-z0-9]|%\w\w|\[[\d;]*m|\\u\w{4})\Z", _before(data, start, 12))
        parts = re.split("[-_]", token)
        worded = len(parts) > 2 and all(map(_WORD.fullmatch, parts)) and not looks_random(token)
        slug = len(token) < 48 and token.islower() and token.count("-") > 2
        worded = worded or (inside and is_name(token))
        if not (worded or (whole and (inside or slug or data[end : end + 1].isalnum()))):
            yield start, end


def _groups(matches: Matches, data: bytes, text: str) -> Spans:
    """The secret is whichever group matched."""
    for match in matches:
        start, end = match.span(match.lastindex)
        if not is_placeholder(text[start:end]):
            yield start, end


def _phrases(matches: Matches, data: bytes, text: str) -> Spans:
    """A wallet's words are ordinary ones, so none of them marks a placeholder."""
    return (match.span(1) for match in matches)


def _credentials(matches: Matches, data: bytes, text: str) -> Spans:
    """After "Bearer" or "Basic" there may as well be prose."""
    for start, end in _groups(matches, data, text):
        header = "authorization" in _before(data, start, 32).lower()
        value = text[start:end]
        if looks_random(value) or (header and re.search(r"\d|=$|[a-z][A-Z].*[a-z][A-Z]", value)):
            yield start, end


def _options(matches: Matches, data: bytes, text: str) -> Spans:
    for start, end in _groups(matches, data, text):
        if is_secret("password", text[start:end][:LONGEST], "bare"):
            yield start, end


def _cookies(matches: Matches, data: bytes, text: str) -> Spans:
    """Only values that look random go, so that preferences and attributes stay."""
    for match in matches:
        for pair in _COOKIE.finditer(text, *match.span()):
            if is_secret("maybe", pair[1][:LONGEST], "quoted") and re.search(
                "[a-zA-Z].*[a-zA-Z].*[a-zA-Z]", pair[1][:LONGEST]
            ):
                yield pair.span(1)


def _private_keys(matches: Matches, data: bytes, text: str) -> Spans:
    """Only the key's own lines go, so that line numbers, diff signs and quotes around them stay."""
    done = 0
    for match in matches:
        if match.end() <= done:
            continue
        lines = list(_key_lines(data, match.end()))
        start = None
        for (first, done), following in zip_longest(lines, lines[1:]):
            start = start or first
            if following is None or data[done : following[0]].strip():
                yield start, done
                start = None


def _key_lines(data: bytes, start: int) -> Spans:
    done = start
    while (line := _KEY_LINE.search(data, done, done + 300)) and not line[0].startswith(b"--"):
        first, done = next(_BASE64.finditer(data, line.start())).span()
        yield first, done
    if line and done > start:  # the last line is short, and may stand behind a file name or a line number
        runs = _BASE64.finditer(data, done, line.start())
        yield from (run.span() for run in runs if not re.fullmatch(rb"[\d+=]*|[a-z/]+|[A-Z]?[a-z]+", run[0]))
    elif (line or done > start) and (
        last := _LAST_LINE.match(data, done, line.start() if line else done + 80)
    ):
        yield last.span(1)


def _before(data: bytes, position: int, count: int) -> str:
    return data[max(position - count, 0) : position].decode()


_WORD = re.compile(r"(?:[A-Z]?[a-z]*|[A-Z]+)\d*")
_COOKIE = re.compile(r"""=([^\s;,"'\\]{16,})""")
_BASE64 = re.compile(rb"[A-Za-z0-9+/=]+")
_KEY_LINE = re.compile(rb"---- ?(?:END|BEGIN)|[A-Za-z0-9+/]{40}")
_LAST_LINE = re.compile(rb"\s+([A-Za-z0-9+/=]{4,})\s*\Z")

READERS: dict[str, Callable[[Matches, bytes, str], Spans]] = {
    "private_key": _private_keys,
    "token": _tokens,
    "word": partial(_tokens, whole=True),
    "setting": _groups,
    "phrase": _phrases,
    "authorization": _credentials,
    "option": _options,
    "cookies": _cookies,
    "assignment": named.assignments,
    "named": named.pairs,
    "caption": partial(named.pairs, style="quoted"),
    "folded": named.folded,
    "label": named.labelled,
    "column": tables.columns,
    "row": tables.rows,
}
