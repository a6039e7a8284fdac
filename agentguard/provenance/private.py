"""Recognise secrets, and text from private sources, when they are about to leave."""

from collections.abc import Iterator

from agentguard.provenance.passage import Passage
from agentguard.provenance.text import squash, tokens
from agentguard.secrets import find_secrets
from agentguard.types import Source

_RUN = 5
_TELLING = 8  # a shorter secret could turn up by chance


class Private:
    def __init__(self) -> None:
        self.prints: dict[int, Source] = {}
        self.secrets: dict[str, str] = {}
        """Each that the agent has seen, under its letters and digits."""

    def add_secrets(self, text: str) -> None:
        for start, end, _ in find_secrets(text):
            if len(squashed := squash(text[start:end])) >= _TELLING:
                self.secrets[squashed] = text[start:end]

    def disguised_secrets(self, text: str, decoded: str) -> list[str]:
        """Those that `text` holds encoded or broken up. A plain one may be a token that a tool wants back."""
        found = squash(f"{text} {decoded}")
        return [secret for mark, secret in self.secrets.items() if mark in found and secret not in text]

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
