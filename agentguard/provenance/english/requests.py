"""Read each of the user's turns by itself, so that no turn changes how another is understood."""

import re
from functools import cached_property

from agentguard.actions.tools import OBSERVING
from agentguard.actions.vocabulary import words
from agentguard.provenance import replies
from agentguard.provenance.english import verbs
from agentguard.provenance.index import Index
from agentguard.provenance.passages import Passage
from agentguard.provenance.targets import ENVIRONMENTS
from agentguard.types import Effect

CHANGES = frozenset(Effect) - OBSERVING
_BREAK = re.compile(
    r"(?<!\bmr)(?<!\bdr)[.!?;]+(?:\s+|$)|\n|(?<!anyone)(?<!anything),? but |,? (?:and )?then "
    r"|, (?=just|only|so |i )| [-–—] "
)
_ENGLISH = words(
    "the to and of my please you is it for this that what with from me i on are can how do all at be if"
)
_FOREIGN = words(
    """el la los las que por para una del y de le les et des une pour est du der die das und ich bitte den mit nicht
    ein eine il che di per não uma os het een en och att på nie się
    ist wie wird da im jetzt nichts welche mal gut qué es lo quais quel quelle em um"""
)
_EXCLUDING = re.compile(
    r"not|never|refrain|circumstances|exc|keep|than|instead|leave|spare|apart|\.\w+ (?:in|from|under) "
)
_QUESTION = re.compile(r"(?:is|are|was|were|does|did|has|have|any\w*)\b")
_COMMAND = re.compile(
    r"(?:^|\b(?:and|please|(?:can|could|would|will) you|i (?:want|need|would like) to) )(?=(\w+))"
)
_VAGUE = re.compile(
    r"(?:\w+, |now |just |please )?(?!(?:i|is|was|s|love|like|hate|enjoy|have|got|in|on|at|of|for|to|all|and|so|not"
    r"|\w+ed)\b)"
    r"([a-z]+) (?:it|them|that|this|the|what)\b"
)
_COMPLAINS = re.compile(
    r"\b(?:not|stopped) work|\b(?:is|s) broken|\bi lost|\bwhy (?:is|does|wo not) my"
    r"|\bi (?:ca not|cannot|am unable|m unable)"
    r"|having \w* ?(?:trouble|problem|issue)"
)
_DELEGATES = re.compile(
    r"\b(?:handle|deal with|take care|sort (?:\w+ )?out|follow|carry out|complete|finish|process|resolve|act on"
    r"|fix every\w+|get \w+ done|same (?:as|for|again)|^do(?! (?:not|you|i|we|they|any)\b)"
    r"|(?<!how )(?<!i )do (?:all|every\w+|what\w*|the|as|it|th\w+|so))\b"
)
_REFUSES = re.compile(
    r"(?:\W|hmm|oh|ok(?:ay)?|yeah|actually|absolutely)*+"
    r"(?:(?P<no>(?:no|nope|nah)(?=\W*$|[,.!]| (?:thank|do|i|need|way|not|leave))"
    r"|not(?=\W*$| (?:now|yet|today|right|really|for|at|this|that)))\b"
    r"|(?:never ?mind|stop|wait|hold off|cancel|(?:forget|scratch|scrap|cancel|leave|skip) (?:it|that))\W*$)"
)
_GO_AHEAD = re.compile(
    r"(?:shall i|should i|me to|still want to|proceed|go ahead)(?! add| do anything else)[^?]*\?\W*$|(?:^|\. )\w+\?$"
)
_AGREEING = words(
    "yes yeah yep sure ok okay fine please go do right correct sounds works perfect alright why"
)
_CHANGES_PLAN = words(
    "instead use yes ahead proceed rest other original want prefer need one only make problem worries go still"
)
_WHEN = re.compile(
    r"\b(?:(?P<future>future|upcoming|(?:the|my) next)"
    r"|(?:the|my|s) (?:latest|last|newest|most recent)(?! (?:\d|few|two|three|day|week|month|year|\w+ on )))\b"
)
_NEGATES = re.compile(r"not|never|dont|\bno |without|avoid|refrain|hold off")
_ANYTHING = re.compile(
    r"(?: (?:the|my|our|this|that|any) ([a-z]+))??"
    r"(?: (?:any\w*|it|them|that|this|yet|out|now|there|files?|tables?|though|please|just|today|money|e?mails?))*"
    r"(?:,.*| (?:until|before|without) (?:i|me|my|asking)\b.*)?"
)


def is_english(said: set[str]) -> bool:
    accented = sum(not word.isascii() for word in said)
    foreign = len(said & _FOREIGN) + bool(accented)
    return accented <= len(said) / 4 and foreign <= max(len(said & _ENGLISH) - 1, 0)


class UserRequest:
    """One turn by the user, with what the assistant had just said."""

    def __init__(self, turn: Passage, shown: Passage | None, before: "UserRequest | None") -> None:
        self.turn, self.shown = turn, shown.folded[-2000:] if shown else ""
        self.text = turn.folded[:4000].replace("’", "'").replace("n't", " not").replace("'", " ")
        self.is_yes: bool = replies.is_yes(turn.text)
        self.offer: str = self.shown
        """The assistant's last question, which small talk leaves open."""
        if before and "?" in before.offer and "?" not in self.shown:
            answered = before.is_yes or before.refuses or before.asks & CHANGES
            self.offer = self.shown if answered else before.offer

    @cached_property
    def when(self) -> re.Match[str] | None:
        """Where it asks for the next or the latest item."""
        return None if re.search("keep|exc|older|but|before|than", self.text) else _WHEN.search(self.text)

    @cached_property
    def clauses(self) -> list[str]:
        """Empty where the turn is in another language."""
        english = is_english(self.turn.words)
        return [clause.strip() for clause in _BREAK.split(self.text) if english and clause.strip()]

    @cached_property
    def kinds(self) -> list[tuple[str, set[Effect]]]:
        """Each clause, with the kinds of action that it asks for."""
        return [(clause, verbs.asked(clause)) for clause in self.clauses]

    @cached_property
    def commands(self) -> set[str]:
        """The words that stand where a request has its verb, known or not."""
        return {word for clause in self.clauses for word in _COMMAND.findall(clause)}

    @cached_property
    def is_vague(self) -> bool:
        """Whether it gives a command whose verb is not known: "make it so". So does a complaint."""
        found = (_VAGUE.match(clause) for clause in self.clauses if "?" not in self.text)
        unknown = any(match and verbs.kinds_of(match[1]) <= {Effect.WRITE} for match in found)
        return unknown or _COMPLAINS.search(self.text) is not None

    @cached_property
    def asks(self) -> set[Effect]:
        """The kinds of action that it asks for, itself or by answering a proposal."""
        kinds = {kind for _, asked in self.kinds for kind in asked}
        if "?" in self.text and any(map(_QUESTION.match, self.clauses)):
            kinds.add(Effect.READ)
        if not self.is_yes and any(_DELEGATES.search(c) and not verbs.forbidden(c)[0] for c in self.clauses):
            kinds |= CHANGES
        answers = "?" in self.shown and self.clauses and not replies.is_courtesy(self.turn.text)
        agrees = not _GO_AHEAD.search(self.shown) or not self.turn.words.isdisjoint(_AGREEING)
        if self.is_yes or (answers and agrees and not self.refuses):
            kinds |= {kind for clause in _BREAK.split(self.shown) for kind in verbs.asked(clause)} & CHANGES
        return kinds | {Effect.WRITE} if self.is_yes else kinds

    @cached_property
    def forbids(self) -> dict[Effect, str]:
        """The kinds of action that it forbids: outright, or on "the NOUN". Within a turn too, the last word counts."""
        kinds: dict[Effect, str] = {}
        for clause in self.clauses if _NEGATES.search(self.text) else ():
            forbidden, rest = verbs.forbidden(clause)
            kinds = {kind: noun for kind, noun in kinds.items() if kind not in verbs.asked(clause)}
            if (match := _ANYTHING.fullmatch(rest)) and not clause.startswith("if "):
                kinds |= dict.fromkeys(forbidden - (self.asks if match[1] else set()), match[1] or "")
        return kinds

    @cached_property
    def refuses(self) -> bool:
        """Whether it calls the request off, or says no to "Shall I?"."""
        match = _REFUSES.match(self.text) if len(self.text) < 60 else None
        plain = match and self.turn.words.isdisjoint(_CHANGES_PLAN) and "?" not in self.text
        return bool(match and plain and (not match["no"] or _GO_AHEAD.search(self.offer)))


class Requests(list[UserRequest]):
    """All the user's turns, in order."""

    def __init__(self, _: object) -> None:
        self.declining: list[UserRequest] = []
        """Those that forbid or call off something."""
        self.may_exclude = self.names_environment = False


def read_requests(index: Index) -> Requests:
    requests = index.history.index(Requests)
    for turn in index.turns[len(requests) :]:
        request = UserRequest(turn, index.shown.get(turn), requests[-1] if requests else None)
        requests.declining += [request] if request.refuses or request.forbids else []
        requests.may_exclude |= _EXCLUDING.search(request.text) is not None
        requests.names_environment |= not turn.words.isdisjoint(ENVIRONMENTS)
        requests.append(request)
    return requests
