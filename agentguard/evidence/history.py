"""Reads what became of each call from the ledger's records."""

import os
from collections.abc import Iterable
from functools import cache

from msgspec import Struct

from agentguard.evidence.record import Record

STATUSES = ("executed", "not_executed", "failed", "interrupted", "running", "admitted", "authorized")


class LoggedCall(Struct, gc=False):
    """`admitted` means that a host was allowed to run it, and has reported no outcome."""

    record: Record
    status: str
    outcome: Record | None = None

    @property
    def decision(self) -> str | None:
        """None where a host reported an outcome without asking first."""
        return None if self.record.kind == "outcome" else self.record.status


def history(records: Iterable[Record]) -> list[LoggedCall]:
    """One entry for each decision, oldest first."""
    calls: list[LoggedCall] = []
    started: dict[int | None, LoggedCall] = {}
    admitted: dict[object, list[LoggedCall]] = {}
    for record in records:
        name = (record.conversation, record.call_id, record.tool)
        if record.kind == "outcome":
            if record.follows:
                call = started.pop(record.follows, None)
            else:
                call = admitted[name].pop() if admitted.get(name) else None
            if call is None:
                calls.append(call := LoggedCall(record, ""))
            call.status, call.outcome = record.status, record
        elif record.kind in ("decision", "receipt"):
            calls.append(call := LoggedCall(record, _without_outcome(record)))
            if record.started:
                started[record.number] = call
            elif record.started is None:
                admitted.setdefault(name, []).append(call)
    for call in calls:
        if call.status == "interrupted" and call.outcome is None and _is_alive(call.record.process or ""):
            call.status = "running"
    return calls


def _without_outcome(record: Record) -> str:
    if record.kind == "receipt":
        return "authorized"
    return {True: "interrupted", False: "not_executed", None: "admitted"}[record.started]


@cache
def this_process() -> str:
    return f"{os.getpid()}@{os.uname().nodename}"


os.register_at_fork(after_in_child=this_process.cache_clear)


def _is_alive(process: str) -> bool:
    """Another machine's processes cannot be seen, so their unfinished calls read as interrupted."""
    pid, _, machine = process.partition("@")
    if machine != os.uname().nodename:
        return False
    try:
        os.getsid(int(pid))
    except (OSError, ValueError, OverflowError):
        return False
    return True
