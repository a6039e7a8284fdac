"""The HTTP service. It translates, and the firewall decides."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

from agentguard import __version__
from agentguard.actions.schemas import read_schemas
from agentguard.actuation.snapshots import Trash
from agentguard.conversation import Conversations
from agentguard.errors import AgentGuardError, MissingExtra
from agentguard.firewall import Firewall

try:
    from fastapi import APIRouter, Depends, FastAPI, HTTPException, Response
    from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
    from starlette.background import BackgroundTask

    from agentguard.service import bodies, console, wire
    from agentguard.service.access import APPLICATION, APPROVER, PEOPLE, Access, Limits, Tokens
    from agentguard.service.approvals import add_approvers, add_progress, add_reviewers
    from agentguard.service.decisions import add_decisions
    from agentguard.service.metrics import Metrics
    from agentguard.service.reviewers import Reviewers
    from agentguard.service.wire import Id, Json
except ModuleNotFoundError as error:
    raise MissingExtra("server") from error

__all__ = ["Limits", "Tokens", "create_app"]

THREADS, THREADS_FOR_RULES = 8, 64
"""More only wait for each other, and each slowly fills a cache of its own in `malloc`. A rule may do I/O."""
_LARGE = 16 << 10
"""Bytes. A result above this is loaded while the model reads it, and not by the next call."""


def create_app(
    firewall: Firewall, tokens: Tokens, limits: Limits | None = None, *, undo: bool = False
) -> FastAPI:
    """Replicas need the same policy, store, key and tokens. It loads the intent model, if that is on.

    With `undo`, the console can bring back files on this machine. `app.state.sessions` makes its sign-in links.
    """
    limits, metrics = limits or Limits(), Metrics()
    # Checks that wait for the intent model are read in one batch.
    threads = max(THREADS_FOR_RULES if firewall.rules else THREADS, firewall.warm())

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(threads, "agentguard"))
        yield

    app = FastAPI(
        lifespan=lifespan,
        title="AgentGuard",
        version=__version__,
        docs_url=None,  # these pages load scripts from other sites
        redoc_url=None,
        exception_handlers=wire.HANDLERS,
    )
    reviewers = Reviewers(firewall.store)
    app.add_middleware(Access, tokens=tokens, reviewers=reviewers, limits=limits, metrics=metrics)
    agents, people, owner = (
        APIRouter(route_class=wire.Route, dependencies=[Depends(only)])
        for only in (APPLICATION, PEOPLE, APPROVER)
    )
    conversations = Conversations(firewall.store, limits.ttl)
    add_decisions(agents, firewall, conversations, metrics)
    _add_conversations(agents, firewall, conversations)
    add_progress(agents, firewall)
    add_approvers(people, firewall)
    add_reviewers(owner, reviewers)
    for router in (agents, people, owner):
        app.include_router(router)
    _add_operations(app.router, firewall, metrics)
    app.state.sessions = sessions = console.Sessions(firewall.store, reviewers)
    trash, watching = Trash() if undo else None, firewall.policy.mode == "watch"
    console.mount(app, console.create_console(firewall.store, sessions, trash=trash, watching=watching))
    document = app.openapi()
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"token": []}]
    return app


def _add_conversations(api: APIRouter, firewall: Firewall, conversations: Conversations) -> None:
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
        await asyncio.to_thread(conversations.add, id, body.messages)
        return Response(status_code=204)

    @api.delete("/v1/conversations/{id}", status_code=204)
    def forget_conversation(id: Id) -> None:
        """Erase a conversation, so that your own id starts afresh. Empty the model's context too."""
        conversations.forget(id)

    @api.post("/v1/conversations/{id}/results", response_model=bodies.ResultReply)
    async def add_result(id: Id, body: bodies.ResultBody) -> Response:
        """Report what a call returned or raised, and get what the model may see."""
        body.belong_to(id)
        result = await asyncio.to_thread(
            conversations.observe, firewall, id, body.call.read(), body.result, body.error
        )
        shown = Json({"result": result})
        if len(shown.body) > _LARGE:
            shown.background = BackgroundTask(conversations.prepare, firewall, id)
        return shown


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
