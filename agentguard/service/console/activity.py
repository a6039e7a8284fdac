"""The ledger for people: a page of decisions, and how they run over the days."""

from collections import Counter
from contextlib import suppress
from time import time
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Response
from fastapi import Query as Parameter
from msgspec.structs import replace

from agentguard.actuation.approvals import ApprovalError, Approvals
from agentguard.actuation.held import HeldCalls
from agentguard.evidence import Store
from agentguard.evidence.activity import BLOCK, SLOT, Activity, Query
from agentguard.evidence.history import LoggedCall
from agentguard.evidence.ledger import read
from agentguard.evidence.record import Record
from agentguard.service.console.calls import PAGE, title
from agentguard.service.wire import Json

_MOST_CHOICES = 200


def _query(
    decision: str | None = None,
    would: str | None = None,
    tool: str | None = None,
    code: str | None = None,
    user: str | None = None,
    conversation: str | None = None,
    since: Annotated[float, Parameter(ge=0, allow_inf_nan=False)] = 0,
) -> Query:
    return Query(
        decision=decision,
        would=would,
        tool=tool,
        code=code,
        user=user,
        conversation=conversation,
        since=since,
    )


Filters = Annotated[Query, Depends(_query)]


def add_activity(api: APIRouter, store: Store) -> None:
    activity, held, approvals = Activity(store), HeldCalls(store), Approvals(store)

    def row(call: LoggedCall) -> dict[str, Any]:
        record = call.record
        kept = held.get(record.held) if record.held else None
        names = ("number", "time", "tool", "user", "agent", "conversation", "would")
        return {name: getattr(record, name) for name in names} | {
            "decision": call.decision,
            "outcome": call.status,
            "call": kept.id if kept else record.approval,
            "title": kept and title(kept.verdict),
            "codes": [*dict.fromkeys(code for _, code in record.findings)],
            "remembered": bool(record.remembered),
            "answer": answer(record),
        }

    def answer(record: Record) -> dict[str, str | None] | None:
        """Once an approval has expired, its answer is looked for in the records that follow the call."""
        if record.approval is None:
            return None
        with suppress(ApprovalError):
            approval = approvals.get(record.approval)
            return {"status": approval.status, "by": approval.by}
        wanted = b'"approval":"%b"' % record.approval.encode()
        lines = (line for line in store.newest(BLOCK, record.number + BLOCK // 2) if wanted in line)
        last = next(
            (each for each in read(lines) if each.kind == "answer" and each.status != "revoked"), None
        )
        return {"status": last.status, "by": last.by} if last else None

    @api.get("/activity")
    def page(query: Filters, before: Annotated[int | None, Parameter(gt=0, lt=1 << 52)] = None) -> Response:
        calls = activity.page(query, PAGE + 1, before)
        return Json({"calls": [*map(row, calls[:PAGE])], "more": len(calls) > PAGE})

    @api.get("/trends")
    def trends(query: Filters) -> Response:
        """Counts for each quarter of an hour, which the page gathers into the hours or days of its own zone.

        They come from the ledger's summaries, which do not count by person or conversation.
        """
        query = replace(query, user=None, conversation=None)
        slots: Counter[tuple[int, str]] = Counter()
        tools: Counter[str | None] = Counter()
        stopped: Counter[str | None] = Counter()
        codes: Counter[str | None] = Counter()
        watched = 0
        for kind, count in activity.kinds(query):
            slots[kind.slot * SLOT, decision := kind.would or kind.decision] += count
            tools[kind.tool] += count
            if decision != "allow":
                stopped[kind.tool] += count
                watched += count * bool(kind.would)
                for code in set(kind.codes):
                    codes[code] += count
        ranked = {"tools": tools, "stopped": stopped, "codes": codes}
        return Json(
            {
                name: [pair for pair in each.most_common(_MOST_CHOICES) if pair[0]]
                for name, each in ranked.items()
            }
            | {"slots": [(*key, count) for key, count in slots.items()], "watched": watched, "now": time()}
        )
