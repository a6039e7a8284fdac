"""Reads what became of each call from the ledger's records."""

import os
from collections.abc import Iterable
from functools import cache

from msgspec import Struct

from agentguard.evidence.record import Record

STATUSES = ("executed", "not_executed", "failed", "interrupted", "running", "admitted", "authorized")


class Call(Struct):
    """`admitted` means that a host was allowed to run it, and has reported no outcome."""

    record: Record
    status: str
    outcome: Record | None = None

    @property
    def decision(self) -> str | None:
        """None where a host reported an outcome without asking first."""
        return None if self.record.kind == "outcome" else self.record.status


def history(records: Iterable[Record]) -> list[Call]:
    """One entry for each decision, oldest first."""
    calls: list[Call] = []
    waiting: dict[object, list[Call]] = {}
    for record in records:
        by_name = (record.conversation, record.call_id, record.tool)
        if record.kind == "outcome":
            if asked := waiting.get(record.follows or by_name):
                call = asked.pop()
                call.status, call.outcome = record.status, record
            else:
                calls.append(Call(record, record.status, record))
        elif record.kind in ("decision", "receipt"):
            calls.append(call := Call(record, _without_outcome(record)))
            if record.started is not False:
                waiting.setdefault(record.number if record.started else by_name, []).append(call)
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
