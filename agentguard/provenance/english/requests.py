"""Read each of the user's turns by itself, so that no turn changes how another is understood."""

import re
from functools import cached_property
from typing import NamedTuple

from agentguard.actions.vocabulary import words
from agentguard.provenance import replies
from agentguard.provenance.english import verbs
from agentguard.provenance.index import Index, Passage
from agentguard.types import Effect

_BREAK = re.compile(
    r"(?<!\bmr)(?<!\bdr)[.!?;]+(?:\s+|$)|\n|(?<!anyone)(?<!anything),? but |,? (?:and )?then |, (?=just|only|so |i )| [-–—] "
)
_ENGLISH = words(
    "the to and of my please you is it for this that what with from me i on are can how do all an at be if our"
)
_FOREIGN = words(
    """el la los las que por para una del y de le les et des une pour est du der die das und ich bitte den mit nicht
    ein eine il che di per não uma os het een en och att på nie się"""
)
_QUESTION = re.compile(r"(?:is|are|was|were|does|did|has|have|any\w*)\b")
_DELEGATES = re.compile(
    r"\b(?:handle|deal with|take care|sort (?:\w+ )?out|follow|carry out|complete|finish|process|resolve|act on"
    r"|same (?:as|for|again)|do (?:all|every\w+|what\w*|the|as|it|that|them|so|those|these))\b"
)
_AGREES = re.compile(
    r"\W*(?:y(?:es|eah|ep|up)|ok(?:ay)?|sure|fine|right|good|great|perfect|correct|please|go|sounds|that|exactly|alright)\b"
)
_REFUSES = re.compile(
    r"(?:\W|hmm|oh|ok(?:ay)?|yeah|actually|absolutely)*"
    r"(?:(?P<no>no|nope|nah|not)\b|(?:never ?mind|stop|wait|hold off|cancel|(?:forget|scratch|scrap|cancel|leave|skip) (?:it|that))\W*$)"
)
_GO_AHEAD = re.compile(r"(?:shall i|should i|me to|proceed|go ahead)[^?]*\?\W*$|(?:^|\. )\w+\?$")
_CHANGES_PLAN = words("instead use yes ahead proceed rest other original want prefer need one only make")
_CHANGES = frozenset(Effect) - {Effect.READ, Effect.FETCH}


class Prohibition(NamedTuple):
    kinds: frozenset[Effect]
    rest: str
    """The words after the verb."""


class Request:
    """One turn by the user, with what the assistant had just said."""

    def __init__(self, turn: Passage, shown: Passage | None) -> None:
        self.turn, self.shown = turn, shown.folded[-2000:] if shown else ""
        self.text = re.sub(r"n['’]t\b", " not", turn.folded[:8000]).replace("'", " ").replace("’", " ")

    @cached_property
    def clauses(self) -> list[str]:
        """Empty where the turn is in another language."""
        said = self.turn.words
        alphabetic = sum(not word.isascii() for word in said) <= len(said) / 4
        if not alphabetic or len(said & _FOREIGN) > max(len(said & _ENGLISH) - 1, 0):
            return []
        return [clause.strip() for clause in _BREAK.split(self.text) if clause.strip()]

    @cached_property
    def asks(self) -> set[Effect]:
        """The kinds of action that it asks for, itself or by agreeing to a proposal."""
        kinds = {kind for clause in self.clauses for kind in verbs.asked(clause)}
        if "?" in self.text and any(map(_QUESTION.match, self.clauses)):
            kinds.add(Effect.READ)
        if any(_DELEGATES.search(c) and not verbs.forbidden(c)[0] for c in self.clauses) and not self.is_yes:
            kinds |= _CHANGES
        if self.shown and not self.refuses and (self.is_yes or _AGREES.match(self.text) or "?" in self.shown):
            proposed = {kind for clause in _BREAK.split(self.shown) for kind in verbs.asked(clause)}
            if self.is_yes or (self.clauses and not replies.is_courtesy(self.turn.text)):
                kinds |= proposed | ({Effect.WRITE} if self.is_yes else set())
        return kinds

    @cached_property
    def is_yes(self) -> bool:
        return replies.is_yes(self.turn.text)

    @cached_property
    def prohibitions(self) -> list[Prohibition]:
        found = (
            Prohibition(*verbs.forbidden(clause)) for clause in self.clauses if not clause.startswith("if ")
        )
        return [prohibition for prohibition in found if prohibition.kinds]

    @cached_property
    def refuses(self) -> bool:
        """Whether it calls the request off, or says no to "Shall I?"."""
        match = _REFUSES.match(self.text)
        if not match or len(self.text) > 80 or not self.turn.words.isdisjoint(_CHANGES_PLAN):
            return False
        question = _GO_AHEAD.search(self.shown)
        return not match["no"] or bool(
            question and not question[0].startswith(("me to add", "should i add", "shall i add"))
        )


class _Requests(list[Request]):
    def __init__(self, _: object) -> None:
        super().__init__()


def read_requests(index: Index) -> list[Request]:
    requests = index.history.index(_Requests)
    requests += [Request(turn, index.shown.get(turn)) for turn in index.turns[len(requests) :]]
    return requests
