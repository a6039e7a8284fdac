"""Writes what happened at the boundary into the ledger."""

from time import time
from typing import Any, Literal

from agentguard.actions.understand import MAX_NAME
from agentguard.enforcement.entry import ALLOW, Entry
from agentguard.evidence import Keys
from agentguard.evidence.history import this_process
from agentguard.evidence.ledger import Ledger
from agentguard.evidence.record import VERSION, Record
from agentguard.types import Status

Purpose = Literal["admit", "run", "authorize"]
"""Who acts on an allow: the host, this process at once, or whoever redeems the receipt."""


class Witness:
    def __init__(self, ledger: Ledger, keys: Keys, policy: str) -> None:
        self._write = ledger.write
        self._keys = keys
        self._policy = policy

    def decision(self, entry: Entry, purpose: Purpose) -> None:
        verdict, context = entry.verdict, entry.context
        allowed = verdict.decision is ALLOW
        starts = allowed and purpose == "run"
        entry.number = self._write(
            Record(
                VERSION,
                "receipt" if allowed and purpose == "authorize" else "decision",
                time(),
                _label(verdict.call.name),
                _label(verdict.call.id),
                entry.name,
                entry.digest,
                self._policy,
                verdict.decision,
                None if allowed and purpose == "admit" else starts,
                this_process() if starts else None,
                verdict.layers,
                tuple([(f.layer, f.code) for f in verdict.findings]) if verdict.findings else (),
                entry.approval,
                verdict.snapshot_id,
                entry.receipt,
                None if context.agent is None else str(context.agent),
                None if context.run is None else str(context.run),
            )
        )

    def outcome(self, entry: Entry, status: Status, result: Any) -> None:
        """It repeats what names the call, so that a host's outcome can be paired with its decision."""
        call = entry.verdict.call
        record = Record(
            VERSION, "outcome", time(), _label(call.name), _label(call.id), entry.name, entry.digest
        )
        record.status, record.started, record.follows = status, True, entry.number
        if status != "interrupted":
            record.result = self._keys.digest_value(result)
        self._write(record)


def _label(text: Any) -> str | None:
    """A model writes names and ids, so one that is long or unprintable is left out."""
    return text if type(text) is str and len(text) <= MAX_NAME and text.isprintable() else None
