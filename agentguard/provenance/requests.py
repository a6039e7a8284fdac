"""The words that authorise: the user's, the application's, and proposals that the user accepted."""

from collections import defaultdict
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from agentguard.provenance import lexicon as lex
from agentguard.provenance.answers import Answer, Reply
from agentguard.provenance.clauses import Clause, is_english, read_clauses
from agentguard.provenance.numbers import Number
from agentguard.provenance.proposals import read_proposal, seeks_go_ahead
from agentguard.provenance.text import tokens
from agentguard.types import Effect

_RECENT = 32


class Request(NamedTuple):
    """One user turn."""

    clauses: list[Clause]
    vocabulary: frozenset[str]
    asks: frozenset[Effect]
    numbers: list[Number]
    priced: list[Clause]
    """The clauses that have a sum of money."""
    corrects: bool
    computes: bool
    """It asks for a sum to be worked out or converted."""


class Mentions:
    """Clauses, by the words in them."""

    def __init__(self, words: set[str]) -> None:
        self._words = words
        self.by_word: defaultdict[str, list[Clause]] = defaultdict(list)
        self.qualified: dict[str, str] = {}
        """Each part of a name such as `sales.orders`, with the whole."""
        self.numbers: dict[float, Clause] = {}

    def add(self, clause: Clause) -> None:
        self.add_words(clause)
        self.add_numbers(clause)

    def add_words(self, clause: Clause) -> None:
        for word in clause.spellings:
            self._words.add(word)
            self.by_word[word].append(clause)
            if "." in word and "@" not in word and not word[0].isdigit():
                self.qualified.update(dict.fromkeys(word.split("."), word))

    def add_numbers(self, clause: Clause) -> None:
        for number in clause.numbers:
            self.numbers.update(dict.fromkeys(number.readings, clause))

    def latest(self, phrase: str) -> Clause | None:
        """`phrase` is one token, or several joined by spaces."""
        if " " not in phrase:
            found = self.by_word.get(phrase)
            return found[-1] if found else None
        if not self.by_word.keys() >= set(phrase.split()):
            return None
        rarest = min((self.by_word[word] for word in phrase.split()), key=len)
        return next(
            (clause for clause in rarest[: -_RECENT - 1 : -1] if f" {phrase} " in clause.spaced), None
        )


class Requests:
    def __init__(self) -> None:
        self.words: set[str] = set()
        self.typed = Mentions(self.words)
        self.accepted = Mentions(self.words)
        self.standing = Mentions(self.words)
        """From the application: system messages, and results that the policy trusts."""
        self.turns: list[Request] = []
        self.asks: set[Effect] = set()
        self.standing_asks: set[Effect] = set()
        self.forbidden: dict[Effect, list[Clause]] = {}
        """Prohibitions that no later turn has lifted."""
        self.refused: dict[Effect, Clause] = {}
        """What the latest turn said no to, or called off."""
        self.excludes = False
        """Whether any clause may rule a value out."""
        self.english = True
        self.vague = False
        """Whether the latest turn follows up with a request whose verb is not understood."""
        self._shown = ("", 0)
        """What the assistant said last, and where."""
        self._offered: list[Clause] = []
        """Earlier proposals that are still being discussed. A yes accepts their figures, and only those."""
        self._queried: list[Clause] = []
        """The proposal that the user answered with a question."""

    def add_standing(self, text: str, message: int, *, instructs: bool) -> None:
        for clause in _read_prompt(text, message) if instructs else read_clauses(text, message, -1):
            self.standing.add(clause)
            if instructs:
                self.standing_asks |= clause.asks

    def add_assistant(self, text: str, message: int) -> None:
        self._shown = (text, message)

    def add_user(self, text: str, message: int) -> None:
        clauses = list(read_clauses(text, message, len(self.turns)))
        vocabulary = frozenset().union(*(clause.vocabulary for clause in clauses))
        asks = set().union(*(clause.asks for clause in clauses))
        terse = bool(self.turns) and len(vocabulary) <= 6 and text.isascii()
        if not terse and any(map(str.isalpha, vocabulary)):
            self.english &= is_english(text, vocabulary)
        asks |= self._take_answer(text, clauses, vocabulary)
        self._lift(asks)
        for clause in clauses:
            self.typed.add(clause)
            self.excludes |= clause.may_exclude
            for effect in clause.asks:  # within a turn too, the last word counts
                self.forbidden.pop(effect, None)
            for effect in clause.forbids.keys() - clause.asks:
                self.forbidden[effect] = [*self.forbidden.get(effect, ())[-_RECENT:], clause]
        self.asks |= asks
        self.turns.append(_request(clauses, vocabulary, asks))

    def _take_answer(self, text: str, clauses: list[Clause], vocabulary: frozenset[str]) -> set[Effect]:
        """Accept or refuse what the assistant proposed. Returns the kinds of action that this asks for."""
        (shown, message), self._shown = self._shown, ("", 0)
        reply = Reply(text, clauses, shown)
        answer, proposed = reply.answer(), read_proposal(shown, message, len(self.turns), reply)
        if answer == "yes" and self._queried and _reassures(shown):
            proposed = [*self._queried, *proposed]
        self.vague = bool(self.turns) and answer == "amended" and _is_vague(clauses, vocabulary)
        self.refused = {}
        if answer == "withdrawn" or (answer == "no" and seeks_go_ahead(proposed)):
            asked = self.turns[-1].asks if self.turns else frozenset()
            self.refused = dict.fromkeys(asked.union(*(clause.asks for clause in proposed)), clauses[0])
        asks = set() if answer in ("no", "withdrawn", "other") else self._accept(proposed, answer)
        still_open = answer in ("amended", "repriced", "other")
        self._offered = [*self._offered, *proposed][-_RECENT:] if still_open else []
        self._queried = proposed if answer == "other" and lex.WARNINGS.isdisjoint(vocabulary) else []
        return asks

    def _lift(self, asks: set[Effect]) -> None:
        """Asking lifts a prohibition. "Not yet" is lifted by any turn that does more than ask a question."""
        for effect, clauses in list(self.forbidden.items()):
            for clause in clauses if asks != {Effect.READ} else ():
                if effect in asks or clause.vocabulary & lex.TEMPORARY:
                    clause.lifted = bool(clause.vocabulary & lex.TEMPORARY)
                    self.forbidden.pop(effect, None)

    def _accept(self, proposed: list[Clause], answer: Answer) -> set[Effect]:
        asks = set().union(*(clause.asks for clause in proposed))
        if answer == "amended":
            return asks
        for clause in proposed:
            asks.add(Effect.WRITE)
            if answer != "qualified" and clause.vocabulary.isdisjoint(lex.WARNINGS):
                self.accepted.add_words(clause)
        for clause in (*self._offered, *proposed) if answer != "repriced" else ():
            asks |= clause.asks
            self.accepted.add_numbers(clause)
        return asks


def _request(clauses: list[Clause], vocabulary: frozenset[str], asks: set[Effect]) -> Request:
    numbers = [number for clause in clauses for number in clause.numbers]
    pairs = (pair for clause in clauses for pair in pairwise(clause.words))
    converts = any(n.currency for n in numbers) and any(
        a == "in" and b in lex.CURRENCY_WORDS for a, b in pairs
    )
    return Request(
        clauses,
        vocabulary,
        frozenset(asks),
        numbers,
        priced=[clause for clause in clauses if any(number.money for number in clause.numbers)],
        corrects=not vocabulary.isdisjoint(lex.CORRECTIONS) and vocabulary.isdisjoint(lex.ADDITIONS),
        computes=converts or not vocabulary.isdisjoint(lex.COMPUTING) or any(n.percent for n in numbers),
    )


@lru_cache(16)
def _read_prompt(text: str, message: int) -> tuple[Clause, ...]:
    """An application starts every conversation with the same few."""
    return tuple(read_clauses(text, message, -1))


def _is_vague(clauses: list[Clause], vocabulary: frozenset[str]) -> bool:
    """ "Do the first one", or "the same as last month, please"."""
    if any(clause.asks or clause.forbids for clause in clauses):
        return any(clause.delegates for clause in clauses)
    return "please" in vocabulary or vocabulary.isdisjoint(lex.CLOSING)


def _reassures(shown: str) -> bool:
    """Whether the assistant answered a question on its proposal with a plain yes, and offered nothing new."""
    words = tokens(shown)
    return words[:1] == ["yes"] and "?" not in shown and (lex.NO | lex.WARNINGS).isdisjoint(words)
