"""The routes through which people answer held calls, and agents learn the answer."""

from typing import Literal

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import StreamingResponse
from msgspec import to_builtins
from pydantic import NonNegativeInt

from agentguard.actuation.approvals import Approval, ApprovalError, Approvals
from agentguard.actuation.queue import waiting
from agentguard.evidence import Store
from agentguard.firewall import Firewall
from agentguard.service import bodies
from agentguard.service.access import reviewer_of
from agentguard.service.reviewers import Reviewers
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
        """The calls that wait, oldest first. For reviewers."""
        page = waiting(firewall.store, limit=limit, offset=offset, answered=all)
        return Json([*map(bodies.held, page.approvals)], headers={"X-Total-Count": str(page.total)})

    @api.get("/v1/approvals/{id}", response_model=bodies.Held)
    def show_approval(id: Id) -> Response:
        """For reviewers."""
        return Json(bodies.held(_find(firewall, id)))

    @api.post("/v1/approvals/{id}/{answer}", response_model=bodies.Held)
    def answer_approval(
        id: Id, answer: Literal["approve", "deny"], request: Request, body: bodies.Review | None = None
    ) -> Response:
        """For reviewers. An approval covers that one call, once, unless it is remembered."""
        _find(firewall, id)
        said, name = body or bodies.Review(), reviewer_of(request)
        by, how = (name, "key") if name else (said.by, "service")
        given = Answer(answer == "approve", by, how, said.reason, said.remember)
        return Json(bodies.held(approvals.answer(id, given)))

    add_remembered(api, firewall.store, "/v1/remembered", "service")

    @api.get("/v1/ledger", response_class=StreamingResponse)
    def ledger() -> Response:
        """The hash chain, as JSON Lines. For reviewers."""
        lines = (line + b"\n" for line in firewall.store.records())
        return StreamingResponse(lines, media_type="application/x-ndjson")


def add_remembered(api: APIRouter, store: Store, path: str, how: str) -> None:
    approvals = Approvals(store)

    @api.get(path)
    def list_remembered() -> Response:
        """The answers that stand for later calls. For reviewers."""
        return Json(to_builtins(approvals.remembered()))

    @api.delete(path + "/{id}", status_code=204)
    def revoke_remembered(id: Id, request: Request) -> None:
        """For reviewers."""
        try:
            approvals.revoke(id, by=reviewer_of(request), how=how)
        except ApprovalError:
            raise HTTPException(404, "No remembered answer has that id.") from None


def add_reviewers(api: APIRouter, reviewers: Reviewers) -> None:
    @api.get("/v1/reviewers")
    def list_reviewers() -> list[bodies.Named]:
        """Only for the approver's token."""
        return [bodies.Named(name=reviewer.name) for reviewer in reviewers.all()]

    @api.post("/v1/reviewers", status_code=201)
    def add_reviewer(body: bodies.Named) -> bodies.Keyed:
        """Only for the approver's token. The key is not shown again."""
        return bodies.Keyed(name=body.name, key=reviewers.add(body.name))

    @api.delete("/v1/reviewers/{name:path}", status_code=204)
    def remove_reviewer(name: str) -> None:
        """Only for the approver's token."""
        if reviewers.named(name) is None:
            raise HTTPException(404, "No reviewer has that name.")
        reviewers.remove(name)


def _find(firewall: Firewall, id: str) -> Approval:
    try:
        return firewall.approvals.get(id)
    except ApprovalError:
        raise HTTPException(404, "No approval has that id, or it has expired.") from None
