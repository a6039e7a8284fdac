"""What git could not bring back in one working tree. The user's index is copied, and never written."""

import hashlib
import os
import shutil
import stat
import threading
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from agentguard.actions.git import GitError, fields, ignored, run_git
from agentguard.actions.stamps import settled_stamp, stamp

_SUBMODULE = b"160000"
_PATH_FIELD = {b"1": 8, b"u": 10}


class GitStatus(Struct):
    """Paths are relative to the repository's folder."""

    commit: str = ""
    changed: list[bytes] = []
    missing: list[bytes] = []
    staged: dict[bytes, tuple[int, str]] = {}
    """The mode and name of each version that only the index holds."""
    others: list[bytes] = []
    """What git does not watch, ignored or not. A folder stands for all that is in it."""


class Repository:
    """It remembers the tracked names, so that only a folder that has changed is listed again."""

    def __init__(self, folder: str, copies: Path) -> None:
        self.folder, self._copies, self._lock = folder, copies, threading.Lock()
        index, self._prefix = run_git(folder, "rev-parse", "--git-path", "index", "--show-prefix").split(
            b"\n"
        )[:2]
        self._index = os.path.join(folder, os.fsdecode(index))
        self._stamp: str | None = None
        self._tracked: dict[bytes, set[bytes]] = {}
        self._listed: dict[bytes, tuple[str, list[bytes]]] = {}
        self._ignored: dict[bytes, bool] = {}

    def status(self) -> GitStatus:
        with self._lock:
            copy = self._follow_index()
            options = ("--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "-uno", "--no-renames")
            output = run_git(self.folder, "status", *options, *["--", "."] * bool(self._prefix), index=copy)
            status = GitStatus(others=self._others())
            for line in fields(output):
                self._read(line, status)
            if any(path.endswith(b".gitignore") for path in status.changed + status.missing):
                self._ignored.clear()
            return status

    def ignored(self, paths: Collection[bytes]) -> set[bytes]:
        with self._lock:
            if new := [path for path in paths if path not in self._ignored]:
                self._ignored |= dict.fromkeys(new, False) | dict.fromkeys(ignored(self.folder, new), True)
            return {path for path in paths if self._ignored[path]}

    def _read(self, line: bytes, status: GitStatus) -> None:
        if line.startswith(b"# branch.oid ") and not line.endswith(b"(initial)"):
            status.commit = line.split()[2].decode()
        elif line[:1] in _PATH_FIELD:
            kind, state, inner, _, mode, _, _, name, *_, path = line.split(b" ", _PATH_FIELD[line[:1]])
            path = path[len(self._prefix) :]
            if inner[:1] == b"N":
                (status.missing if b"D" in state and kind == b"1" else status.changed).append(path)
                if kind == b"1" and state[:1] in b"AMT" and state[1:] != b".":
                    status.staged[path] = int(mode, 8), name.decode()

    def _follow_index(self) -> Path:
        """A copy of the index that git may refresh, so that a file which was only touched is read once."""
        now = stamp(os.stat(self._index)) if os.path.exists(self._index) else ""
        name = hashlib.sha256(os.fsencode(self._index)).hexdigest()[:32]
        copy = self._copies / f"{name}-{now}"
        if now and not copy.exists():
            self._copies.mkdir(0o700, exist_ok=True)
            for old in self._copies.glob(f"{name}-*"):
                old.unlink(missing_ok=True)
            draft = self._copies / f"{name}.{os.getpid()}"
            shutil.copy2(self._index, draft)  # git compares the index's time with the files'
            draft.chmod(0o600)
            draft.replace(copy)
        if now != self._stamp:
            tracked = self._list_tracked()
            self._listed = {f: seen for f, seen in self._listed.items() if tracked.get(f) == self._tracked[f]}
            self._tracked, self._stamp, self._ignored = tracked, now, {}
        return copy

    def _list_tracked(self) -> dict[bytes, set[bytes]]:
        """The names in each folder that git watches, which leaves out submodules and assume-unchanged files."""
        tracked: dict[bytes, set[bytes]] = {b"": set()}
        for line in fields(run_git(self.folder, "ls-files", "-z", "--stage", "-v")):
            facts, _, path = line.partition(b"\t")
            folder, _, name = path.rpartition(b"/")
            if folder not in tracked:
                _add_folder(tracked, folder)
            if facts[0] == ord("H") and facts[2:8] != _SUBMODULE:
                tracked[folder].add(name)
        return tracked

    def _others(self) -> list[bytes]:
        top, others = os.fsencode(self.folder) + b"/", []
        for folder, names in self._tracked.items():
            with suppress(OSError):  # a folder that is gone shows as missing files
                status = os.lstat(top + folder)
                if not stat.S_ISDIR(status.st_mode):
                    others.append(folder)
                    continue
                seen = self._listed.get(folder)
                if seen is None or seen[0] != stamp(status):
                    settled = settled_stamp(status)
                    extra = sorted(set(os.listdir(top + folder)) - names - {b".git"})
                    seen = self._listed[folder] = settled, [os.path.join(folder, name) for name in extra]
                others += seen[1]
        return others


def _add_folder(tracked: dict[bytes, set[bytes]], folder: bytes) -> None:
    parent, _, name = folder.rpartition(b"/")
    if parent not in tracked:
        _add_folder(tracked, parent)
    tracked[parent].add(name)
    tracked[folder] = set()


@lru_cache(32)
def _known(folder: str, copies: Path, marker: object) -> Repository:
    return Repository(folder, copies)


def look(folder: str, copies: Path) -> tuple[Repository, GitStatus] | None:
    """None where git does not answer for this folder."""
    try:
        if os.path.isfile(marker := os.path.join(folder, ".git")):  # it may come to point elsewhere
            repository = _known(folder, copies, stamp(os.stat(marker)))
        else:
            repository = _known(folder, copies, None) if os.path.isdir(marker) else Repository(folder, copies)
        return repository, repository.status()
    except GitError:
        return None
