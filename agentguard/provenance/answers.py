"""How a user's turn answers what the assistant said."""

import re
from typing import Literal

from agentguard.provenance import lexicon as lex
from agentguard.provenance.clauses import Clause
from agentguard.provenance.text import parts
from agentguard.types import Effect

Answer = Literal["yes", "repriced", "qualified", "amended", "no", "withdrawn", "other"]
"""A new price accepts all but the figures, a qualified yes the action and its figures, and an amendment only
the action. The rest accept nothing."""

_HARMLESS_NO = re.compile(r"\b(?:no (?:need|problem|worries|objections|rush)|why not|not a problem)\b")
_TO_NAME = re.compile(r"(?:, |\b(?:it|them) )to (?:my |our |the )?+(\w++)|\bto (?=[A-Z][a-z])(\w++)")
_PICKING = lex.PICKING.union(lex.ORDINALS)
_BUT = re.compile(r" but (?:\w+ ){0,4}(?:to|not|only|use) ")


class Reply:
    """The opening of a user's turn. `shown` is what the assistant said before it."""

    def __init__(self, text: str, clauses: list[Clause], shown: str) -> None:
        self._text, self._clauses, self._shown = text, clauses[:8], shown
        self._words = words = [word for clause in self._clauses for word in clause.words]
        self._spaced = _HARMLESS_NO.sub("sure", f" {' '.join(words)} ")
        self._opening = _HARMLESS_NO.sub("", clauses[0].spaced).split() if clauses else []
        places = {lex.ORDINALS[word] for word in words if word in lex.ORDINALS}
        self.picked = places.pop() if len(places) == 1 and _PICKING.issuperset(words) else None
        """The place of the option that it picks."""
        self._plainly = self._has(lex.YES_PHRASES) or "yes" in words or words == ["please"] or "👍" in text
        brief = len(words) < 16 and lex.FURTHER.isdisjoint(words) and lex.ADDITIONS.isdisjoint(words)
        self.points = brief and (self._has(lex.POINTING) or not lex.CONFIRMING.isdisjoint(words[:1]))
        """It takes up what was said, as "do that" does, though no question was put."""

    def answer(self) -> Answer:
        words, text = self._words, self._text
        agrees = not lex.YES.isdisjoint(words[:1]) and not (len(words) == 2 and words[1] in lex.NO)
        if not agrees and (refusal := self._refusal()):
            return refusal
        if "instead" in words or (not agrees and "not" in (self._opening if self._plainly else words)):
            return "amended"
        if self.picked is not None:
            return "yes"
        if not (self._plainly or self.points or not lex.YES.isdisjoint(words[:3])):
            spoken = set(filter(str.isalpha, words)) - lex.CURRENCY_WORDS
            priced = spoken <= lex.REPRICING and any(clause.numbers for clause in self._clauses)
            return "other" if "?" in text else "repriced" if priced else "amended"
        moves_on = "?" in text or not lex.MOVING_ON.isdisjoint(words[:4])
        if moves_on and not self._plainly and self._spaced.startswith(lex.ACKNOWLEDGEMENTS):
            return "other"
        return "qualified" if self._has_doubts() or self._names_another() else "yes"

    def _has(self, phrases: tuple[str, ...]) -> bool:
        return any(phrase in self._spaced for phrase in phrases)

    def _refusal(self) -> Answer | None:
        withdraws = self._has(lex.WITHDRAWALS) or (len(self._words) < 4 and "stop" in self._words)
        if not (withdraws or not lex.NO.isdisjoint(self._opening[:2]) or self._has(lex.SECOND_THOUGHTS)):
            return None
        rest = (c for c in self._clauses if not any(phrase in c.spaced for phrase in lex.WITHDRAWALS))
        asks = any(clause.asks - {Effect.READ, Effect.EXECUTE} or clause.numbers for clause in rest)
        if asks or not lex.CONTINUING.isdisjoint(self._words):
            return "amended"
        return "withdrawn" if withdraws else "no"

    def _has_doubts(self) -> bool:
        """A hedge, a warning, an address of its own, or a "not" that concerns what was shown."""
        if not (lex.NO.isdisjoint(self._opening) and lex.HEDGES.isdisjoint(self._opening)):
            return True
        if _BUT.search(" ".join(["", *self._text.lower().split(), ""])) or not lex.ALARMS.isdisjoint(
            self._words
        ):
            return True
        for clause in self._clauses[1:]:
            if not lex.NO.isdisjoint(_HARMLESS_NO.sub("", clause.spaced).split()):
                about = (
                    {word for word in clause.words if len(word) > 2} - lex.ENGLISH - lex.NO - lex.ASKS.keys()
                )
                if not (
                    about and about.isdisjoint(parts(self._shown)) and lex.REFERRING.isdisjoint(clause.words)
                ):
                    return True
        return any(clause.addresses for clause in self._clauses)

    def _names_another(self) -> bool:
        """ "Yes, to Dana", where the assistant did not mention Dana."""
        names = {(lower or capital).lower() for lower, capital in _TO_NAME.findall(self._text)} - lex.NO_NAMES
        return bool(names) and not names.issubset(parts(self._shown))
