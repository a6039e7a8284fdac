"""Serve the proxy over stdio or streamable HTTP."""

import asyncio
import logging
import socket

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from agentguard.integrations.listening import Bearer, find_token, http_server, listen, token_place
from agentguard.integrations.mcp.proxy import Proxy
from agentguard.integrations.mcp.stdio import stdio_streams

log = logging.getLogger("agentguard")
_TOKEN = "AGENTGUARD_PROXY_TOKEN"


async def serve_stdio(proxy: Proxy) -> None:
    async with proxy, stdio_streams() as (incoming, outgoing):
        await proxy.server.run(incoming, outgoing, proxy.server.create_initialization_options())


async def serve_http(proxy: Proxy, port: int, host: str = "127.0.0.1", token: str | None = None) -> None:
    """The URL is logged once the servers are connected. Left out, `token` is the user's own."""
    bearer = Bearer(token or find_token(_TOKEN))
    listener, url = listen(host, port)
    with listener:
        async with proxy:
            app = _app(proxy, host, bearer)
            server = http_server(app, log_config=None, timeout_graceful_shutdown=1)
            log.info("Serving %s/mcp", url)
            if not token:
                log.info("Clients need the bearer token in %s.", token_place(_TOKEN))
            await _run(server, listener)


async def _run(server: uvicorn.Server, listener: socket.socket) -> None:
    serving = asyncio.create_task(server.serve([listener]))
    try:
        await asyncio.shield(serving)
    finally:  # it cannot be cancelled cleanly, only asked to stop
        server.should_exit = True
        await serving


def _app(proxy: Proxy, host: str, bearer: Bearer) -> ASGIApp:
    """A token is needed on loopback too, where any user could call the tools with the owner's credentials."""
    app = proxy.server.streamable_http_app(host=host)
    refusal = PlainTextResponse("Send the proxy's bearer token.", 401, {"WWW-Authenticate": "Bearer"})

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        admitted = scope["type"] == "lifespan" or bearer.admits(Headers(scope=scope).get("authorization", ""))
        await (app if admitted else refusal)(scope, receive, send)

    return guarded
