"""The routes through which people answer held calls, and agents learn the answer."""

from typing import Literal

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import StreamingResponse
from msgspec import to_builtins
from pydantic import NonNegativeInt

from agentguard.actuation.approvals import Approval, ApprovalError
from agentguard.actuation.queue import waiting
from agentguard.firewall import Firewall
from agentguard.service import bodies
from agentguard.service.wire import Id, Json
from agentguard.types import Answer


def add_progress(api: APIRouter, firewall: Firewall) -> None:
    @api.get("/v1/conversations/{id}/approvals/{approval}")
    def approval_status(id: Id, approval: Id) -> bodies.Progress:
        """For the agent, which sends the same call again once it is approved."""
        found = _find(firewall, approval)
        if found.conversation != id:
            raise HTTPException(404, "This conversation has no such approval.")
        return bodies.Progress(
            id=found.id, status=found.status, reason=found.reason if found.status == "denied" else ""
        )


def add_approvers(api: APIRouter, firewall: Firewall) -> None:
    approvals = firewall.approvals

    @api.get("/v1/approvals", response_model=list[bodies.Held])
    def list_approvals(
        all: bool = False, limit: NonNegativeInt | None = None, offset: NonNegativeInt = 0
    ) -> Response:
        """The calls that wait, oldest first. Needs the approver's token."""
        page = waiting(firewall.store, limit=limit, offset=offset, answered=all)
        return Json([*map(bodies.held, page.approvals)], headers={"X-Total-Count": str(page.total)})

    @api.get("/v1/approvals/{id}", response_model=bodies.Held)
    def show_approval(id: Id) -> Response:
        """Needs the approver's token."""
        return Json(bodies.held(_find(firewall, id)))

    @api.post("/v1/approvals/{id}/{answer}", response_model=bodies.Held)
    def answer_approval(
        id: Id, answer: Literal["approve", "deny"], body: bodies.Review | None = None
    ) -> Response:
        """Needs the approver's token. An approval covers that one call, once, unless it is remembered."""
        _find(firewall, id)
        given = Answer(answer == "approve", how="service", **vars(body or bodies.Review()))
        return Json(bodies.held(approvals.answer(id, given)))

    @api.get("/v1/remembered")
    def list_remembered() -> Response:
        """The answers that stand for later calls. Needs the approver's token."""
        return Json(to_builtins(approvals.remembered()))

    @api.delete("/v1/remembered/{id}", status_code=204)
    def revoke_remembered(id: Id) -> None:
        """Needs the approver's token."""
        try:
            approvals.revoke(id, how="service")
        except ApprovalError:
            raise HTTPException(404, "No remembered answer has that id.") from None

    @api.get("/v1/ledger", response_class=StreamingResponse)
    def ledger() -> Response:
        """The hash chain, as JSON Lines. Needs the approver's token."""
        lines = (line + b"\n" for line in firewall.store.records())
        return StreamingResponse(lines, media_type="application/x-ndjson")


def _find(firewall: Firewall, id: str) -> Approval:
    try:
        return firewall.approvals.get(id)
    except ApprovalError:
        raise HTTPException(404, "No approval has that id, or it has expired.") from None
