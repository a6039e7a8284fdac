"""Read plain text that a program printed as rows: a table, a file listing, `Key: value` lines."""

import csv
import re
from typing import Any

_CSV_HEADER = re.compile(r"\"?[A-Za-z_][\w ]{0,40}+\"?(?:([,\t])\"?[A-Za-z_][\w ]{0,40}+\"?){1,64}+\r?\n")
_RULE = re.compile(r"[^\n]*\|[^\n]*\n[ |:+]*--[-|:+ ]*\r?\n")
_LINE = re.compile(r"\S[^\n]*")
_PAIR = re.compile(r"([^\W\d][\w-]{0,24}(?: [\w-]{1,24}){0,2}) ?[:：] *+(?!//)(.+)")
_CELL = re.compile(r"[\t|;()<>=]|[:,] | {2,}| - ")
_UNSPACED_PHRASE = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]{7}|[。！]")
_MARKS = "-*•'\"`[] \r"


class Listing(list[dict[str, Any]]):
    """One row for each line. After one sentence a line has only a `title`, and after two only `text`."""


def is_sentence(text: str) -> bool:
    """Whether it reads as running text in any language: by its plain lower-case words, or its length."""
    words = text[:200].split()
    plain = sum(word.rstrip(".,!?:").isalpha() and not word[0].isupper() for word in words)
    return (
        plain + text.endswith((".", "!")) > 2
        or (plain > 0 and len(words) > 7)
        or bool(_UNSPACED_PHRASE.search(text, 0, 200))
    )


def parse_table(text: str) -> list[dict[str, str]] | None:
    """The rows of a CSV, TSV, Markdown or psql table. None unless every line fits its header."""
    try:
        if header := _CSV_HEADER.match(text):
            names, *rows = filter(None, csv.reader(text.splitlines(), delimiter=header[1], strict=True))
        elif _RULE.match(text):
            lines = (line.strip().strip("|") for line in text.splitlines() if not line.endswith("rows)"))
            names, _, *rows = ([cell.strip() for cell in line.split("|")] for line in lines if line)
        else:
            return None
        table = [dict(zip(names, row, strict=True)) for row in rows]
    except (csv.Error, ValueError):
        return None
    return table if table and not any(map(is_sentence, names)) else None


def parse_listing(text: str) -> Listing | None:
    rows, sentences = Listing(), 0
    for line in (match[0].strip(_MARKS) for match in _LINE.finditer(text)):
        cells = [cell for cell in (cell.strip(_MARKS) for cell in _CELL.split(line)) if cell]
        calm = not sentences
        plain = [cell for cell in cells if not is_sentence(cell)]
        if sentences > 1:
            rows.append({"text": line})
        elif plain != cells and plain[:1] == cells[:1] and re.match(r"\S*\d", line):  # a row with a remark
            rows.append(
                {"text": line, "title": _names(plain[:1])} | ({"id": line.split()[0]} if calm else {})
            )
        elif plain != cells:
            rows.append({"text": line})
            sentences += 1
        elif calm and (pair := _PAIR.fullmatch(line)) and len(cells) < 4:
            rows.append({pair[1]: pair[2], "title": cells})
        elif cells:
            rows.append(
                _row(cells)
                if calm
                else {"title": _names(cells) if _row(cells)["value"] or " " not in line else []}
            )
    return rows or None


def _row(cells: list[str]) -> dict[str, Any]:
    """A word is a field only where its cell cannot be a phrase, as "pay to X" is."""
    values = cells[1:]
    for words in (words for words in map(str.split, cells) if 1 < len(words) < 5):
        if not any(
            word.isalpha() and word.islower() for word in words[len(cells) > 2 or not words[0].islower() :]
        ):
            values += words
    return {"name": cells[0], "value": values, "title": _names(cells)}


def _names(cells: list[str]) -> list[str]:
    return cells + [word.strip(_MARKS).rstrip(".:") for cell in cells if " " in cell for word in cell.split()]
