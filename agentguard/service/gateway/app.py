"""The gateway's routes, as an ASGI application."""

import asyncio
import re
from functools import partial
from urllib.parse import urlsplit

from starlette.types import Receive, Scope, Send

from agentguard.evidence import Keys
from agentguard.integrations import telemetry
from agentguard.integrations.listening import LOOPBACK
from agentguard.service.gateway import callers
from agentguard.service.gateway.agents import Dialect
from agentguard.service.gateway.apis.base import Api
from agentguard.service.gateway.apis.chat import ChatApi
from agentguard.service.gateway.apis.messages import MessagesApi
from agentguard.service.gateway.apis.responses import ResponsesApi
from agentguard.service.gateway.client import Client
from agentguard.service.gateway.firewalls import Firewalls
from agentguard.service.gateway.links import Links
from agentguard.service.gateway.relay import ReplyRelay, as_fault, forward
from agentguard.service.gateway.requests import MessageReader, ModelRequest
from agentguard.service.gateway.turn import GatewayTurn
from agentguard.service.gateway.upstream import Upstream
from agentguard.service.gateway.wire import Fault, unchecked

TTL = 30 * 86400
_GUARDED: dict[str, Api] = {
    "/chat/completions": ChatApi(),
    "/responses": ResponsesApi(),
    "/messages": MessagesApi(),
}
_REDACTED = {
    "/messages/count_tokens": _GUARDED["/messages"],
    "/responses/input_tokens": _GUARDED["/responses"],
    "/responses/compact": _GUARDED["/responses"],
}
"""These take a history, and return no new call."""
_HARMLESS = re.compile(
    r"GET /models(/\w[\w.:@-]*)*|POST /(embeddings|moderations|(audio|images)/\w+)"
    r"|DELETE /responses/[\w-]+|OPTIONS [\w/]+"
)
_PREFIX = re.compile(r"^(/v1)+(?=/|$)")
"""Anthropic's clients add `/v1` to the base URL and OpenAI's do not, so it may come any number of times."""
_INLINE = 1 << 16
"""Bytes of new messages that are scanned without leaving the event loop."""


class Gateway:
    """`ttl` is the seconds for which a reply is remembered."""

    def __init__(self, upstream: Upstream, firewalls: Firewalls, ttl: float = TTL) -> None:
        self._upstream, self._firewalls = upstream, firewalls
        self._links, self._keys = Links(firewalls.base.store, ttl), Keys.find()
        self._reader = MessageReader(firewalls.base.redact)
        self._watching = firewalls.base.policy.mode == "watch"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await receive()
            await send({"type": "lifespan.startup.complete"})
            await receive()
            await self._upstream.close()
            return await send({"type": "lifespan.shutdown.complete"})
        client = Client(receive, send)
        try:
            work = asyncio.create_task(self._route(scope, client, await client.body()))
            left = asyncio.create_task(client.left())
            left.add_done_callback(lambda _: work.cancel())  # which closes the upstream's connection
            try:
                await asyncio.wait([work])
            finally:
                left.cancel()
            if not work.cancelled():
                work.result()
        except Exception as error:
            fault = as_fault(error)
            if not client.started:  # otherwise the server cuts the connection
                await client.refuse(fault)
        return None

    async def _route(self, scope: Scope, client: Client, body: bytes) -> None:
        headers = {name.decode(): value.decode(errors="replace") for name, value in scope["headers"]}
        method, path = scope["method"], _PREFIX.sub("", scope["raw_path"].decode()).rstrip("/")
        query = f"?{scope['query_string'].decode()}" if scope["query_string"] else ""
        ask = partial(self._upstream.open, method, path + query, scope["headers"])
        _check_transport(scope, headers)
        if path in ("", "/health") and method in ("GET", "HEAD"):
            await client.start(200, [], 0)
            return await client.write(b"", last=True)
        try:
            if _HARMLESS.fullmatch(f"{method} {path}"):
                request = None
            else:
                request = await self._read(method, path, headers, body)
        except Fault:
            if not self._watching or ".." in scope["path"]:
                raise
            request = None
        if request is None:
            return await forward(client, await ask(body))
        turn = GatewayTurn(
            request, callers.identify(headers, request.option, self._keys), self._firewalls, self._links
        )
        if path in _REDACTED:
            await turn.prepare()
            return await forward(client, await ask(turn.body()))
        with telemetry.under(headers.get("traceparent")):
            return await ReplyRelay(client, request, turn, ask).run(self._watching)

    async def _read(self, method: str, path: str, headers: dict[str, str], body: bytes) -> ModelRequest:
        api = _GUARDED.get(path) or _REDACTED.get(path)
        if api is None or method != "POST":
            raise unchecked("This route", "Use POST /v1/chat/completions, /v1/responses or /v1/messages.")
        if headers.get("content-encoding", "identity") != "identity":
            raise Fault(415, "compressed", "A compressed request cannot be read. Turn compression off.")
        dialect = Dialect(callers.coding_agent(headers), callers.is_sub_agent(headers))
        request = ModelRequest(api, dialect, body, self._reader)
        api.check(request.option)
        if request.unread > _INLINE:
            await asyncio.to_thread(request.read)
        else:
            request.read()
        request.remember()
        return request


def _check_transport(scope: Scope, headers: dict[str, str]) -> None:
    if headers.get("upgrade", "").lower() == "websocket":
        raise Fault(426, "unchecked", "A WebSocket could return a tool call that was not checked. Use HTTP.")
    # A local model server refuses a web page by the Host header, which the gateway replaces.
    local = (scope.get("server") or ("",))[0] in LOOPBACK
    if local and "origin" in headers and urlsplit(f"//{headers.get('host', '')}").hostname not in LOOPBACK:
        raise Fault(403, "foreign_page", "A web page may reach the gateway only as localhost.")
