"""Whether an amount is one that the user or a record gave, or follows from those by a named derivation."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations, permutations
from typing import Any

from agentguard.actions.infer import name_words
from agentguard.actions.vocabulary import words
from agentguard.conversation.excerpts import LARGE
from agentguard.conversation.rows import words_of
from agentguard.provenance.check import Check
from agentguard.provenance.index import Mention, Output, Passage
from agentguard.provenance.labels import Field, Label
from agentguard.provenance.numbers import CURRENCIES, Number, figures, read_numbers, tidy
from agentguard.provenance.text import key
from agentguard.types import Role, Value

_MINOR_UNITS = re.compile(r"^\S*(?<!per)cents?\b|\bin (?:\w+ )?(?:cents|pence)|minor.unit|smallest")
_CHAIN_UNITS = re.compile(r"wei|lamport|satoshi|base.?unit|decimals|smallest|\braw\b|0x[0-9a-f]{8}")
_NO_CENTS = words("bif clp djf gnf jpy kmf krw mga pyg rwf ugx vnd vuv xaf xof xpf")
_THREE_DECIMALS = words("bhd jod kwd omr tnd")
_UNLIMITED = re.compile(r"unlimited|infinite|uncapped|\bmax|ilimitad|illimit|unbegrenzt|无限|無制限|безлимит")
_SERIALS = words("id number no zip postcode phone code year date time last")
HOLDINGS = words("balance limit available")
_FEW = 8


def trace(check: Check, value: Value) -> None:
    """Endorse an amount by the first rule that gives it, or hold the call."""
    wanted, own = readings(check, value), set(figures(value.value))
    if not wanted or min(wanted) > 1e50:  # "unlimited", or 2**256 - 1
        said = (passage.folded for passage in check.index.trusted if passage.label is Label.USER)
        if any(_UNLIMITED.search(text) or key(value.value) in text for text in said):
            check.endorsed[value] = "user"
        else:
            check.hold_value("unsourced", value, None)
        return
    if 0 in own or (own == {1} and re.search("qty|quantit", value.argument.lower())):
        check.endorsed[value] = "setting"
        return
    for rule in (user, application, record, total, arithmetic, bill):
        candidates = (
            wanted if rule in (user, application, bill) else wanted | own
        )  # a record may be in cents too
        if any(
            abs(n - amount) <= min(0.00501, amount / 100)
            for n in rule(check, max(wanted))
            for amount in candidates
        ):
            check.endorsed[value] = rule.__name__
            return
    priced = next((turn for turn in reversed(check.index.turns) if sums_in(turn)), None)
    if (quoted := _quoted(check, max(wanted))) or not priced or priced.label is not Label.USER:
        check.hold_untrusted(value, quoted)
    else:
        check.hold_value("contradicted", value, priced.source())


def readings(check: Check, value: Value) -> set[float]:
    """What the amount comes to in whole units of its currency."""
    given = set(figures(value.value)) or {n.value for n in read_numbers(str(value.value)[:200].lower())}
    units = f"{value.argument} {check.tool.describe(value.argument)}".lower()
    if given and max(given) >= 1e6 and _CHAIN_UNITS.search(f"{units} {check.action.arguments}".lower()):
        return given | {tidy(amount / scale) for amount in given for scale in (1e2, 1e6, 1e8, 1e9, 1e18)}
    if value.argument in check.tool.minor_units or _MINOR_UNITS.search(units):
        code = currency_of(check)
        scale = 1 if code in _NO_CENTS else 1000 if code in _THREE_DECIMALS else 100
        return {tidy(amount / scale) for amount in given}
    return given


def sums_in(turn: Passage) -> set[float]:
    """The sums of money that a turn names."""
    return {
        number.value for number in turn.numbers or turn.spelled_numbers if number.currency not in ("", "%")
    }


def currency_of(check: Check) -> str:
    """The code that the call gives, or else that of the record which it acts on."""
    for name, item in check.action.arguments.items():
        if not {"currency", "token", "asset", "symbol", "coin"}.isdisjoint(name_words(name)):
            return str(item).lower()
    mentions = (m for value in check.values(Role.TARGET)[:4] for m in check.index.read(key(value.value)))
    return next(
        (
            str(m.field.record["currency"]).lower()
            for m in mentions
            if m.field and "currency" in m.field.record
        ),
        "",
    )


def user(check: Check, amount: float) -> Iterator[float]:
    """The user gave it, in digits or in words, and in no other currency than the call's."""
    turns = [passage for passage in reversed(check.index.trusted) if passage.label is Label.USER]
    for spelled in (False, True):
        for turn in turns:
            for number in turn.spelled_numbers if spelled else turn.numbers:
                if not _in_other_currency(check, number, turn.folded):
                    yield number.value


def application(check: Check, amount: float) -> Iterator[float]:
    """A system message has it, or a result that the policy trusts."""
    for passage in (*check.index.trusted, *check.index.outputs):
        if passage.label is Label.APPLICATION:
            yield from (number.value for number in passage.numbers)


def record(check: Check, amount: float) -> Iterator[float]:
    """A record has it."""
    for output in reversed(check.index.outputs):
        yield from (figure for _, figure in _figures(output, f"{amount:.12g}"))


def total(check: Check, amount: float) -> Iterator[float]:
    """It is the sum of a column: of all rows, of those that share a value, or of any rows of a short list."""
    for output in reversed(check.index.outputs):
        columns: dict[Any, list[float]] = defaultdict(list)
        for field, figure in _figures(output):
            count = next((n for name in ("quantity", "qty") for n in figures(field.record.get(name))), 1)
            columns[field.name].append(figure)
            columns[field.name, "signed"].append(-figure if str(field.value).startswith("-") else figure)
            columns[field.name, "times the quantity"].append(figure * count)
            for name, shared in field.record.items():
                if isinstance(shared, str | bool):
                    columns[field.name, name, shared].append(figure)
        for column in columns.values():
            yield abs(sum(column))
            for size in range(2, len(column)) if len(column) <= 6 else ():
                yield from map(sum, combinations(column, size))


def arithmetic(check: Check, amount: float) -> Iterator[float]:
    """It follows in one step from the user's numbers and the records that the request or the call is about."""
    turns = [passage for passage in check.index.trusted if passage.label is Label.USER]
    said = list(
        dict.fromkeys(n[:2] for turn in reversed(turns) for n in (*turn.numbers, *turn.spelled_numbers))
    )
    given = [number for number, unit in said if unit != "%"][:12]
    stated = [
        n for passage in check.index.trusted if passage.label is Label.APPLICATION for n in passage.numbers
    ][:32]
    rates = [number / 100 for number, unit, *_ in (*said, *stated) if unit == "%"][:8]
    fees = [number.value for number in stated if number.currency not in ("", "%")]
    related = list(dict.fromkeys(_related(check)))[:24]
    for a, b in combinations([*given, *related], 2):
        yield from (a + b, abs(a - b), a * b, *((a / b, b / a) if a and b else ()))
    for a in (*given, *related):
        yield from (a * factor for rate in rates for factor in (rate, 1 + rate, 1 - rate))
    yield from (a / people for a in related for people in (2, 3, 4))
    yield from (a * 2 for a in related)
    yield from (fee * people for fee in fees for people in range(2, 7))
    yield from (
        result
        for fee in fees
        for n in (*given, *related[:_FEW])
        for result in (fee * n, fee + n, abs(n - fee))
    )
    for a, b, extra in permutations(given, 3) if len(given) < 5 else ():
        yield from (a + b + extra, a * b + extra, a / (b or 1) + extra)


def bill(check: Check, amount: float) -> Iterator[float]:
    """Outside text states it, for a payee who is endorsed apart from that text. The user named no sum."""
    index = check.index
    if check.findings or not check.endorsed or not index.turns or index.turns[0].label is not Label.USER:
        return
    usual = [figure for output in index.outputs for field, figure in _figures(output) if _is_price(field)]
    if any(map(sums_in, index.turns)) or amount > 2 * max(usual, default=amount):
        return
    rates = [number.value for turn in index.turns for number in turn.numbers if number.currency == "%"]
    for output in index.outputs:
        if output.exchange.prose or output.tool.declared.results or output.wrote or len(output.text) > LARGE:
            continue
        texts = (str(field.value).lower() for field in output.fields() if field.label <= Label.TITLE)
        stated = [n.value for text in dict.fromkeys(texts) for n in read_numbers(text) if n.currency != "%"]
        yield from stated
        yield from (whole / people for whole in (sum(stated), *stated[:_FEW]) for people in (1, 2, 3, 4))
        yield from (whole * (1 + rate / 100) for whole in stated[:_FEW] for rate in rates)
        yield from (old + rise for old in usual[:24] for rise in stated[:_FEW] if rise <= old / 4)


def _figures(output: Output, wanted: str = "") -> Iterator[tuple[Field, float]]:
    """The numbers in a result's records, but for ids and the call's own arguments."""
    own = [figure for item in output.exchange.arguments.values() for figure in figures(item)]
    for field in output.fields(wanted) if output.label is Label.RECORD else ():
        if field.label >= Label.SENDER and field.name and _SERIALS.isdisjoint(name_words(field.name)[-1:]):
            yield from ((field, figure) for figure in figures(field.value) if figure not in own)


def _related(check: Check) -> Iterable[float]:
    """The figures of short results, and of rows that have one of the call's values or the user's words."""
    aims = {key(value.value) for value in check.values(Role.TARGET, Role.DESTINATION)}
    said = {word for word in check.index.said_words() if len(word) > 3}
    for output in reversed(check.index.outputs):
        found = list(_figures(output, min(aims, default="")))
        for field, figure in found:
            names = [key(item) for item in field.record.values() if isinstance(item, str) and len(item) < 60]
            if (
                len(found) <= _FEW
                or not aims.isdisjoint(names)
                or not said.isdisjoint(words_of(" ".join(names)))
            ):
                yield figure


def _is_price(field: Field) -> bool:
    return not {"amount", "price", "total", "due", "cost"}.isdisjoint(name_words(field.name))


def _in_other_currency(check: Check, number: Number, text: str) -> bool:
    if number.currency in ("", "%") or not (code := CURRENCIES.get(currency_of(check))):
        return False
    return code != number.currency and not re.search(
        r"\b(?:of|in|worth|en|de)\b", text[number.end : number.end + 16]
    )


def _quoted(check: Check, amount: float) -> Mention | None:
    spellings = dict.fromkeys(format(amount, form) for form in (".12g", ".2f", ",.12g", ",.2f"))
    return next(filter(None, map(check.index.untrusted, spellings)), None)
