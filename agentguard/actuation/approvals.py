"""Held calls that wait for a person. An approval covers one call, once, unless it is remembered."""

import os
from contextlib import suppress
from functools import partial
from time import time

from msgspec.structs import replace

from agentguard.actuation.attempt import Attempt
from agentguard.actuation.binding import bindings, folder_of
from agentguard.actuation.remembered import ApprovalError, Remembered, RememberedAnswer, offers
from agentguard.actuation.stored_approvals import (
    MAX_ALIKE,
    Approval,
    State,
    applying_to,
    find,
    key_of,
    load,
    storable,
    update,
)
from agentguard.errors import InputError
from agentguard.evidence import MemoryStore, Store, epoch_of, record
from agentguard.types import Action, Answer, Remember, printable

__all__ = ["Approval", "ApprovalError", "Approvals", "State"]

_IN_USE = "holding"
"""A key whose absence from a memory store spares each call the search for its approval."""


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
        return find(load(self._store.get(key_of(self._store, id))), id)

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
            approval = find(alike, id)
            if (approval.status, approval.epoch) == (status, epoch) and not kept:
                return approval
            if approval.status == "used" and kept:  # it has run, and only the remembering is new
                return replace(approval, remember=answer.remember, **said)
            if approval.status not in ("pending", "approved", status):
                raise ApprovalError(f"Approval {id} was {approval.status} already. Let the agent ask again.")
            expires, remember = time() + approval.ttl, answer.remember if kept else None
            return replace(approval, status=status, expires=expires, remember=remember, epoch=epoch, **said)

        if (answered := change([before])) is not before:  # first, so that no answer acts without evidence
            self._record(before, status, answer.by, answer.how, kept)
        answered = update(self._store, key_of(self._store, id), change) or answered
        if answered.remember != before.remember:
            self._revoke_all(before, answer.by, answer.how)
        for offer in kept:
            self._remembered.keep(offer, id, answer)
        return answered

    def forget(self, id: str, *, by: str | None = None, how: str = "api") -> None:
        """Drop an approval, such as a denial that the person regrets. The call is then judged afresh."""
        self._record(approval := self.get(id), "forgotten", by, how, [])
        self._revoke_all(approval, by, how)
        update(self._store, key_of(self._store, id), lambda alike: replace(find(alike, id), expires=0))

    def remembered(self) -> list[RememberedAnswer]:
        """The answers that stand for later calls, oldest first."""
        return self._remembered.all()

    def revoke(self, id: str, *, by: str | None = None, how: str = "api") -> None:
        """Drop a remembered answer, given its own id."""
        self._remembered.revoke(id, by, how)

    def applying_to(self, attempt: Attempt, action: Action, *, use: bool = False) -> Approval | None:
        """The wait, the denial or the yes that applies to this call. With `use`, a yes becomes `used`."""

        if type(self._store) is MemoryStore and self._store.get(_IN_USE) is None:
            return None
        for binding in bindings(attempt, action):
            if self._store.get(key := f"held/{binding}") and (
                approval := update(self._store, key, partial(applying_to, attempt, use, self._store))
            ):
                return approval
        return None

    def use(self, id: str, answer: Answer) -> Approval:
        """Note a yes that a host has acted on already."""

        def change(alike: list[Approval]) -> Approval:
            if (approval := find(alike, id)).status == "used":
                raise ApprovalError(f"Approval {id} was used already.")
            return replace(approval, status="used", by=answer.by, how=answer.how)

        approval = update(self._store, key_of(self._store, id), change) or self.get(id)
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

        if type(self._store) is MemoryStore:
            self._store.swap(_IN_USE, None, b"1", float("inf"))
        attempt.verdict = verdict
        return update(self._store, key, choose) or fresh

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


def _check(answer: Answer, approval: Approval) -> None:
    if answer.remember not in (None, "conversation", "always"):
        raise InputError('`remember` is "conversation", "always" or None.')
    if not all(isinstance(text, str) for text in (answer.by or "", answer.how, answer.reason)):
        raise InputError("`by`, `how` and `reason` are text.")
    if answer.by and answer.by == approval.context.agent:
        raise ApprovalError("An agent cannot answer its own question. A person must.")
