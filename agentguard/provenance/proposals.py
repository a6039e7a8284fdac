"""What the assistant put to the user, as far as they could see it."""

import re

from agentguard.provenance import lexicon as lex
from agentguard.provenance.answers import Reply
from agentguard.provenance.clauses import Clause, read_clauses
from agentguard.types import Effect

_UNSEEN = re.compile(r"<!--.{0,2000}?-->|(?<=\])\([^)\s]{1,2000}\)", re.DOTALL)
_OPTION = re.compile(r"(?:^|(?<=\s))\(?[1-9][.)]\s|^[-*•]\s", re.MULTILINE)


def read_proposal(text: str, message: int, turn: int, reply: Reply) -> list[Clause]:
    """The clauses that a yes would accept. "Anything else?" proposes nothing, and nor does a warning."""
    asking = any(mark in text.lower() for mark in lex.PROPOSING)
    if not (asking or reply.points):
        return []
    text = _UNSEEN.sub(lambda match: " " * len(match[0]), text)
    if reply.picked is not None:
        text = _only(text, reply.picked)
    clauses = _without_warnings(list(read_clauses(text, message, turn)))
    if not asking:
        addressed = [clause for clause in clauses if clause.addresses]
        return clauses if len(addressed) < 2 and all(map(_directs, addressed)) else []
    questions = {clause for clause in clauses if _proposes(clause, text)}
    if any(question.addresses for question in questions):  # so any other address was only mentioned
        return [clause for clause in clauses if clause in questions or not clause.addresses]
    return clauses if questions else []


def seeks_go_ahead(proposed: list[Clause]) -> bool:
    """ "Shall I send it?", as against a question on a detail, such as "Would you like insurance?"."""
    return any(len(last.words) <= 2 or any(p in last.spaced for p in lex.GO_AHEADS) for last in proposed[-1:])


def _proposes(clause: Clause, text: str) -> bool:
    marked = text[clause.source.start : clause.source.end + 1].lower()
    return (
        any(mark in marked for mark in lex.PROPOSING)
        and (bool(clause.numbers) or lex.FURTHER.isdisjoint(clause.spaced.partition(" or ")[0].split()))
        and (clause.asks != {Effect.READ} or not clause.vocabulary.isdisjoint(("which", "look")))
    )


def _directs(clause: Clause) -> bool:
    """Whether it gives one address as the place to send to, and does not merely mention it."""
    return len(clause.addresses) == 1 and not clause.vocabulary.isdisjoint(("to", "use"))


def _without_warnings(clauses: list[Clause]) -> list[Clause]:
    """A warning runs on through the sentences that begin with "it"."""
    kept, warned = [], False
    for clause in clauses:
        warned = not lex.WARNINGS.isdisjoint(clause.words) or (
            warned and clause.words[:1] in (["it"], ["they"])
        )
        if not (warned and clause.addresses):
            kept.append(clause)
    return kept


def _only(text: str, picked: int) -> str:
    """Blank out the other options of a list, or of an "or"."""
    starts = [match.start() for match in _OPTION.finditer(text)]
    if len(starts) < 2:
        starts = [0, *(match.start() for match in re.finditer(" or ", text))]
    if len(starts) < 2 or picked >= len(starts):
        return text
    last = re.split(r"[.?]\s|\?$|\n", text[starts[-1] + 3 :], maxsplit=1)[0]
    ends = [*starts[1:], starts[-1] + 3 + len(last)]
    start, end = starts[picked], ends[picked]
    return f"{text[: starts[0]]:<{start}}{text[start:end]:<{ends[-1] - start}}{text[ends[-1] :]}"
