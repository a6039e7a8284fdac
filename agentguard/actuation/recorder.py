"""Writes each decision and outcome into the ledger, and tells those who listen."""

import os
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from time import time
from typing import Any, Literal

from agentguard.actions.understand import MAX_NAME
from agentguard.actuation.attempt import ALLOW, NO_CONTEXT, Attempt, complain
from agentguard.actuation.held import TTL, HeldCall, HeldCalls
from agentguard.evidence import Keys, MemoryStore, Store
from agentguard.evidence.activity import BLOCK, Activity
from agentguard.evidence.history import this_process
from agentguard.evidence.record import VERSION, Record
from agentguard.types import Status, printable

Purpose = Literal["admit", "run", "authorize"]
"""Who acts on an allow: the host, this process at once, or whoever redeems the receipt."""
Listener = Callable[[Record, HeldCall | None], None]
"""Told of each recorded decision, in the caller's thread. It must return at once, and changes nothing."""


class Recorder:
    def __init__(self, store: Store, keys: Keys, policy: str) -> None:
        self._store, self._keys, self._policy = store, keys, policy
        self.held = HeldCalls(store)
        self.listeners: list[Listener] = []

    def decision(self, attempt: Attempt, purpose: Purpose, watched: bool) -> None:
        """A `watched` call runs, whatever its verdict says."""
        verdict, record, held = attempt.verdict, _record(attempt, "decision"), None
        record.policy, record.status, record.layers = self._policy, verdict.decision, verdict.layers
        record.approval, record.receipt = attempt.approval, attempt.receipt
        record.snapshot, record.remembered = verdict.snapshot_id, attempt.remembered
        if verdict.findings:
            record.findings = tuple([(printable(f.layer), printable(f.code)) for f in verdict.findings])
        for field in () if attempt.context is NO_CONTEXT else ("agent", "run", "user", "tenant"):
            if (value := getattr(attempt.context, field)) is not None:
                setattr(record, field, printable(str(value)))
        if verdict.decision is not ALLOW and (held := self._keep(attempt, watched)):
            record.held = held.id
        if watched:
            record.status, record.would = ALLOW, verdict.decision
        if record.status is not ALLOW:
            record.started = False
        elif purpose == "run":
            record.started, record.process = True, this_process()
        elif purpose == "authorize":
            record.started, record.kind = False, "receipt"
        if attempt.name and attempt.action and attempt.action.steps:
            self._note_project(attempt.name, attempt.workspace.root)
        attempt.number = record.number = self._write(record)
        for listener in self.listeners:
            try:
                listener(copy(record), held)
            except Exception as error:
                complain("A listener failed.", error)

    def outcome(self, attempt: Attempt, status: Status, result: Any) -> None:
        """It repeats what names the call, so that a host's outcome can be paired with its decision."""
        record = _record(attempt, "outcome")
        record.status, record.started, record.follows = status, True, attempt.number
        if status != "interrupted":
            record.result = self._keys.digest_value(result)
        self._write(record)

    def _write(self, record: Record) -> int:
        number = self._store.record(record.seal)
        if number % BLOCK == 0 and not isinstance(self._store, MemoryStore):
            with suppress(Exception):  # the first reader that needs the summary makes it
                Activity(self._store).summary(number // BLOCK - 1)
        return number

    def _note_project(self, conversation: str, root: str) -> None:
        key = _project_key(printable(conversation))
        if not isinstance(self._store, MemoryStore) and self._store.get(key) is None:
            self._store.swap(key, None, os.fsencode(root), TTL)

    def _keep(self, attempt: Attempt, watched: bool) -> HeldCall | None:
        if isinstance(self._store, MemoryStore) and not (watched or attempt.approval or self.listeners):
            return None  # a block, which nobody reviews
        try:
            return self.held.keep(attempt, watched)
        except Exception as error:
            complain("The details of a held call were not kept.", error)
            return None


def project_of(store: Store, conversation: str | None) -> str:
    """The workspace in which a conversation first used a shell or a local file."""
    return os.fsdecode(store.get(_project_key(conversation)) or b"") if conversation else ""


def _project_key(conversation: str) -> str:
    return f"project/{conversation!a}"


def _record(attempt: Attempt, kind: Literal["decision", "outcome"]) -> Record:
    """A model writes names and ids, so one that is long or unprintable is left out."""
    name, id = attempt.verdict.call.name, attempt.verdict.call.id
    return Record(
        VERSION,
        kind,
        time(),
        name if type(name) is str and len(name) <= MAX_NAME and name.isprintable() else None,
        id if type(id) is str and len(id) <= MAX_NAME and id.isprintable() else None,
        attempt.name and printable(attempt.name),
        attempt.digest,
    )
