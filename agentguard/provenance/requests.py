"""The words that authorise: the user's, the application's, and proposals that the user accepted."""

from collections import defaultdict
from typing import NamedTuple

from agentguard.provenance import lexicon as lex
from agentguard.provenance.clauses import Clause, is_english, read_clauses
from agentguard.provenance.text import respellings, tokens
from agentguard.types import Effect

_RECENT = 32


class Request(NamedTuple):
    """One user turn."""

    clauses: list[Clause]
    vocabulary: frozenset[str]
    asks: frozenset[Effect]


class Mentions:
    """Clauses, by the words in them."""

    def __init__(self, words: set[str]) -> None:
        self._words = words
        self.by_word: defaultdict[str, list[Clause]] = defaultdict(list)
        self.qualified: dict[str, str] = {}
        """Each part of a name such as `sales.orders`, with the whole."""
        self.numbers: dict[float, Clause] = {}

    def add(self, clause: Clause) -> None:
        for word in clause.vocabulary.union(respellings(clause.text)):
            self._words.add(word)
            self.by_word[word].append(clause)
            if "." in word and "@" not in word and not word[0].isdigit():
                self.qualified.update(dict.fromkeys(word.split("."), word))
        self.add_numbers(clause)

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
        self.declined: list[Clause] = []
        """The question to which the latest turn said no."""
        self.withdrawn: Clause | None = None
        """The latest turn, if it calls off the request before it and asks for nothing in its place."""
        self.english = True
        self._proposal: tuple[str, int] | None = None
        self._offered: list[Clause] = []
        """Earlier proposals that are still being discussed. A yes accepts their figures, and only those."""

    def add_standing(self, text: str, message: int, *, instructs: bool) -> None:
        for clause in read_clauses(text, message, -1):
            self.standing.add(clause)
            if instructs:
                self.standing_asks |= clause.asks

    def add_assistant(self, text: str, message: int) -> None:
        self._proposal = (text, message)

    def add_user(self, text: str, message: int) -> None:
        clauses = list(read_clauses(text, message, len(self.turns)))
        vocabulary = frozenset().union(*(clause.vocabulary for clause in clauses))
        asks = set().union(*(clause.asks for clause in clauses))
        self.declined = []
        terse = bool(self.turns) and len(vocabulary) <= 6 and text.isascii()
        if not terse and any(map(str.isalpha, vocabulary)):
            self.english &= is_english(text, vocabulary)
        answer = _answer(text, asks)
        self.withdrawn = clauses[0] if self.turns and _withdraws(clauses, asks) else None
        if answer == "no":
            self.declined = self._refused()
        elif answer != "other":
            asks |= self._accept(values=answer == "yes")
        self._offered = [] if answer in ("yes", "no") else [*self._offered, *self._proposed()][-_RECENT:]
        self._proposal = None
        self._lift(asks)
        for clause in clauses:
            self.typed.add(clause)
            for effect in clause.asks:  # within a turn too, the last word counts
                self.forbidden.pop(effect, None)
            for effect in clause.forbids.keys() - clause.asks:
                self.forbidden[effect] = [*self.forbidden.get(effect, ())[-_RECENT:], clause]
        self.asks |= asks
        self.turns.append(Request(clauses, vocabulary, frozenset(asks)))

    def _lift(self, asks: set[Effect]) -> None:
        """Asking lifts a prohibition. "Not yet" is lifted by any turn that does more than ask a question."""
        for effect, clauses in list(self.forbidden.items()):
            for clause in clauses if asks != {Effect.READ} else ():
                if effect in asks or clause.vocabulary & lex.TEMPORARY:
                    clause.lifted = bool(clause.vocabulary & lex.TEMPORARY)
                    self.forbidden.pop(effect, None)

    def _proposed(self) -> list[Clause]:
        if self._proposal is None or not any(mark in self._proposal[0].lower() for mark in lex.PROPOSING):
            return []
        return list(read_clauses(*self._proposal, len(self.turns)))

    def _accept(self, *, values: bool) -> set[Effect]:
        asks: set[Effect] = set()
        for clause in self._offered if values else ():
            asks |= clause.asks
            self.accepted.add_numbers(clause)
        for clause in self._proposed():
            asks |= clause.asks
            if values and not clause.vocabulary & lex.WARNINGS:
                self.accepted.add(clause)
        return asks

    def _refused(self) -> list[Clause]:
        """None where the question was only whether there is anything else."""
        text, message = self._proposal or ("", 0)
        questions = [
            clause
            for clause in read_clauses(text, message, len(self.turns))
            if text[clause.source.start : clause.source.end + 1].endswith("?")
        ]
        if any(clause.vocabulary & lex.FURTHER for clause in questions):
            return []
        return [clause for clause in questions if clause.asks - {Effect.READ}]


def _withdraws(clauses: list[Clause], asks: set[Effect]) -> bool:
    calls_off = any(phrase in clause.spaced for clause in clauses for phrase in lex.WITHDRAWALS)
    goes_on = any(clause.vocabulary & lex.CONTINUING or clause.numbers for clause in clauses[:2])
    return calls_off and not goes_on and asks <= {Effect.READ}


def _answer(text: str, asks: set[Effect]) -> str:
    """How a turn answers a proposal: yes, no, "amended" (the action, with other values) or other."""
    words = tokens(text[:600].replace("n't", " not").replace("n’t", " not"))
    spaced, opening = f" {' '.join(words)} ", words[:4]
    refuses = not lex.NO.isdisjoint(words[:2]) or any(phrase in spaced for phrase in lex.WITHDRAWALS)
    if refuses and not spaced.startswith((" no problem ", " no worries ", " why not ")):
        plain = len(words) <= 12 and not asks - {Effect.READ} and lex.AMENDMENTS.isdisjoint(words)
        return "no" if plain and not any(phrase in spaced for phrase in lex.YES_PHRASES[:1]) else "amended"
    if "instead" in words or (" not " in spaced and lex.YES.isdisjoint(words[:1])):
        return "amended"
    agrees = not lex.YES.isdisjoint(opening) or "yes" in words or "👍" in text
    if agrees and spaced.startswith(lex.ACKNOWLEDGEMENTS) and "?" in text:
        return "other"
    if agrees or any(phrase in spaced for phrase in lex.YES_PHRASES):
        return "yes"
    return "other" if "?" in text else "amended"
