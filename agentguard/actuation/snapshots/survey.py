"""Works out which files a set of losses covers. Reads names and sizes, never contents."""

import os
import stat
from collections.abc import Iterator, Sequence
from itertools import islice

from agentguard.actions.git import run_git
from agentguard.actions.local import touch
from agentguard.actions.paths import is_build_output
from agentguard.actions.workspace import Workspace, within
from agentguard.actuation.snapshots.records import SnapshotError
from agentguard.types import Effect, Loss

_SUBMODULE = b"160000"
_FEW_FILES, _FEW_BYTES = 1000, 16 << 20


class Survey:
    """`found` maps paths relative to the root to their `lstat`, parents first."""

    def __init__(self, losses: Sequence[Loss], root: str, trash: str) -> None:
        self.root = root
        self.prefix = os.path.join(os.fsencode(root), b"")
        self.found: dict[bytes, os.stat_result] = {}
        self.staged: dict[bytes, tuple[int, bytes]] = {}
        self._trash = os.path.realpath(trash)
        for loss in losses:
            path = locate(loss.path, root)
            if loss.scope == "all":
                self._add(path)
            else:
                for lost in (self._untracked if loss.scope == "untracked" else self._modified)(root, path):
                    self._add(lost)

    def measure(self) -> tuple[int, int]:
        """How many files and links there are, and the bytes that they hold."""
        files = [status for status in self.found.values() if not stat.S_ISDIR(status.st_mode)]
        linked = {(s.st_dev, s.st_ino): s.st_size for s in files if s.st_nlink > 1}
        size = sum(s.st_size for s in files if s.st_nlink <= 1) + sum(linked.values())
        return len(files), size + sum(len(data) for _, data in self.staged.values())

    def _add(self, path: str) -> None:
        if within(self._trash, path) or within(path, self._trash):
            reason = "The snapshots themselves would be deleted. Set AGENTGUARD_HOME outside the workspace."
            raise SnapshotError("snapshot_covers_trash", reason)
        top = os.fsencode(os.path.relpath(path, self.root))
        try:
            status = os.lstat(path)
        except (FileNotFoundError, NotADirectoryError):
            return
        parent = b""
        for name in top.split(b"/")[:-1]:  # `rmdir -p` and git remove emptied parents too
            if (parent := os.path.join(parent, name)) not in self.found:
                self.found[parent] = os.lstat(self.prefix + parent)
        if top != b".":
            self.found[top] = status
        if stat.S_ISDIR(status.st_mode):
            self.found.update(_walk(self.prefix, b"" if top == b"." else top + b"/"))

    def _untracked(self, repository: str, path: str) -> Iterator[str]:
        modes = {_join(repository, file): mode for _, mode, _, file in _index(repository, path)}
        folders = {repository}
        for folder in modes:
            while (folder := os.path.dirname(folder)) not in folders:
                folders.add(folder)
        waiting = [path]
        while waiting:
            if not _is_folder(each := waiting.pop()):
                if each not in modes:
                    yield each
            elif each in folders:
                waiting += [os.path.join(each, name) for name in os.listdir(each) if name != ".git"]
            elif modes.get(each) == _SUBMODULE and _is_repository(each):
                yield from self._untracked(each, each)
            elif not self._is_bulky_build_output(each):
                yield each

    def _is_bulky_build_output(self, folder: str) -> bool:
        """A small build folder is kept like any other, which is quicker than asking git about it."""
        if not is_build_output(os.path.basename(folder)):
            return False
        sizes = [status.st_size for _, status in islice(_walk(os.fsencode(folder) + b"/", b""), _FEW_FILES)]
        bulky = len(sizes) == _FEW_FILES or sum(sizes) > _FEW_BYTES
        return bulky and touch(folder, Effect.DELETE, Workspace(self.root, self.root)).risk is None

    def _modified(self, folder: str, path: str) -> Iterator[str]:
        above = len(run_git(folder, "rev-parse", "--show-prefix")) - 1
        status = run_git(folder, "status", "--porcelain", "-z", "-uno", "--no-renames", "--", path)
        changes = {line[3 + above :]: line[:2] for line in _fields(status)}
        for tag, mode, blob, file in _index(folder, path):
            change = changes.pop(file, b"")
            if mode == _SUBMODULE and _is_repository(inner := _join(folder, file)):
                yield from self._modified(inner, inner)
            elif change or tag != b"H":  # git does not look at assume-unchanged and skip-worktree files
                yield _in_the_way(folder, file)
                if (
                    change[:1] in (b"A", b"M", b"T")
                    and change[1:] in (b"M", b"D", b"T")
                    and mode != _SUBMODULE
                ):
                    relative = os.fsencode(os.path.relpath(_join(folder, file), self.root))
                    self.staged[relative] = int(mode, 8), run_git(folder, "cat-file", "blob", blob.decode())
        for file in changes:  # taken out of the index, yet perhaps still on disk
            yield _in_the_way(folder, file)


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


def _index(folder: str, path: str) -> Iterator[tuple[bytes, bytes, bytes, bytes]]:
    for line in _fields(run_git(folder, "ls-files", "-z", "--stage", "-v", "--", path)):
        facts, _, file = line.partition(b"\t")
        tag, mode, blob, _ = facts.split()
        yield tag, mode, blob, file


def _in_the_way(folder: str, file: bytes) -> str:
    """The file, or whatever has taken the place of one of its folders: git would replace that."""
    for name in file.split(b"/"):
        folder = _join(folder, name)
        if not _is_folder(folder):
            break
    return folder


def _walk(prefix: bytes, folder: bytes) -> Iterator[tuple[bytes, os.stat_result]]:
    folders = [folder]
    while folders:
        folder = folders.pop()
        with os.scandir(prefix + folder) as entries:
            for entry in entries:
                yield folder + entry.name, entry.stat(follow_symlinks=False)
                if entry.is_dir(follow_symlinks=False):
                    folders.append(folder + entry.name + b"/")


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _is_repository(path: str) -> bool:
    return _is_folder(path) and os.path.lexists(os.path.join(path, ".git"))


def _join(folder: str, name: bytes) -> str:
    return os.path.normpath(os.path.join(folder, os.fsdecode(name)))


def _fields(output: bytes) -> list[bytes]:
    return output.split(b"\0")[:-1]
