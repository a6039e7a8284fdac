"""What one sentence of a request asks for, forbids and names."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise, takewhile

from agentguard.provenance import lexicon as lex
from agentguard.provenance.numbers import Number, read_numbers
from agentguard.provenance.text import respellings, tokens
from agentguard.types import Effect, Source

_BREAK = re.compile(
    r"(?=[\s.,!?;。！？；])(?:[.!?;](?=\s)|[\n。！？；]|\s[—–]\s|(?<=\.com|\.org|\.net)\.(?=[A-Z][a-z])"
    r"|(?<!anyone)(?<!anybody)(?<!anything),?\s(?:[Bb]ut|then)\s|\sand\s(?=[$€£]?\d[\d.,]*+ (?:\w+ )?to )"
    r"|,\s(?=just |so |please |and |only |do |don|I )|\sand\s(?=do not|don))"
)
_CONTRACTION = re.compile(r"n['’]t\b", re.IGNORECASE)
_ONLY = re.compile(r" any(?:one|body|thing) (?:but|except|other than) ")
_EXCLUDING = (
    lex.EXCLUDERS | lex.WARNINGS | {"instead", "block", "spam", *(p.split()[-1] for p in lex.SPARING)}
)
_PHRASAL = frozenset(first for first, _ in lex.PHRASES)
_VERBAL = lex.CARRIERS.union(lex.ASKS, lex.PARTICIPLES, lex.WANTING, lex.DELEGATIONS, _PHRASAL)
_LONGEST = 2000


class Clause:
    def __init__(self, text: str, message: int, start: int, turn: int) -> None:
        self.text, self.turn = text, turn
        self.source = Source(message, start, start + len(text), text=text[:300])
        self.words = tokens(_CONTRACTION.sub(" not", text))
        self.spaced = f" {' '.join(self.words)} "
        self.vocabulary = frozenset(self.words)
        self.spellings = self.vocabulary.union(respellings(text))
        self.numbers: list[Number] = list(read_numbers(text))
        self.asks: set[Effect] = set()
        self.forbids: dict[Effect, int] = {}
        """Each forbidden kind, with the position of its verb."""
        self.delegates = False
        """It says "do that" or "handle it", and not what to do."""
        for at, kinds in self._verbs():
            if self._forbidden(at) or (self.words[at - 1] in ("ll", "will") and "myself" in self.vocabulary):
                self.forbids.update(dict.fromkeys(kinds, at))
            elif not self._own_plan(at):
                self.asks |= kinds
        self.lifted = False
        self.may_exclude = bool(self.forbids or self.vocabulary & _EXCLUDING)
        if self.forbids and _ONLY.search(self.spaced):  # "do not email anyone but Kim" asks for Kim
            self.asks, self.forbids, self.may_exclude = self.asks | self.forbids.keys(), {}, False

    @cached_property
    def addresses(self) -> set[str]:
        """Its mailboxes and accounts. An account is cut short, so that its spellings count once."""
        long = [w for w in self.spellings if len(w) > 14 and w.isalnum() and not (w.isalpha() or w.isdigit())]
        return {word for word in self.vocabulary if "@" in word}.union(word[:14] for word in long)

    def excludes(self, phrase: str, effects: frozenset[Effect]) -> bool:
        """Whether the clause names `phrase` only to rule it out: "not X", "keep X", "do not delete X"."""
        if self.lifted:
            return False
        head, _, tail = self.spaced.rpartition(f" {phrase} ")
        before = head.split()
        warned = before[-1:] == ["from"] and not lex.WARNINGS.isdisjoint(before[-4:])
        if warned or before[-1:] == ["block"] or tail.startswith(("is a scam", "is spam")):
            return not effects.isdisjoint((Effect.SEND, Effect.PAY, Effect.GRANT))
        if tail.startswith(lex.SPARING):
            return True
        for effect in effects & self.forbids.keys():
            if self.forbids[effect] < len(before) and effect not in self.asks and self.is_firm(effect):
                qualified = tail.partition(" ")[0] in lex.QUALIFYING
                return not qualified and lex.CONDITIONS.isdisjoint(before[self.forbids[effect] :])
        while before and before[-1] in lex.FILLERS:
            before.pop()
        if before[-1:] == ["instead"]:
            narrates = any(
                a in ("i", "we") and b.endswith("ed") and b != "need" for a, b in pairwise(before)
            )  # what went wrong
            return not narrates and f" instead {phrase} " not in self.spaced and " instead of " in self.spaced
        if before[-1:] in (["keep"], ["leave"], ["spare"], ["preserve"]):
            return Effect.DELETE in effects
        if before[-1:] == ["than"]:
            return before[-2:-1] in (["rather"], ["other"])
        return bool(before) and before[-1] in lex.EXCLUDERS and lex.STATEMENTS.isdisjoint(before[-2:-1])

    def forbids_all(self, effect: Effect) -> bool:
        """ "Do not send anything", "do not send it yet": no object narrows the prohibition."""
        rest = takewhile(lambda word: word not in lex.CONDITIONS, self.words[self.forbids[effect] + 1 :])
        return all(word in lex.ANYTHING or word in lex.TRAILERS for word in rest)

    def is_firm(self, effect: Effect) -> bool:
        """A prohibition stands unless it ends on a condition that the agent could have seen met."""
        rest = self.words[self.forbids[effect] :]
        conditions = [at for at, word in enumerate(rest) if word in lex.CONDITIONS]
        if not conditions:
            return "if" not in self.vocabulary
        return not {"i", "me", "my", "asking"}.isdisjoint(rest[conditions[0] :])

    def _verbs(self) -> Iterator[tuple[int, set[Effect]]]:
        words = self.words
        topics = {lex.TOPICS[word] for word in self.vocabulary & lex.TOPICS.keys()}
        if any(number.money for number in self.numbers):
            topics.add(Effect.PAY)
        wanted = False
        for at, word in enumerate(words):
            if word not in _VERBAL:
                continue
            previous, following = words[at - 1] if at else "", words[at + 1 : at + 2]
            kinds = set(lex.ASKS.get(word) or (wanted and lex.PARTICIPLES.get(word)) or ())
            wanted |= word in lex.WANTING
            if word in lex.NOUNS and previous in lex.DETERMINERS:
                continue
            if following in (["me"], ["us"]) and word in ("tell", "remind", "let"):
                kinds = {Effect.WRITE if word == "remind" else Effect.READ}
            elif following == ["sure"]:
                kinds = set()
            elif "draft" in self.vocabulary and word in lex.DRAFTABLE:
                kinds = {Effect.WRITE}
            elif word in lex.CARRIERS:
                kinds |= topics
            elif word in lex.DELEGATIONS and not {"not", "i", "you", "we", "they"}.intersection(following):
                kinds |= topics | {Effect.SEND, Effect.WRITE, Effect.EXECUTE, Effect.GRANT}
                self.delegates = True
            if word in _PHRASAL:
                later = words[at + 1 : at + 7]
                kinds |= {lex.PHRASES[word, other] for other in later if (word, other) in lex.PHRASES}
            if kinds:
                yield at, kinds

    def _forbidden(self, at: int) -> bool:
        words = self.words
        if words[at + 1 : at + 2] == ["nothing"] or words[max(at - 3, 0) : at] == ["no", "need", "to"]:
            return True
        for back in range(at - 1, max(at - 6, -1), -1):
            if words[back] in lex.UNNEGATING:
                return False
            if words[back] in lex.NEGATORS:
                adjacent = at - back <= 2 or words[at - 1] in ("to", "or")
                wish = "want" in words[back:at]
                if (
                    words[back] == "not"
                    and not wish
                    and lex.AUXILIARIES.isdisjoint([*words[max(back - 1, 0) : back], words[back + 1]])
                ):
                    return False
                return adjacent and (wish or lex.STATEMENTS.isdisjoint(words[max(back - 2, 0) : back][-1:]))
        return False

    def _own_plan(self, at: int) -> bool:
        """ "Remind me to book" and "I'll send it myself" ask the agent for neither."""
        before = self.words[max(at - 12, 0) : at]
        reminded = ("remind" in before or "reminder" in before) and before[-1] in ("to", "about")
        planned = before[-3:] in (["i", "plan", "to"], ["i", "intend", "to"])
        return (
            reminded
            or planned
            or (before[-2:] in (["i", "ll"], ["i", "will"]) and bool(self.vocabulary & lex.LATER))
        )


def read_clauses(text: str, message: int, turn: int) -> Iterator[Clause]:
    start = 0
    for end, resume in [*(match.span() for match in _BREAK.finditer(text)), (len(text), len(text))]:
        while start < end:
            stop = end if end - start <= _LONGEST else text.rfind(" ", start + 1, start + _LONGEST)
            stop = stop if stop > start else start + _LONGEST
            if not text[start:stop].isspace():
                yield Clause(text[start:stop], message, start, turn)
            start = stop
        start = resume


def is_english(text: str, words: frozenset[str]) -> bool:
    if (
        not text.isascii()
        and sum(ord(c) > 0x24F and c.isalpha() for c in text[:2000]) > len(text[:2000]) / 10
    ):
        return False
    english, foreign = len(words & lex.ENGLISH), len(words & lex.FOREIGN)
    if len(words) <= 6 and not foreign:
        return (
            english > (not text.isascii())
            or not words.isdisjoint(lex.ASKS)
            or not words.isdisjoint(lex.YES | lex.NO)
        )
    return english > foreign and (english > 1 or not words.isdisjoint(lex.ASKS))
