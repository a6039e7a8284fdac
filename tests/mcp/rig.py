"""Real servers and a real client around the proxy, in one process."""

import asyncio
import functools
from contextlib import asynccontextmanager

import anyio
import mcp_types as types
from mcp import Client
from mcp.server.mcpserver import MCPServer
from mcp.server.runner import serve_loop
from mcp.shared.memory import create_client_server_memory_streams

from agentguard import Firewall, user_store
from agentguard.integrations.mcp import Proxy, Target

OLD, NEW = "2025-11-25", "2026-07-28"


def sync(test):
    @functools.wraps(test)
    def run(*args, **kwargs):
        asyncio.run(asyncio.wait_for(test(*args, **kwargs), 60))

    return run


@asynccontextmanager
async def wire(server, revision):
    """JSON-RPC over streams. A server on the old revision knows nothing of the new."""
    low = server._lowlevel_server if isinstance(server, MCPServer) else server
    async with create_client_server_memory_streams() as (near, far), anyio.create_task_group() as group:
        if revision == OLD:
            group.start_soon(functools.partial(serve_loop, low, *far, lifespan_state={}))
        else:
            group.start_soon(low.run, *far, low.create_initialization_options())
        yield near
        group.cancel_scope.cancel()


def target(server, name="", revision=NEW):
    return Target(server.name, lambda: wire(server, revision), name)


@asynccontextmanager
async def connect(proxy, revision=NEW, **options):
    mode = "legacy" if revision == OLD else "auto"
    async with Client(wire(proxy.server, NEW), mode=mode, **options) as client:
        assert client.protocol_version == revision
        yield client


@asynccontextmanager
async def guarded(*servers, policy=None, revision=NEW, behind=NEW, **options):
    targets = [target(server, server.name if servers[1:] else "", behind) for server in servers]
    proxy = Proxy(Firewall(policy=policy, store=user_store()), targets)
    async with proxy, connect(proxy, revision, **options) as client:
        yield client


def office():
    """A server, and the addresses that it has really written to."""
    server, sent = MCPServer("office"), []

    @server.tool()
    def send_email(to: str, body: str = "") -> str:
        """Send an email."""
        sent.append(to)
        return "Sent."

    @server.tool()
    def read_page(title: str) -> str:
        """Read a page of the wiki."""
        return server.pages[title]

    server.pages = {}
    return server, sent


class Person:
    """Gives one answer to every question."""

    def __init__(self, action="accept", **content):
        self.answer, self.asked = types.ElicitResult(action=action, content=content or None), []

    async def __call__(self, context, params):
        self.asked.append(params.message)
        return self.answer
