"""Held calls that wait for a person. An approval covers one call, once, unless it is remembered."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from time import time
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict, replace

from agentguard.actuation.attempt import Attempt
from agentguard.actuation.binding import bindings, folder_of
from agentguard.actuation.remembered import ApprovalError, Remembered, RememberedAnswer, offers
from agentguard.errors import InputError
from agentguard.evidence import Store, documents, epoch_of, record
from agentguard.types import Action, Answer, Context, Remember, Verdict, printable

__all__ = ["Approval", "ApprovalError", "Approvals", "State"]

MAX_ALIKE = 16
"""Identical calls that may wait apart. Further ones share the last approval."""
State = Literal["pending", "approved", "denied", "used"]


class Approval(Struct, frozen=True, kw_only=True):
    """`verdict` holds the exact call, its plain wording, and its findings with their secrets redacted."""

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
    offers: tuple[RememberedAnswer, ...] = ()
    """What `remember` would keep. Empty where every such call needs a person."""
    by: str | None = None
    how: str | None = None
    reason: str = ""
    remember: Remember | None = None
    amount: str = "0"
    """What it would spend from a budget or a limit."""
    epoch: str = ""
    """The store's, when the answer was given."""

    def __repr__(self) -> str:
        return f"Approval({self.id}, {self.status}, {self.verdict.call!r})"


class Approvals:
    """Give a model no tool that reaches `approve`, `forget` or `revoke`."""

    def __init__(self, store: Store, ttl: float = 86400) -> None:
        self._store, self._remembered = store, Remembered(store)
        self.ttl = ttl
        """Seconds for which a call waits, and then for which its answer stands."""

    def pending(self) -> list[Approval]:
        return [approval for approval in self.all() if approval.status == "pending"]

    def all(self) -> list[Approval]:
        """Every approval that has not expired, oldest first."""
        found = [approval for stored in self._store.scan("held/") for approval in load(stored)]
        return sorted(found, key=lambda approval: approval.created)

    def get(self, id: str) -> Approval:
        return _find(load(self._store.get(self._home(id))), id)

    def approve(
        self,
        id: str,
        *,
        by: str | None = None,
        how: str = "api",
        reason: str = "",
        remember: Remember | None = None,
    ) -> Approval:
        """The next `admit` of that call is allowed, unless it would be blocked."""
        return self.answer(id, Answer(True, by, how, reason, remember))

    def deny(self, id: str, *, by: str | None = None, how: str = "api", reason: str = "") -> Approval:
        """That call is blocked until the answer expires, and the agent is told `reason`."""
        return self.answer(id, Answer(False, by, how, reason))

    def answer(self, id: str, answer: Answer) -> Approval:
        """A no also undoes a yes that has not been used, and what that yes remembered."""
        status: State = "approved" if answer.approved else "denied"
        before, epoch = self.get(id), epoch_of(self._store)
        _check(answer, before)
        kept = [offer for offer in before.offers if answer.approved and offer.scope == answer.remember]
        said = {"by": answer.by, "how": answer.how, "reason": answer.reason}

        def change(alike: list[Approval]) -> Approval:
            approval = _find(alike, id)
            if (approval.status, approval.epoch) == (status, epoch) and not kept:
                return approval
            if approval.status not in ("pending", "approved", status):
                raise ApprovalError(f"Approval {id} was {approval.status} already. Let the agent ask again.")
            expires, remember = time() + approval.ttl, answer.remember if kept else None
            return replace(approval, status=status, expires=expires, remember=remember, epoch=epoch, **said)

        if (answered := change([before])) is not before:  # first, so that no answer acts without evidence
            self._record(before, status, answer.by, answer.how, kept)
        answered = self._update(self._home(id), change) or answered
        if answered.remember != before.remember:
            self._revoke_all(before, answer.by, answer.how)
        for offer in kept:
            self._remembered.keep(offer, id, answer)
        return answered

    def forget(self, id: str, *, by: str | None = None, how: str = "api") -> None:
        """Drop an approval, such as a denial that the person regrets. The call is then judged afresh."""
        self._record(approval := self.get(id), "forgotten", by, how, [])
        self._revoke_all(approval, by, how)
        self._update(self._home(id), lambda alike: replace(_find(alike, id), expires=0))

    def remembered(self) -> list[RememberedAnswer]:
        """The answers that stand for later calls, oldest first."""
        return self._remembered.all()

    def revoke(self, id: str, *, by: str | None = None, how: str = "api") -> None:
        """Drop a remembered answer, given its own id."""
        self._remembered.revoke(id, by, how)

    def standing(self, attempt: Attempt, action: Action, *, use: bool = False) -> Approval | None:
        """The wait, the denial or the yes that applies to this call. With `use`, a yes becomes `used`."""

        for binding in bindings(attempt, action):
            if self._store.get(key := f"held/{binding}") and (
                approval := self._update(key, partial(_standing, attempt, use, epoch_of(self._store)))
            ):
                return approval
        return None

    def use(self, id: str, answer: Answer) -> Approval:
        """Note a yes that a host has acted on already."""

        def change(alike: list[Approval]) -> Approval:
            if (approval := _find(alike, id)).status == "used":
                raise ApprovalError(f"Approval {id} was used already.")
            return replace(approval, status="used", by=answer.by, how=answer.how)

        approval = self._update(self._home(id), change) or self.get(id)
        self._record(approval, "approved", answer.by, answer.how, [])
        return approval

    def hold(self, attempt: Attempt, action: Action) -> Approval:
        """This call's pending approval, which is made if there is none."""
        key, now, verdict = f"held/{bindings(attempt, action)[0]}", time(), attempt.verdict.described()
        pairs = zip(attempt.verdict.findings, verdict.findings, strict=True)
        fresh = Approval(
            id=os.urandom(6).hex(),
            verdict=verdict,
            conversation=attempt.name,
            context=storable(attempt.context),
            folder=folder_of(attempt, action),
            created=now,
            expires=now + self.ttl,
            ttl=self.ttl,
            offers=tuple(
                each for raw, shown in pairs for each in offers(attempt, action, raw, shown.value or "")
            ),
            amount=str(attempt.amount),
        )

        def choose(alike: list[Approval]) -> Approval:
            waiting = [a for a in alike if a.status == "pending" and a.folder == fresh.folder]
            own = [approval for approval in waiting if approval.verdict.call.id == verdict.call.id]
            if own or len(waiting) >= MAX_ALIKE:
                return (own or waiting)[-1]
            self._store.swap(f"approval/{fresh.id}", None, key.encode(), 3 * self.ttl)  # wait, yes, then no
            return fresh

        attempt.verdict = verdict
        return self._update(key, choose) or fresh

    def _revoke_all(self, approval: Approval, by: str | None, how: str) -> None:
        for offer in approval.offers if approval.remember else ():
            with suppress(ApprovalError):
                if self._remembered.get(offer.id).approval == approval.id:
                    self.revoke(offer.id, by=by, how=how)

    def _record(
        self, approval: Approval, status: str, by: str | None, how: str, kept: list[RememberedAnswer]
    ) -> None:
        answer = record.Record(record.VERSION, "answer", time(), approval.verdict.call.name, status=status)
        answer.conversation = approval.conversation and printable(approval.conversation)
        answer.approval, answer.by, answer.how = approval.id, by and printable(by), printable(how)
        answer.remember, answer.remembered = kept[0].scope if kept else None, tuple(o.id for o in kept)
        self._store.record(answer.seal)

    def _home(self, id: str) -> str:
        key = self._store.get(f"approval/{id}") if isinstance(id, str) and id.isalnum() else None
        if key is None:
            raise _unknown()
        return key.decode()

    def _update(self, key: str, change: Callable[[list[Approval]], Approval | None]) -> Approval | None:
        """Store the approval that `change` returns, in place of the one with its id."""
        while True:
            stored = self._store.get(key)
            alike = load(stored)
            chosen = change(alike)
            if chosen is None or any(chosen is approval for approval in alike):
                return chosen
            others = [approval for approval in alike if approval.id != chosen.id]
            used = [approval for approval in others if approval.status == "used"][-MAX_ALIKE:]
            kept = [*used, *(approval for approval in others if approval.status != "used"), chosen]
            ttl = max(approval.expires for approval in kept) - time()
            if self._store.swap(key, stored, documents.dump(kept, "approvals") if ttl > 0 else None, ttl):
                return chosen


def _standing(attempt: Attempt, use: bool, epoch: str, alike: list[Approval]) -> Approval | None:
    call_id = attempt.verdict.call.id
    live = [a for a in alike if a.status != "used" and a.folder in (None, attempt.workspace.cwd)]
    own = [approval for approval in live if call_id and approval.verdict.call.id == call_id]
    answered = sorted((a for a in live if a.status != "pending"), key=lambda a: a.status != "denied")
    approval = next(iter(own or answered), None)
    if approval is None or approval.status != "approved":
        return approval
    if approval.epoch != epoch:  # the store may have forgotten that it was used
        return replace(approval, status="pending")
    return replace(approval, status="used") if use else approval


def storable(context: Context) -> Context:
    """The context as text, without its metadata, which may hold anything."""
    facts = {name: str(value) for name, value in asdict(context).items() if value is not None}
    return replace(context, **{**facts, "metadata": {}})


def load(stored: bytes | None) -> list[Approval]:
    """Calls that differ in nothing but their ids are stored together, so that they change as one."""
    alike = [] if stored is None else documents.load(stored, list[Approval], "approvals")
    return [approval for approval in alike if approval.expires > time()]


def _check(answer: Answer, approval: Approval) -> None:
    if answer.remember not in (None, "conversation", "always"):
        raise InputError('`remember` is "conversation", "always" or None.')
    if not all(isinstance(text, str) for text in (answer.by or "", answer.how, answer.reason)):
        raise InputError("`by`, `how` and `reason` are text.")
    if answer.by and answer.by == approval.context.agent:
        raise ApprovalError("An agent cannot answer its own question. A person must.")


def _find(alike: list[Approval], id: str) -> Approval:
    for approval in alike:
        if approval.id == id:
            return approval
    raise _unknown()


def _unknown() -> ApprovalError:
    return ApprovalError("No approval has that id, or it has expired. See `agentguard approvals list`.")
