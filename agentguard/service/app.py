"""The HTTP service. It translates, and the firewall decides."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter
from typing import Annotated, Any, Literal

from agentguard import __version__
from agentguard.actions.schemas import read_schemas
from agentguard.actuation.approvals import Approval, ApprovalError
from agentguard.actuation.decision import Stop
from agentguard.actuation.entry import Entry
from agentguard.conversation import Conversation, Conversations
from agentguard.errors import AgentGuardError, MissingExtra, Unreadable
from agentguard.firewall import Firewall
from agentguard.types import Context, Decision, Refused, ToolCall, Verdict

try:
    from fastapi import APIRouter, Depends, FastAPI, HTTPException, Path, Response
    from fastapi.exceptions import RequestValidationError
    from fastapi.responses import StreamingResponse
    from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
    from starlette.background import BackgroundTask

    from agentguard.service import bodies, wire
    from agentguard.service.access import Access, Limits, Tokens, approver_only
    from agentguard.service.metrics import Metrics
    from agentguard.service.wire import Json
except ModuleNotFoundError as error:
    raise MissingExtra("server") from error

__all__ = ["Limits", "Tokens", "create_app"]

Id = Annotated[str, Path(pattern=bodies.ID)]
Step = Callable[[Firewall, ToolCall, Conversation, Context], Verdict]
InThread = Callable[..., Awaitable[Any]]
THREADS, THREADS_FOR_RULES = 8, 64
"""More only wait for each other, and each slowly fills a cache of its own in `malloc`. A rule may do I/O."""
_LARGE = 16 << 10
"""Bytes. A result above this is indexed while the model reads it, and not by the next call."""


def create_app(firewall: Firewall, tokens: Tokens, limits: Limits | None = None) -> FastAPI:
    """Replicas need the same policy, store, key and tokens. It loads the intent model, if that is on."""
    limits, metrics = limits or Limits(), Metrics()
    app = FastAPI(
        title="AgentGuard",
        version=__version__,
        docs_url=None,  # these pages load scripts from other sites
        redoc_url=None,
        exception_handlers={RequestValidationError: wire.invalid, AgentGuardError: wire.refused},
    )
    app.router.route_class = wire.Route
    app.add_middleware(Access, tokens=tokens, limits=limits, metrics=metrics)
    conversations = Conversations(firewall.store, limits.ttl)
    # Checks that wait for the intent model are read in one batch.
    pool = ThreadPoolExecutor(
        max(THREADS_FOR_RULES if firewall.rules else THREADS, firewall.warm()), "agentguard"
    )

    def in_thread(*work: Any) -> Awaitable[Any]:
        return asyncio.get_running_loop().run_in_executor(pool, *work)

    _add_decisions(app.router, firewall, conversations, metrics, in_thread)
    _add_conversations(app.router, firewall, conversations, in_thread)
    people = APIRouter(route_class=wire.Route, dependencies=[Depends(approver_only)])
    _add_approvers(people, firewall)
    app.include_router(people)
    _add_operations(app.router, firewall, metrics)
    document = app.openapi()
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"token": []}]
    return app


def _add_decisions(
    api: APIRouter, base: Firewall, conversations: Conversations, metrics: Metrics, in_thread: InThread
) -> None:
    async def decide(operation: str, id: str, body: bodies.Question, step: Step) -> Verdict:
        """A store that is down, a crash and a missed deadline all give a block."""
        body.belong_to(id)
        call, context, start = body.call.read(), body.facts(id), perf_counter()

        def work() -> Verdict:
            firewall, conversation = conversations.load(base, id)
            return step(firewall, call, conversation, context)

        try:
            async with asyncio.timeout(base.deadline):
                verdict: Verdict = await in_thread(work)
        except Refused as refusal:
            verdict = refusal.verdict
        except Exception as error:
            late = Stop("deadline", f"The check took longer than {base.deadline:g} seconds.")
            entry = Entry(Verdict(Decision.BLOCK, call), None, context, id)
            if isinstance(error, Unreadable):
                error = Stop(error.code, str(error))
            entry.block(late if isinstance(error, TimeoutError) else error)
            verdict = entry.verdict
        metrics.count(operation, verdict, perf_counter() - start)
        return verdict

    @api.post("/v1/conversations/{id}/check", response_model=bodies.Answer)
    async def check(id: Id, body: bodies.Question) -> Response:
        """Judge a call, with no side effect."""
        return Json(bodies.answer(await decide("check", id, body, Firewall.check)))

    @api.post("/v1/conversations/{id}/admit", response_model=bodies.Answer)
    async def admit(id: Id, body: bodies.Question) -> Response:
        """Check, then use an approval, spend budgets and record. On allow, run the call once."""
        return Json(bodies.answer(await decide("admit", id, body, Firewall.admit)))

    @api.post("/v1/conversations/{id}/authorize", response_model=bodies.Answer)
    async def authorize(id: Id, body: bodies.Authorization) -> Response:
        """As `admit`, for a call that another process will run. On allow there is a receipt."""
        receipt = None

        def step(firewall: Firewall, call: ToolCall, conversation: Conversation, context: Context) -> Verdict:
            nonlocal receipt
            receipt = firewall.authorize(call, body.handler, conversation, context, ttl=body.ttl)
            return Verdict(Decision.ALLOW, call)

        verdict = await decide("authorize", id, body, step)
        return Json(bodies.answer(verdict, receipt if verdict.decision is Decision.ALLOW else None))

    @api.post("/v1/conversations/{id}/redeem", response_model=bodies.Answer)
    async def redeem(id: Id, body: bodies.Redemption) -> Response:
        """Spend a receipt. Only one request ever gets allow for it."""

        def step(firewall: Firewall, call: ToolCall, _: Conversation, context: Context) -> Verdict:
            return firewall.accept(body.receipt, call, body.handler, context)

        return Json(bodies.answer(await decide("redeem", id, body, step)))


def _add_conversations(
    api: APIRouter, firewall: Firewall, conversations: Conversations, in_thread: InThread
) -> None:
    @api.post("/v1/conversations", status_code=201)
    def open_conversation(body: bodies.Opening | None = None) -> bodies.Opened:
        """Start a conversation under a new id. One with an id of your own starts on first use."""
        body = body or bodies.Opening()
        read_schemas(body.tools)
        setup = body.model_dump(include={"tools", "user"}, exclude_none=True)
        return bodies.Opened(id=conversations.open(body.messages, **setup))

    @api.post("/v1/conversations/{id}/messages", status_code=204)
    async def add_messages(id: Id, body: bodies.Messages) -> Response:
        """Add the messages that are new since the last request: all of them, or none."""
        body.belong_to(id)
        await in_thread(conversations.add, id, body.messages)
        return Response(status_code=204)

    @api.delete("/v1/conversations/{id}", status_code=204)
    def forget_conversation(id: Id) -> None:
        """Erase a conversation, so that your own id starts afresh. Empty the model's context too."""
        conversations.forget(id)

    @api.post("/v1/conversations/{id}/results", response_model=bodies.Shown)
    async def add_result(id: Id, body: bodies.Report) -> Response:
        """Report what a call returned or raised, and get what the model may see."""
        body.belong_to(id)
        result = await in_thread(
            conversations.observe, firewall, id, body.call.read(), body.result, body.error
        )
        shown = Json({"result": result})
        if len(shown.body) > _LARGE:
            shown.background = BackgroundTask(conversations.prepare, firewall, id)
        return shown

    @api.get("/v1/conversations/{id}/approvals/{approval}")
    def approval_status(id: Id, approval: Id) -> bodies.Progress:
        """For the agent, which sends the same call again once it is approved."""
        found = _find(firewall, approval)
        if found.conversation != id:
            raise HTTPException(404, "This conversation has no such approval.")
        return bodies.Progress(id=found.id, status=found.status)


def _add_approvers(api: APIRouter, firewall: Firewall) -> None:
    approvals = firewall.approvals

    @api.get("/v1/approvals", response_model=list[bodies.Held])
    def list_approvals(all: bool = False) -> Response:
        """The calls that wait, oldest first. Needs the approver's token."""
        return Json([bodies.held(each) for each in (approvals.all() if all else approvals.pending())])

    @api.get("/v1/approvals/{id}", response_model=bodies.Held)
    def show_approval(id: Id) -> Response:
        """Needs the approver's token."""
        return Json(bodies.held(_find(firewall, id)))

    @api.post("/v1/approvals/{id}/{answer}", response_model=bodies.Held)
    def answer_approval(id: Id, answer: Literal["approve", "deny"]) -> Response:
        """Needs the approver's token. An approval covers that one call, once."""
        _find(firewall, id)
        return Json(bodies.held(approvals.approve(id) if answer == "approve" else approvals.deny(id)))

    @api.get("/v1/ledger", response_class=StreamingResponse)
    def ledger() -> Response:
        """The hash chain, as JSON Lines. Needs the approver's token."""
        lines = (line + b"\n" for line in firewall.store.records())
        return StreamingResponse(lines, media_type="application/x-ndjson")


def _add_operations(api: APIRouter, firewall: Firewall, metrics: Metrics) -> None:
    @api.get("/health", openapi_extra={"security": []})
    def health() -> dict[str, str]:
        """503 while the store is out of reach. It needs no token, and so says no more than that."""
        try:
            firewall.store.get("health")
        except AgentGuardError:
            raise HTTPException(503, "The store is out of reach.") from None
        return {"status": "ok"}

    @api.get("/metrics", response_class=Response)
    def prometheus() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)


def _find(firewall: Firewall, id: str) -> Approval:
    try:
        return firewall.approvals.get(id)
    except ApprovalError:
        raise HTTPException(404, "No approval has that id, or it has expired.") from None
