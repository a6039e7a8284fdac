"""The time that the MCP proxy adds to a call: python bench/proxy_speed.py [--calls N] [--turn N]

One client speaks raw JSON-RPC over stdio to the same server by four routes, in turns. The proxy's own
share is its time less that of the same SDK server and client with no firewall between them.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from typing import Any

import anyio

SERVER = [sys.executable, __file__, "--be", "server"]
ROUTES = {
    "direct": SERVER,
    "unguarded SDK proxy": [sys.executable, __file__, "--be", "sdk"],
    "unguarded FastMCP proxy": [sys.executable, __file__, "--be", "fastmcp"],
    "agentguard proxy": [sys.executable, "-m", "agentguard", "proxy", "--", *SERVER],
}
CALLS = {
    "read a record": lambda n: ("get_order", {"order_id": f"A-{n}"}),
    "read a 2 KB page": lambda n: ("read_page", {"title": f"minutes {n}"}),
    "send an email": lambda n: ("send_email", {"to": f"kim{n}@example.com", "body": "The budget is ready."}),
}
FIGURES = {"median": (0, 5), "10th percentile": (0, 1), "median CPU": (1, 5)}
PAGE = "The team went over the plan for the spring release, and agreed to meet again on Tuesday. " * 23


def be_server() -> None:
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("shop", log_level="ERROR")

    @server.tool()
    async def get_order(order_id: str) -> dict[str, Any]:
        return {"id": order_id, "customer": "Kim Lee", "email": "kim@example.com", "total": 42.5}

    @server.tool()
    async def read_page(title: str) -> str:
        return f"{title}\n{PAGE}"

    @server.tool()
    async def send_email(to: str, body: str) -> str:
        return "Sent."

    server.run()


async def be_sdk() -> None:
    from mcp import Client, StdioServerParameters
    from mcp.server.lowlevel import Server

    from agentguard.integrations.mcp.stdio import stdio_streams

    behind = StdioServerParameters(command=SERVER[0], args=SERVER[1:])
    async with Client(behind, cache=None, validate_tool_results=False) as client, stdio_streams() as streams:
        server = Server("bare", on_call_tool=lambda _, call: client.call_tool(call.name, call.arguments))
        server.middleware.clear()
        await server.run(*streams, server.create_initialization_options())


def be_fastmcp() -> None:
    from fastmcp.client.transports import StdioTransport
    from fastmcp.server import create_proxy

    create_proxy(StdioTransport(SERVER[0], SERVER[1:])).run(show_banner=False, log_level="ERROR")


class Peer:
    def __init__(self, command: list[str], revision: str, home: str) -> None:
        quiet = {"FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_SHOW_SERVER_BANNER": "false"}
        env = os.environ | quiet | {"AGENTGUARD_HOME": home}
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env, bufsize=-1
        )
        self.number, self.envelope = 0, {}
        if revision == "2025-11-25":
            client = {"name": "bench", "version": "1"}
            self.ask("initialize", {"protocolVersion": revision, "capabilities": {}, "clientInfo": client})
            self.write({"method": "notifications/initialized"})
        else:
            facts = {"protocolVersion": revision, "clientCapabilities": {}}
            self.envelope = {"_meta": {f"io.modelcontextprotocol/{k}": v for k, v in facts.items()}}

    def write(self, message: dict[str, Any]) -> None:
        assert self.process.stdin
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def cpu(self) -> float:
        """Milliseconds that this one process has run for, on Linux. A busy machine changes it little."""
        return time.clock_gettime(~self.process.pid << 3 | 2) * 1000  # what clock_getcpuclockid(3) gives

    def ask(self, method: str, params: dict[str, Any]) -> float:
        assert self.process.stdout
        self.number += 1
        start = time.perf_counter()
        self.write({"id": self.number, "method": method, "params": params | self.envelope})
        while (reply := json.loads(self.process.stdout.readline())).get("id") != self.number:
            pass
        elapsed = time.perf_counter() - start
        assert not reply["result"].get("isError"), reply
        return elapsed * 1000


def measure(revision: str, calls: int, turn: int, home: str) -> None:
    peers = {route: Peer(command, revision, home) for route, command in ROUTES.items()}
    print(f"\n{revision}: ms for a call, over {calls} calls")
    print(" | ".join(["call", "figure", *peers, "own share"]))
    for label, make in CALLS.items():
        samples: dict[str, list[tuple[float, float]]] = {route: [] for route in peers}
        for start in range(-turn, calls, turn):  # the first turn warms up
            for route, peer in random.sample(list(peers.items()), len(peers)):
                for name, arguments in map(make, range(start, start + turn)):
                    before = peer.cpu()
                    elapsed = peer.ask("tools/call", {"name": name, "arguments": arguments})
                    samples[route] += [(elapsed, peer.cpu() - before)] if start >= 0 else []
        for figure, (column, decile) in FIGURES.items():
            row = {r: statistics.quantiles([s[column] for s in samples[r]], n=10)[decile - 1] for r in peers}
            share = row["agentguard proxy"] - row["unguarded SDK proxy"]
            print(" | ".join([label, figure, *(f"{value:.2f}" for value in (*row.values(), share))]))
    for peer in peers.values():
        peer.process.communicate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=300)
    parser.add_argument("--turn", type=int, default=20, help="calls in a row by one route")
    parser.add_argument("--be", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.be:
        return {"server": be_server, "sdk": lambda: anyio.run(be_sdk), "fastmcp": be_fastmcp}[options.be]()
    with tempfile.TemporaryDirectory() as home:
        for revision in ("2026-07-28", "2025-11-25"):
            measure(revision, options.calls, options.turn, home)
    return print(f"\nLoad average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
