"""Serve the proxy over stdio or streamable HTTP."""

import asyncio
import hmac
import logging
import socket

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from agentguard.errors import InputError
from agentguard.integrations.mcp.proxy import Proxy
from agentguard.integrations.mcp.stdio import stdio_streams

log = logging.getLogger("agentguard")
LOOPBACK = ("127.0.0.1", "localhost", "::1")
"""The hosts for which the SDK checks `Host` and `Origin`, so that no web page can reach the proxy."""


async def serve_stdio(proxy: Proxy) -> None:
    async with proxy, stdio_streams() as (incoming, outgoing):
        await proxy.server.run(incoming, outgoing, proxy.server.create_initialization_options())


async def serve_http(proxy: Proxy, port: int, host: str = "127.0.0.1", token: str | None = None) -> None:
    """Port 0 takes a free one. The URL is logged once the servers are connected."""
    if host not in LOOPBACK and not token:
        raise InputError("Beyond loopback, anyone could call the tools. Set AGENTGUARD_PROXY_TOKEN first.")
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, OverflowError):
        raise InputError(f"Cannot listen on {host}, port {port}. Choose another port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with listener:
        async with proxy:
            app: ASGIApp = proxy.server.streamable_http_app(host=host)
            config = uvicorn.Config(
                _require(token, app) if token else app,
                log_config=None,
                ws="none",
                timeout_graceful_shutdown=1,
            )
            log.info(
                "Serving http://%s:%d/mcp", f"[{host}]" if ":" in host else host, listener.getsockname()[1]
            )
            await _run(uvicorn.Server(config), listener)


async def _run(server: uvicorn.Server, listener: socket.socket) -> None:
    serving = asyncio.create_task(server.serve([listener]))
    try:
        await asyncio.shield(serving)
    finally:  # it cannot be cancelled cleanly, only asked to stop
        server.should_exit = True
        await serving


def _require(token: str, app: ASGIApp) -> ASGIApp:
    expected = f"Bearer {token}".encode()
    refusal = PlainTextResponse("Send the proxy's bearer token.", 401, {"WWW-Authenticate": "Bearer"})

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        given = (
            expected
            if scope["type"] == "lifespan"
            else Headers(scope=scope).get("authorization", "").encode()
        )
        await (app if hmac.compare_digest(given, expected) else refusal)(scope, receive, send)

    return guarded
