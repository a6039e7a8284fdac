"""Who may call, how often and with how much. All three are settled before a body is parsed."""

import asyncio
from time import monotonic
from typing import NamedTuple

from fastapi import Request
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from agentguard.errors import InputError
from agentguard.evidence import StoreError
from agentguard.integrations import telemetry
from agentguard.integrations.listening import Bearer, find_token
from agentguard.service.metrics import Metrics
from agentguard.service.receiving import whole_body
from agentguard.service.reviewers import PREFIX, Reviewers

CONSOLE = "/console"
_OPEN = ("/health", "/", CONSOLE)
VARIABLES = {"agent": "AGENTGUARD_TOKEN", "approver": "AGENTGUARD_APPROVER_TOKEN"}


class Tokens:
    def __init__(self, agent: str, approver: str) -> None:
        self._roles = {"agent": Bearer(agent), "approver": Bearer(approver)}
        if agent == approver:
            raise InputError("The agent could approve its own calls. Give the approver a different token.")

    @classmethod
    def find(cls) -> "Tokens":
        return cls(*map(find_token, VARIABLES.values()))

    def role(self, authorization: str) -> str | None:
        return next((role for role, token in self._roles.items() if token.admits(authorization)), None)


class Only:
    """A dependency on the routes themselves, since a path's spelling depends on where the app is mounted."""

    def __init__(self, *roles: str, needs: str) -> None:
        self._roles, self._needs = roles, needs

    async def __call__(self, request: Request) -> None:
        if request.scope["agentguard.role"] not in self._roles:
            raise HTTPException(403, f"This needs {self._needs}.")


APPLICATION = Only("agent", "approver", needs="the agent's token")
PEOPLE = Only("approver", "reviewer", needs="the approver's token or a reviewer's key")
APPROVER = Only("approver", needs="the approver's token")


def reviewer_of(request: Request) -> str | None:
    """The name behind the request's key. The shared tokens have none."""
    name: str | None = request.scope.get("agentguard.reviewer")
    return name


class Limits(NamedTuple):
    max_body: int = 4 << 20
    """Bytes in one request."""
    rate: float = 5000
    """Requests a second for each token, on each replica. One second's worth may come at once."""
    ttl: float = 86400
    """Seconds after its last message for which a conversation is kept."""


class _Bucket:
    def __init__(self, rate: float) -> None:
        self._rate, self._size = rate, max(rate, 1)
        self._left, self._at = self._size, monotonic()

    def take(self) -> bool:
        now = monotonic()
        self._left, self._at = min(self._size, self._left + (now - self._at) * self._rate), now
        if self._left < 1:
            return False
        self._left -= 1
        return True


class Access:
    """Every path needs a token unless it is listed here. The console signs people in by itself."""

    def __init__(
        self, app: ASGIApp, tokens: Tokens, reviewers: Reviewers, limits: Limits, metrics: Metrics
    ) -> None:
        self._app, self._tokens, self._reviewers = app, tokens, reviewers
        self._limits, self._metrics = limits, metrics
        self._buckets = {role: _Bucket(limits.rate) for role in (*VARIABLES, "reviewer")}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or _is_open(scope["path"].removeprefix(scope.get("root_path", ""))):
            return await self._app(scope, receive, send)
        try:
            await self._screen(scope)
            receive = await whole_body(receive, self._limits.max_body)
        except HTTPException as error:
            self._metrics.refused.labels(error.status_code).inc()
            return await refusal(error)(scope, receive, send)
        with telemetry.under(Headers(scope=scope).get("traceparent")):
            return await self._app(scope, receive, send)

    async def _screen(self, scope: Scope) -> None:
        authorization = Headers(scope=scope).get("authorization", "")
        role = self._tokens.role(authorization)
        if role is None and (name := await self._reviewer(authorization)):
            role, scope["agentguard.reviewer"] = "reviewer", name
        if role is None:
            raise HTTPException(401, "Send `Authorization: Bearer TOKEN`.", {"WWW-Authenticate": "Bearer"})
        if not self._buckets[role].take():
            detail = f"A token may make {self._limits.rate:g} requests a second."
            raise HTTPException(429, detail, {"Retry-After": "1"})
        scope["agentguard.role"] = role

    async def _reviewer(self, authorization: str) -> str | None:
        scheme, _, key = authorization.partition(" ")
        if scheme.lower() != "bearer" or not key.startswith(PREFIX):
            return None
        try:
            reviewer = await asyncio.to_thread(self._reviewers.holding, key)
        except StoreError:
            raise HTTPException(503, "The store is out of reach.") from None
        return reviewer.name if reviewer else None


def _is_open(path: str) -> bool:
    return path in _OPEN or path.startswith(f"{CONSOLE}/")


def refusal(error: HTTPException) -> JSONResponse:
    return JSONResponse({"detail": error.detail}, error.status_code, error.headers)
