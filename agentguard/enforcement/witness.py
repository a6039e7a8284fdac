"""Writes what happened at the boundary into the ledger."""

from time import time
from typing import Any

from agentguard.actions.arguments import parse_arguments
from agentguard.actions.understand import MAX_NAME
from agentguard.enforcement.entry import Entry, canonical, name_of
from agentguard.errors import Unreadable
from agentguard.evidence import Keys, Store
from agentguard.evidence.history import this_process
from agentguard.evidence.ledger import VERSION, Ledger, Record
from agentguard.types import Decision, Status, ToolCall


class Witness:
    def __init__(self, store: Store, keys: Keys, policy: str) -> None:
        self.ledger = Ledger(store)
        self._keys = keys
        self._policy = policy

    def digest_arguments(self, raw: Any) -> str | None:
        try:
            return self._keys.digest(canonical(parse_arguments(raw)))
        except Unreadable:
            return None

    def decision(self, entry: Entry, *, starts: bool = False) -> None:
        """`starts` says that this process is about to enter the handler itself."""
        verdict, context = entry.verdict, entry.context
        allowed = verdict.decision is Decision.ALLOW
        entry.number = self.ledger.write(
            Record(
                VERSION,
                "decision",
                time(),
                _label(verdict.call.name),
                _label(verdict.call.id),
                name_of(entry.conversation),
                entry.arguments,
                self._policy,
                verdict.decision,
                (starts or None) if allowed else False,
                this_process() if starts and allowed else None,
                verdict.layers,
                tuple([(f.layer, f.code) for f in verdict.findings]) if verdict.findings else (),
                entry.approval,
                verdict.snapshot_id,
                entry.receipt,
                context.agent,
                context.run,
            )
        )

    def outcome(
        self,
        call: ToolCall,
        conversation: Any,
        arguments: str | None,
        status: Status,
        result: Any,
        follows: int | None,
    ) -> None:
        self.ledger.write(
            Record(
                VERSION,
                "outcome",
                time(),
                _label(call.name),
                _label(call.id),
                name_of(conversation),
                arguments,
                self._policy,
                status,
                True,
                follows=follows,
                result=None if status is Status.INTERRUPTED else self._keys.digest_value(result),
            )
        )


def _label(text: Any) -> str | None:
    """A model writes names and ids, so one that is long or unprintable is left out."""
    return text if type(text) is str and len(text) <= MAX_NAME and text.isprintable() else None
