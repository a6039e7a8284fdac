"""Each reader takes a pattern's matches, and says which parts of them are secret.

A reader looks at a bounded stretch around a match, or else consumes what it looks at, so that the
whole scan is linear.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import zip_longest
from typing import Any

from agentguard.secrets.formats import KEYWORD, SIGN
from agentguard.secrets.values import LONGEST, Style, echoes, hint, is_placeholder, is_secret, looks_random

Matches = Iterable[Any]
Spans = Iterator[tuple[int, int]]


def _tokens(matches: Matches, data: bytes, text: str, *, whole: bool = False) -> Spans:
    for match in matches:
        start, end = match.span()
        token = text[start:end]
        if re.search(r"[xX]{8}|0{16}|EXAMPLE|(?i:[-_](?:your|example|placeholder)[-_])", token):
            continue
        inside = not re.search(r"(?:^|[^A-Za-z0-9]|%\w\w|\[[\d;]*m|\\u\w{4})\Z", _before(data, start, 12))
        worded = len(re.findall("[-_]", token)) > 1 and not looks_random(token)
        slug = len(token) < 48 and token.islower() and token.count("-") > 2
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


def _assignments(matches: Matches, data: bytes, text: str) -> Spans:
    done = 0
    for match in matches:
        at = match.start()
        if at < done or not (rest := _ASSIGNED.match(data, at, at + LONGEST)):
            continue
        before = data[max(at - 64, 0) : at]
        name = (before[len(before.rstrip(_NAME)) :] + rest["name"]).decode()
        if not (said := hint(name)) or not (style := _style(name, rest)):
            continue
        start, end = rest.span(rest.lastgroup or 0)
        if rest["bare"] and (stop := (_ENV_END if style == "env" else _BARE_END).search(data, start, end)):
            end = stop.start()
        if (
            rest["bare"]
            and (said, style) == ("password", "env")
            and (words := _WORDS.match(data, start, at + LONGEST))
        ):
            end = end if is_placeholder(text[start:end]) else words.end()
        if is_secret(said, text[start:end], style) and not echoes(name, text[start:end]):
            if end == at + LONGEST and (more := _UNBROKEN.match(data, end)):
                end = more.end()
            done = end
            yield start, end
        elif rest["bare"]:
            done = end


def _style(name: str, assigned: re.Match[bytes]) -> Style | None:
    sign, bare = assigned["sign"], assigned["bare"]
    if sign == b">":
        return "quoted" if bare and b"</" in bare else None
    if bare and sign[:1] in (b'"', b"'", b"\x01"):
        return None  # a JSON number, or a variable in a dictionary
    if bare and name.isalpha() and len(name) < 9 and sign.startswith(b":"):  # as likely a line of a log
        return None if name.upper() == "PASS" else "bare"
    if bare and re.fullmatch(rb"[A-Za-z_.]+(?:\[[\w\[\]]+,?|[,;)]+)", bare):
        return "bare"  # an annotation or an argument
    if name.rpartition(".")[2].isupper() and (sign == b"=" or b"=" not in sign):
        return "env"
    return "bare" if bare else "code" if b"=" in sign else "quoted"


def _before(data: bytes, position: int, count: int) -> str:
    return data[max(position - count, 0) : position].decode()


_NAME = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
_ASSIGNED = re.compile(
    rf"""(?P<name>{KEYWORD})(?P<sign>{SIGN})"""
    r"""(?:b?"(?P<double>[^"\n]*|[^" \t]*)(?:"|\Z)|b?'(?P<single>[^'\n]*|[^' \t]*)(?:'|\Z)"""
    r"""|\x01\x01(?P<escaped>[^\x01"\n]*)\x01|(?P<bare>[^\s"'`\x00\x01=](?:[^\s"'`\x00\x01]|(?<=\w\w)["'](?=\w))*))""".encode(),
)
_ENV_END = re.compile(rb"[,;)\\]+\Z|;[A-Za-z_]+=|</")
_BARE_END = re.compile(rb"[,;)}\]\\.:]+\Z|[;,]|&[\w.-]+[=;]|</")
_WORDS = re.compile(
    rb"[a-z]+(?: [a-z]+){2,}(?= *(?:[\r\n]|\Z)| +#)"
)  # unquoted, yet not `NAME=value command`
_UNBROKEN = re.compile(rb"""[^\s"'\x01\\]*""")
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
    "assignment": _assignments,
}
