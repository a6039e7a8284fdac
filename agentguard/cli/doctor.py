"""agentguard doctor: run each installed hook on a forbidden command, and see that it denies."""

import os
from collections.abc import Iterator

from agentguard.cli import common
from agentguard.errors import AgentGuardError, MissingExtra
from agentguard.evidence import user_store
from agentguard.integrations.hooks import policies
from agentguard.integrations.hooks.events import find_root
from agentguard.integrations.hooks.hosts import INSTALLABLE
from agentguard.integrations.hooks.replies import WATCHING
from agentguard.integrations.hooks.setup import readiness, settings
from agentguard.integrations.hooks.setup.proof import examine, installed
from agentguard.integrations.hooks.setup.readiness import Unprotected
from agentguard.intent.catalog import probe_path
from agentguard.types import printable


def main(argv: list[str]) -> int:
    parser = common.parser("doctor")
    parser.add_argument(
        "--host", action="append", choices=INSTALLABLE, help="default: each one that is found"
    )
    parser.add_argument(
        "--project", action="store_true", help="run whichever hook command this workspace's settings name"
    )
    options = parser.parse_args(argv)
    cwd = os.getcwd()
    root = find_root(cwd)
    hosts = options.host or [
        host
        for host in INSTALLABLE
        if settings.locate(host).parent.is_dir() or settings.locate(host, root).is_file()
    ]
    if not hosts:
        print("not protected: no coding agent's settings were found. Run `agentguard install --host HOST`.")
    healthy = bool(hosts)
    for host in hosts:
        try:
            lines = [
                f"{host}: protected",
                *(f"  {fact}" for fact in _facts(host, root, cwd, options.project)),
            ]
        except AgentGuardError as error:
            healthy = False
            lines = [
                f"{host}: not protected",
                f"  {error}",
                f"  To install it afresh: agentguard install --host {host}",
            ]
        print(*map(printable, lines), sep="\n")
    return 0 if healthy else 1


def _facts(host: str, root: str, cwd: str, project: bool) -> Iterator[str]:
    user = settings.locate(host)
    if not (found := [path for path in settings.files(host, root) if installed(host, path)]):
        raise Unprotected(f"The hook is not in {user}.")
    for path in found:
        given = settings.installed_options(settings.read(path), host)
        own = project or path == user
        chosen = policies.choose(user_store(), root, cwd, given.get("--policy", "") if own else "")
        if chosen.policy.mode == "watch":
            raise Unprotected(f"{WATCHING} To enforce, remove `mode: watch` from {chosen.path}.")
        examine(host, path, cwd, own=own)
        yield f"The hook in {path} denied a forbidden command."
        yield f"Policy: {chosen.path or 'built-in'}. {chosen.notice}".strip()
        yield _intent(policies.reader(chosen.policy, given.get("--intent", "")))
    readiness.check(host, root, cwd)


def _intent(spec: str) -> str:
    if spec == "off":
        return "Intent is off. To turn it on, run `agentguard install --intent default`."
    if not (probe_path(spec).is_file() and common.has_intent_extra()):
        raise Unprotected(f"Intent is on but cannot load, so calls are denied. {MissingExtra('intent')}")
    return f"Intent: {spec}."
