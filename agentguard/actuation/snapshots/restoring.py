"""Puts saved files back. It deletes nothing, and writes through no link."""

import os
import stat
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from agentguard.actuation.snapshots.records import Entry, Restored, SnapshotError


class Restorer:
    """With `overwrite`, a file or link gives way. With `beside`, a path that is taken gets that suffix."""

    def __init__(
        self, root: str, read: Callable[[str], bytes], *, overwrite: bool = False, beside: str = ""
    ) -> None:
        self._prefix, self._read = os.path.join(os.fsencode(root), b""), read
        self._overwrite, self._beside = overwrite, os.fsencode(beside)
        self._draft = b".agentguard-" + os.urandom(8).hex().encode()
        self._folders = {b"": True}
        self._placed: dict[bytes, bytes] = {}
        self._new_folders: list[tuple[bytes, Entry]] = []

    def run(self, entries: Iterable[Entry], *, staged: bool = False) -> Restored:
        result = Restored()
        moved: dict[bytes, bytes] = {}
        os.makedirs(self._prefix, exist_ok=True)
        for entry in sorted(entries, key=lambda entry: entry.path):
            if not {b"", b".", b".."}.isdisjoint(entry.path.split(b"/")):
                raise SnapshotError(
                    "snapshot_damaged", "The snapshot's index is damaged. Try an earlier one."
                )
            if entry.staged and not staged:
                result.staged += 1
                continue
            parent, slash, name = entry.path.rpartition(b"/")
            path = moved.get(parent, parent) + slash + name + b".staged" * entry.staged
            try:
                outcome = self._place(entry, path)
                if outcome == "conflict" and self._beside:
                    outcome = self._place(entry, path := path + self._beside)
            except (OSError, SnapshotError) as error:
                result.failed[os.fsdecode(path)] = getattr(error, "strerror", None) or str(error)
                continue
            if stat.S_ISDIR(entry.mode):
                moved[entry.path] = path
            if outcome == "restored":
                result.restored.append(os.fsdecode(path))
            elif outcome == "conflict":
                result.conflicts.append(os.fsdecode(path))
            elif not stat.S_ISDIR(entry.mode):
                result.unchanged += 1
        for path, entry in reversed(self._new_folders):  # last, since a folder may be read-only
            _set_metadata(path, entry)
        return result

    def _place(self, entry: Entry, path: bytes) -> str:
        if not self._is_reachable(path.rpartition(b"/")[0]):
            return "conflict"
        full = self._prefix + path
        if taken := os.path.lexists(full):
            if self._is_same(entry, full):
                return "unchanged"
            if not self._overwrite or stat.S_ISDIR(entry.mode) or stat.S_ISDIR(os.lstat(full).st_mode):
                return "conflict"
        if stat.S_ISDIR(entry.mode):
            os.mkdir(full, 0o700)
            self._new_folders.append((full, entry))
            return "restored"
        draft = full[: full.rindex(b"/") + 1] + self._draft  # the file appears whole or not at all
        try:
            self._make(entry, draft)
            if not taken and os.path.lexists(full):
                return "conflict"
            os.replace(draft, full)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft)
        if entry.target and stat.S_ISREG(entry.mode):
            self._placed[entry.target] = full
        return "restored"

    def _make(self, entry: Entry, full: bytes) -> None:
        if stat.S_ISLNK(entry.mode):
            os.symlink(entry.target, full)
        elif stat.S_ISFIFO(entry.mode):
            os.mkfifo(full, 0o600)
        elif entry.target in self._placed:
            os.link(self._placed[entry.target], full)
        else:
            with open(full, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.writelines(map(self._read, entry.chunks))
        _set_metadata(full, entry)

    def _is_reachable(self, folder: bytes) -> bool:
        if folder not in self._folders:
            full = self._prefix + folder
            reachable = self._is_reachable(os.path.dirname(folder))
            if reachable and not os.path.lexists(full):
                os.mkdir(full)
            self._folders[folder] = reachable and stat.S_ISDIR(os.lstat(full).st_mode)
        return self._folders[folder]

    def _is_same(self, entry: Entry, full: bytes) -> bool:
        status = os.lstat(full)
        if stat.S_IFMT(status.st_mode) != stat.S_IFMT(entry.mode):
            return False
        if stat.S_ISLNK(entry.mode):
            return os.readlink(full) == entry.target
        if not stat.S_ISREG(entry.mode):
            return True
        if (status.st_size, status.st_mode) != (entry.size, entry.mode):
            return False
        with open(full, "rb") as file:
            return all(file.read(len(data)) == data for data in map(self._read, entry.chunks))


def under(entries: Iterable[Entry], paths: Sequence[str]) -> list[Entry]:
    """The entries at or under these paths, and the folders above them."""
    wanted = {os.fsencode(os.path.normpath(path)) for path in paths}
    above = {folder for path in wanted for folder in lineage(path)}
    return [
        entry
        for entry in entries
        if entry.mode
        and (b"." in wanted or entry.path in above or not wanted.isdisjoint(lineage(entry.path)))
    ]


def lineage(path: bytes) -> Iterable[bytes]:
    """The path, then each folder above it."""
    while path:
        yield path
        path = path.rpartition(b"/")[0]


def _set_metadata(path: bytes, entry: Entry) -> None:
    with suppress(OSError):  # only root may give a file away
        os.chown(path, entry.owner, entry.group, follow_symlinks=False)
    for name, value in (entry.attributes or {}).items():
        with suppress(OSError):
            os.setxattr(path, name, value)
    if not stat.S_ISLNK(entry.mode):
        os.chmod(path, stat.S_IMODE(entry.mode))
    if entry.modified_ns:
        os.utime(path, ns=(entry.modified_ns, entry.modified_ns), follow_symlinks=False)
