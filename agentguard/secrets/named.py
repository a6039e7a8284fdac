"""Readers for a value that stands by a name such as `DB_PASSWORD`, in settings, data and code."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from agentguard.secrets.formats import KEYWORD, SIGN
from agentguard.secrets.values import LONGEST, Style, hint, holds_secret, is_placeholder

Matches = Iterable[Any]
Spans = Iterator[tuple[int, int]]
_REACH = 400
"""How far from its name a record's value may stand."""


def assignments(matches: Matches, data: bytes, text: str) -> Spans:
    """A name, a sign such as `=` or `:`, and the value."""
    done = 0
    for match in matches:
        at = match.start()
        if at < done or not (rest := _ASSIGNED.match(data, at, at + LONGEST)):
            continue
        before = data[max(at - 64, 0) : at]
        lead = before.rstrip(_NAME)
        name = (before[len(lead) :] + rest["name"]).decode()
        if _is_operand(lead, rest["sign"]):
            continue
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
        if holds_secret(name, text[start:end], style):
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


def _is_operand(lead: bytes, sign: bytes) -> bool:
    """The name is being read, as in `$PWD:/app` or `ok ? "PASS" : "FAIL"`."""
    return sign.strip(b"\"'\x01 ") == b":" and lead.endswith(
        (b"$", b"${", b"? ", b'? "', b"? '", b"? \x01\x01")
    )


def pairs(matches: Matches, data: bytes, text: str, style: Style = "code") -> Spans:
    """The first group is the name, and the second is the value."""
    for match in matches:
        name, (start, end) = match[1].decode(), match.span(2)
        if holds_secret(name, text[start:end], "env" if name.isupper() else style):
            yield start, end


def folded(matches: Matches, data: bytes, text: str) -> Spans:
    """A YAML value on the lines below its name."""
    for match in matches:
        name, lines = match[1].decode(), []
        line = _INDENTED.match(data, match.end())
        indent = line and len(line["indent"])
        while line and len(line["indent"]) == indent:
            lines.append(line.span("value"))
            line = _INDENTED.match(data, line.end())
        if holds_secret(name, "".join(text[start:end] for start, end in lines), "quoted"):
            yield from lines


def labelled(matches: Matches, data: bytes, text: str) -> Spans:
    """A record that has the name in one field and the value in another."""
    for match in matches:
        name, (at, after) = match[match.lastindex].decode(), match.span(match.lastindex)
        if not hint(name):
            continue
        close = _RECORD_END.search(data, after, after + _REACH)
        field = _VALUE.search(data, after, close.start() if close else after + _REACH)
        if not field and (opened := data.rfind(b"{", max(at - _REACH, 0), at)) > data.rfind(
            b"}", max(at - _REACH, 0), at
        ):
            field = _VALUE.search(data, opened, at)
        if field and (value := _LITERAL.match(data, field.end())):
            start, end = value.span(value.lastgroup or 0)
            if holds_secret(
                name, text[start:end], "env" if name.isupper() else "bare" if value["bare"] else "quoted"
            ):
                yield start, end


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
_INDENTED = re.compile(rb"\n?(?P<indent>(?: *\d+[\t?])? +)(?P<value>\S+) *(?:\r?\n|\Z)")
_RECORD_END = re.compile(rb"""(?<![\w}])\}|/>|\n *- |\b(?i:name|key)["'\x01]* *[:=]""")
_VALUE = re.compile(rb"""\b(?:(?:Parameter|Output)?[Vv]alue|default|SecretString)["'\x01]* *[:=] *""")
_LITERAL = re.compile(
    rb""""(?P<double>[^"\n]*)"|'(?P<single>[^'\n]*)'|\x01\x01(?P<escaped>[^\x01"\n]*)\x01|(?P<bare>[^\s,"'\x00\x01]+)"""
)
