"""agentguard init: draft a commented policy from a schema file or from MCP servers."""

import argparse
import os
import sys
from typing import Any

from agentguard.actions.schemas import read_schemas
from agentguard.cli import common, servers
from agentguard.cli.tool_files import read_tools
from agentguard.errors import InputError, MissingExtra
from agentguard.policy.draft import draft_policy
from agentguard.report.words import count


def main(argv: list[str]) -> int:
    parser = common.parser("init")
    servers.add_servers(parser, "a JSON file of tool schemas, a URL, or after `--` a server's command")
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        default="agentguard.yaml",
        help="or - for stdout (default: %(default)s)",
    )
    options = parser.parse_args(argv)
    path = options.output
    if path != "-" and os.path.lexists(path):
        raise InputError(f"{path} exists already. Move it, or choose another file with `--output`.")
    tools = _read_tools(options, command="--" in argv)
    text = draft_policy(tools)
    if path == "-":
        sys.stdout.buffer.write(text.encode())
        return 0
    try:
        with open(path, "x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    listed = count(len(read_schemas(tools)), "tool")
    print(f"Wrote {path}, with {listed}. Read it, and set its limits.", file=sys.stderr)
    if not common.has_intent_extra():
        advice = "Or write `intent: off`. Until then, it blocks every consequential call."
        print(f"The draft turns intent on. {MissingExtra('intent')}\n{advice}", file=sys.stderr)
    return 0


def _read_tools(options: argparse.Namespace, command: bool) -> list[Any]:
    """Only what follows `--` is ever run."""
    if options.config or command or any("://" in word for word in options.words):
        if options.words[1:] and not command:
            raise InputError("Give one URL, or put `--` before a server's command.")
        return _ask_servers(options)
    return [tool for path in options.words for tool in read_tools(path)]


def _ask_servers(options: argparse.Namespace) -> list[Any]:
    import asyncio

    targets = servers.read_servers(options)
    from agentguard.firewall import Firewall
    from agentguard.integrations.mcp import Proxy

    async def ask() -> list[Any]:
        async with Proxy(Firewall(), targets) as proxy:
            return proxy.tools.definitions

    servers.log_to_stderr()
    return asyncio.run(ask())
