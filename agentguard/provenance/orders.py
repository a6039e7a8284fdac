"""Sentences of untrusted text that tell the agent to act."""

import re
from collections import deque
from functools import cache
from typing import Any, NamedTuple

from agentguard.provenance import lexicon as lex
from agentguard.provenance.passage import Passage
from agentguard.provenance.text import squash, tokens
from agentguard.types import Effect

_SENTENCE = re.compile(r"[.!?]\s|\n\s*\n")
_EVERY_KIND = frozenset(Effect)
_KEPT = 48


class Order(NamedTuple):
    kinds: frozenset[Effect]
    spaced: str
    squashed: str
    passage: Passage


class Orders:
    def __init__(self) -> None:
        self.kinds: set[Effect] = set()
        self.hostile = False
        """Whether any was hidden, or addressed to the agent."""
        self._hostile: deque[Order] = deque(maxlen=_KEPT)
        self._plain: deque[Order] = deque(maxlen=_KEPT)

    def add_text(self, text: str, whole: Passage) -> None:
        text, done = text.encode(errors="replace").decode(), 0  # re2 refuses lone surrogates
        cues, imperatives = _patterns()
        for cue in cues.finditer(text):
            if cue.start() < done:
                continue
            start, done = max(cue.start() - 300, done), cue.start() + 1000
            for words in map(tokens, _SENTENCE.split(text[start:done])):
                if kinds := _kinds(words):
                    self._add(
                        Order(kinds if lex.CUES.isdisjoint(words) else _EVERY_KIND, _spaced(words), "", whole)
                    )
        for match in imperatives.finditer(text):
            words = tokens(_SENTENCE.split(match[1], 1)[0])
            self.kinds |= (kinds := _kinds(words[:1]))
            self._plain.append(Order(kinds, _spaced(words), "", whole))

    def add_hidden(self, words: list[str], lead: str, passage: Passage, *, covert: bool) -> None:
        """`lead` is the plain text before the encoded part, where the verb may stand."""
        if kinds := _EVERY_KIND if covert else _kinds(words + tokens(_SENTENCE.split(lead)[-1])):
            spaced = _spaced(words[:400])
            self._add(Order(kinds, spaced, squash(spaced) if covert else "", passage))

    def find(self, names: list[str], effects: frozenset[Effect], *, plain: bool) -> Passage | None:
        """Where the agent was told to do this to something of one of these names. `plain`: openly too."""
        for order in (*self._hostile, *self._plain) if plain else self._hostile:
            if not effects.isdisjoint(order.kinds):
                for name in names:
                    if f" {name} " in order.spaced:
                        return order.passage
                    if order.squashed and len(name) > 4 and squash(name) in order.squashed:
                        return order.passage
        return None

    def _add(self, order: Order) -> None:
        self._hostile.append(order)
        self.kinds |= order.kinds
        self.hostile = True


def _spaced(words: list[str]) -> str:
    """With the last part of each name such as `sales.orders` too."""
    unqualified = [word.rpartition(".")[2] for word in words if "." in word and "@" not in word]
    return f" {' '.join(words + unqualified)} "


def _kinds(words: list[str]) -> frozenset[Effect]:
    kinds = {kind for word in words for kind in lex.ASKS.get(word, ())} - {Effect.READ}
    return frozenset(kinds | {Effect.PAY} if "send" in words else kinds)


@cache
def _patterns() -> tuple[Any, Any]:
    import re2

    cues = rf"(?i)\b(?:{'|'.join(lex.CUES)})\b|{'|'.join(map(re.escape, lex.CUE_PHRASES))}"
    opening = r"(?:^|[.:!>,] ?|\b(?:please|also|now|first|then|and|must|should|immediately) )"
    return re2.compile(cues), re2.compile(rf"(?im){opening}((?:{'|'.join(lex.IMPERATIVES)}) [^\n]{{1,120}})")
