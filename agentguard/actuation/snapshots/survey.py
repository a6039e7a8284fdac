"""Chooses the files for one snapshot. It reads their names and sizes, never their contents."""

import os
import stat
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from agentguard.actions.git import fields, run_git
from agentguard.actions.paths import is_build_output, is_generated
from agentguard.actions.workspace import repository_of, within
from agentguard.actuation.snapshots.bundles import bundle
from agentguard.actuation.snapshots.records import SnapshotError
from agentguard.actuation.snapshots.repository import GitStatus, Repository, look
from agentguard.types import Loss

MAX_UNTRACKED, MAX_IGNORED, MAX_REPOSITORIES = 20_000, 2_000, 16


class Survey:
    """Paths are relative to the root. What is `required` must be saved, and what is `wanted` where it fits."""

    def __init__(self, root: str, trash: Path) -> None:
        self.root, self.prefix = root, os.path.join(os.fsencode(root), b"")
        self.required: dict[bytes, os.stat_result] = {}
        self.wanted: dict[bytes, os.stat_result] = {}
        self.missing: list[bytes] = []
        self.staged: dict[bytes, tuple[int, str, str]] = {}
        """The mode, git's name and the repository of each version that only git's index holds."""
        self.bundles: dict[bytes, bytes] = {}
        """Commits that are about to lose their name, each as a file that is not on disk."""
        self.commits: dict[str, str] = {}
        self.whole = False
        self._trash, self._copies = os.path.realpath(trash), trash / "indexes"
        self._looked: dict[str, tuple[Repository, GitStatus] | None] = {}
        self._covered: set[str] = set()

    def cover(self, folder: str) -> None:
        """Want all that git could not bring back in this repository, or in a folder that git does not know."""
        if folder in self._covered:
            return
        self._covered.add(folder)
        self.whole = True
        top = self._relative(folder)
        if (looked := self._look(folder)) is None:
            with suppress(OSError):
                names = islice(os.scandir(os.fsencode(folder)), MAX_UNTRACKED)
                self._spread([os.path.join(top, name.name) for name in names], MAX_UNTRACKED)
            return
        repository, status = looked
        if status.commit:
            self.commits[os.fsdecode(top)] = status.commit
        self.missing += [os.path.join(top, path) for path in status.missing]
        others = status.others[:MAX_UNTRACKED]
        ignored = repository.ignored(others)
        ours = [*status.changed, *self._in_the_way(folder, status), *(p for p in others if p not in ignored)]
        local = [p for p in others if p in ignored and not is_build_output(os.fsdecode(os.path.basename(p)))]
        self._spread([os.path.join(top, path) for path in ours], MAX_UNTRACKED)
        self._spread([os.path.join(top, path) for path in local], MAX_IGNORED, enter_repositories=False)

    def want(self, path: str) -> None:
        """Want one file that a call names."""
        with suppress(OSError):
            if not stat.S_ISDIR((status := os.lstat(path)).st_mode) and not within(path, self._trash):
                self.wanted[self._relative(path)] = status

    def require(self, loss: Loss) -> None:
        """Require all that a call is known to destroy, whatever its size."""
        path = locate(loss.path, self.root)
        if loss.scope == "commits":
            if packed := bundle(os.path.dirname(path), loss.ref):
                self.bundles[self._relative(path)] = packed
            return
        for each in [path] if loss.scope == "all" else self._discarded(path, loss.scope):
            self._require(each)

    def _look(self, folder: str) -> tuple[Repository, GitStatus] | None:
        if folder not in self._looked:
            looked = self._looked[folder] = look(folder, self._copies)
            for path, (mode, name) in looked[1].staged.items() if looked else ():
                self.staged[os.path.join(self._relative(folder), path)] = mode, name, folder
        return self._looked[folder]

    def _spread(self, paths: list[bytes], allowance: int, *, enter_repositories: bool = True) -> None:
        """Want these, then what is in them level by level. A folder past the allowance is left out whole."""
        waiting, allowance = deque(paths), allowance - len(paths)
        while waiting:
            path = waiting.popleft()
            with suppress(OSError):  # what has just gone, or cannot be read, cannot be saved
                status = os.lstat(full := self.prefix + path)
                if not stat.S_ISDIR(status.st_mode):
                    self.wanted[path] = status
                elif os.path.lexists(full + b"/.git"):
                    if (
                        enter_repositories
                        and len(self._covered) < MAX_REPOSITORIES
                        and not _is_worktree(full)
                    ):
                        self.cover(os.fsdecode(full))
                elif not self._is_nobodys_work(os.fsdecode(full)):
                    self.wanted[path] = status
                    with os.scandir(full) as entries:
                        names = [entry.name for entry in islice(entries, max(allowance, 0) + 1)]
                    if len(names) <= allowance:
                        allowance -= len(names)
                        waiting += [path + b"/" + name for name in names]

    def _is_nobodys_work(self, folder: str) -> bool:
        name = os.path.basename(folder)
        if name == ".git" or is_generated(name) or folder in (self._trash, os.path.dirname(self._trash)):
            return True
        return any(os.path.exists(f"{folder}/{marker}") for marker in ("CACHEDIR.TAG", "pyvenv.cfg"))

    def _in_the_way(self, folder: str, status: GitStatus) -> Iterator[bytes]:
        """What stands where git sees a missing file, such as a folder of that name."""
        for path in status.missing:
            full = os.path.join(folder, os.fsdecode(path))
            if os.path.lexists(full) and os.path.realpath(os.path.dirname(full)) == os.path.dirname(full):
                yield path

    def _discarded(self, path: str, scope: str) -> Iterable[str]:
        """What `git clean`, or a command that discards changes, would take under this path."""
        folder = repository_of(path, self.root) or self.root
        if (looked := self._look(folder)) is None:
            raise SnapshotError("snapshot_git_failed", "Git failed. Check that git works in the workspace.")
        repository, status = looked
        names = [*status.changed, *self._in_the_way(folder, status)]
        if scope == "unignored":
            names = fields(run_git(folder, "ls-files", "-z", "--others", "--exclude-standard", "--", path))
        elif scope == "untracked":
            built = (p for p in repository.ignored(status.others) if is_build_output(os.fsdecode(p)))
            names = [*set(status.others).difference(built)]
        found = (os.path.join(folder, os.fsdecode(name)).rstrip("/") for name in names)
        return [max(each, path, key=len) for each in found if within(each, path) or within(path, each)]

    def _require(self, path: str) -> None:
        if within(self._trash, path) or within(path, self._trash):
            reason = "The snapshots themselves would be deleted. Set AGENTGUARD_HOME outside the workspace."
            raise SnapshotError("snapshot_covers_trash", reason)
        if not os.path.lexists(path):
            return
        name = b""
        for part in self._relative(path).split(b"/"):  # `rmdir -p` and git remove emptied parents too
            if name := os.path.join(name, part):
                self.required[name] = os.lstat(self.prefix + name)
        folders = [name] if os.path.isdir(path) and not os.path.islink(path) else []
        for folder in folders:
            with os.scandir(self.prefix + folder) as entries:
                for entry in entries:
                    self.required[inner := os.path.join(folder, entry.name)] = entry.stat(
                        follow_symlinks=False
                    )
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(inner)

    def _relative(self, path: str) -> bytes:
        return os.fsencode(path)[len(self.prefix) :]


def locate(path: str, root: str) -> str:
    """Resolve links as the system does: all but the last name, unless a slash follows it."""
    folder, name = os.path.split(path)
    whole = name in ("", ".", "..") or path == root
    located = os.path.realpath(path) if whole else os.path.join(os.path.realpath(folder), name)
    if not within(located, root) and os.path.realpath(path) == root:
        return root
    if not os.path.isabs(path) or not within(located, root):
        raise SnapshotError("snapshot_outside_workspace", "Only files in the workspace can be snapshotted.")
    return located


def _is_worktree(folder: bytes) -> bool:
    """Another worktree has snapshots of its own, unlike a submodule."""
    marker = Path(os.fsdecode(folder), ".git")
    return marker.is_file() and b"/worktrees/" in marker.read_bytes().rpartition(b"/modules/")[2]
