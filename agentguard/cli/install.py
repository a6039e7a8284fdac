"""agentguard install: add the hook to coding agents' settings, remove it, or trust a workspace's policy."""

import argparse
import json
import os
import sys

from agentguard.cli import common
from agentguard.errors import AgentGuardError, InputError
from agentguard.evidence import user_store
from agentguard.integrations.hooks import policies
from agentguard.integrations.hooks.events import find_root
from agentguard.integrations.hooks.hosts import INSTALLABLE
from agentguard.integrations.hooks.replies import WATCHING
from agentguard.integrations.hooks.setup import settings
from agentguard.intent import load_intent
from agentguard.intent.catalog import probe_path
from agentguard.policy import load_policy
from agentguard.types import printable


def main(argv: list[str]) -> int:
    options = _parser().parse_args(argv)
    root = find_root(os.getcwd())
    if options.trust:
        return _trust(root, options)
    project = root if options.project else None
    hosts = options.host or [host for host in INSTALLABLE if settings.locate(host).parent.is_dir()]
    if options.undo:
        hosts = options.host or INSTALLABLE
    elif not hosts:
        raise InputError(f"No coding agent was found. Name one with --host: {', '.join(INSTALLABLE)}.")
    given = _hook_options(options)
    paths = {host: settings.locate(host, project) for host in hosts}
    current = {host: settings.read(path) for host, path in paths.items()}  # a broken one stops them all
    undecided = [
        host for host in hosts if "--intent" not in settings.installed_options(current[host], host) | given
    ]
    reader = _default_reader(options) if undecided else {}
    for host, path in paths.items():
        extra = (reader if host in undecided else {}) | given
        if options.dry_run:
            old = current[host]
            new = settings.without_hooks(old) if options.undo else settings.with_hooks(old, host, extra)
            print(printable(f"{path} would hold:"), json.dumps(new, indent=2), sep="\n")
        elif options.undo:
            changed = settings.uninstall(user_store(), path, host)
            print(printable(f"{host}: {'removed from' if changed else 'was not in'} {path}"))
        else:
            changed = settings.install(user_store(), path, host, extra)
            print(printable(f"{host}: {'installed' if changed else 'already'} in {path}"))
    if not (options.undo or options.dry_run):
        print("Restart the agent, accept the hook if it asks, then run `agentguard doctor`.")
        if "codex" in hosts:
            print("Codex skips a new or changed hook until you trust it: start Codex, and use /hooks.")
        if options.watch:
            print(WATCHING)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = common.parser("install")
    add = parser.add_argument
    add("--host", action="append", choices=INSTALLABLE, help="default: each one that has a settings folder")
    add("--project", action="store_true", help="for this workspace only, not for all of your work")
    add("--policy", metavar="FILE", help="use this in every workspace, in place of its agentguard.yaml")
    common.add_intent(parser)
    add("--watch", action="store_true", help="enforce nothing, and record what would have been held")
    add("--trust", action="store_true", help="obey all of this workspace's agentguard.yaml, as it is now")
    add("--undo", "--uninstall", action="store_true", help="remove the hook, or with --trust, the trust")
    add("--dry-run", action="store_true", help="print the new settings, and change nothing")
    return parser


def _hook_options(options: argparse.Namespace) -> dict[str, str]:
    """Checked now, since a bad one would deny every call."""
    _fetch(policies.reader(load_policy(options.policy), options.intent), options)
    extra = {}
    if options.policy:
        extra["--policy"] = os.path.abspath(options.policy)
    if intent := options.intent:
        extra["--intent"] = os.path.abspath(intent) if os.path.isfile(intent) else intent
    return extra | ({"--watch": ""} if options.watch else {})


def _default_reader(options: argparse.Namespace) -> dict[str, str]:
    """On where the extra is installed, unless its model cannot be had."""
    if options.undo or not common.has_intent_extra():
        return {}
    try:
        _fetch("default", options)
    except (AgentGuardError, OSError) as error:
        common.complain(AgentGuardError(f"The reader stays off. {error}"))
        return {}
    return {"--intent": "default"}


def _fetch(reader: str, options: argparse.Namespace) -> None:
    """A hook has neither the time to download a model nor a place to say so."""
    if reader == "off" or options.undo:
        return
    probe_path(reader)
    if not options.dry_run:
        size = " (about 560 MB)" if reader == "default" else ""
        words = f"Loading the reader, and downloading its model{size} if this is the first time."
        print(words, "To do without, give --intent off.", file=sys.stderr)
        load_intent(reader)


def _trust(root: str, options: argparse.Namespace) -> int:
    if (path := policies.find(root, os.getcwd())) is None:
        raise InputError(f"{root} has no {policies.NAME}. Run this in the workspace that has one.")
    policy = None if options.undo else policies.read(path)
    if policy:
        _fetch(policy.intent, options)
    if not options.dry_run:
        policies.trust(user_store(), path, policy)
        print(printable(f"Trusted {path}, until it changes." if policy else f"{path} may now only tighten."))
        if policy and policy.mode == "watch":
            print(WATCHING)
    return 0
