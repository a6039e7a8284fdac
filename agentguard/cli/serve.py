"""agentguard serve: the HTTP service, and the way to stop the hooks' resident."""

import argparse
import gc
import os
import signal
import sys
from typing import TYPE_CHECKING

from agentguard.cli import common, console, servers, stored
from agentguard.errors import MissingExtra

if TYPE_CHECKING:
    from agentguard.firewall import Firewall


def main(argv: list[str]) -> int:
    options = _parser().parse_args(argv)
    if options.stop:
        from agentguard.integrations.hooks.resident import stop

        print("Stopped the hooks' resident." if stop() else "No resident was running.")
        return 0
    try:
        from agentguard.actuation import webhook
        from agentguard.integrations.listening import listen, token_place
        from agentguard.integrations.telemetry import export_spans
        from agentguard.service.access import VARIABLES, Limits, Tokens
        from agentguard.service.app import create_app
    except ModuleNotFoundError as error:
        raise MissingExtra("server") from error

    limits = Limits(**{name: value for name in Limits._fields if (value := getattr(options, name))})
    tokens = Tokens.find()
    export_spans()
    firewall = _firewall(options)
    app = create_app(firewall, tokens, limits, undo=firewall.policy.snapshots.enabled)
    gc.freeze()  # so that no request waits while the collector walks all that is loaded
    listener, url = listen(options.host, options.port)
    os.environ.setdefault(webhook.CONSOLE, url)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # so that waiting messages and spans are still sent
    print(url, flush=True)
    for role, variable in VARIABLES.items():
        print(f"The {role}'s token is in {token_place(variable)}.", file=sys.stderr)
    console.run(app, app.state.sessions, listener, url)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = common.parser("serve")
    add = parser.add_argument
    add("--stop", action="store_true", help="stop the resident that the hooks started, and exit")
    add("--host", default="127.0.0.1", metavar="ADDRESS", help="default: %(default)s")
    add("--port", type=int, default=8470, help="0 takes a free one (default: %(default)s)")
    common.add_policy(parser)
    common.add_intent(parser)
    servers.add_watch(parser)
    add("--tools", metavar="FILE", help="tool schemas, as a JSON array or JSON Lines")
    add("--workspace", metavar="FOLDER", help="where the agents' shells run, if on this machine")
    stored.add_store(parser)
    add("--max-body", type=_positive, metavar="BYTES", help="for one request (default: 4 MiB)")
    add("--rate", type=_positive, metavar="N", help="requests a second for each token (default: 5000)")
    add("--ttl", type=_positive, metavar="SECONDS", help="keep an idle conversation (default: a day)")
    add("--deadline", type=_positive, default=60, metavar="SECONDS", help="block after this (default: 60)")
    return parser


def _positive(text: str) -> int:
    if not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError("give a whole number above 0")
    return int(text)


def _firewall(options: argparse.Namespace) -> "Firewall":
    from msgspec.structs import replace

    from agentguard.files import read_records
    from agentguard.firewall import Firewall
    from agentguard.policy import load_policy

    policy = load_policy(options.policy)
    if not (options.workspace or policy.workspace):  # a snapshot of our disk would not save a remote agent's
        policy = replace(policy, snapshots=replace(policy.snapshots, enabled=False))
    records = [record.read() for record in read_records(options.tools)] if options.tools else []
    return Firewall(
        [tool for record in records for tool in record.get("tools", [record])],
        policy,
        options.intent,
        workspace=options.workspace,
        deadline=options.deadline,
        store=stored.open_for_serving(options.store),
        mode=options.mode,
        protected=[options.policy] if options.policy else [],
    )
