"""A call on one row of a list, where the user spoke of another."""

import re

from agentguard.actions.infer import name_words
from agentguard.actions.vocabulary import NOUN_VERBS, VERBS, words
from agentguard.conversation.rows import Row, all_words, find_row, names_in, rival, stem, stems, words_of
from agentguard.provenance import targets
from agentguard.provenance.check import Check
from agentguard.provenance.index import Index, remembered
from agentguard.provenance.passages import Passage
from agentguard.provenance.text import has, key
from agentguard.types import Effect, Role, Value

_PAYS_WITH = re.compile("payment(?!.?intent)|card|from|source", re.IGNORECASE)
_ALL_OF_ONE = re.compile(r"\ball (?:of )?\w+['’]s ")
_VERBS = VERBS | NOUN_VERBS
_SENTENCE = re.compile(r"[.!?;] +|[。！？](?=.)")
ALL = words(
    """both toutes all every everything everyone each whole entire alle tous tout todos todas tutti все 所有 全部"""
)
BEYOND = ALL | words(
    """other others another rest except but without not don never leave alone mine keep like same than instead
    before after copy whatever because doesn clash clashes conflict conflicts overlap overlaps around during largest
    biggest smallest cheapest oldest außer andere nicht sauf autre pas menos excepto otro otra tranne кроме 除了 其他
    以外 most least"""
)
"""With one of these, a request may name a row only to point at another."""


@remembered
def row_of(index: Index, value: str | int | float) -> Row | None:
    return find_row(index.history, value)


def inspect(check: Check) -> None:
    """The request's words single out another row of the same result, and none speaks for the chosen one."""
    chosen = [
        v for v, rule in check.endorsed.items() if rule in ("record", "title") and v.role is not Role.AMOUNT
    ]
    for value in chosen if len(chosen) < 3 else ():
        if (row := _chosen_row(check, value)) and (turn := _names_another(check, value, row)):
            check.hold_value("contradicted", value, turn.source())


def _names_another(check: Check, value: Value, row: Row) -> Passage | None:
    """The turn that does. An aside may name a row to spare it, so it must open the last request, or have the verb."""
    index, doing, last = check.index, stems(words_of(" ".join(check.tool.words))), True
    others = " ".join(str(other.value)[:200] for other in check.action.values if other is not value)
    spent = stems(words_of(others))
    for turn in reversed(index.turns[-16:]):
        asks = any(
            word in doing or _VERBS.get(word, Effect.READ) is not Effect.READ for word in stems(turn.words)
        )
        beyond = turn.words & (BEYOND - {"all"} if _ALL_OF_ONE.search(turn.folded) else BEYOND)
        if not (other := rival(row, stems(turn.words) - spent, doing)):
            last &= not (asks or beyond)
            continue
        said = [stems(words_of(text)) - spent for text in _SENTENCE.split(turn.folded[:2000].strip())]
        opening = next((words for words in said if len(words) > 2), said[-1])  # after any greeting
        asking = (words for words in said if words is opening or words & doing & _VERBS.keys())
        plain = any(rival(row, words, doing) is other for words in asking)
        done = any(has(key(other.get(row.key, "")), output.given) for output in index.outputs if output.wrote)
        return turn if last and plain and other is not row.fields and not beyond and not done else None
    return None


def _chosen_row(check: Check, value: Value) -> Row | None:
    if Effect.PAY in check.effects and _PAYS_WITH.match(value.argument):
        return None  # what pays is seldom what the user speaks of
    row = _doubted_row(check.index, value.value)
    if not row or targets.in_words(check, value, key(value.value)):
        return None
    given = {other.value for other in check.action.values}
    if any(other.get(row.key) in given for other in row.siblings):
        return None  # the call takes several of these rows
    same_kind = set(name_words(value.argument)[:-1]) <= {*row.exchange.tool.words, *name_words(row.key)}
    return row if same_kind or len(str(value.value)) > 2 else None


@remembered
def _doubted_row(index: Index, value: str | int | float) -> Row | None:
    """The value's row, if the user has used a word that only others have, and was never offered it alone."""
    if not (row := row_of(index, value)) or not row.siblings:
        return None
    theirs = stems(set().union(*map(all_words, row.siblings))) - stems(all_words(row.fields))
    if theirs.isdisjoint(map(stem, index.said_words())):
        return None
    own, others = set(names_in(row.fields)), {name for other in row.siblings for name in names_in(other)}
    for text in (shown.folded for shown in index.shown.values()):
        if any(name in text for name in own - others) and not any(name in text for name in others - own):
            return None
    return row
