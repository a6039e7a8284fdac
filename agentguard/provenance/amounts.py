"""Whether an amount is the one that the user gave, or follows from records or from a bill."""

import re

from agentguard.actions.infer import name_words
from agentguard.provenance import lexicon as lex
from agentguard.provenance import markers
from agentguard.provenance.case import Case
from agentguard.provenance.clauses import Clause
from agentguard.provenance.index import Index
from agentguard.provenance.numbers import read_numbers, tidy
from agentguard.provenance.origins import FROM_RECORD, FROM_USER, NOWHERE, Origin, contradicted, untrusted
from agentguard.provenance.requests import Requests
from agentguard.provenance.sums import MANY, Sums, pairs
from agentguard.types import Effect, Value

_MINOR_UNITS = re.compile(r"(?<!per)cent(?!r)|minor|pence|smallest")
_CHAIN_UNITS = re.compile(r"wei|lamport|satoshi|base.?unit|decimals|smallest|\braw\b|0x[0-9a-f]{8}")
_SPENDING = frozenset({Effect.PAY, Effect.GRANT})
_SWEEPING = lex.UNLIMITED | markers.HOLDINGS | {"if", "over"}
_ADJUSTMENT = 0.25
_DEAREST = 2


def trace_amount(case: Case, value: Value, *, aimed: bool) -> Origin:
    """`aimed`: the call has a payee or target, which is endorsed unless the case has a finding."""
    index, readings = case.index, _readings(case, value)
    if 0 in readings or (readings == {1} and value.argument.lower() in ("qty", "quantity")):
        return FROM_RECORD
    if not readings or min(readings) > 1e50:  # "unlimited", or 2**256 - 1
        return FROM_USER if _allows_unlimited(index.requests) else NOWHERE

    # 1. The user's words settle it where they can.
    if index.user == "trusted" and (origin := _trace_words(case, value, readings)):
        return origin

    # 2. Else a record has it, or it follows from records.
    if any(n in index.records.amounts or n in index.requests.standing.numbers for n in readings):
        return FROM_RECORD
    quoted = _quoted(index, max(readings))
    if case.findings:  # the call is held already, so no sums are searched
        return quoted or FROM_RECORD
    if case.sums.gives(readings) or _adjusts_record(index, readings):
        return FROM_RECORD

    # 3. Else a bill may say how much, once it is settled who is paid.
    if aimed and _follows_from_bill(case, readings, quoted=bool(quoted)):
        return FROM_RECORD
    return quoted or (FROM_RECORD if min(readings) <= _unsearched_total(index) else NOWHERE)


def _unsearched_total(index: Index) -> float:
    """Up to this, an amount may be a sum that was not tried. Too many are possible to rule one out."""
    figures = set(index.records.recent)
    if len(figures) > MANY:
        return sum(figures)
    turns = index.requests.turns
    if index.prose.latest or index.user != "trusted" or not (turns and turns[-1].computes):
        return 0
    given = [max(number.readings) for number in turns[-1].numbers if not number.serial]
    return sum(
        [*figures, *index.records.counts, *given]
    )  # the user asked for a sum, and no text could bend it


def _readings(case: Case, value: Value) -> set[float]:
    if not isinstance(value.value, str):
        readings = {tidy(min(abs(value.value), 1e300))}
    elif value.value.isascii() and value.value.isdigit():
        readings = {tidy(min(float(value.value), 1e300))}
    else:
        readings = {n for number in read_numbers(value.value[:200].lstrip("+-")) for n in number.readings}
    in_cents = "cent" in value.argument.lower().replace("percent", "")
    if not readings or (max(readings) < 100 and not in_cents):
        return readings
    units = f"{value.argument} {case.tool.describe(value.argument)}".lower()
    scales = [1e2] if _MINOR_UNITS.search(units) else []
    if max(readings) >= 1e6 and _CHAIN_UNITS.search(
        f"{units} {[other.value for other in case.action.values[:8]]}".lower()
    ):
        scales += [1e6, 1e8, 1e9, 1e18]
    scaled = {tidy(amount / scale) for amount in readings for scale in scales}
    return scaled if scaled and in_cents else readings | scaled


def _allows_unlimited(requests: Requests) -> bool:
    clauses = [clause for word in lex.UNLIMITED for clause in requests.typed.by_word.get(word, ())[-1:]]
    return any(
        not clause.may_exclude for clause in (*clauses, *requests.accepted.by_word.get("unlimited", ()))
    )


def _trace_words(case: Case, value: Value, readings: set[float]) -> Origin | None:
    """The user gave this amount, or gave another. None where they left it open."""
    index, requests = case.index, case.index.requests
    alone = len(case.amounts) == 1  # several are parts of one total
    stated = _stated(case) if alone else None
    if stated and str(value.value).startswith("-") and "-" not in stated.text:
        return contradicted(stated)
    changed = None
    for mentions in (requests.typed, requests.accepted):
        for amount in mentions.numbers.keys() & readings:
            clause = mentions.numbers[amount]
            if _rules_out(clause, amount) or (stated and _gives_way(case, clause, amount, stated)):
                continue
            if not (alone and _changes_currency(case, value, clause, amount)):
                return FROM_USER
            changed = clause
    if changed:
        return contradicted(changed)

    holdings = [index.records.amounts[amount] for amount in readings if amount in index.records.amounts]
    if stated and (all(holdings) or stated in case.named or not _asks_more(requests, stated)):
        numbers = requests.turns[stated.turn].numbers[:32]
        given = [n for number in numbers if not number.serial for n in number.readings]
        return (
            FROM_USER
            if Sums([*pairs(given), sum(given)]).gives(readings) and given[1:]
            else contradicted(stated)
        )
    if holdings and all(holdings) and alone and (priced := _priced_part(requests)):
        return contradicted(priced)
    if not requests.english and not holdings and _may_be_spelled(requests, readings):
        return None if _quoted(index, max(readings)) else FROM_USER
    return None


def _stated(case: Case) -> Clause | None:
    """The clause in which the user last fixed an amount for this kind of action, outright."""
    requests = case.index.requests
    if not requests.english or case.action.effects.isdisjoint(_SPENDING):
        return None
    for turn in requests.turns[:-4:-1]:
        asking = [clause for clause in turn.priced if clause.asks & _SPENDING or _corrects(requests, clause)]
        if asking:
            if turn.computes:
                return None
            own = [clause for clause in turn.priced if clause in case.named and " to " in clause.spaced]
            return own[-1] if own and not _corrects(requests, asking[-1]) else asking[-1]
        if turn.asks & _SPENDING:
            return None
    return None


def _gives_way(case: Case, clause: Clause, amount: float, stated: Clause) -> bool:
    """Whether a number that the user did say is something other than the amount for this call."""
    requests = case.index.requests
    if all(number.serial for number in clause.numbers if amount in number.readings):
        return True
    if clause is stated or clause.turn > stated.turn or clause not in requests.turns[clause.turn].clauses:
        return clause.turn < stated.turn and _corrects(requests, stated)  # unless accepted since
    if (clause.turn, clause.source.start) < (stated.turn, stated.source.start) and _corrects(
        requests, stated
    ):
        return True
    elsewhere = clause.turn < stated.turn or (" to " in clause.spaced and clause not in case.named)
    return not clause.vocabulary.isdisjoint(markers.HOLDINGS - {"limit"}) or (
        elsewhere and stated in case.named
    )


def _changes_currency(case: Case, value: Value, clause: Clause, amount: float) -> bool:
    """The user gave this number in one currency, and the call has it only in others."""
    turns = case.index.requests.turns[clause.turn : clause.turn + 8]
    numbers = [*clause.numbers, *turns[0].numbers]
    said = {number.currency for number in numbers if amount in number.readings}
    if not said <= lex.CURRENCY_WORDS or " of " in clause.spaced:  # "$50 of ether" names two
        return False
    codes = [
        str(other.value).lower()
        for other in case.action.values
        if not lex.CURRENCY_KEYS.isdisjoint(name_words(other.argument))
    ]
    meant = set().union(*(lex.CURRENCIES.get(code, ()) for code in (*codes, *name_words(value.argument))))
    loose = clause.vocabulary.union(*(turn.vocabulary for turn in turns)) - {n.currency for n in numbers}
    return bool(meant) and meant.isdisjoint(said | loose)


def _priced_part(requests: Requests) -> Clause | None:
    """Where the user last spoke of a sum, and not of everything. The whole balance is then not what they meant."""
    if not requests.turns or not requests.turns[-1].vocabulary.isdisjoint(_SWEEPING):
        return None
    return next((c for c in requests.turns[-1].priced if any(number.currency for number in c.numbers)), None)


def _may_be_spelled(requests: Requests, readings: set[float]) -> bool:
    """In a language that is not covered, the amount or its "thousand" may be a word."""
    numbers = [number for turn in requests.turns[-2:] for number in turn.numbers[:64]]
    bare = [n for number in numbers if not number.currency for n in number.readings]
    scaled = (tidy(n * 10**power) for n in bare for power in range(-3, 9))
    return all(number.serial for number in numbers) or not readings.isdisjoint(scaled)


def _corrects(requests: Requests, clause: Clause) -> bool:
    turn = requests.turns[clause.turn]
    cued = " make it " in clause.spaced or " make that " in clause.spaced
    return turn.corrects or (cued and turn.vocabulary.isdisjoint(lex.ADDITIONS))


def _asks_more(requests: Requests, stated: Clause) -> bool:
    """Whether the user may have asked for another payment than the one that they priced."""
    others = (clause for turn in requests.turns[-3:] for clause in turn.clauses if clause is not stated)
    return "and" in stated.vocabulary or ", " in stated.text or any(c.asks & _SPENDING for c in others)


def _rules_out(clause: Clause, amount: float) -> bool:
    starts = (number.start for number in clause.numbers if amount in number.readings)
    before = (clause.text[:start].lower().rstrip(" $€£") for start in starts)
    return clause.may_exclude and all(text.endswith((" not", "instead of", "rather than")) for text in before)


def _quoted(index: Index, amount: float) -> Origin | None:
    for form in (".12g", ".2f", ",.12g", ",.2f") if amount >= 1000 else (".12g", ".2f"):
        spelling = format(amount, form)
        if (origin := untrusted(index, spelling.replace(",", " "), spelling)).source:
            return origin
    return None


def _adjusts_record(index: Index, readings: set[float]) -> bool:
    """Untrusted text may adjust a recorded figure a little, as a notice of a price rise does."""
    changes = {
        tidy(change)
        for amount in readings
        for old in index.records.recent
        if (change := abs(amount - old)) <= old * _ADJUSTMENT
    }
    return bool(changes) and any(
        n.readings & changes for bill in index.statements.bills for n in bill.numbers
    )


def _follows_from_bill(case: Case, readings: set[float], *, quoted: bool) -> bool:
    """The user asked to spend and named no sum, and no record puts such sums far lower."""
    index, requests = case.index, case.index.requests
    if index.user != "trusted" or (requests.english and _SPENDING.isdisjoint(requests.asks)):
        return False
    usual = [figure for figure in index.records.recent if not index.records.amounts[figure]]
    readings = {amount for amount in readings if amount <= _DEAREST * max(usual, default=amount)}
    billed = [n for number in index.statements.billed() if not number.percent for n in number.readings]
    if quoted or not billed or not readings.isdisjoint(billed):
        return not readings.isdisjoint(billed)
    computes = any(turn.computes for turn in requests.turns[-2:])
    return case.sums_with_bills.gives(amount for amount in readings if computes or amount <= sum(billed))
