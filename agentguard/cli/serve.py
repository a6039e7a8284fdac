"""agentguard serve: the HTTP service, and the way to stop the hooks' resident."""

import argparse
import os
import sys
from typing import TYPE_CHECKING

from agentguard.cli import common, console, serving, stored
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
    listener, url = listen(options.host, options.port)
    os.environ.setdefault(webhook.CONSOLE, url)
    serving.announce(listener, url)
    for role, variable in VARIABLES.items():
        print(f"The {role}'s token is in {token_place(variable)}.", file=sys.stderr)
    console.offer_sign_in(app.state.sessions, url)
    serving.run(app, listener)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = common.parser("serve")
    add = parser.add_argument
    add("--stop", action="store_true", help="stop the resident that the hooks started, and exit")
    serving.add_address(parser, 8470)
    serving.add_firewall(parser)
    add("--tools", metavar="FILE", help="tool schemas, as a JSON array or JSON Lines")
    add("--max-body", type=stored.count, metavar="BYTES", help="for one request (default: 4 MiB)")
    add("--rate", type=stored.count, metavar="N", help="requests a second for each token (default: 5000)")
    add("--ttl", type=stored.count, metavar="SECONDS", help="keep an idle conversation (default: a day)")
    return parser


def _firewall(options: argparse.Namespace) -> "Firewall":
    from agentguard.cli.tool_files import read_tools
    from agentguard.firewall import Firewall
    from agentguard.policy import load_policy

    common.mention_unused_policy(options.policy)
    policy = load_policy(options.policy)
    if not (options.workspace or policy.workspace):
        policy = policy.without_snapshots()
    return Firewall(
        read_tools(options.tools) if options.tools else None,
        policy,
        options.intent,
        workspace=options.workspace,
        deadline=options.deadline,
        store=stored.open_for_serving(options.store),
        mode=options.mode,
        protected=[options.policy] if options.policy else [],
    )
