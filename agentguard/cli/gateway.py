"""agentguard gateway: a guarded model endpoint."""

import argparse
import sys

from agentguard.cli import common, servers, serving, stored
from agentguard.errors import MissingExtra


def main(argv: list[str]) -> int:
    options = _parser().parse_args(argv)
    try:
        from agentguard.integrations.listening import listen
        from agentguard.integrations.telemetry import export_spans
        from agentguard.service.gateway.app import TTL, Gateway
        from agentguard.service.gateway.firewalls import Firewalls
        from agentguard.service.gateway.upstream import Upstream
    except ModuleNotFoundError as error:
        raise MissingExtra("server") from error
    from agentguard.intent import load_intent
    from agentguard.policy import load_policy

    servers.log_to_stderr()
    export_spans()
    common.mention_unused_policy(options.policy)
    upstream, policy = Upstream(options.upstream), load_policy(options.policy, options.mode)
    listener, url = listen(options.host, options.port)
    if (intent := options.intent or policy.intent) != "off":
        print("Loading the intent model.", file=sys.stderr)
    firewalls = Firewalls(
        policy,
        workspace=options.workspace,
        local=serving.is_local(listener),
        intent=intent if intent == "off" else load_intent(intent),
        deadline=options.deadline,
        store=stored.open_for_serving(options.store),
        protected=[options.policy] if options.policy else [],
    )
    app = Gateway(upstream, firewalls, options.ttl or TTL)
    serving.announce(listener, f"{url}/v1")
    doing = "Watching" if policy.mode == "watch" else "Guarding"
    print(f"{doing} {upstream.url}. See its calls with `agentguard console`.", file=sys.stderr)
    serving.run(app, listener, proxy_headers=False)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = common.parser("gateway")
    add = parser.add_argument
    add("--upstream", required=True, metavar="URL", help="the model's API, with or without its /v1")
    serving.add_address(parser, 8471)
    serving.add_firewall(parser)
    add("--ttl", type=stored.count, metavar="SECONDS", help="remember a reply (default: 30 days)")
    return parser
