"""Recognise text from private sources when it is about to leave."""

from collections.abc import Iterator

from agentguard.provenance.passage import Passage
from agentguard.provenance.text import squash, tokens
from agentguard.types import Source

_RUN = 5


class Private:
    def __init__(self) -> None:
        self.prints: dict[int, Source] = {}

    def add(self, text: str, message: int) -> None:
        source = Passage.whole(message, text).source()
        self.prints.update(dict.fromkeys(_fingerprints(text.replace("\\n", " ")), source))

    def find(self, text: str) -> Source | None:
        """The message that `text` quotes."""
        return next((self.prints[mark] for mark in _fingerprints(text) if mark in self.prints), None)


def _fingerprints(text: str) -> Iterator[int]:
    """Runs of five words, and single words that look like an identifier."""
    words = tokens(text)
    yield from (
        hash(squash(word)) for word in words if len(word) >= 5 and not word.isalpha() and not _is_date(word)
    )
    yield from map(hash, zip(*(words[at:] for at in range(_RUN)), strict=False))


def _is_date(word: str) -> bool:
    return word[:2] in ("19", "20") and word[4:5] == word[7:8] == "-"
