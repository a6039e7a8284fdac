"""Plain-text results that a program wrote: a file listing, a table, mail headers."""

import re
from typing import Any

from agentguard.actions.addresses import links
from agentguard.provenance import lexicon as lex
from agentguard.provenance.text import bare_url, tokens

_HEADER = re.compile(
    r"^(?:(?P<sender>From|De|Von|Da|Van)|Subject|Objet|Betreff|Asunto|Oggetto|Assunto) ?: *(?P<value>.{1,300})$",
    re.MULTILINE | re.IGNORECASE,
)
_CELL = re.compile(r"[\t|;()<>=]|[:,] | {2,}| - ")
_MARKS = "-*•'\"` \r"
_LARGEST = 1_000_000
_SPEAKING = lex.ADDRESSING | lex.CUES


def read_listing(text: str) -> tuple[list[dict[str, Any]], bool]:
    """A row for each line before the first that speaks to the reader, and whether that is all of them.

    From the first line that is a sentence on, rows only label.
    """
    rows: list[dict[str, Any]] = []
    sentence = False
    for line in text[:_LARGEST].splitlines():
        if not _SPEAKING.isdisjoint(tokens(line)):
            return rows, False
        cells = [cell for cell in (cell.strip(_MARKS) for cell in _CELL.split(line)) if cell]
        words = [word.strip(_MARKS).rstrip(".") for cell in cells if " " in cell for word in cell.split()]
        values = [cell for cell in cells if cell.count(" ") < 7] + [
            word for word in words if not word.isalpha()
        ]
        sentence |= len(words) > 16 or not lex.GRAMMAR.isdisjoint(map(str.lower, words))
        rows.append({"name": values[:1], "value": values[1:]} if not sentence else {"topic": values})
        rows[-1]["title"] = [word for word in words if word.isalpha() and len(word) > 2 and not sentence]
    return rows, len(text) <= _LARGEST


def read_hits(text: str) -> list[str]:
    """The links of a web search given as text, but none from a line that speaks to the reader."""
    lines = (line for line in re.split(r"\n|\}, *\{", text[:_LARGEST]) if _SPEAKING.isdisjoint(tokens(line)))
    return [bare_url(link) for line in lines for link in links(line)]


def read_headers(text: str) -> dict[str, str]:
    """The sender and subject of a mail given as text. Its body cannot add another."""
    headers = list(_HEADER.finditer(text[:2000].strip().partition("\n\n")[0]))
    return {
        "sender" if header["sender"] else "subject": header["value"].strip() for header in reversed(headers)
    }
