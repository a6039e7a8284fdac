"""Puts a snapshot's files back. It replaces nothing, and writes through no link."""

import errno
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from zlib import crc32

import msgspec

from agentguard.actuation.snapshots.records import INDEX, LARGE, PACK, Entry, Restored, SnapshotError


class Restorer:
    def __init__(self, folder: Path, root: str, only: Sequence[str] = ()) -> None:
        self._folder = folder
        self._prefix = os.path.join(os.fsencode(root), b"")
        self._entries = _read_index(folder / INDEX)
        self._draft = b".agentguard-" + os.urandom(8).hex().encode()
        self._folders = {b"": True}
        self._placed: dict[bytes, bytes] = {}
        self._new_folders: list[tuple[bytes, Entry]] = []
        if only:
            wanted = tuple(os.fsencode(os.path.normpath(path)) + b"/" for path in only)
            if not all(any((e.path + b"/").startswith(path) for e in self._entries) for path in wanted):
                reason = "The snapshot does not hold that path. Give it relative to the workspace."
                raise SnapshotError("snapshot_path_unknown", reason)
            self._entries = [
                entry
                for entry in self._entries
                if (entry.path + b"/").startswith(wanted)
                or any(w.startswith(entry.path + b"/") for w in wanted)
            ]

    def run(self, *, beside: bool = False, staged: bool = False) -> Restored:
        """With `beside`, a path that is taken is restored under another name."""
        result = Restored()
        moved: dict[bytes, bytes] = {}
        os.makedirs(self._prefix, exist_ok=True)
        with open(self._folder / PACK, "rb") as pack:
            self._pack = pack.fileno()
            for entry in self._entries:
                if entry.staged and not staged:
                    result.staged += 1
                    continue
                parent, slash, name = entry.path.rpartition(b"/")
                path = moved.get(parent, parent) + slash + name + b".staged" * entry.staged
                try:
                    outcome = self._place(entry, path)
                    if outcome == "conflict" and beside:
                        path += b".restored-" + os.fsencode(self._folder.name)
                        outcome = self._place(entry, path)
                except OSError as error:
                    result.failed[os.fsdecode(path)] = error.strerror or ""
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
        if os.path.lexists(full):
            return "unchanged" if self._is_same(entry, full) else "conflict"
        if stat.S_ISDIR(entry.mode):
            os.mkdir(full, 0o700)
            self._new_folders.append((full, entry))
        elif stat.S_ISLNK(entry.mode):
            os.symlink(entry.target, full)
            _set_metadata(full, entry)
        elif stat.S_ISFIFO(entry.mode):
            os.mkfifo(full, 0o600)
            _set_metadata(full, entry)
        elif entry.target in self._placed:
            os.link(self._placed[entry.target], full)
        else:
            self._write(entry, full)
            self._placed[entry.target or entry.path] = full
        return "restored"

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
            return all(file.read(len(data)) == data for data in self._contents(entry))

    def _write(self, entry: Entry, full: bytes) -> None:
        """The file appears whole or not at all. Unlike a rename, a link fails if the name is taken."""
        draft = full[: full.rindex(b"/") + 1] + self._draft
        file = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            for data in self._contents(entry):
                while data:
                    data = data[os.write(file, data) :]
            _set_metadata(file, entry)
            try:
                os.link(draft, full)
            except OSError:
                if os.path.lexists(full):
                    raise
                os.rename(draft, full)  # this file system has no hard links
        finally:
            os.close(file)
            with suppress(FileNotFoundError):
                os.unlink(draft)

    def _contents(self, entry: Entry) -> Iterator[bytes]:
        size = checksum = 0
        small = entry.size < LARGE
        for data in [os.pread(self._pack, entry.size, entry.place)] if small else self._large(entry):
            size, checksum = size + len(data), crc32(data, checksum)
            yield data
        if size != entry.size or entry.checksum not in (None, checksum):
            raise OSError(errno.EIO, "The copy in the trash is damaged")

    def _large(self, entry: Entry) -> Iterator[bytes]:
        with suppress(FileNotFoundError), open(self._folder / str(entry.place), "rb") as file:
            yield from iter(lambda: file.read(LARGE), b"")


def _read_index(path: Path) -> list[Entry]:
    with suppress(FileNotFoundError, msgspec.MsgspecError):
        entries = msgspec.msgpack.decode(path.read_bytes(), type=list[Entry])
        if all({b"", b".", b".."}.isdisjoint(entry.path.split(b"/")) for entry in entries):
            return entries
    raise SnapshotError("snapshot_damaged", "The snapshot's index is damaged. Try an earlier snapshot.")


def _set_metadata(path: bytes | int, entry: Entry) -> None:
    follow = isinstance(path, int)  # an open file takes no other setting
    with suppress(OSError):  # only root may give a file away
        os.chown(path, entry.owner, entry.group, follow_symlinks=follow)
    for name, value in (entry.attributes or {}).items():
        with suppress(OSError):
            os.setxattr(path, name, value)
    if not stat.S_ISLNK(entry.mode):
        os.chmod(path, stat.S_IMODE(entry.mode))
    os.utime(path, ns=(entry.modified_ns, entry.modified_ns), follow_symlinks=follow)
