"""The files on disk that a pattern names."""

import os
import re
from fnmatch import translate

from agentguard.actions import paths
from agentguard.actions.shell.state import Shell
from agentguard.actions.shell.words import is_known

MAX_ENTRIES = 200_000
"""How many names a pattern may be matched against before its targets count as unknown."""
MAX_TARGETS = 200
"""How many matches of a pattern are checked for a read or a write. The rest are judged by name."""

PATTERN = re.compile(r"[*?]|\[.+\]")


def some_matches(shell: Shell, path: str) -> list[str]:
    if not PATTERN.search(path) or not is_known(path):
        return []
    found, own = matches(shell, path) or [], shell.workspace.protected
    rest = (
        p for p in found[MAX_TARGETS:] if p.startswith(own) or paths.is_guard_file(p) or paths.is_secret(p)
    )
    return [*found[:MAX_TARGETS], *rest]


def matches(shell: Shell, pattern: str) -> list[str] | None:
    """As a shell expands it. `**` also enters hidden folders, as `find` does. None if it is too wide."""
    if "[:" in pattern or not pattern.startswith("/"):
        return None
    found, budget, deep = ["/"], MAX_ENTRIES, False
    parts = list(filter(None, pattern.split("/")))
    for number, part in enumerate(parts, 1):
        if part == "**":
            deep = True
            continue
        if not deep and not PATTERN.search(part):
            found = [os.path.join(folder, part) for folder in found]
            continue
        hidden = deep or shell.dialect != "posix" or part.startswith(".") or "DOTGLOB" in shell.variables
        wanted = "*" if part == "*.*" and shell.dialect != "posix" else part.replace("[^", "[!")
        flags = re.IGNORECASE if deep or shell.dialect != "posix" else 0
        fits = re.compile(("" if hidden else r"(?!\.)") + translate(wanted), flags).match
        folders, found = found, []
        while folders:
            for entry in _entries(folders.pop()):
                if (budget := budget - 1) < 0:
                    return None
                if matched := fits(entry.name):
                    found.append(entry.path)
                if deep and not (matched and number == len(parts)) and entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
        deep = False
        shell.trace.spend((MAX_ENTRIES - budget) // 500)
    ending = "/" if pattern.endswith("/") else ""
    return sorted(path + ending for path in found if os.path.lexists(path + ending))


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []
