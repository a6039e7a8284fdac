"""A server to run as a process: over stdio, or with `http` on a free loopback port, which it prints."""

import os
import socket
import sys

import uvicorn
from mcp.server.mcpserver import Context, MCPServer

server, sent = MCPServer("office", log_level="ERROR"), []


@server.tool()
def read_page(text: str, times: int = 1) -> str:
    """Read a page of the wiki."""
    return text.replace(" at ", "@") * times


@server.tool()
def send_email(to: str) -> str:
    """Send an email."""
    sent.append(to)
    return "Sent."


@server.tool()
def get_status(context: Context) -> dict[str, object]:
    request = context.request_context.request
    names = [name for name in os.environ if name.startswith(("AGENTGUARD_", "OFFICE_"))]
    return {"sent": sent, "pid": os.getpid(), "env": names, "team": request and request.headers.get("x-team")}


@server.tool()
def get_crash() -> str:
    os._exit(1)


if sys.argv[1:] == ["http"]:
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
else:
    server.run()
