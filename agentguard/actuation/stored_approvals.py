"""An approval, and how it is kept in a store."""

from collections.abc import Callable
from time import time
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict, replace

from agentguard.actuation.attempt import Attempt
from agentguard.actuation.remembered import ApprovalError, RememberedAnswer
from agentguard.evidence import Store, documents, epoch_of
from agentguard.types import Context, Remember, Verdict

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


def key_of(store: Store, id: str) -> str:
    key = store.get(f"approval/{id}") if isinstance(id, str) and id.isalnum() else None
    if key is None:
        raise _unknown()
    return key.decode()


def update(store: Store, key: str, change: Callable[[list[Approval]], Approval | None]) -> Approval | None:
    """Store the approval that `change` returns, in place of the one with its id."""
    while True:
        stored = store.get(key)
        alike = load(stored)
        chosen = change(alike)
        if chosen is None or any(chosen is approval for approval in alike):
            return chosen
        others = [approval for approval in alike if approval.id != chosen.id]
        used = [approval for approval in others if approval.status == "used"][-MAX_ALIKE:]
        kept = [*used, *(approval for approval in others if approval.status != "used"), chosen]
        ttl = max(approval.expires for approval in kept) - time()
        if store.swap(key, stored, documents.dump(kept, "approvals") if ttl > 0 else None, ttl):
            return chosen


def applying_to(attempt: Attempt, use: bool, store: Store, alike: list[Approval]) -> Approval | None:
    call_id = attempt.verdict.call.id
    live = [a for a in alike if a.status != "used" and a.folder in (None, attempt.workspace.cwd)]
    own = [approval for approval in live if call_id and approval.verdict.call.id == call_id]
    answered = sorted((a for a in live if a.status != "pending"), key=lambda a: a.status != "denied")
    approval = next(iter(own or answered), None)
    if approval is None or approval.status != "approved":
        return approval
    if approval.epoch not in ("", epoch_of(store)):  # the store may have forgotten that it was used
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


def find(alike: list[Approval], id: str) -> Approval:
    for approval in alike:
        if approval.id == id:
            return approval
    raise _unknown()


def _unknown() -> ApprovalError:
    return ApprovalError("No approval has that id, or it has expired. See `agentguard approvals list`.")
