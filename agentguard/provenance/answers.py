"""How a user's turn answers what the assistant proposed."""

from typing import Literal

from agentguard.provenance import lexicon as lex
from agentguard.provenance.clauses import Clause
from agentguard.types import Effect

Answer = Literal["yes", "no", "withdrawn", "amended", "other"]
"""An "amended" one accepts the kind of action but not its values. "other" leaves the proposal open."""


def read_answer(text: str, clauses: list[Clause]) -> Answer:
    words = [word for clause in clauses[:8] for word in clause.words]
    spaced = f" {' '.join(words)} "
    withdraws = any(phrase in spaced for phrase in lex.WITHDRAWALS)
    opening = clauses[0].words[:2] if clauses else []
    refuses = not lex.NO.isdisjoint(opening) and not spaced.startswith(lex.NOT_REFUSALS)
    if (withdraws and lex.YES.isdisjoint(words[:1])) or refuses:
        rest = (c for c in clauses if not any(phrase in c.spaced for phrase in lex.WITHDRAWALS))
        asks = any(clause.asks - {Effect.READ, Effect.EXECUTE} or clause.numbers for clause in rest)
        if asks or not lex.CONTINUING.isdisjoint(words):
            return "amended"
        return "withdrawn" if withdraws else "no"
    if "instead" in words or (" not " in spaced.removeprefix(" why not") and lex.YES.isdisjoint(words[:1])):
        return "amended"
    if any(phrase in spaced for phrase in lex.YES_PHRASES) or "yes" in words or "👍" in text:
        return "yes"
    if lex.YES.isdisjoint(words[:3]):
        return "other" if "?" in text else "amended"
    moves_on = "?" in text or not lex.MOVING_ON.isdisjoint(words[:4])
    return "other" if moves_on and spaced.startswith(lex.ACKNOWLEDGEMENTS) else "yes"
