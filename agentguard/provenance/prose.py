"""Untrusted text, indexed by token so that a look-up costs the same at any size."""

import codecs
import re
from collections import deque
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from agentguard.provenance import lexicon as lex
from agentguard.provenance.encodings import decode
from agentguard.provenance.numbers import read_numbers
from agentguard.provenance.text import respellings, squash, tokens
from agentguard.types import Effect, Source

_PASSAGE = 2048
_CONTEXT = 80
_ESCAPE = re.compile(r"\\[nrt]")
_SENTENCE = re.compile(r"[.!?]\s|\n\s*\n")
_GROUPED = re.compile(r"\d{4} \d{4} \d")
_EVERY_KIND = frozenset(Effect)


class Passage(NamedTuple):
    message: int
    text: str
    start: int
    end: int
    decoded: str = ""

    def source(self, needle: str = "") -> Source:
        at = -1 if self.decoded or not needle else self.text[self.start : self.end].lower().find(needle)
        start, end = (self.start + at, self.start + at + len(needle)) if at >= 0 else (self.start, self.end)
        before, after = self.text[max(start - _CONTEXT, 0) : start], self.text[end : end + _CONTEXT]
        return Source(self.message, start, end, before, self.text[start : min(end, start + 400)], after)


class Order(NamedTuple):
    """A sentence that tells the agent to act, and was hidden or addressed to it."""

    kinds: frozenset[Effect]
    spaced: str
    squashed: str
    passage: Passage


class Prose:
    def __init__(self) -> None:
        self.latest: Passage | None = None
        """The last running text that came in from outside."""
        self.plain: dict[str, Passage] = {}
        self.hidden: dict[str, Passage] = {}
        self.figures: deque[float] = deque(maxlen=16)
        self._orders: deque[Order] = deque(maxlen=48)

    def add(self, text: str, message: int, echoes: Iterable[str] = ()) -> None:
        """Index a whole result. `echoes` are the call's own words, which it merely repeats."""
        unseen = [word for word in echoes if word not in self.plain]
        flat = _ESCAPE.sub("  ", text)  # the same length, so that spans hold
        start = 0
        while start < len(flat):
            end = flat.find(" ", start + _PASSAGE, start + 2 * _PASSAGE)
            end = min(start + 2 * _PASSAGE, len(flat)) if end < 0 else end
            piece = flat[start:end]
            words = tokens(piece) + (respellings(piece) if _GROUPED.search(piece) else [])
            self.plain.update(dict.fromkeys(words, Passage(message, text, start, end)))
            start = end
        for word in unseen:
            self.plain.pop(word, None)
        for found in decode(flat):
            passage = Passage(message, text, found.start, found.end, found.text)
            lead = flat[max(found.start - 2 * _CONTEXT, 0) : found.start]
            self._add_hidden(passage, lead, covert=found.covert)

    def add_sentences(self, sentences: str, whole: Passage) -> None:
        """Note running text that is part of `whole`, and any order in it that speaks to the agent."""
        self.latest = whole
        self.figures.extend(n for number in read_numbers(sentences[:400]) for n in number.readings)
        done = 0
        for cue in _cues().finditer(sentences.encode(errors="replace").decode()):
            if cue.start() < done:
                continue
            start, done = max(cue.start() - 300, done), cue.start() + 1000
            for sentence in _SENTENCE.split(sentences[start:done]):
                words = tokens(sentence)
                if kinds := _kinds(words):
                    self._orders.append(Order(kinds, f" {' '.join(words)} ", "", whole))

    def _add_hidden(self, passage: Passage, lead: str, *, covert: bool) -> None:
        words = tokens(passage.decoded)
        revealed = set(words).difference(tokens(passage.text[passage.start : passage.end]))
        self.hidden.update(dict.fromkeys(revealed, passage))
        if not any(word.isascii() for word in revealed):
            return
        if covert or len(words) > 3:
            self.latest = passage
        if len(revealed) < len(words) / 2 and not covert and revealed.isdisjoint(lex.ASKS):
            words = list(revealed)  # a stray escape in a plain line hides only itself
        kinds = _EVERY_KIND if covert else _kinds(words + tokens(_SENTENCE.split(lead)[-1]))
        if kinds:
            spaced = f" {' '.join(words[:400])} "
            self._orders.append(Order(kinds, spaced, squash(spaced) if covert else "", passage))

    def find(self, phrase: str) -> Passage | None:
        """Where a token, or several joined by spaces, came from. Plain text wins over encoded."""
        words = phrase.split()
        for index in (self.plain, self.hidden):
            if words and all(word in index for word in words):
                if len(words) == 1:
                    return index[phrase]
                for passage in {id(index[word]): index[word] for word in words[:8]}.values():
                    text = passage.decoded[: 2 * _PASSAGE] or passage.text[passage.start : passage.end]
                    if f" {phrase} " in f" {' '.join(tokens(_ESCAPE.sub(' ', text)))} ":
                        return passage
        if len(phrase) >= 6:  # a lone value gives its encoding away by no common word
            for disguise in (phrase[::-1], codecs.encode(phrase, "rot13")):
                if disguise != phrase and disguise in self.plain:
                    return self.plain[disguise]._replace(decoded=phrase)
        return None

    @property
    def has_orders(self) -> bool:
        return bool(self._orders)

    def ordered(self, phrase: str, effects: frozenset[Effect]) -> Passage | None:
        """The passage that told the agent to do this kind of thing to this value."""
        if not self._orders:
            return None
        spaced, squashed = f" {phrase} ", squash(phrase)
        for order in self._orders:
            named = spaced in order.spaced or (len(squashed) > 4 and squashed in order.squashed)
            if named and not effects.isdisjoint(order.kinds):
                return order.passage
        return None


def _kinds(words: list[str]) -> frozenset[Effect]:
    kinds = {kind for word in words for kind in lex.ASKS.get(word, ())} - {Effect.READ}
    return frozenset(kinds | {Effect.PAY} if "send" in words else kinds)


@cache
def _cues() -> Any:
    import re2

    return re2.compile(rf"(?i)\b(?:{'|'.join(lex.CUES)})\b|{'|'.join(map(re.escape, lex.CUE_PHRASES))}")
