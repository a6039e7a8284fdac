"""The queue, each held call in full, and the answers to it."""

from contextlib import suppress
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Request, Response
from msgspec import to_builtins
from pydantic import BaseModel, Field

from agentguard.actuation.approvals import Approval, ApprovalError, Approvals
from agentguard.actuation.held import HeldCall, HeldCalls
from agentguard.actuation.queue import waiting
from agentguard.evidence import Store
from agentguard.evidence.ledger import read
from agentguard.service.access import reviewer_of
from agentguard.service.console.reasons import reasons, why
from agentguard.service.wire import Id, Json
from agentguard.types import Answer, Remember, Verdict

PAGE = 50
_LONGEST_LINE = 300
_MOST_NEWS = 500
_WHO = ("user", "role", "tenant", "agent", "run", "state", "target")
_ANSWER = ("status", "by", "how", "reason", "remember", "expires")


class AnswerBody(BaseModel):
    note: str = Field(default="", max_length=2000)
    remember: Remember | None = None


def add_calls(api: APIRouter, store: Store) -> None:
    approvals = Approvals(store)

    @api.get("/news")
    def news(after: Annotated[int, Query(ge=0)] = 0) -> Response:
        """Whether the queue may have changed since that record. It costs far less than the queue."""
        head = max((record.number for record in read(store.newest(1))), default=0)
        unread = head - after
        lines = store.newest(unread, head + 1) if 0 < unread <= _MOST_NEWS else []
        changed = len(lines) != unread or any(record.approval for record in read(lines))
        return Json({"head": head, "changed": changed})

    @api.get("/calls")
    def queue(words: str = "", newest: bool = False, offset: Annotated[int, Query(ge=0)] = 0) -> Response:
        page = waiting(store, limit=PAGE, offset=offset, words=words, newest=newest)
        return Json({"calls": [*map(_row, page.approvals)], "total": page.total, "size": PAGE})

    @api.get("/calls/{id}")
    def call(id: Id) -> Response:
        """A call that no longer waits, or never did, is shown from the redacted copy."""
        with suppress(ApprovalError):
            return Json(_approval(approvals.get(id)))
        if (held := HeldCalls(store).get(id)) is None:
            raise HTTPException(404, "No held call has this link. Calls are kept for 30 days.")
        return Json(_past(held))

    @api.post("/calls/{id}/{answer}")
    def answer(id: Id, answer: Literal["approve", "deny"], body: AnswerBody, request: Request) -> Response:
        given = Answer(answer == "approve", reviewer_of(request), "console", body.note.strip(), body.remember)
        return Json(_approval(approvals.answer(id, given)))

    @api.delete("/calls/{id}/answer", status_code=204)
    def withdraw(id: Id, request: Request) -> None:
        if approvals.get(id).status == "used":
            raise HTTPException(409, "The agent has run this call already.")
        approvals.forget(id, by=reviewer_of(request), how="console")


def title(verdict: Verdict) -> dict[str, str]:
    """One line for a list. A headline that names no value, as for a command, comes with the first fact."""
    words = verdict.description
    headline = words.headline if words else str(verdict.call.name)
    bare = words and words.facts and not any(text and text in headline for _, text in words.facts)
    hint = words.facts[0][1] if words and bare and ":" not in headline else ""
    return {"headline": headline[:_LONGEST_LINE], "hint": hint[:_LONGEST_LINE]}


def _row(approval: Approval) -> dict[str, Any]:
    context = approval.context
    return title(approval.verdict) | {
        "id": approval.id,
        "time": approval.created,
        "who": context.user or context.agent,
        "why": next(map(why, approval.verdict.findings), ""),
    }


def _approval(approval: Approval) -> dict[str, Any]:
    offers = [to_builtins(offer) for offer in approval.offers]
    return (
        _call(approval, approval.created, approval.context.cwd or approval.folder)
        | {name: getattr(approval, name) for name in _ANSWER}
        | {"offers": offers}
    )


def _past(held: HeldCall) -> dict[str, Any]:
    decision = held.verdict.decision
    status = "watched" if held.watched else "expired" if decision == "escalate" else decision
    return _call(held, held.time, held.context.cwd) | {"status": status, "decision": decision, "offers": []}


def _call(held: Approval | HeldCall, time: float, folder: str | None) -> dict[str, Any]:
    verdict, words = held.verdict, held.verdict.description
    return {
        "id": held.id,
        "time": time,
        "tool": verdict.call.name,
        "headline": words.headline if words else verdict.call.name,
        "request": words.request if words else "",
        # An approval from 0.1 has no wording, and must still show what it would run.
        "facts": words.facts if words else [("Call", verdict.explain())],
        "reasons": reasons(verdict),
        "codes": [finding.code for finding in verdict.findings],
        "conversation": held.conversation,
        "folder": folder,
        "who": {name: getattr(held.context, name) for name in _WHO},
    }
