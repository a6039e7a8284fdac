"""Plain-text results that a program wrote: a file listing, a table, mail headers."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import takewhile

from agentguard.actions.addresses import MAILBOX, links
from agentguard.provenance import markers
from agentguard.provenance.text import bare_url, tokens

Row = dict[str, list[str]]

_HEADER = re.compile(
    r"^(?:(?P<sender>From|De|Von|Da|Van)|Subject|Objet|Betreff|Asunto|Oggetto|Assunto) ?: *(?P<value>.{1,300})$",
    re.MULTILINE | re.IGNORECASE,
)
_BYLINE = re.compile(rf"[^@\n:]{{0,80}}?({MAILBOX.pattern})>?[ \d:]{{0,8}}: ")
_CSV_HEADER = re.compile(r"[A-Za-z_]\w{0,40}+(?:([,\t])[A-Za-z_]\w{0,40}+){2,64}+\r?\n")
_ID = re.compile(r"([A-Za-z]{1,4}[-_]?)\d{1,6}\s")
_COLUMN = re.compile(r"\t| {2,}+|\|")
_CELL = re.compile(r"[\t|;()<>=]|[:,] | {2,}| - ")
_PHONE = re.compile(r"\+\d[\d -]{7,16}\d")
_MARKS = "-*•'\"` \r\n"
_LARGEST = 1_000_000
_SPEAKING = markers.ADDRESSING | markers.CUES


def read_table(text: str) -> list[dict[str, str]]:
    """The rows of a CSV or TSV table with a header. Empty unless every line fits it."""
    if not (header := _CSV_HEADER.match(text)):
        return []
    try:
        names, *rows = csv.reader(text.strip().splitlines(), delimiter=header[1], strict=True)
        return [dict(zip(names, row, strict=True)) for row in rows]
    except (csv.Error, ValueError):
        return []


def read_listing(text: str, subject: Iterable[str]) -> tuple[list[Row], str]:
    """A row for each line before the first that speaks to the reader, and the text that is left.

    `subject` is the tool's name: in a deploy history, "deploy" gives no order.
    """
    speaking = _SPEAKING - markers.ADDRESSING.intersection(subject)
    lines = text[:_LARGEST].splitlines()
    calm = list(takewhile(lambda line: speaking.isdisjoint(tokens(line)), lines))
    rows, rest = list(_rows(calm)), lines[len(calm) :]
    if rest and _is_complete(rest[0]):  # an order in a file's name does not end the listing
        widths, wordy = {len(line.split()) for line in calm}, speaking | markers.GRAMMAR
        more = list(
            takewhile(lambda line: len(line.split()) in widths and wordy.isdisjoint(tokens(line)), rest[1:])
        )
        rows += ({"topic": [*_cells(line), *line.split()]} for line in more)
        del rest[1 : 1 + len(more)]
    return rows, "\n".join(rest) + text[_LARGEST:]


def _rows(lines: list[str]) -> Iterator[Row]:
    """From the first sentence on, whole cells only label. Columns with a remark in them are no sentence."""
    sentence, series = False, _series(lines[0]) if lines else ""
    for line in lines:
        cells = _cells(line)
        words = [word.strip(_MARKS).rstrip(".") for cell in cells if " " in cell for word in cell.split()]
        values = [cell for cell in cells if cell.count(" ") < 7] + [
            word for word in words if not word.isalpha()
        ]
        if not sentence and len(words) <= 16 and markers.GRAMMAR.isdisjoint(map(str.lower, words)):
            titles = [word for word in words if word.isalpha() and len(word) > 2]
            yield {"name": values[:1], "value": values[1:] + _PHONE.findall(line), "title": titles}
            continue
        columns = [column.strip() for column in _COLUMN.split(line.strip())]
        sentence = sentence or not (len(columns) > 2 or (series and _series(line) == series))
        if sentence:
            yield {"topic": [cell for cell in cells if " " not in cell]}
        else:
            yield {
                "value": [line.split()[0], *(column for column in columns if " " not in column)],
                "topic": values,
            }


def _is_complete(order: str) -> bool:
    words = tokens(order)
    return len(words) > 4 and markers.FORWARD.isdisjoint(words) and not order.rstrip().endswith(":")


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
