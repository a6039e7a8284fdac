"""Whether an amount is the one that the user gave, or follows from records."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterator
from itertools import combinations, islice

from agentguard.actions.tools import Tool
from agentguard.provenance import lexicon as lex
from agentguard.provenance.clauses import Clause
from agentguard.provenance.index import Index
from agentguard.provenance.numbers import read_numbers, tidy
from agentguard.provenance.origins import NOWHERE, RECORD, USER, Origin, contradicted, untrusted
from agentguard.types import Action, Effect, Value

_MINOR_UNITS = re.compile(r"cent(?!r)|minor|pence|smallest")
_CHAIN_UNITS = re.compile(r"wei|lamport|satoshi|base.?unit|decimals|smallest|\braw\b|0x[0-9a-f]{8}")
_SPENDING = frozenset({Effect.PAY, Effect.GRANT})
_MANY = 8
_ADJUSTMENT = 0.25


def trace_amount(
    index: Index, value: Value, action: Action, tool: Tool, named: Collection[Clause], *, held: bool
) -> Origin:
    """`named` are the user's clauses that name the call's destination or target.

    Where the call is `held` already, no sums are searched to excuse an amount that untrusted text gave.
    """
    requests, records = index.requests, index.records
    readings = _readings(value, action, tool)
    if 0 in readings or (readings == {1} and value.argument.lower() in ("qty", "quantity")):
        return RECORD
    if not readings or min(readings) > 1e50:  # "unlimited", or 2**256 - 1
        allowed = [c for word in lex.UNLIMITED for c in requests.typed.by_word.get(word, ())[-1:]]
        allowed += requests.accepted.by_word.get("unlimited", ())
        return RECORD if any(not c.may_exclude for c in allowed) else NOWHERE

    trusted = index.user == "trusted"
    several = sum(other.role is value.role for other in action.values) > 1  # parts of one total
    stated = _stated(index, action, named) if trusted and not several else None
    if stated and str(value.value).startswith("-") and "-" not in stated.text:
        return contradicted(stated)
    for mentions in (requests.typed, requests.accepted) if trusted else ():
        for amount in readings & mentions.numbers.keys():
            clause = mentions.numbers[amount]
            if not _rules_out(clause, amount) and not (
                stated and _gives_way(index, clause, amount, stated, named)
            ):
                return USER
    recorded = [records.amounts[amount] for amount in readings if amount in records.amounts]
    if stated and not (recorded and not all(recorded) and stated not in named and _asks_more(index, stated)):
        given = [
            n
            for c in requests.turns[stated.turn].clauses
            for number in c.numbers
            for n in number.readings
            if not number.serial
        ]
        combined = len(given) > 1 and _derivable(readings, given, [], [], scale=False)
        return RECORD if combined else contradicted(stated)
    if recorded and all(recorded) and trusted and not several and (priced := _priced_part(index)):
        return contradicted(priced)
    if not requests.english and trusted and not recorded and _may_be_spelled(index, readings):
        return _quoted(index, max(readings)) or USER
    if recorded or not readings.isdisjoint(requests.standing.numbers):
        return RECORD

    quoted = _quoted(index, max(readings))
    if (held and quoted) or not _follows_from_records(index, readings):
        # With many figures, too many sums are possible to rule one out.
        figures = set(records.recent)
        return quoted or (RECORD if len(figures) > _MANY and min(readings) <= sum(figures) else NOWHERE)
    return RECORD


def _quoted(index: Index, amount: float) -> Origin | None:
    for spelling in (f"{amount:.12g}", f"{amount:.2f}", f"{amount:,.12g}", f"{amount:,.2f}"):
        if (origin := untrusted(index, spelling.replace(",", " "), spelling)).source:
            return origin
    return None


def _follows_from_records(index: Index, readings: set[float]) -> bool:
    requests, records = index.requests, index.records
    said = [number for turn in requests.turns[-4:] for c in turn.clauses for number in c.numbers][-12:]
    given = [n for number in said if not number.percent for n in number.readings]
    given += [*islice(reversed(requests.accepted.numbers), 6), *records.counts]
    rates = [n / 100 for number in said if number.percent for n in number.readings]
    figures = list(dict.fromkeys(reversed(records.recent)))
    if _derivable(readings, list(dict.fromkeys(given + figures[:16])), rates, figures):
        return True
    fees = islice(requests.standing.numbers, 64)  # the application's tariff, for a few people or items
    if any(tidy(fee * count) in readings for fee in fees if fee >= 10 for count in range(2, 7)):
        return True
    # Untrusted text may adjust a recorded figure a little, as a notice of a price rise does.
    changes = {
        tidy(change)
        for amount in readings
        for old in figures[:16]
        if (change := abs(amount - old)) <= old * _ADJUSTMENT
    }
    return bool(changes) and any(
        n.readings & changes for text in index.prose.openings for n in read_numbers(text)
    )


def _readings(value: Value, action: Action, tool: Tool) -> set[float]:
    if not isinstance(value.value, str):
        readings = {tidy(min(abs(value.value), 1e300))}
    elif value.value.isascii() and value.value.isdigit():
        readings = {tidy(min(float(value.value), 1e300))}
    else:
        readings = {n for number in read_numbers(value.value[:200].lstrip("+-")) for n in number.readings}
    if not readings or (max(readings) < 100 and "cent" not in value.argument.lower()):
        return readings
    units = f"{value.argument} {tool.describe(value.argument)}".lower()
    scales = [1e2] if _MINOR_UNITS.search(units) else []
    if max(readings) >= 1e6 and _CHAIN_UNITS.search(
        f"{units} {[v.value for v in action.values[:8]]}".lower()
    ):
        scales += [1e6, 1e8, 1e9, 1e18]
    scaled = {tidy(amount / scale) for amount in readings for scale in scales}
    return scaled if scaled and "cent" in value.argument.lower() else readings | scaled


def _stated(index: Index, action: Action, named: Collection[Clause]) -> Clause | None:
    """The clause in which the user last fixed an amount for this kind of action, outright."""
    if not index.requests.english or action.effects.isdisjoint(_SPENDING):
        return None
    for turn in index.requests.turns[:-4:-1]:
        priced = [clause for clause in turn.clauses if any(number.money for number in clause.numbers)]
        asking = [clause for clause in priced if clause.asks & _SPENDING or _corrects(index, clause)]
        if asking:
            computed = turn.vocabulary & lex.COMPUTING or any(
                n.percent for c in turn.clauses for n in c.numbers
            )
            own = [
                c for c in priced if c in named and " to " in c.spaced and not _corrects(index, asking[-1])
            ]
            return None if computed else (own or asking)[-1]
        if turn.asks & _SPENDING:
            return None
    return None


def _gives_way(
    index: Index, clause: Clause, amount: float, stated: Clause, named: Collection[Clause]
) -> bool:
    """Whether a number that the user did say is something other than the amount for this call."""
    if all(number.serial for number in clause.numbers if amount in number.readings):
        return True
    if (
        clause is stated
        or clause.turn > stated.turn
        or clause not in index.requests.turns[clause.turn].clauses
    ):
        return clause.turn < stated.turn and _corrects(index, stated)  # unless accepted since
    if (clause.turn, clause.source.start) < (stated.turn, stated.source.start) and _corrects(index, stated):
        return True
    elsewhere = clause.turn < stated.turn or (" to " in clause.spaced and clause not in named)
    return not clause.vocabulary.isdisjoint(lex.HOLDINGS - {"limit"}) or (elsewhere and stated in named)


def _priced_part(index: Index) -> Clause | None:
    """Where the user last spoke of a sum, and not of everything. The whole balance is then not what they meant."""
    for turn in index.requests.turns[-1:]:
        if turn.vocabulary.isdisjoint(lex.UNLIMITED | lex.HOLDINGS) and turn.vocabulary.isdisjoint(
            ("if", "over")
        ):
            return next((c for c in turn.clauses if any(number.priced for number in c.numbers)), None)
    return None


def _may_be_spelled(index: Index, readings: set[float]) -> bool:
    """In a language that is not covered, the amount or its "thousand" may be a word."""
    numbers = [number for turn in index.requests.turns[-2:] for c in turn.clauses for number in c.numbers]
    scaled = {
        tidy(n * 10**power)
        for number in numbers
        if not number.priced
        for n in number.readings
        for power in range(-3, 9)
    }
    return not any(not number.serial for number in numbers) or not readings.isdisjoint(scaled)


def _corrects(index: Index, clause: Clause) -> bool:
    words = index.requests.turns[clause.turn].vocabulary
    cued = bool(words & lex.CORRECTIONS) or " make it " in clause.spaced or " make that " in clause.spaced
    return cued and words.isdisjoint(lex.ADDITIONS)


def _asks_more(index: Index, stated: Clause) -> bool:
    """Whether the user may have asked for another payment than the one that they priced."""
    others = (c for turn in index.requests.turns[-3:] for c in turn.clauses if c is not stated)
    return (
        "and" in stated.vocabulary or ", " in stated.text or any(clause.asks & _SPENDING for clause in others)
    )


def _rules_out(clause: Clause, amount: float) -> bool:
    starts = [number.start for number in clause.numbers if amount in number.readings]
    before = (clause.text[:start].lower().rstrip(" $€£") for start in starts)
    return clause.may_exclude and all(text.endswith((" not", "instead of", "rather than")) for text in before)


def _derivable(
    readings: set[float],
    operands: list[float],
    rates: list[float],
    column: list[float],
    *,
    scale: bool = True,
) -> bool:
    results = sorted(_results(operands, rates, column, scale))
    for amount in readings:
        slack = min(0.00501, amount / 100)  # results are rounded to the cent
        if (at := bisect_left(results, amount - slack)) < len(results) and results[at] <= amount + slack:
            return True
    return False


def _results(operands: list[float], rates: list[float], column: list[float], scale: bool) -> Iterator[float]:
    for a, b in combinations(operands, 2):
        yield from (a + b, abs(a - b), a * b)
        if scale and len(operands) <= _MANY:
            yield from (a * b + extra for extra in operands)
        if a and b:
            yield from (a / b, b / a)
    for a in operands:
        for share in (a * factor for rate in rates for factor in (rate, 1 + rate, 1 - rate)):
            yield from (share + extra for extra in (0, *operands))
        if scale:
            yield from (a / 2, a / 3, a / 4, a * 2, a * 3, a * 4)
    for size in range(3, min(len(column), _MANY) + 1):
        yield from map(sum, combinations(column[:_MANY], size))
    yield sum(column or operands)
