"""How many calls may run, and how much they may move: in a conversation, and over a window of time."""

import re
from collections.abc import Callable
from decimal import Decimal
from fnmatch import fnmatchcase
from fractions import Fraction
from time import time

import msgspec
from msgspec import Struct

from agentguard.actuation.attempt import fingerprint
from agentguard.actuation.decision import Stop
from agentguard.evidence import Store, StoreError
from agentguard.policy.model import Limit, Policy
from agentguard.types import Action, Context, Effect, Role

VERSION = 1
BUDGET_TTL = 30 * 86400  # since the conversation last spent anything
_SLOTS = 100
"""A window slides in this many steps, and a call counts until its whole step has left the window."""
_RETRIES = 128
"""The newest calls of a count, whose retries are recognised."""
_NUMBER = re.compile(r"[-+]?[$€£]?(\d{1,3}(?:,\d{3}){1,30}|\d{1,90})(\.\d{1,90})?", re.ASCII)


class Charge(Struct, frozen=True):
    """What one call spends, and who pays."""

    tool: str
    conversation: str
    context: Context
    amount: Fraction
    call: str
    """The same for a retry of a call that has not run, which a limit counts once."""


class _Count(Struct):
    version: int
    slots: dict[int, tuple[int, str]] = {}
    """The calls and the amount in each step of time."""
    recent: dict[str, int] = {}
    """The step in which each of the newest calls was counted."""


class Limiter:
    def __init__(self, store: Store, policy: Policy) -> None:
        self._store, self._limits, self._budget = store, policy.limits, policy.budgets
        self._space = "watch/" if policy.mode == "watch" else ""  # watching spends nobody's real allowance
        self._counts_amounts = self._budget.amount not in (None, float("inf"))
        self._has_budget = self._budget.calls is not None or self._counts_amounts
        self.any = self._has_budget or bool(self._limits)

    def on(self, tool: str) -> list[Limit]:
        return [limit for limit in self._limits if any(fnmatchcase(tool, name) for name in limit.tools)]

    def amount(self, action: Action) -> Fraction:
        """What the call moves, if anything counts that."""
        if any(limit.amount is not None for limit in self.on(action.tool)):
            if Effect.PAY in action.effects and all(value.role is not Role.AMOUNT for value in action.values):
                raise Stop("limit_unreadable", "The payment states no amount, so the limit cannot count it.")
            return _amount_of(action, "limit")
        return _amount_of(action, "budget") if self._counts_amounts else Fraction()

    def check(self, charge: Charge) -> None:
        """Raise `Stop` if the call would not fit. It spends nothing."""
        for key, limit in self._counts(charge).items():
            _added(limit, self._store.get(key), charge, force=False)
        if self._has_budget:
            self._budget_after(self._store.get(self._budget_key(charge)), charge, force=False)

    def spend(self, charge: Charge, *, force: bool = False) -> None:
        """Spend from every count or from none. `force` is for a call that has run already."""
        spent: list[tuple[str, Limit]] = []
        try:
            for key, limit in self._counts(charge).items():
                if self._change(key, 2 * limit.seconds, _added, limit, charge=charge, force=force):
                    spent.append((key, limit))
            if self._has_budget:
                key = self._budget_key(charge)
                self._change(key, BUDGET_TTL, self._budget_after, charge=charge, force=force)
        except Stop:
            for key, limit in spent:
                self._change(key, 2 * limit.seconds, _removed, charge=charge)
            raise

    def _counts(self, charge: Charge) -> dict[str, Limit]:
        """Calls whose context names nobody share one count."""
        counts = {}
        for limit in self.on(charge.tool):
            who = (charge.context.tenant, getattr(charge.context, limit.per))
            kind = (sorted(limit.tools), limit.per, limit.seconds, limit.calls is None, limit.amount is None)
            key = f"{self._space}limit/{fingerprint(kind, [each and str(each) for each in who])}"
            while key in counts:  # two limits that differ only in their size
                key += "+"
            counts[key] = limit
        return counts

    def _change(
        self, key: str, ttl: float, step: Callable[..., bytes | None], *first: Limit, **rest: object
    ) -> bool:
        while True:
            stored = self._store.get(key)
            if (new := step(*first, stored, **rest)) is None:
                return False
            if self._store.swap(key, stored, new, ttl):
                return True

    def _budget_key(self, charge: Charge) -> str:
        return f"{self._space}budget/{charge.conversation}"

    def _budget_after(self, stored: bytes | None, charge: Charge, force: bool) -> bytes:
        before = (stored or b"0 0").decode().split()
        calls, total = int(before[0]) + 1, Fraction(before[1]) + charge.amount
        if not force and self._budget.calls is not None and calls > self._budget.calls:
            raise Stop(
                "budget_calls", f"This conversation has used its budget of {self._budget.calls} calls."
            )
        if (
            not force
            and self._counts_amounts
            and charge.amount
            and total > Fraction(str(self._budget.amount))
        ):
            raise Stop("budget_amount", "This call would take the conversation past its budget for amounts.")
        return f"{calls} {total}".encode()


def _added(limit: Limit, stored: bytes | None, charge: Charge, force: bool) -> bytes | None:
    """The count with this call in it, or None if it is there already."""
    count, now = _load(stored), int(time() * _SLOTS / limit.seconds)
    slots = {slot: spent for slot, spent in count.slots.items() if slot >= now - _SLOTS}
    if count.recent.get(charge.call) in slots:
        return None
    calls, amount = slots.get(now, (0, "0"))
    slots[now] = (calls + 1, str(Fraction(amount) + charge.amount))
    whose = f"for each {limit.per} in {limit.window}"
    if not force and limit.calls is not None and sum(n for n, _ in slots.values()) > limit.calls:
        raise Stop("limit_calls", f"The limit of {limit.calls} calls {whose} is used up.")
    counted = not force and limit.amount is not None and charge.amount
    if counted and sum(Fraction(moved) for _, moved in slots.values()) > Fraction(str(limit.amount)):
        raise Stop("limit_amount", f"This call would pass the limit on amounts {whose}.")
    recent = dict([*count.recent.items(), (charge.call, now)][-_RETRIES:])
    return msgspec.json.encode(_Count(VERSION, slots, recent))


def _removed(stored: bytes | None, charge: Charge) -> bytes | None:
    count = _load(stored)
    if (slot := count.recent.pop(charge.call, None)) not in count.slots:
        return None
    calls, amount = count.slots[slot]
    count.slots[slot] = (calls - 1, str(Fraction(amount) - charge.amount))
    return msgspec.json.encode(count)


def _load(stored: bytes | None) -> _Count:
    count = msgspec.json.decode(stored, type=_Count) if stored else _Count(VERSION)
    if count.version != VERSION:
        raise StoreError(f"A limit's count has version {count.version}, not {VERSION}. Upgrade AgentGuard.")
    return count


def _amount_of(action: Action, counter: str) -> Fraction:
    """Exact, and without signs: a negative amount must not refill a count."""
    total = Fraction()
    for value in action.values if action.consequential else ():
        if value.role is not Role.AMOUNT:
            continue
        if not isinstance(value.value, str):
            total += abs(Fraction(str(value.value)))
        elif number := _NUMBER.fullmatch(value.value.strip()):
            total += Fraction(Decimal(number[1].replace(",", "") + (number[2] or "")))
        else:
            reason = f"An amount is not a plain number, so the {counter} cannot count it."
            raise Stop(f"{counter}_unreadable", reason)
    return total
