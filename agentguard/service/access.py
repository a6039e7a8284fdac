"""Who may call, how often and with how much. All three are settled before a body is parsed."""

import os
from hmac import compare_digest
from time import monotonic
from typing import NamedTuple

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agentguard.errors import InputError
from agentguard.evidence.keys import make_key_file
from agentguard.files import state_folder
from agentguard.service.metrics import Metrics

MIN_TOKEN = 16
_OPEN = "/health"
_FOR_PEOPLE = ("/v1/approvals", "/v1/ledger")


class Tokens:
    def __init__(self, agent: str, approver: str) -> None:
        if not all(len(token) >= MIN_TOKEN and token.isascii() for token in (agent, approver)):
            raise InputError(
                f"A token needs at least {MIN_TOKEN} ASCII characters. Make one with `openssl rand -hex 32`."
            )
        if agent == approver:
            raise InputError("The agent could approve its own calls. Give the approver a different token.")
        self._roles = {"agent": agent.encode(), "approver": approver.encode()}

    @classmethod
    def find(cls) -> "Tokens":
        """From the environment, else from owner-only files in the state folder, made on first use."""
        return cls(_token("AGENTGUARD_TOKEN", "token"), _token("AGENTGUARD_APPROVER_TOKEN", "approver-token"))

    def role(self, authorization: str) -> str | None:
        scheme, _, token = authorization.partition(" ")
        given = token.strip().encode() if scheme.lower() == "bearer" else b""
        return next((role for role, known in self._roles.items() if compare_digest(known, given)), None)


def _token(variable: str, name: str) -> str:
    if token := os.environ.get(variable):
        return token.strip()
    path = state_folder() / name
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        make_key_file(path)
        if path.stat().st_mode & 0o077:
            raise InputError(f"Others can use the token file {path}. Run `chmod 600` on it.")
        return path.read_text(encoding="utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise InputError(f"Cannot use {path}: {error.strerror}. Set {variable} instead.") from None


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
        self._buckets = {role: _Bucket(limits.rate) for role in ("agent", "approver")}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"] == _OPEN:
            return await self._app(scope, receive, send)
        if (refusal := self._screen(scope)) is None:
            if (body := await self._read(receive)) is not None:
                waiting: list[Message] = [{"type": "http.request", "body": body}]

                async def replay() -> Message:
                    return waiting.pop() if waiting else await receive()

                return await self._app(scope, replay, send)
            refusal = self._refuse(413, f"A body may have at most {self._limits.max_body} bytes.")
        return await refusal(scope, receive, send)

    def _screen(self, scope: Scope) -> JSONResponse | None:
        role = self._tokens.role(Headers(scope=scope).get("authorization", ""))
        if role is None:
            return self._refuse(401, "Send `Authorization: Bearer TOKEN`.", {"WWW-Authenticate": "Bearer"})
        if role != "approver" and scope["path"].startswith(_FOR_PEOPLE):
            return self._refuse(403, "This needs the approver's token.")
        if not self._buckets[role].take():
            detail = f"A token may make {self._limits.rate:g} requests a second."
            return self._refuse(429, detail, {"Retry-After": "1"})
        return None

    async def _read(self, receive: Receive) -> bytes | None:
        body = bytearray()
        while len(body) <= self._limits.max_body:
            message = await receive()
            body += message.get("body", b"")
            if not message.get("more_body"):
                break
        return bytes(body) if len(body) <= self._limits.max_body else None

    def _refuse(self, status: int, detail: str, headers: dict[str, str] | None = None) -> JSONResponse:
        self._metrics.refused.labels(status).inc()
        return JSONResponse({"detail": detail}, status, headers)
