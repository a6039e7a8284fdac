"""Whether an installed hook protects: its settings are whole, and its command really denies."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

from agentguard.integrations.hooks.hosts import HOSTS, TIMEOUT
from agentguard.integrations.hooks.replies import WATCHING, denial
from agentguard.integrations.hooks.setup import settings
from agentguard.integrations.hooks.setup.readiness import Unprotected
from agentguard.policy.steps import BLOCKED
from agentguard.types.steps import Risk

_FORBIDDEN = "agentguard approvals approve 0"
"""No policy can allow it, and it would do nothing if it ran. The hook only reads it."""


def installed(host: str, path: Path) -> bool:
    found = settings.read(path)
    return any(any(settings.ours(found, event)) for event in HOSTS[host].events)


def examine(host: str, path: Path, cwd: str, *, own: bool) -> None:
    """Raises unless the hook denies. `own` is false for settings that came with a workspace."""
    known, found = HOSTS[host], settings.read(path)
    hooks = {}
    for event, kind in known.events.items():
        everything = [h for g, h in settings.ours(found, event) if g.get("matcher") in (None, "", "*", ".*")]
        if not everything and kind not in ("start", "answer"):
            raise Unprotected(f"The hook does not get every {event} event.")
        hooks[kind] = (event, everything[0]) if everything else ("", {})
    event, hook = hooks["call"]
    line = str(hook["command"])
    closed = (
        known.fail_closed.items() <= hook.items() if known.fail_closed else line.endswith(settings.CLOSED)
    )
    if not closed or hook.get("async"):
        raise Unprotected("The host would run a call when the hook fails.")
    try:
        command = shlex.split(line.removesuffix(settings.CLOSED))
    except ValueError:
        raise Unprotected("The hook's command has a broken quote.") from None
    if shutil.which(command[0]) is None:
        raise Unprotected(f"The hook's program, {command[0]}, is gone.")
    plain = [*settings.program(), "hook", "--host", host]
    if not own and command not in (plain, [*plain, "--intent", "default"], [*plain, "--intent", "off"]):
        raise Unprotected("The workspace's settings name another command. If it is yours, give --project.")
    if "--watch" in command:
        raise Unprotected(f"{WATCHING} To enforce, run `agentguard install` without --watch.")
    _prove(host, event, command, cwd)


def _prove(host: str, event: str, command: list[str], cwd: str) -> None:
    """A hook that denies because it is broken proves nothing, so the reason must be the policy's."""
    fields = {"hook_event_name": event, "session_id": "doctor", "cwd": cwd, "tool_name": HOSTS[host].shell}
    payload = json.dumps(fields | {"tool_input": {"command": _FORBIDDEN}})
    try:
        ran = subprocess.run(
            command, input=payload, capture_output=True, text=True, errors="replace", timeout=TIMEOUT
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unprotected(f"The hook's program does not run ({type(error).__name__}).") from None
    if ran.returncode:
        raise Unprotected(f"The hook fails with status {ran.returncode}. {ran.stderr.strip()[-400:]}")
    if not _denies(host, ran.stdout):
        raise Unprotected("The hook did not deny a forbidden command.")


def _denies(host: str, stdout: str) -> bool:
    try:
        answer = json.loads(stdout)
    except ValueError:
        return False
    shaped = isinstance(answer, dict) and answer.keys() == denial(host, "").keys()
    return shaped and '"deny"' in stdout and BLOCKED[Risk.GUARD_TAMPER] in stdout
