"""The time that the MCP proxy adds to a call: python -m bench.proxy_speed [--calls N] [--turn N]

One client speaks raw JSON-RPC over stdio to the same server by four routes, in turns. The proxy's own
share is its time less that of the same SDK server, client and event loop with no firewall between them.
After each reply the client lets the process come to rest, as it would while a model thinks. So work that is
left until after a reply counts as CPU time, and not in the round trip.
"""

import argparse
import json
import os
import random
import re
import statistics
import subprocess
import sys
import time
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import anyio

from bench import features
from bench.features import Case

BE = [sys.executable, "-m", "bench.proxy_speed", "--be"]
SERVER = [*BE, "server"]
PROXY = [sys.executable, "-m", "agentguard", "proxy"]
ROUTES = {
    "direct": SERVER,
    "unguarded SDK proxy": [*BE, "sdk", *SERVER],
    "unguarded FastMCP proxy": [*BE, "fastmcp"],
    "agentguard proxy": [*PROXY, "--", *SERVER],
}
CALLS = {
    "read a record": lambda n: ("get_order", {"order_id": f"A-{n}"}),
    "read a 2 KB page": lambda n: ("read_page", {"title": f"minutes {n}"}),
    "send an email": lambda n: ("send_email", {"to": f"kim{n}@example.com", "body": "The budget is ready."}),
}
FIGURES = {"median": (0, 5), "median CPU": (1, 5)}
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


async def be_features(more_tools: str) -> None:
    from mcp import types
    from mcp.server.lowlevel import Server
    from mcp.server.stdio import stdio_server

    async def listing(*_: object) -> Any:
        return types.ListToolsResult(tools=Case("", more_tools=int(more_tools)).tools)

    async def call(_: object, asked: Any) -> Any:
        return types.CallToolResult(
            content=[types.TextContent(text=features.result(asked.name, asked.arguments))]
        )

    server = Server("features", on_list_tools=listing, on_call_tool=call)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


async def be_sdk(*command: str) -> None:
    from mcp import Client, StdioServerParameters
    from mcp.server.lowlevel import Server

    from agentguard.integrations.mcp.stdio import stdio_streams

    behind = StdioServerParameters(command=command[0], args=list(command[1:]))
    async with Client(behind, cache=None, validate_tool_results=False) as client, stdio_streams() as streams:
        server = Server(
            "bare",
            on_list_tools=lambda *_: client.list_tools(),
            on_call_tool=lambda _, call: client.call_tool(call.name, call.arguments),
        )
        server.middleware.clear()
        await server.run(*streams, server.create_initialization_options())


def be_fastmcp() -> None:
    from fastmcp.client.transports import StdioTransport
    from fastmcp.server import create_proxy

    create_proxy(StdioTransport(SERVER[0], SERVER[1:])).run(show_banner=False, log_level="ERROR")


class Peer:
    def __init__(self, command: list[str], revision: str) -> None:
        quiet = {"FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_SHOW_SERVER_BANNER": "false"}
        env = os.environ | quiet | {"PYTHONPATH": str(Path(__file__).parents[1])}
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

    def ask(self, method: str, params: dict[str, Any], times: int = 1) -> list[Any]:
        """That many requests at once."""
        assert self.process.stdout
        for _ in range(times):
            self.number += 1
            self.write({"id": self.number, "method": method, "params": params | self.envelope})
        replies = (json.loads(line) for line in self.process.stdout)
        return [reply["result"] for reply in islice((reply for reply in replies if "id" in reply), times)]

    def call(self, case: Case) -> list[str | None]:
        from agentguard import user_store
        from agentguard.actuation.approvals import Approvals

        results = self.ask("tools/call", {"name": case.tool, "arguments": case.arguments}, case.parallel)
        if case.name == "approval" and (held := re.search(r"approvals approve (\w+)", str(results))):
            Approvals(user_store()).approve(held[1])
            return self.call(case._replace(name="approved"))
        return [None if result.get("isError") else result["content"][0]["text"] for result in results]


def measure(revision: str, calls: int, turn: int) -> None:
    peers = {route: Peer(command, revision) for route, command in ROUTES.items()}
    print(f"\n{revision}: ms for a call, over {calls} calls")
    print(" | ".join(["call", "figure", *peers, "own share"]))
    for label, make in CALLS.items():
        samples: dict[str, list[tuple[float, float]]] = {route: [] for route in peers}
        for start in range(-turn, calls, turn):  # the first turn warms up
            for route, peer in random.sample(list(peers.items()), len(peers)):
                spent = features.cpu(peer.process.pid)
                for name, arguments in map(make, range(start, start + turn)):
                    before, began = spent, time.perf_counter()
                    (result,) = peer.ask("tools/call", {"name": name, "arguments": arguments})
                    elapsed, spent = (time.perf_counter() - began) * 1000, features.cpu(peer.process.pid)
                    assert not result.get("isError"), result
                    samples[route] += [(elapsed, spent - before)] if start >= 0 else []
        for figure, (column, decile) in FIGURES.items():
            row = {r: statistics.quantiles([s[column] for s in samples[r]], n=10)[decile - 1] for r in peers}
            share = row["agentguard proxy"] - row["unguarded SDK proxy"]
            print(" | ".join([label, figure, *(f"{value:.2f}" for value in (*row.values(), share))]))
    for peer in peers.values():
        peer.process.communicate()


def time_features() -> None:
    print("\nms for a turn | the SDK proxy's round trip | its CPU | agentguard's round trip | its CPU")
    for more_tools in sorted({case.more_tools for case in features.CASES}):
        Path("../policy.yaml").write_text(json.dumps(Case("", more_tools=more_tools).policy))
        server = [*BE, "features", str(more_tools)]
        plain = Peer([*BE, "sdk", *server], "2026-07-28")
        ours = Peer([*PROXY, "--policy", "../policy.yaml", "--", *server], "2026-07-28")
        for case in (case for case in features.CASES if case.more_tools == more_tools):
            for title in case.titles:
                ours.call(Case("", "read_page", {"title": title}))
            # The unguarded proxy runs every call, and redacts nothing.
            bare = case._replace(
                runs=True, arguments={"title": "0"} if case.name == "redaction" else case.arguments
            )
            times = [
                features.measure(c, partial(p.call, c), p.process.pid)
                for c, p in ((bare, plain), (case, ours))
            ]
            print(case.name, *(f"{value:.2f}" for pair in times for value in pair), sep=" | ", flush=True)
        listing = Case(f"listing {len(case.tools)} tools", turns=3)
        times = [features.measure(listing, partial(list_tools, p), p.process.pid) for p in (plain, ours)]
        print(listing.name, *(f"{value:.2f}" for pair in times for value in pair), sep=" | ")
        for peer in (plain, ours):
            peer.process.communicate()


def list_tools(peer: Peer) -> list[str | None]:
    return [result["tools"][-1]["name"] for result in peer.ask("tools/list", {})]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--calls", type=int, default=160, help="of each kind by each route; 0 skips that table"
    )
    parser.add_argument("--turn", type=int, default=20, help="calls in a row by one route")
    parser.add_argument("--be", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.be:
        role, *words = options.be
        if serve := {"sdk": be_sdk, "features": be_features}.get(role):
            return anyio.run(serve, *words, backend_options={"use_uvloop": True})
        return be_server() if role == "server" else be_fastmcp()
    with features.workspace():
        for revision in ("2026-07-28", "2025-11-25") if options.calls else ():
            measure(revision, options.calls, options.turn)
        time_features()
    return print(f"\nLoad average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
