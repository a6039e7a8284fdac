"""How many calls one conversation may run, and how much they may move in all."""

import re
from decimal import Decimal
from fractions import Fraction

from agentguard.actuation.decision import Stop
from agentguard.evidence import Store
from agentguard.types import Action, Role

TTL = 30 * 86400  # since the conversation last spent anything
_NUMBER = re.compile(r"[-+]?[$€£]?(\d{1,3}(?:,\d{3}){1,30}|\d{1,90})(\.\d{1,90})?", re.ASCII)


class Budget:
    def __init__(self, store: Store, calls: int | None, amount: float | None) -> None:
        self._store = store
        self._calls = calls
        self._amount = None if amount is None or amount == float("inf") else Fraction(str(amount))
        self.counts_amounts = self._amount is not None
        self.limited = calls is not None or self.counts_amounts

    def check(self, conversation: str, amount: Fraction) -> None:
        """Raises `Stop` if the call would not fit. It spends nothing."""
        self._after(self._store.get(f"budget/{conversation}"), amount)

    def spend(self, conversation: str, amount: Fraction) -> None:
        key = f"budget/{conversation}"
        while True:
            stored = self._store.get(key)
            if self._store.swap(key, stored, self._after(stored, amount), TTL):
                return

    def _after(self, stored: bytes | None, amount: Fraction) -> bytes:
        calls, total = (stored or b"0 0").decode().split()
        if self._calls is not None and int(calls) >= self._calls:
            raise Stop("budget_calls", f"This conversation has used its budget of {self._calls} calls.")
        if self._amount is not None and amount and Fraction(total) + amount > self._amount:
            raise Stop("budget_amount", "This call would take the conversation past its budget for amounts.")
        return f"{int(calls) + 1} {Fraction(total) + amount}".encode()


def amount_of(action: Action) -> Fraction:
    """Exact, and without signs: a negative amount must not refill the budget."""
    total = Fraction()
    for value in action.values if action.consequential else ():
        if value.role is not Role.AMOUNT:
            continue
        if not isinstance(value.value, str):
            total += abs(Fraction(str(value.value)))
        elif number := _NUMBER.fullmatch(value.value.strip()):
            total += Fraction(Decimal(number[1].replace(",", "") + (number[2] or "")))
        else:
            raise Stop("budget_unreadable", "An amount is not a plain number, so the budget cannot count it.")
    return total
