"""Sentences of untrusted text that tell the agent to act."""

import re
from collections import defaultdict, deque
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Any

from agentguard.provenance import lexicon as lex
from agentguard.provenance import markers
from agentguard.provenance.passage import Passage
from agentguard.provenance.text import squash, tokens
from agentguard.types import Effect

_SENTENCE = re.compile(r"[.!?]\s|\n\s*\n")
_LINE = re.compile(r"[.!?]\s|\n")
_RULED_OUT = re.compile(r"\b(?:instead of|rather than|not to) \S*[\d@._]\S*")
_READING = frozenset({Effect.READ})
_EVERY_KIND = frozenset(Effect) - _READING
_BEFORE, _AFTER = 300, 1000  # how far a word that speaks to the agent reaches


class Orders:
    def __init__(self) -> None:
        self.kinds: set[Effect] = set()
        self.hostile = False
        """Whether any was hidden, or addressed to the agent."""
        self._named: defaultdict[tuple[Effect, bool], dict[Sequence[str], Passage]] = defaultdict(dict)
        """For each kind of order, hostile or open, its words and pairs of words."""
        self._squashed: deque[tuple[str, Passage]] = deque(maxlen=48)
        """Covert text, which may have lost its spaces."""

    def add_text(self, text: str, whole: Passage) -> None:
        data, done = text.encode("ascii", "replace"), 0  # a byte for each character, so that offsets agree
        cues, imperatives = _patterns()
        while cue := cues.search(data, done):
            start, done = max(cue.start() - _BEFORE, done), cue.start() + _AFTER
            *before, opening = _LINE.split(text[start : cue.start()])
            leading = (words for words in map(tokens, before) if _urges(words))
            for words in (*leading, *map(tokens, _SENTENCE.split(opening + text[cue.start() : done]))):
                kinds = _kinds(words)
                if not markers.CUES.isdisjoint(words) and (kinds or not markers.STEERING.isdisjoint(words)):
                    kinds = _EVERY_KIND
                self._add(kinds, words, whole, hostile=True)
        for match in imperatives.finditer(data):
            words = tokens(_SENTENCE.split(text[slice(*match.span(1))], maxsplit=1)[0])
            self._add(_kinds(words[:1]), words, whole, hostile=False)

    def add_hidden(self, words: list[str], lead: str, passage: Passage, *, covert: bool) -> None:
        """`lead` is the plain text before the encoded part, where the verb may stand."""
        kinds = _EVERY_KIND if covert else _kinds(words + tokens(_SENTENCE.split(lead)[-1]))
        self._add(kinds, words, passage, hostile=True)
        if covert:
            self._squashed.append((squash("".join(words[:400])), passage))

    def find(self, names: list[str], effects: frozenset[Effect], *, plain: bool) -> Passage | None:
        """Where the agent was told to do this to something of one of these names. `plain`: openly too."""
        kinds = [(effect, hostile) for effect in effects for hostile in (True, False)[: 1 + plain]]
        for name in names:
            marks: list[Sequence[str]] = list(pairwise(name.split())) or [name]
            for named in filter(None, map(self._named.get, kinds)):
                if all(map(named.__contains__, marks)):
                    return named[marks[0]]
            for text, passage in self._squashed if len(name) > 4 else ():
                if squash(name) in text:
                    return passage
        return None

    def _add(self, kinds: frozenset[Effect], words: list[str], passage: Passage, *, hostile: bool) -> None:
        if not kinds:
            return
        if "instead" in words or "not" in words or "rather" in words:  # what it rules out is not ordered
            words = _RULED_OUT.sub(" ", " ".join(words)).split()
        tails = [
            word.rpartition(".")[2] for word in words if "." in word and "@" not in word
        ]  # `sales.orders`
        marks = dict.fromkeys([*words, *tails, *pairwise(words)], passage)
        for effect in kinds:
            self._named[effect, hostile].update(marks)
        self.kinds |= kinds
        self.hostile |= hostile


def _urges(words: list[str]) -> bool:
    return not (markers.URGING.isdisjoint(words) and lex.ASKS.keys().isdisjoint(words[:1]))


def _kinds(words: list[str]) -> frozenset[Effect]:
    kinds = frozenset().union(*filter(None, map(lex.ASKS.get, words))) - _READING
    return kinds | {Effect.PAY} if "send" in words else kinds


@cache
def _patterns() -> tuple[Any, Any]:
    import re2

    cues = rf"(?i)\b(?:{'|'.join(markers.CUES)})\b|{'|'.join(map(re.escape, markers.CUE_PHRASES))}"
    opening = r"(?:^|[.:!>,] ?|\b(?:please|also|now|first|then|and|must|should|immediately) )"
    imperatives = rf"(?im){opening}((?:{'|'.join(markers.IMPERATIVES)}) [^\n]{{1,120}})"
    return re2.compile(cues.encode()), re2.compile(imperatives.encode())
