"""agentguard gateway: a guarded model endpoint."""

import argparse
import gc
import sys

from agentguard.cli import common, servers, stored
from agentguard.errors import MissingExtra


def main(argv: list[str]) -> int:
    options = _parser().parse_args(argv)
    try:
        from agentguard.integrations.listening import LOOPBACK, http_server, listen
        from agentguard.service.gateway.app import TTL, Gateway
        from agentguard.service.gateway.firewalls import Firewalls
        from agentguard.service.gateway.upstream import Upstream
    except ModuleNotFoundError as error:
        raise MissingExtra("server") from error
    from agentguard.intent import load_intent
    from agentguard.policy import load_policy

    servers.log_to_stderr()
    upstream, policy = Upstream(options.upstream), load_policy(options.policy, options.mode)
    if (intent := options.intent or policy.intent) != "off":
        print("Loading the intent model.", file=sys.stderr)
    firewalls = Firewalls(
        policy,
        workspace=options.workspace,
        local=options.host in LOOPBACK,
        intent=intent if intent == "off" else load_intent(intent),
        deadline=options.deadline,
        store=stored.open_for_serving(options.store),
        protected=[options.policy] if options.policy else [],
    )
    app = Gateway(upstream, firewalls, options.ttl or TTL)
    gc.freeze()  # so that no request waits while the collector walks all that is loaded
    listener, url = listen(options.host, options.port)
    print(f"{url}/v1", flush=True)
    print(f"Guarding {upstream.url}. Answer held calls with `agentguard console`.", file=sys.stderr)
    if options.host not in LOOPBACK:
        print("Other machines may reach this port. Put a TLS proxy in front of it.", file=sys.stderr)
    with listener:
        quiet = {"log_level": "warning", "access_log": False}
        http_server(app, **quiet, proxy_headers=False, timeout_graceful_shutdown=10).run([listener])
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = common.parser("gateway")
    add = parser.add_argument
    add("--upstream", required=True, metavar="URL", help="the model's API, with or without its /v1")
    add("--host", default="127.0.0.1", metavar="ADDRESS", help="default: %(default)s")
    add("--port", type=int, default=8471, help="0 takes a free one (default: %(default)s)")
    common.add_policy(parser)
    common.add_intent(parser)
    servers.add_watch(parser)
    add("--workspace", metavar="FOLDER", help="where the agents' shells run, if on this machine")
    stored.add_store(parser)
    add("--ttl", type=stored.count, metavar="SECONDS", help="remember a reply (default: 30 days)")
    add("--deadline", type=stored.count, default=60, metavar="SECONDS", help="block after this (default: 60)")
    return parser
