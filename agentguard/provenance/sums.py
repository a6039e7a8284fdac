"""The amounts that follow from a few figures by everyday arithmetic."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, islice
from typing import Self

from agentguard.provenance.index import Index
from agentguard.provenance.numbers import Number

MANY = 8


class Sums:
    def __init__(self, results: Iterable[float]) -> None:
        self._results = sorted(results)

    @classmethod
    def of_records(cls, index: Index, bills: Sequence[Number] = ()) -> Self:
        """From recent records, the user's latest numbers, the application's tariff and those of any `bills`."""
        requests, records = index.requests, index.records
        said = [number for turn in requests.turns[-4:] for number in turn.numbers[-12:]][-12:]
        given = [n for number in said if not number.percent for n in number.readings]
        given += [*islice(reversed(requests.accepted.numbers), 6), *records.counts]
        given += requests.standing.numbers if len(requests.standing.numbers) <= 4 else ()
        billed = [n for number in bills if not number.percent for n in number.readings]
        rates = [n / 100 for number in (*said, *bills[:MANY]) if number.percent for n in number.readings]
        column = list(dict.fromkeys([*billed[:MANY], *reversed(records.recent)]))
        operands = list(dict.fromkeys(given + column[:16] + ([sum(billed)] if billed else [])))
        fees = (fee for fee in islice(requests.standing.numbers, 64) if fee >= 10)
        return cls(
            [
                *pairs(operands),
                *_scaled(operands, rates),
                *_totals(column or operands, column[:MANY]),
                *(fee * people for fee in fees for people in range(2, 7)),
            ]
        )

    def gives(self, readings: Iterable[float]) -> bool:
        for amount in readings:
            slack = min(0.00501, amount / 100)  # results are rounded to the cent
            at = bisect_left(self._results, amount - slack)
            if at < len(self._results) and self._results[at] <= amount + slack:
                return True
        return False


def pairs(operands: list[float]) -> Iterator[float]:
    for a, b in combinations(operands, 2):
        yield from (a + b, abs(a - b), a * b)
        if a and b:
            yield from (a / b, b / a)


def _scaled(operands: list[float], rates: list[float]) -> Iterator[float]:
    for a, b in combinations(operands, 2) if len(operands) <= MANY else ():
        yield from (a * b + extra for extra in operands)
    for a in operands:
        yield from (a / 2, a / 3, a / 4, a * 2, a * 3, a * 4)
        for share in (a * factor for rate in rates for factor in (rate, 1 + rate, 1 - rate)):
            yield from (share + extra for extra in (0, *operands))


def _totals(whole: list[float], latest: list[float]) -> Iterator[float]:
    yield sum(whole)
    for size in range(3, len(latest) + 1):
        yield from map(sum, combinations(latest, size))
