"""Writes what happened at the boundary into the ledger."""

from time import time
from typing import Any, Literal

from agentguard.actions.understand import MAX_NAME
from agentguard.actuation.entry import ALLOW, Entry
from agentguard.evidence import Keys, Store
from agentguard.evidence.history import this_process
from agentguard.evidence.record import VERSION, Record
from agentguard.types import Status, printable

Purpose = Literal["admit", "run", "authorize"]
"""Who acts on an allow: the host, this process at once, or whoever redeems the receipt."""


class Witness:
    def __init__(self, store: Store, keys: Keys, policy: str) -> None:
        self._store, self._keys, self._policy = store, keys, policy

    def decision(self, entry: Entry, purpose: Purpose) -> None:
        verdict, context = entry.verdict, entry.context
        record = _naming(entry, "decision")
        record.policy, record.status, record.layers = self._policy, verdict.decision, verdict.layers
        record.approval, record.snapshot, record.receipt = entry.approval, verdict.snapshot_id, entry.receipt
        if verdict.findings:
            record.findings = tuple([(printable(f.layer), printable(f.code)) for f in verdict.findings])
        if context.agent is not None:
            record.agent = printable(str(context.agent))
        if context.run is not None:
            record.run = printable(str(context.run))
        if verdict.decision is not ALLOW:
            record.started = False
        elif purpose == "run":
            record.started, record.process = True, this_process()
        elif purpose == "authorize":
            record.started, record.kind = False, "receipt"
        entry.number = self._store.record(record.seal)

    def outcome(self, entry: Entry, status: Status, result: Any) -> None:
        """It repeats what names the call, so that a host's outcome can be paired with its decision."""
        record = _naming(entry, "outcome")
        record.status, record.started, record.follows = status, True, entry.number
        if status != "interrupted":
            record.result = self._keys.digest_value(result)
        self._store.record(record.seal)


def _naming(entry: Entry, kind: Literal["decision", "outcome"]) -> Record:
    """A model writes names and ids, so one that is long or unprintable is left out."""
    name, id = entry.verdict.call.name, entry.verdict.call.id
    return Record(
        VERSION,
        kind,
        time(),
        name if type(name) is str and len(name) <= MAX_NAME and name.isprintable() else None,
        id if type(id) is str and len(id) <= MAX_NAME and id.isprintable() else None,
        entry.name and printable(entry.name),
        entry.digest,
    )
