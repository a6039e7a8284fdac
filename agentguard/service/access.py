"""Who may call, how often and with how much. All three are settled before a body is parsed."""

import asyncio
from time import monotonic
from typing import NamedTuple

from fastapi import HTTPException, Request
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agentguard.errors import InputError
from agentguard.integrations.listening import Bearer, find_token
from agentguard.service.metrics import Metrics

_OPEN = "/health"
BODY_PATIENCE = 30.0
"""Seconds for which a body may stall."""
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


async def approver_only(request: Request) -> None:
    """On the routes themselves, since a path's spelling depends on where the app is mounted."""
    if request.scope["agentguard.role"] != "approver":
        raise HTTPException(403, "This needs the approver's token.")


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
    """Every path needs a token unless it is listed here, so a new route cannot be left open."""

    def __init__(self, app: ASGIApp, tokens: Tokens, limits: Limits, metrics: Metrics) -> None:
        self._app, self._tokens, self._limits, self._metrics = app, tokens, limits, metrics
        self._buckets = {role: _Bucket(limits.rate) for role in VARIABLES}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"].removeprefix(scope.get("root_path", "")) == _OPEN:
            return await self._app(scope, receive, send)
        if refusal := self._screen(scope):
            return await refusal(scope, receive, send)
        if not isinstance(body := await self._read(receive), bytes):
            return await body(scope, receive, send)
        waiting: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return waiting.pop() if waiting else await receive()

        return await self._app(scope, replay, send)

    def _screen(self, scope: Scope) -> JSONResponse | None:
        role = scope["agentguard.role"] = self._tokens.role(Headers(scope=scope).get("authorization", ""))
        if role is None:
            return self._refuse(401, "Send `Authorization: Bearer TOKEN`.", {"WWW-Authenticate": "Bearer"})
        if not self._buckets[role].take():
            detail = f"A token may make {self._limits.rate:g} requests a second."
            return self._refuse(429, detail, {"Retry-After": "1"})
        return None

    async def _read(self, receive: Receive) -> bytes | JSONResponse:
        """The whole body, or the refusal."""
        body = bytearray()
        while True:
            try:
                async with asyncio.timeout(BODY_PATIENCE):
                    message = await receive()
            except TimeoutError:
                return self._refuse(408, "The body did not arrive in time.", {"Connection": "close"})
            body += message.get("body", b"")
            if len(body) > self._limits.max_body:
                return self._refuse(413, f"A body may have at most {self._limits.max_body} bytes.")
            if not message.get("more_body"):
                return bytes(body)

    def _refuse(self, status: int, detail: str, headers: dict[str, str] | None = None) -> JSONResponse:
        self._metrics.refused.labels(status).inc()
        return JSONResponse({"detail": detail}, status, headers)
