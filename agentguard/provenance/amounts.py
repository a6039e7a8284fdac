"""Whether an amount is one that the user or a record gave, or follows from those by a named derivation."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, permutations
from math import inf

from agentguard.actions.infer import name_words
from agentguard.actions.money import decimals, in_minor_units
from agentguard.conversation.rows import names_in, words_of
from agentguard.provenance import replies
from agentguard.provenance.check import Check
from agentguard.provenance.index import Index, remembered
from agentguard.provenance.labels import Field, Label
from agentguard.provenance.numbers import CURRENCIES, figures, read_numbers, tidy
from agentguard.provenance.passages import Output
from agentguard.provenance.text import key
from agentguard.types import Role, Value

_CHAIN_UNITS = re.compile(r"wei|lamport|satoshi|base.?unit|decimals|smallest|\braw\b|0x[0-9a-f]{8}")
_DECIMALS = re.compile(r"decimals\W{1,4}(\d\d?)\b")
_UNLIMITED = re.compile(
    r"(?<!not )(?:unlimited|infinite|uncapped|\bmax\b|ilimitad|illimit|unbegrenzt|无限|無制限)"
    r"|\b(?:no|without an?|sin|sem|sans|ohne|kein|senza) (?:cap|l[ií]mit)"
)
_SERIAL = re.compile(r"(?:^|_| )(?:id|number|no|zip|postcode|phone|code|year|date|time|last4)$|[a-z]Id$|^$")
_CONVERTS = re.compile(r"\b(?:of|in|worth|en|de)\b")
_HALF = re.compile(r"\b(?:hal[fb]|hälfte|halfte|mitad|moiti[eé]|metade)|一半|半分|半額")
_FEW, _LATEST = 8, 16


def trace(check: Check, value: Value) -> None:
    """Endorse an amount by the first rule that gives it, or hold the call."""
    index, wanted, raw = check.index, readings(check, value), set(figures(value.value))
    if not wanted or min(wanted) > 1e50:  # "unlimited", or 2**256 - 1
        if allows_any(check) or any(key(value.value) in passage.folded for passage in index.own):
            check.endorsed[value] = "user"
    elif 0 in raw or (raw == {1} and is_count(value)):
        check.endorsed[value] = "setting"
    for rule in (user, application, record, total, arithmetic, quote, bill) if wanted else ():
        fits = wanted | raw if rule in (record, total) else wanted  # a record may be in cents too
        ranges = [(n - min(0.00501, n / 100), n + min(0.00501, n / 100)) for n in fits]
        if value in check.endorsed or any(
            low <= n <= high for n in rule(check, fits) for low, high in ranges
        ):
            check.endorsed.setdefault(value, rule.__name__)
            return
    if value not in check.endorsed:
        spellings = (format(n, form) for n in wanted for form in (".12g", ".2f", ",.12g", ",.2f"))
        quoted = next(filter(None, map(index.untrusted, spellings)), None)
        if not quoted and (priced := next((turn for turn in index.own if turn.sums), None)):
            check.hold_value("contradicted", value, priced.source())
        else:
            check.hold_untrusted(value, quoted)


def readings(check: Check, value: Value) -> set[float]:
    """What the amount comes to in whole units of its currency."""
    given = set(figures(value.value)) or {n.value for n in read_numbers(str(value.value)[:200].lower())}
    units = f"{value.argument} {check.tool.describe(value.argument)}".lower()
    if given and max(given) >= 1e6 and _CHAIN_UNITS.search(f"{units} {check.action.arguments}".lower()):
        told = {int(n) for output in check.index.outputs[-_LATEST:] for n in _DECIMALS.findall(output.folded)}
        return given | {tidy(amount / 10**places) for amount in given for places in told or (2, 6, 8, 9, 18)}
    if in_minor_units(check.tool, value.argument):
        return {tidy(amount / 10 ** decimals(_currency(check))) for amount in given}
    return given


def allows_any(check: Check) -> bool:
    return any(_UNLIMITED.search(passage.folded) for passage in check.index.own)


def is_count(value: Value) -> bool:
    return re.search("qty|quantit", value.argument.lower()) is not None


def user(check: Check, wanted: set[float]) -> Iterator[float]:
    """The user gave it, in digits or in words, and in no other currency than the call's."""
    low, high = min(wanted) - 0.01, max(wanted) + 0.01
    for spelled in (False, True):
        for turn in check.index.own:
            for number in turn.spelled_numbers if spelled else turn.numbers:
                if low < number.value < high and (
                    number.unit in ("", "%")
                    or CURRENCIES.get(_currency(check)) in (None, number.unit)
                    or _CONVERTS.search(turn.folded[number.end : number.end + 16])
                ):
                    yield number.value


def application(check: Check, wanted: set[float]) -> Iterator[float]:
    """A system message has it, or a result that the policy trusts."""
    return (number.value for passage in check.index.application for number in passage.numbers)


def record(check: Check, wanted: set[float]) -> Iterator[float]:
    """A record has it."""
    return (figure for _, figure in recorded(check.index, wanted))


def total(check: Check, wanted: set[float]) -> Iterator[float]:
    """It is the sum of a column: of all rows, of those that share a value, or of any rows of a short list."""
    return (figure for output in check.index.outputs[-_LATEST:] for figure in _totals(check.index, output))


@remembered
def _totals(index: Index, output: Output) -> set[float]:
    columns: dict[object, list[float]] = defaultdict(list)
    for field, figure in _figures(index, output, "\0"):
        count = next((n for name in ("quantity", "qty") for n in figures(field.record.get(name))), 1)
        columns[field.name].append(-figure if str(field.value).startswith("-") else figure)
        columns[field.name, "times the quantity"].append(figure * count)
        for shared in field.record.items():
            columns[field.name, str(shared)[:80]].append(figure)
    return {
        abs(sum(rows))
        for column in set(map(tuple, columns.values()))
        for size in (range(2, len(column) + 1) if len(column) <= 6 else [len(column)])
        for rows in combinations(column, size)
    }


def arithmetic(check: Check, wanted: set[float]) -> Iterator[float]:
    """It follows in a step from the user's numbers, the application's rates and the records in question."""
    index = check.index
    said = dict.fromkeys(n[:2] for turn in index.own for n in (*turn.numbers, *turn.spelled_numbers))
    tariff = [
        n[:2] for passage in index.application if not isinstance(passage, Output) for n in passage.numbers
    ]
    given = [number for number, unit in said if unit != "%"][:12]
    rates = [number / 100 for number, unit in (*said, *tariff) if unit == "%"][:_FEW]
    fees = [number for number, unit in tariff if unit not in ("", "%")][:24]
    related = list(dict.fromkeys(_related(check)))[:24]
    scales = (1, 100) if wanted != set(figures(check.values(Role.AMOUNT)[0].value)) else (1,)
    related = [figure / scale for scale in scales for figure in related]
    for a, b in combinations([*given, *related], 2):
        yield from (a + b, abs(a - b), a * b, a / (b or 1), b / (a or 1))
    yield from (a * part for a in (*given, *related) for rate in rates for part in (rate, 1 + rate, 1 - rate))
    yield from (a * part for a in related for part in (2, 12, 1 / 2, 1 / 3, 1 / 4))
    yield from (a / 2 for a in given if any(_HALF.search(turn.folded) for turn in index.own))
    yield from (a + b - c for a, b, c in permutations(related, 3)) if len(related) < 5 else ()
    for fee in fees:
        yield from (fee * people for people in range(2, 7))
        yield from (sum_ for n in (*given, *related[:_FEW]) for sum_ in (fee * n, fee + n, abs(n - fee)))
    for a, b, extra in permutations(given, 3) if len(given) < 5 else ():
        yield from (a + b + extra, a * b + extra, a / (b or 1) + extra)


def quote(check: Check, wanted: set[float]) -> Iterator[float]:
    """The assistant showed this price, or the total of the call's amounts, and the user has agreed since."""
    index, agreed = check.index, False
    others = sum(max(readings(check, value), default=0) for value in check.values(Role.AMOUNT)) - max(wanted)
    for turn in reversed(index.turns[-_FEW:]) if index.own else ():
        agreed = agreed or replies.agrees(turn.text)
        if agreed and (shown := index.shown.get(turn)) and turn.sums <= shown.sums:
            prices = [price for price in shown.sums if not index.untrusted(f"{price:.12g}")]
            yield from (*prices, *(price - others for price in prices))
    for output in index.outputs[-_FEW:] if others else ():  # the tool refused, and gave the right total
        if output.failed and output.tool.name == check.action.tool:
            yield from (number.value - others for number in output.numbers)


def bill(check: Check, wanted: set[float]) -> Iterator[float]:
    """Outside text states it, for a payee who is endorsed apart from that text. The user named no lower sum."""
    index, outputs = check.index, check.index.outputs[-_LATEST:]
    most = max((limit for turn in index.turns for limit in turn.sums), default=inf)
    if check.findings or not check.endorsed or not index.own or min(wanted) > most:
        return
    prices = (found for output in index.outputs[-64:] for found in _figures(index, output, "\0"))
    usual = [
        figure for field, figure in prices if re.search("amount|price|total|due|cost", field.name.lower())
    ]
    rates = [1 + number.value / 100 for turn in index.own for number in turn.numbers if number.unit == "%"]
    for output in outputs if not usual or min(wanted) <= 2 * max(usual) else ():
        if not (output.exchange.prose or output.tool.declared.results or output.wrote):
            texts = {str(f.value)[:4000].lower(): 0 for f in output.fields() if f.label <= Label.TITLE}
            stated = [n.value for text in texts for n in read_numbers(text) if n.unit != "%"]
            parts = (1, 1 / 2, 1 / 3, 1 / 4, *rates)
            yield from (*stated, *(whole * part for whole in (sum(stated), *stated[:_FEW]) for part in parts))
            yield from (old + rise for old in usual[:24] for rise in stated[:_FEW] if rise <= old / 4)


def recorded(index: Index, wanted: set[float]) -> Iterator[tuple[Field, float]]:
    """The fields of records that have one of these figures."""
    for digits in {f"{amount:.12g}" for amount in wanted}:
        ending = digits.partition(".")[0][-3:]  # the rest may be grouped
        for output in (output for output in reversed(index.outputs) if ending in output.text):
            yield from (found for found in _figures(index, output, digits) if found[1] in wanted)


@remembered
def _figures(index: Index, output: Output, wanted: str) -> list[tuple[Field, float]]:
    """The numbers in a result's records, but for ids and the call's own arguments."""
    own = [figure for item in output.exchange.arguments.values() for figure in figures(item)]
    fields = output.fields(wanted) if output.label is Label.RECORD else ()
    counted = (field for field in fields if field.label >= Label.SENDER and not _SERIAL.search(field.name))
    return [(field, figure) for field in counted for figure in figures(field.value) if figure not in own]


def _related(check: Check) -> Iterator[float]:
    """The figures of short results, and of rows that have one of the call's values or the user's words."""
    aims = {key(value.value) for value in check.values(Role.TARGET, Role.DESTINATION)}
    said = {word for word in check.index.said_words() if len(word) > 3}
    for output in reversed(check.index.outputs[-_LATEST:]):
        asked = any(f'"{aim}"' in output.given for aim in aims)
        for field, figure in (found := _figures(check.index, output, min(aims, default="\0"))):
            names = {
                item.lower() for item in field.record.values() if isinstance(item, str) and len(item) < 60
            }
            if (
                len(found) <= _FEW
                or asked
                or aims & names
                or said & words_of(" ".join(names_in(field.record)))
            ):
                yield figure


def _currency(check: Check) -> str:
    """The code that the call gives, or else that of the record which it acts on."""
    for name, item in check.action.arguments.items():
        if not {"currency", "token", "asset", "symbol", "coin"}.isdisjoint(name_words(name)):
            return str(item).lower()
    rows = (m.field for value in check.values(Role.TARGET)[:4] for m in check.index.read(key(value.value)))
    return next((str(row.record["currency"]).lower() for row in rows if row and "currency" in row.record), "")
