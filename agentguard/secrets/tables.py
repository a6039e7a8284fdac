"""Readers for secrets in CSV files and printed tables."""

import re

from agentguard.secrets.named import Matches, Spans
from agentguard.secrets.values import hint, holds_secret, is_secret

_WIDEST = 4096
_ENOUGH = 500
"""After this many harmless values in a row, a column is taken to hold something else, such as coins' names."""
_BORDERS = {
    border: re.compile(rf' *+(?:"([^"]*)"|(.*?)) *?(?:{border}|\n)')
    for border in ("[|│┃║]", "\t", ",", ";", "  +")
}
"""For each way to part cells, from the most telling, the pattern of one cell."""
_LINE_NUMBER = re.compile(r" *\d+[\t→]")
_RULE = re.compile(r"[\s|+:=\u2500-\u257f-]*")
_HEADING = re.compile(r"\ufeff?[\w.()/-]*(?: [\w.()/-]+){0,3}(?<!^\d)")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
Cell = tuple[int, str]
"""Where it starts in the text, and what it holds."""


def columns(matches: Matches, data: bytes, text: str) -> Spans:
    """Every value under a heading that names a secret."""
    done = 0
    for match in matches:
        start, end = match.span(1)
        numbered = bool(_LINE_NUMBER.match(text, start))
        if start < done or not (border := _border(text, start, end, numbered)):
            continue
        headings = [heading for _, heading in _cells(text, start, end, border, numbered)]
        secret = [
            number for number, heading in enumerate(headings) if hint(heading) and heading.lower() != "pass"
        ]
        if not secret or not all(map(_HEADING.fullmatch, headings)):
            continue
        spaced = border == "  +"  # as code can be
        harmless = 0
        while end < len(data) and harmless < _ENOUGH * len(secret):
            start, end = end + 1, _line_end(data, end + 1)
            if _RULE.fullmatch(text, start, end) or not data[start:end]:
                continue
            if len(cells := _cells(text, start, end, border, numbered)) != len(headings):
                break
            done = end
            for number in secret:
                at, value = cells[number]
                if holds_secret(headings[number], value, "bare" if spaced else "quoted"):
                    harmless = 0
                    yield at, at + len(value)
                elif len(value) > 1:
                    harmless += 1


def rows(matches: Matches, data: bytes, text: str) -> Spans:
    """The cell after one that names a secret, or a later one that looks random."""
    done = 0
    for match in matches:
        if match.start() < done:
            continue
        start = data.rfind(b"\n", max(match.start() - _WIDEST, 0), match.start()) + 1
        done = _line_end(data, match.start())
        numbered = bool(_LINE_NUMBER.match(text, start))
        if not (border := _border(text, start, done, numbered)):
            continue
        cells = [cell for cell in _cells(text, start, done, border, numbered) if cell[1]]
        named = next(
            (n for n, (_, cell) in enumerate(cells[:2]) if _HEADING.fullmatch(cell) and hint(cell)),
            len(cells),
        )
        for number, (at, value) in enumerate(cells[named + 1 :]):
            if (
                holds_secret(cells[named][1], value, "bare")
                and " " not in value
                and (number == 0 or (is_secret("maybe", value, "bare") and not _UUID.fullmatch(value)))
            ):
                yield at, at + len(value)
                break


def _line_end(data: bytes, position: int) -> int:
    return end if (end := data.find(b"\n", position)) >= 0 else len(data)


def _line(text: str, start: int, end: int, numbered: bool) -> tuple[int, str]:
    """Without the number that a viewer put before it."""
    if numbered and (number := _LINE_NUMBER.match(text, start, end)):
        start = number.end()
    return start, text[start:end].rstrip("\r") if end - start <= _WIDEST else ""


def _border(text: str, start: int, end: int, numbered: bool) -> str | None:
    line = _line(text, start, end, numbered)[1].strip()
    return next((border for border in _BORDERS if re.search(border, line)), None)


def _cells(text: str, start: int, end: int, border: str, numbered: bool) -> list[Cell]:
    start, line = _line(text, start, end, numbered)
    return [
        (start + cell.start(cell.lastindex or 0), cell[cell.lastindex or 0])
        for cell in _BORDERS[border].finditer(line + "\n")
    ]
