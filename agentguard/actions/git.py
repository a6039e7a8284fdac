"""The one way in which AgentGuard runs git, so that a repository cannot run code in the guard."""

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path

from agentguard.actions.stamps import settled_stamp
from agentguard.errors import AgentGuardError

TIMEOUT = 20
_SETTINGS = {
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    "core.untrackedCache": "false",
    "core.quotePath": "false",
    "core.splitIndex": "false",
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
_filters: dict[str, tuple[list[str], list[str] | None, dict[str, str]]] = {}


class GitError(AgentGuardError):
    """Git is missing, was too slow, or refused."""


def run_git(root: str, *args: str, stdin: bytes = b"", index: Path | None = None) -> bytes:
    """Run a git command in `root`, with no monitor, hook, filter or pager. It writes only to a given `index`.

    Paths are literal, never patterns. Submodules are not entered: run git in each one instead.
    """
    command, *rest = args
    settings = _SETTINGS if command in _NEVER_FILTERS else _SETTINGS | _filters_off(root)
    if command in _COMPARES:
        rest[:0] = ["--ignore-submodules=dirty"]
        rest[:0] = [] if command == "status" else ["--no-ext-diff", "--no-textconv"]
    literal = [] if command == "check-ignore" else ["--literal-pathspecs"]  # it refuses the option
    own = {"GIT_INDEX_FILE": str(index), "GIT_OPTIONAL_LOCKS": "1"} if index else {}
    return _run(root, settings, own, *literal, command, *rest, stdin=stdin)


def fields(output: bytes) -> list[bytes]:
    """The items of what git prints with `-z`."""
    return output.split(b"\0")[:-1]


def ignored(root: str, paths: Iterable[bytes]) -> set[bytes]:
    """Those of the relative paths that git ignores."""
    try:
        names = b"\0".join(b"./" + path for path in paths)  # so that none is taken for a pattern's magic
        return {name[2:] for name in fields(run_git(root, "check-ignore", "-z", "--stdin", stdin=names))}
    except GitError:  # it also fails where none is ignored
        return set()


def _filters_off(root: str) -> dict[str, str]:
    """Settings that turn off every filter that git's files name. Git is asked again once one of them changes."""
    files, stamps, settings = _filters.get(root, ([], None, {}))
    if stamps == _stamps(files):
        return settings
    listed = fields(_run(root, _SETTINGS, {}, "config", "--list", "--name-only", "--show-origin", "-z"))
    origins, keys = ([*map(os.fsdecode, listed[start::2])] for start in (0, 1))
    settings = {
        key: "false" if key.endswith(".required") else "" for key in keys if key.startswith("filter.")
    }
    files = [os.path.join(root, origin[5:]) for origin in {*origins} if origin.startswith("file:")]
    files += [f"{root}/.git/config", *map(os.path.expanduser, ("~/.gitconfig", "~/.config/git/config"))]
    may_add_files = any(key.startswith(("include", "extensions.worktreeconfig")) for key in keys)
    if os.path.isdir(f"{root}/.git") and not may_add_files and "" not in (stamps := _stamps(files)):
        _filters[root] = files, stamps, settings
    return settings


def _stamps(files: list[str]) -> list[str]:
    return [settled_stamp(os.stat(file)) if os.path.exists(file) else "missing" for file in files]


def _run(root: str, settings: dict[str, str], own: dict[str, str], *args: str, stdin: bytes = b"") -> bytes:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= _ENVIRONMENT | own | {"GIT_CONFIG_COUNT": str(len(settings))}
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
            umask=0o077 if own and "status" in args else -1,
        ).stdout
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        raise GitError(
            f"Git failed ({type(error).__name__}). Check that git works in the workspace."
        ) from None
