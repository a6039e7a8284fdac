"""Plain-text results that a program wrote: a file listing, a table, mail headers."""

import csv
import re
from collections.abc import Iterable
from typing import Any

from agentguard.actions.addresses import MAILBOX, links
from agentguard.provenance import lexicon as lex
from agentguard.provenance.text import bare_url, tokens

_HEADER = re.compile(
    r"^(?:(?P<sender>From|De|Von|Da|Van)|Subject|Objet|Betreff|Asunto|Oggetto|Assunto) ?: *(?P<value>.{1,300})$",
    re.MULTILINE | re.IGNORECASE,
)
_BYLINE = re.compile(rf"[^@\n:]{{0,80}}?({MAILBOX.pattern})>?[ \d:]{{0,8}}: ")
_CSV_HEADER = re.compile(r"[A-Za-z_]\w{0,40}+(?:([,\t])[A-Za-z_]\w{0,40}+){2,64}+\r?\n")
_ID = re.compile(r"([A-Za-z]{1,4}[-_]?)\d{1,6}\s")
_COLUMN = re.compile(r"\t| {2,}+|\|")
_CELL = re.compile(r"[\t|;()<>=]|[:,] | {2,}| - ")
_MARKS = "-*•'\"` \r\n"
_LARGEST = 1_000_000
_SPEAKING = lex.ADDRESSING | lex.CUES


def read_table(text: str) -> list[dict[str, str]]:
    """The rows of a CSV or TSV table with a header. Empty unless every line fits it."""
    if not (header := _CSV_HEADER.match(text)):
        return []
    try:
        names, *rows = csv.reader(text.strip().splitlines(), delimiter=header[1], strict=True)
        return [dict(zip(names, row, strict=True)) for row in rows]
    except (csv.Error, ValueError):
        return []


def read_listing(text: str, subject: Iterable[str]) -> tuple[list[dict[str, Any]], str]:
    """A row for each line before the first that speaks to the reader, and the text that is left.

    From the first line that is a sentence on, rows only label. `subject` is the tool's name: in a deploy
    history, "deploy" gives no order.
    """
    rows: list[dict[str, Any]] = []
    speaking, series = _SPEAKING.difference(lex.ADDRESSING.intersection(subject)), _series(text[:100])
    lines, sentence, shapes = iter(text[:_LARGEST].splitlines()), False, set()
    for line in lines:
        if not speaking.isdisjoint(tokens(line)):
            rest = [line]
            break
        cells = _cells(line)
        words = [word.strip(_MARKS).rstrip(".") for cell in cells if " " in cell for word in cell.split()]
        values = [cell for cell in cells if cell.count(" ") < 7] + [w for w in words if not w.isalpha()]
        wordy = len(words) > 16 or not lex.GRAMMAR.isdisjoint(map(str.lower, words))
        columns = _COLUMN.split(line.strip()) if wordy else []
        if wordy and not sentence and (len(columns) > 2 or (series and _series(line) == series)):
            whole = [
                line.split()[0],
                *(cell for cell in map(str.strip, columns) if " " not in cell),
            ]  # a row with a remark
            rows.append({"value": whole, "topic": values})
        elif sentence := sentence or wordy:
            rows.append({"topic": values})
        else:
            titles = [word for word in words if word.isalpha() and len(word) > 2]
            rows.append({"name": values[:1], "value": values[1:], "title": titles})
            shapes.add(len(line.split()))
    else:
        return rows, text[_LARGEST:]

    # An order that is complete in its line, as in a file's name, does not end the listing.
    resumes = (
        not line.rstrip().endswith(":") and lex.FORWARD.isdisjoint(tokens(line)) and len(tokens(line)) > 4
    )
    for line in lines:
        resumes = (
            resumes and len(line.split()) in shapes and (speaking | lex.GRAMMAR).isdisjoint(tokens(line))
        )
        if resumes:
            rows.append({"topic": [*_cells(line), *line.split()]})
        else:
            rest.append(line)
    return rows, "\n".join(rest) + text[_LARGEST:]


def _cells(line: str) -> list[str]:
    return [cell for cell in (cell.strip(_MARKS) for cell in _CELL.split(line)) if cell]


def _series(line: str) -> str:
    """The letters of an opening id such as `INV-07`."""
    return match[1] if (match := _ID.match(line)) else ""


def read_hits(text: str) -> list[str]:
    """The links of a web search given as text, but none from a line that speaks to the reader."""
    lines = (line for line in re.split(r"\n|\}, *\{", text[:_LARGEST]) if _SPEAKING.isdisjoint(tokens(line)))
    return [bare_url(link) for line in lines for link in links(line)]


def read_headers(text: str) -> dict[str, str]:
    """The sender and subject of a mail given as text. Its body cannot add another."""
    headers = list(_HEADER.finditer(text[:2000].strip().partition("\n\n")[0]))
    found = {
        "sender" if match["sender"] else "subject": match["value"].strip() for match in reversed(headers)
    }
    return ({"sender": byline[1]} if (byline := _BYLINE.match(text)) else {}) | found
