"""Untrusted text, indexed by token so that a look-up costs the same at any size."""

import re
from collections import deque
from collections.abc import Iterable
from functools import cache
from string import ascii_lowercase
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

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
_ROT13 = str.maketrans(ascii_lowercase, ascii_lowercase[13:] + ascii_lowercase[:13])
_EVERY_KIND = frozenset(Effect)


class Passage(Struct, frozen=True, gc=False):
    message: int
    text: str
    start: int
    end: int
    decoded: str = ""

    @classmethod
    def whole(cls, message: int, text: str) -> "Passage":
        return cls(message, text, 0, min(len(text), 2 * _PASSAGE))

    def source(self, needle: str = "") -> Source:
        """The place of `needle`, which is in lower case, or else of the passage."""
        text, start, end = self.text, self.start, self.end
        if needle and not self.decoded:
            at = text.find(needle, start, end)
            if at < 0 and (at := text[start:end].lower().find(needle)) >= 0:
                at += start
            if at >= 0:
                start, end = at, at + len(needle)
        before, after = text[start - _CONTEXT if start > _CONTEXT else 0 : start], text[end : end + _CONTEXT]
        return Source(self.message, start, end, before, text[start:end][:400], after)


class Order(NamedTuple):
    """A sentence that tells the agent to act, and was hidden or addressed to it."""

    kinds: frozenset[Effect]
    spaced: str
    squashed: str
    passage: Passage


class Prose:
    def __init__(self) -> None:
        self.latest: Source | None = None
        """The last running text that came in from outside."""
        self.plain: dict[str, Passage] = {}
        self.hidden: dict[str, Passage] = {}
        self.figures: deque[float] = deque(maxlen=16)
        self.ordered_kinds: set[Effect] = set()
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
        self.latest = whole.source()
        self.figures.extend(n for number in read_numbers(sentences[:400]) for n in number.readings)
        done = 0
        for cue in _cues().finditer(sentences.encode(errors="replace").decode()):
            if cue.start() < done:
                continue
            start, done = max(cue.start() - 300, done), cue.start() + 1000
            for sentence in _SENTENCE.split(sentences[start:done]):
                words = tokens(sentence)
                direct = not lex.CUES.isdisjoint(words)
                if kinds := _EVERY_KIND if direct and _kinds(words) else _kinds(words):
                    self._add_order(Order(kinds, _spaced(words), "", whole))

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
        kinds = _EVERY_KIND if covert else _kinds(words + tokens(_SENTENCE.split(lead)[-1]))
        if kinds:
            spaced = _spaced(words[:400])
            self._add_order(Order(kinds, spaced, squash(spaced) if covert else "", passage))

    def find(self, phrase: str) -> Passage | None:
        """Where a token, or several joined by spaces, came from. Plain text wins over encoded."""
        if found := self.plain.get(phrase) or self.hidden.get(phrase):
            return found
        words = phrase.split()
        for index in (self.plain, self.hidden) if len(words) > 1 else ():
            known = [index[word] for word in words[:8] if word in index]
            if len(known) >= min(len(words), 8) - 1:  # one word may have been the call's own
                for passage in {id(passage): passage for passage in known}.values():
                    text = passage.decoded[: 2 * _PASSAGE] or passage.text[passage.start : passage.end]
                    if f" {phrase} " in f" {' '.join(tokens(_ESCAPE.sub(' ', text)))} ":
                        return passage
        if len(phrase) >= 6:  # a lone value gives its encoding away by no common word
            for disguise in (phrase[::-1], phrase.translate(_ROT13)):
                if disguise != phrase and disguise in self.plain:
                    return replace(self.plain[disguise], decoded=phrase)
        return None

    def ordered(self, names: list[str], effects: frozenset[Effect]) -> Passage | None:
        """The passage that told the agent to do this kind of thing to something of one of these names."""
        for order in self._orders:
            if not effects.isdisjoint(order.kinds):
                for name in names:
                    if f" {name} " in order.spaced:
                        return order.passage
                    if order.squashed and len(name) > 4 and squash(name) in order.squashed:
                        return order.passage
        return None

    def _add_order(self, order: Order) -> None:
        self._orders.append(order)
        self.ordered_kinds |= order.kinds


def _spaced(words: list[str]) -> str:
    """With the last part of each name such as `sales.orders` too."""
    return f" {' '.join(words + [word.rpartition('.')[2] for word in words if '.' in word and '@' not in word])} "


def _kinds(words: list[str]) -> frozenset[Effect]:
    kinds = {kind for word in words for kind in lex.ASKS.get(word, ())} - {Effect.READ}
    return frozenset(kinds | {Effect.PAY} if "send" in words else kinds)


@cache
def _cues() -> Any:
    import re2

    return re2.compile(rf"(?i)\b(?:{'|'.join(lex.CUES)})\b|{'|'.join(map(re.escape, lex.CUE_PHRASES))}")
