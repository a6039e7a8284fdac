"""The one way in which AgentGuard runs git, so that a repository cannot run code in the guard."""

import os
import subprocess

from agentguard.errors import AgentGuardError

TIMEOUT = 20
_SETTINGS = {
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    "core.untrackedCache": "false",
    "core.quotePath": "false",
    "diff.autoRefreshIndex": "false",
    "diff.ignoreSubmodules": "dirty",  # looking inside one would use that repository's filters
    "gc.auto": "0",
    "log.showSignature": "false",
    "maintenance.auto": "false",
    "protocol.allow": "never",
    "submodule.recurse": "false",
}
_ENVIRONMENT = {
    "GIT_ALLOW_PROTOCOL": "",  # a partial clone would fetch, through a command that the repository names
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}
_COMPARES = frozenset({"status", "diff", "diff-files", "diff-index"})
_NEVER_FILTERS = frozenset({"config", "rev-parse", "ls-tree", "check-ignore"})


class GitError(AgentGuardError):
    """Git is missing, was too slow, or refused."""


def run_git(root: str, *args: str, stdin: bytes = b"") -> bytes:
    """Run a read-only git command in `root`, with no monitor, hook, filter, pager or index refresh.

    Paths are literal, never patterns. Submodules are not entered: run git in each one instead.
    """
    command, *rest = args
    settings = dict(_SETTINGS)
    if command not in _NEVER_FILTERS:
        for key in _run(root, settings, "config", "--list", "--name-only", "-z").split(b"\0"):
            if key.startswith(b"filter."):
                settings[os.fsdecode(key)] = "false" if key.endswith(b".required") else ""
    if command in _COMPARES:
        rest[:0] = ["--ignore-submodules=dirty"]
        rest[:0] = [] if command == "status" else ["--no-ext-diff", "--no-textconv"]
    literal = [] if command == "check-ignore" else ["--literal-pathspecs"]  # it refuses the option
    return _run(root, settings, *literal, command, *rest, stdin=stdin)


def _run(root: str, settings: dict[str, str], *args: str, stdin: bytes = b"") -> bytes:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= _ENVIRONMENT | {"GIT_CONFIG_COUNT": str(len(settings))}
    for number, (key, value) in enumerate(settings.items()):  # unlike `-c`, safe for a key that holds "="
        environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    try:
        return subprocess.run(
            ["git", "--no-pager", "-C", root, *args],
            env=environment,
            input=stdin,
            capture_output=True,
            timeout=TIMEOUT,
            check=True,
        ).stdout
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        raise GitError(
            f"Git failed ({type(error).__name__}). Check that git works in the workspace."
        ) from None
