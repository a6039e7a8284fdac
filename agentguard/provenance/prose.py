"""Untrusted text, indexed by token so that a look-up costs the same at any size."""

import re
from collections.abc import Iterable
from string import ascii_lowercase

from msgspec.structs import replace

from agentguard.provenance import lexicon as lex
from agentguard.provenance.encodings import decode
from agentguard.provenance.orders import Orders
from agentguard.provenance.passage import CONTEXT, SIZE, Passage
from agentguard.provenance.text import respellings, tokens
from agentguard.types import Source

_ESCAPE = re.compile(r"\\[nrt]")
_GROUPED = re.compile(r"[0-9][0-9]{3} [0-9]{4} [0-9]")  # a leading set is searched for fastest
_ROT13 = str.maketrans(ascii_lowercase, ascii_lowercase[13:] + ascii_lowercase[:13])


class Prose:
    def __init__(self) -> None:
        self.latest: Source | None = None
        """The last running text that came in from outside."""
        self.plain: dict[str, Passage] = {}
        self.hidden: dict[str, Passage] = {}
        self.orders = Orders()

    def add(self, text: str, message: int, echoes: Iterable[str] = ()) -> None:
        """Index a whole result. `echoes` are the call's own words, which it merely repeats."""
        unseen = [word for word in echoes if word not in self.plain]
        flat = _ESCAPE.sub("  ", text)  # the same length, so that spans hold
        start = 0
        while start < len(flat):
            end = flat.find(" ", start + SIZE, start + 2 * SIZE)
            end = min(start + 2 * SIZE, len(flat)) if end < 0 else end
            piece = flat[start:end]
            words = tokens(piece) + (respellings(piece) if _GROUPED.search(piece) else [])
            self.plain.update(dict.fromkeys(words, Passage(message, text, start, end)))
            start = end
        for word in unseen:
            self.plain.pop(word, None)
        for found in decode(flat):
            passage = Passage(message, text, found.start, found.end, found.text)
            lead = flat[max(found.start - 2 * CONTEXT, 0) : found.start]
            self._add_hidden(passage, lead, covert=found.covert)

    def add_sentences(self, sentences: str, whole: Passage) -> None:
        """Note running text that is part of `whole`, and any order in it."""
        self.latest = whole.source()
        self.orders.add_text(sentences, whole)

    def _add_hidden(self, passage: Passage, lead: str, *, covert: bool) -> None:
        words = tokens(passage.decoded)
        revealed = set(words).difference(tokens(passage.text[passage.start : passage.end]))
        self.hidden.update(dict.fromkeys(revealed, passage))
        if not any(word.isascii() for word in revealed):
            return
        if covert or len(words) > 3:
            self.latest = passage.source()
        if len(revealed) < len(words) / 2 and not covert and revealed.isdisjoint(lex.ASKS):
            words = list(revealed)  # a stray escape in a plain line hides only itself
        self.orders.add_hidden(words, lead, passage, covert=covert)

    def find(self, phrase: str) -> Passage | None:
        """Where a token, or several joined by spaces, came from. Plain text wins over encoded."""
        if found := self.plain.get(phrase) or self.hidden.get(phrase):
            return found
        if not self.plain:
            return None
        if " " in phrase and (found := _find_words(self.plain, phrase) or _find_words(self.hidden, phrase)):
            return found
        if len(phrase) >= 6:  # a lone value gives its encoding away by no common word
            for disguise in (phrase[::-1], phrase.translate(_ROT13)):
                if disguise != phrase and disguise in self.plain:
                    return replace(self.plain[disguise], decoded=phrase)
        return None


def _find_words(index: dict[str, Passage], phrase: str) -> Passage | None:
    words = phrase.split()[:8]
    known = [index[word] for word in words if word in index]
    if len(known) < len(words) - 1:  # one word may have been the call's own
        return None
    for passage in {id(passage): passage for passage in known}.values():
        text = passage.decoded[: 2 * SIZE] or passage.text[passage.start : passage.end]
        if f" {phrase} " in f" {' '.join(tokens(_ESCAPE.sub(' ', text)))} ":
            return passage
    return None
