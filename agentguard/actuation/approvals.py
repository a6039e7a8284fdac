"""Held calls that wait for a person. An approval covers one call, once."""

import json
import os
from collections.abc import Callable
from functools import partial
from time import time
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from agentguard.errors import AgentGuardError
from agentguard.evidence import Store, StoreError, record
from agentguard.types import Context, Verdict, printable

VERSION = 1
MAX_ALIKE = 16
"""Identical calls that may wait apart. Further ones share the last approval."""
State = Literal["pending", "approved", "denied", "used"]


class ApprovalError(AgentGuardError):
    """The approval is unknown, has expired, or was answered already."""


class Approval(Struct, frozen=True, kw_only=True):
    """`verdict` holds the exact call, why it was held and where its values came from."""

    id: str
    status: State = "pending"
    verdict: Verdict
    conversation: str | None
    context: Context
    folder: str | None = None
    """Where its paths start, for a call whose context does not say."""
    created: float
    expires: float
    ttl: float
    """Kept here, since whoever answers need not have the firewall's settings."""

    def __repr__(self) -> str:
        return f"Approval({self.id}, {self.status}, {self.verdict.call!r})"


Change = Callable[[list[Approval]], Approval | None]


class Approvals:
    """Give a model no tool that reaches `approve` or `forget`."""

    def __init__(self, store: Store, ttl: float = 86400) -> None:
        self._store = store
        self.ttl = ttl
        """Seconds for which a call waits, and then for which its answer stands."""

    def pending(self) -> list[Approval]:
        return [approval for approval in self.all() if approval.status == "pending"]

    def all(self) -> list[Approval]:
        """Every approval that has not expired, oldest first."""
        found = [approval for stored in self._store.scan("held/") for approval in _load(stored)]
        return sorted(found, key=lambda approval: approval.created)

    def get(self, id: str) -> Approval:
        return _find(_load(self._store.get(self._home(id))), id)

    def approve(self, id: str) -> Approval:
        """The next `admit` of that call is allowed, unless it would be blocked."""
        return self._answer(id, "approved", after=("pending",))

    def deny(self, id: str) -> Approval:
        """That call is blocked, under any call id, until the answer expires. It undoes an unused approval."""
        return self._answer(id, "denied", after=("pending", "approved"))

    def forget(self, id: str) -> None:
        """Drop an approval, such as a denial that the person regrets. The call is then judged afresh."""
        self._record(self.get(id), "forgotten")
        self._update(self._home(id), lambda alike: replace(_find(alike, id), expires=0))

    def claim(self, binding: str, call_id: str | None, folder: str) -> Approval | None:
        """What stands for this call: a wait, a denial, or an approval, which is now `used` by this caller."""
        key = f"held/{binding}"
        return None if self._store.get(key) is None else self._update(key, partial(_claim, call_id, folder))

    def hold(
        self, binding: str, verdict: Verdict, conversation: str | None, context: Context, folder: str | None
    ) -> str:
        """The id of this call's pending approval, which is made if there is none."""
        key, now = f"held/{binding}", time()
        facts = {k: str(v) for k, v in asdict(context).items() if v is not None and k != "metadata"}
        fresh = Approval(
            id=os.urandom(6).hex(),
            verdict=verdict,
            conversation=conversation,
            context=replace(context, metadata={}, **facts),
            folder=folder,
            created=now,
            expires=now + self.ttl,
            ttl=self.ttl,
        )

        def choose(alike: list[Approval]) -> Approval:
            waiting = [a for a in alike if a.status == "pending" and a.folder == folder]
            own = [approval for approval in waiting if approval.verdict.call.id == verdict.call.id]
            if own or len(waiting) >= MAX_ALIKE:
                return (own or waiting)[-1]
            self._store.swap(f"approval/{fresh.id}", None, key.encode(), 3 * self.ttl)  # wait, yes, then no
            return fresh

        return (self._update(key, choose) or fresh).id

    def _answer(self, id: str, status: State, after: tuple[State, ...]) -> Approval:
        def answer(alike: list[Approval]) -> Approval:
            approval = _find(alike, id)
            if approval.status == status:
                return approval
            if approval.status not in after:
                raise ApprovalError(f"Approval {id} was {approval.status} already. Let the agent ask again.")
            return replace(approval, status=status, expires=time() + approval.ttl)

        before = self.get(id)
        if (answered := answer([before])) is not before:
            self._record(before, status)  # first, so that no answer takes effect without evidence
        return self._update(self._home(id), answer) or answered

    def _record(self, approval: Approval, status: str) -> None:
        answer = record.Record(record.VERSION, "answer", time(), approval.verdict.call.name, status=status)
        answer.conversation = approval.conversation and printable(approval.conversation)
        answer.approval = approval.id
        self._store.record(answer.seal)

    def _home(self, id: str) -> str:
        key = self._store.get(f"approval/{id}") if isinstance(id, str) and id.isalnum() else None
        if key is None:
            raise _unknown()
        return key.decode()

    def _update(self, key: str, change: Change) -> Approval | None:
        """Store the approval that `change` returns, in place of the one with its id."""
        while True:
            stored = self._store.get(key)
            alike = _load(stored)
            chosen = change(alike)
            if chosen is None or any(chosen is approval for approval in alike):
                return chosen
            others = [approval for approval in alike if approval.id != chosen.id]
            used = [approval for approval in others if approval.status == "used"][-MAX_ALIKE:]
            kept = [*used, *(approval for approval in others if approval.status != "used"), chosen]
            ttl = max(approval.expires for approval in kept) - time()
            new = _dump(kept) if ttl > 0 else None
            if self._store.swap(key, stored, new, ttl):
                return chosen


def _claim(call_id: str | None, folder: str, alike: list[Approval]) -> Approval | None:
    live = [a for a in alike if a.status != "used" and a.folder in (None, folder)]
    own = [approval for approval in live if call_id and approval.verdict.call.id == call_id]
    denied = [approval for approval in live if approval.status == "denied"]
    approved = [approval for approval in live if approval.status == "approved"]
    for approval in own or denied or approved:
        return replace(approval, status="used") if approval.status == "approved" else approval
    return None


def _dump(alike: list[Approval]) -> bytes:
    """Calls that differ in nothing but their ids are stored together, so that they change as one."""
    return json.dumps({"version": VERSION, "approvals": msgspec.to_builtins(alike)}).encode()


def _load(stored: bytes | None) -> list[Approval]:
    if stored is None:
        return []
    try:
        data = json.loads(stored)  # unlike msgspec, it takes the lone surrogates that a quoted page may hold
        if data["version"] != VERSION:
            raise StoreError(f"An approval has version {data['version']}, not {VERSION}. Upgrade AgentGuard.")
        approvals, now = msgspec.convert(data["approvals"], list[Approval]), time()
    except (ValueError, KeyError, TypeError):
        raise StoreError(
            "An approval in the store is damaged. Move the store aside to start afresh."
        ) from None
    return [approval for approval in approvals if approval.expires > now]


def _find(alike: list[Approval], id: str) -> Approval:
    for approval in alike:
        if approval.id == id:
            return approval
    raise _unknown()


def _unknown() -> ApprovalError:
    return ApprovalError("No approval has that id, or it has expired. See `agentguard approvals list`.")
