"""Copies surveyed files into the store. A file that has not changed since the last snapshot is not read."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import accumulate

from agentguard.actions.git import run_git
from agentguard.actions.stamps import settled_stamp, stamp
from agentguard.actuation.snapshots.records import CHUNK, Entry, SnapshotError
from agentguard.actuation.snapshots.store import SnapshotStore
from agentguard.actuation.snapshots.survey import Survey


class Saver:
    def __init__(self, store: SnapshotStore, survey: Survey, earlier: list[Entry]) -> None:
        self._store, self._survey = store, survey
        self._earlier = {entry.path: entry for entry in earlier if not entry.staged}
        self._staged = {entry.path: entry for entry in earlier if entry.staged}

    def required(self) -> list[Entry]:
        entries = [
            Entry(path, stat.S_IFREG | 0o600, size=len(data), chunks=self._put(data))
            for path, data in self._survey.bundles.items()
        ]
        for path, status in self._survey.required.items():
            if stat.S_ISBLK(status.st_mode) or stat.S_ISCHR(status.st_mode):
                raise SnapshotError("snapshot_unsupported", "A device file cannot be snapshotted.")
            if not stat.S_ISSOCK(status.st_mode):  # it holds nothing, and only its server can make another
                entries.append(entry := self._entry(path, status))
                if stat.S_ISREG(entry.mode) and entry.size != status.st_size:
                    reason = "A file changed while it was copied. Stop what writes to it."
                    raise SnapshotError("snapshot_changed", reason)
        return entries

    def wanted(self, limit: int) -> Iterator[Entry]:
        """The smallest first, up to `limit` bytes in all."""
        survey = self._survey
        kinds = (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)
        found = [(p, s) for p, s in survey.wanted.items() if stat.S_IFMT(s.st_mode) in kinds]
        found = sorted(
            (each for each in found if each[0] not in survey.required), key=lambda e: size_of(e[1])
        )
        for (path, status), total in zip(found, accumulate(size_of(s) for _, s in found), strict=True):
            if total > limit:
                break
            with suppress(FileNotFoundError, PermissionError):
                yield self._entry(path, status)
        yield from (
            Entry(p, 0) for p in survey.missing if p not in survey.wanted and p not in survey.required
        )
        for path, (mode, name, repository) in survey.staged.items():
            if (entry := self._staged.get(path)) is None or entry.stamp != name:
                data = run_git(repository, "cat-file", "blob", name)
                mode = mode if stat.S_ISREG(mode) else stat.S_IFREG | 0o644
                entry = Entry(path, mode, size=len(data), chunks=self._put(data), staged=True, stamp=name)
            yield entry

    def _put(self, data: bytes) -> tuple[str, ...]:
        return tuple(self._store.put(data[at : at + CHUNK]) for at in range(0, len(data), CHUNK))

    def _entry(self, path: bytes, status: os.stat_result) -> Entry:
        if (earlier := self._earlier.get(path)) and earlier.stamp == stamp(status):
            return earlier
        full = self._survey.prefix + path
        entry = Entry(path, status.st_mode, status.st_mtime_ns, status.st_uid, status.st_gid)
        entry.stamp = settled_stamp(status)
        if stat.S_ISLNK(entry.mode):
            entry.target = os.readlink(full)
            return entry
        if stat.S_ISREG(entry.mode):
            entry.target = b"%d:%d" % (status.st_dev, status.st_ino) if status.st_nlink > 1 else b""
            with open(os.open(full, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                for data in iter(partial(file.read, CHUNK), b""):
                    entry.size += len(data)
                    entry.chunks += (self._store.put(data),)
                    if entry.size > status.st_size:  # it may never stop growing
                        break
        with suppress(OSError, AttributeError):  # this system has no extended attributes
            entry.attributes = {os.fsencode(n): os.getxattr(full, n) for n in os.listxattr(full)} or None
        return entry


def size_of(status: os.stat_result) -> int:
    return status.st_size if stat.S_ISREG(status.st_mode) else 0
