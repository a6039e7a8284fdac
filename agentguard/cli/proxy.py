"""agentguard proxy: serve MCP servers from behind the firewall."""

import argparse
import asyncio
import gc
import os
import signal
import sys
from collections.abc import Coroutine
from contextlib import suppress
from hashlib import sha256
from typing import Any

from agentguard.cli import common, servers
from agentguard.errors import InputError
from agentguard.evidence import user_store
from agentguard.firewall import Firewall
from agentguard.integrations.telemetry import export_spans
from agentguard.policy import load_policy
from agentguard.types import Context, printable


def main(argv: list[str]) -> int:
    options = _parser().parse_args(argv)
    if options.changes or options.accept:
        return _accept(options.accept) if options.accept else _show_changes()
    targets = servers.read_servers(options)
    import anyio

    from agentguard.integrations.mcp import Proxy, serve_http, serve_stdio

    servers.log_to_stderr()
    export_spans()
    firewall = _firewall(options, any(target.is_url for target in targets))
    if firewall.policy.intent != "off":
        _say(
            "The policy turns intent on, but a proxy never sees the user's words, so that layer does not read."
        )
    common.mention_unused_policy(options.policy)
    same_servers = ascii(
        (os.getcwd(), options.user, options.tenant, sorted(target.key for target in targets))
    )
    proxy = Proxy(
        firewall,
        targets,
        conversation=options.conversation,
        resume=sha256(same_servers.encode()).hexdigest()[:32],
        context=Context(user=options.user, role=options.role, tenant=options.tenant),
    )
    serving = serve_stdio(proxy) if options.http is None else serve_http(proxy, options.http, options.host)
    gc.freeze()  # so that no call waits while the collector walks all that is loaded
    anyio.run(
        _until_terminated, serving, backend_options={"use_uvloop": True}
    )  # about a tenth less CPU for a call
    return 0


def _firewall(options: argparse.Namespace, remote: bool) -> Firewall:
    policy = load_policy(options.policy, options.mode)
    if remote and not policy.workspace:
        policy = policy.without_snapshots()
    protected = [options.policy] if options.policy else []
    return Firewall(policy=policy, intent="off", store=user_store(), protected=protected)


def _parser() -> argparse.ArgumentParser:
    parser = common.parser("proxy")
    servers.add_servers(parser, "a URL, or after `--` a command and its arguments")
    common.add_policy(parser)
    parser.add_argument("--http", type=int, metavar="PORT", help="serve streamable HTTP, not stdio")
    parser.add_argument("--host", default="127.0.0.1", help="with --http (default: %(default)s)")
    parser.add_argument("--conversation", metavar="NAME", help="keep taint, approvals and budgets under it")
    servers.add_watch(parser)
    for fact in ("user", "role", "tenant"):
        parser.add_argument(f"--{fact}", metavar="NAME", help=f"the {fact}, for rules and limits")
    parser.add_argument("--changes", action="store_true", help="show changed tool definitions, and exit")
    parser.add_argument("--accept", metavar="ID", help="accept one of those changes; needs a terminal")
    return parser


async def _until_terminated(serving: Coroutine[Any, Any, None]) -> None:
    """Clients end a server with SIGTERM, which must end the servers behind it too."""
    task = asyncio.create_task(serving)
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, lambda: task.cancelling() or task.cancel())
    with suppress(asyncio.CancelledError):
        await task


def _show_changes() -> int:
    from agentguard.integrations.mcp.pins import Pins

    changes = Pins(user_store()).changes()
    for pin in changes:
        print(f"{pin.id}  {printable(pin.tool)}", *pin.difference(), "", sep="\n")
    _say("Accept one with `agentguard proxy --accept ID`." if changes else "No tool has changed.")
    return 0


def _accept(id: str) -> int:
    from agentguard.integrations.mcp.pins import Pins

    if not (sys.stdin and sys.stdin.isatty()):  # an agent's shell has pipes
        raise InputError("Only a person can accept a change. Run this yourself, in a terminal.")
    print(f"Accepted the new definition of {printable(Pins(user_store()).accept(id).tool)}.")
    return 0


def _say(text: str) -> None:
    print(f"agentguard: {text}", file=sys.stderr)
