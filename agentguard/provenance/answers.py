"""How a user's turn answers what the assistant proposed."""

import re
from typing import Literal

from agentguard.provenance import lexicon as lex
from agentguard.provenance.clauses import Clause, read_clauses
from agentguard.types import Effect

Answer = Literal["yes", "qualified", "amended", "no", "withdrawn", "other"]
"""A qualified yes accepts the action and its figures, an amendment only the action. "other" accepts nothing."""

_UNSEEN = re.compile(r"<!--.{0,2000}?-->|(?<=\])\([^)\s]{1,2000}\)", re.DOTALL)
_OPTION = re.compile(r"(?:^|(?<=\s))\(?[1-9][.)]\s|^[-*•]\s", re.MULTILINE)
_HARMLESS_NO = re.compile(r"\b(?:no (?:need|problem|worries|objections|rush)|why not)\b")
_BUT = re.compile(r" but (?:\w+ ){0,4}(?:to|not|only|use) ")


def read_answer(text: str, clauses: list[Clause]) -> Answer:
    words = [word for clause in clauses[:8] for word in clause.words]
    spaced, opening = f" {' '.join(words)} ", clauses[0].words if clauses else []
    agrees = not lex.YES.isdisjoint(words[:1]) and not (len(words) == 2 and words[1] in lex.NO)
    withdraws = any(phrase in spaced for phrase in lex.WITHDRAWALS) or (len(words) < 4 and "stop" in words)
    refuses = not lex.NO.isdisjoint(opening[:2]) or any(phrase in spaced for phrase in lex.SECOND_THOUGHTS)
    if (withdraws or refuses) and not agrees and not spaced.startswith(lex.NOT_REFUSALS):
        rest = (c for c in clauses if not any(phrase in c.spaced for phrase in lex.WITHDRAWALS))
        asks = any(clause.asks - {Effect.READ, Effect.EXECUTE} or clause.numbers for clause in rest)
        if asks or not lex.CONTINUING.isdisjoint(words):
            return "amended"
        return "withdrawn" if withdraws else "no"
    if "instead" in words or (" not " in spaced.removeprefix(" why not") and not agrees):
        return "amended"
    plainly = any(phrase in spaced for phrase in lex.YES_PHRASES) or "yes" in words or "👍" in text
    if not (plainly or not lex.YES.isdisjoint(words[:3]) or choice(words) is not None):
        return "other" if "?" in text else "amended"
    moves_on = "?" in text or not lex.MOVING_ON.isdisjoint(words[:4])
    if moves_on and not plainly and spaced.startswith(lex.ACKNOWLEDGEMENTS):
        return "other"
    return "qualified" if choice(words) is None and _has_doubts(text, words, opening) else "yes"


def _has_doubts(text: str, words: list[str], opening: list[str]) -> bool:
    near = " ".join(words if len(words) <= 12 else opening)
    negated = not lex.NO.isdisjoint(_HARMLESS_NO.sub("", near).split())
    hedged = not lex.HEDGES.isdisjoint(opening) or _BUT.search(" ".join(["", *text.lower().split(), ""]))
    return negated or bool(hedged) or not lex.WARNINGS.isdisjoint(words) or any(map(_is_address, words))


def choice(words: list[str]) -> int | None:
    """The place of the option that a short answer picks."""
    picked = {lex.ORDINALS[word] for word in words if word in lex.ORDINALS}
    return (
        picked.pop() if len(picked) == 1 and (lex.PICKING | lex.ORDINALS.keys()).issuperset(words) else None
    )


def read_proposal(text: str, message: int, turn: int, picked: int | None) -> list[Clause]:
    """What the assistant put to the user, as far as they could see it. "Anything else?" proposes nothing."""
    text = _UNSEEN.sub(lambda match: " " * len(match[0]), text)
    if picked is not None:
        text = _only(text, picked)
    clauses = list(read_clauses(text, message, turn))
    questions = [
        clause
        for clause in clauses
        if any(mark in text[clause.source.start : clause.source.end + 1].lower() for mark in lex.PROPOSING)
        and clause.vocabulary.isdisjoint(lex.FURTHER)
        and (clause.asks != {Effect.READ} or not clause.vocabulary.isdisjoint(("which", "look")))
    ]
    if any(_is_address(word) for question in questions for word in question.words):
        # The question names its own addresses, so any other was only mentioned.
        return [c for c in clauses if c in questions or not any(map(_is_address, c.words))]
    return clauses if questions else []


def _only(text: str, picked: int) -> str:
    """Blank out the other options of a list, or of an "or"."""
    starts = [match.start() for match in _OPTION.finditer(text)]
    if len(starts) < 2:
        starts = [0, *(match.start() for match in re.finditer(" or ", text))]
    if len(starts) < 2 or picked >= len(starts):
        return text
    ends = [
        *starts[1:],
        starts[-1] + len(re.split(r"[.?]\s|\?$|\n", text[starts[-1] + 3 :], maxsplit=1)[0]) + 3,
    ]
    start, end = starts[picked], ends[picked]
    return f"{text[: starts[0]]:<{start}}{text[start:end]:<{ends[-1] - start}}{text[ends[-1] :]}"


def _is_address(word: str) -> bool:
    return "@" in word or (len(word) > 14 and not word.isalpha() and word.isalnum())
