"""The calls in recordings, or in a store."""

from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path

from agentguard.actuation.held import HeldCall, HeldCalls
from agentguard.errors import InputError
from agentguard.evidence import Store
from agentguard.evidence.ledger import Ledger
from agentguard.evidence.record import Record
from agentguard.integrations.recordings import Judge
from agentguard.report.calls import NOT_KEPT, ReportedCall, outcome
from agentguard.report.comparing import PolicyComparison
from agentguard.types import Decision, Finding, ToolCall, Verdict


def from_recordings(
    path: str, judge: Judge, other: Judge | None, unread: Callable[[InputError], None]
) -> Iterator[ReportedCall]:
    """Each call as `judge` decides it, and as `other` does. `unread` is told of what cannot be read."""
    for result in judge.recordings(path):
        if isinstance(result, InputError):
            unread(result)
            continue
        trace, verdicts = result
        name = trace.id.removeprefix(f"{Path(path)}/")
        for verdict, compared in zip(verdicts, other.trace(trace) if other else verdicts, strict=True):
            tool, place = str(verdict.call.name), f"{name}, call {verdict.call.id or '-'}"
            call = ReportedCall(tool, outcome(verdict), place)
            if outcome(compared) != call.decision:
                call.compared = compared.described()
            if call.decision != "allow":
                call.verdict = verdict.described()
            yield call


def from_store(
    store: Store, since: float = 0, comparison: PolicyComparison | None = None
) -> Iterator[ReportedCall]:
    """Each call once, however often the agent asked again. The stopped ones come last, with their answers."""
    stopped: dict[str | int, Record] = {}
    answers: dict[str | None, str] = {}
    for record in Ledger(store):
        if record.kind == "answer" and record.status in ("approved", "denied"):
            answers[record.approval] = record.status
        elif record.kind not in ("decision", "receipt") or record.time < since:
            continue
        elif (record.would or record.status) != "allow":
            stopped.setdefault(record.approval or record.number, record)
        elif record.approval is None and (record.kind == "receipt" or record.receipt is None):
            call = _call(record)
            call.compared = comparison.allowed(call.tool) if comparison else None
            yield call
    details = HeldCalls(store)
    for record in stopped.values():
        call, held = _call(record), details.get(record.held) if record.held else None
        call.place = f"record {record.number}, {datetime.fromtimestamp(record.time):%Y-%m-%d %H:%M}"
        call.verdict, call.answer = _verdict(record, held), record.approval and answers.get(record.approval)
        if held:
            call.state = held.context.state
            call.compared = comparison.stopped(held) if comparison else None
        yield call


def _call(record: Record) -> ReportedCall:
    decision, place = record.would or record.status, f"record {record.number}"
    return ReportedCall(record.tool or "-", decision, place, time=record.time, watched=bool(record.would))


def _verdict(record: Record, held: HeldCall | None) -> Verdict:
    if held:
        return held.verdict
    findings = tuple(Finding(layer, code, NOT_KEPT) for layer, code in record.findings)
    return Verdict(Decision(record.would or record.status), ToolCall(record.tool or "-"), findings)
