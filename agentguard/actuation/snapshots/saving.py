"""Copies surveyed files into a snapshot.

Nothing is hard-linked. The command may yet be refused and the file edited in place, or the command
may itself truncate it, and either would change a linked snapshot. One pack for all small files is
what makes copying cheap, since the cost of a copy lies mostly in creating the file.
"""

import os
import stat
import time
from pathlib import Path
from typing import BinaryIO
from zlib import crc32

import msgspec

from agentguard.actuation.snapshots.records import INDEX, LARGE, PACK, Entry, SnapshotError
from agentguard.actuation.snapshots.survey import Survey

_FICLONE = 0x40049409
_HAS_ATTRIBUTES = hasattr(os, "listxattr")


def save(survey: Survey, folder: Path) -> None:
    entries: list[Entry] = []
    linked: dict[tuple[int, int], Entry] = {}
    reading = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    prefix = survey.prefix
    offset = 0
    with create(folder / PACK) as pack:
        for path, status in survey.found.items():
            mode = status.st_mode
            entry = Entry(path, mode, status.st_mtime_ns, status.st_uid, status.st_gid)
            if stat.S_ISREG(mode):
                first = (
                    linked.setdefault((status.st_dev, status.st_ino), entry) if status.st_nlink > 1 else entry
                )
                if first is not entry:
                    entries.append(msgspec.structs.replace(first, path=path, target=first.path))
                    continue
                size = entry.size = status.st_size
                source = os.open(prefix + path, reading)
                try:
                    if size < LARGE:
                        data = os.read(source, size + 1)
                        if len(data) != size:
                            raise _changed()
                        entry.place, entry.checksum = offset, crc32(data)
                        offset += pack.write(data)
                    else:
                        entry.place = len(entries)
                        entry.checksum = _save_large(source, status, folder / str(entry.place))
                    entry.attributes = _attributes(source)
                finally:
                    os.close(source)
            elif stat.S_ISDIR(mode):
                entry.attributes = _attributes(prefix + path)
            elif stat.S_ISLNK(mode):
                entry.target = os.readlink(prefix + path)
            elif stat.S_ISSOCK(mode):
                continue  # it holds nothing, and only its server can make another
            elif not stat.S_ISFIFO(mode):
                raise SnapshotError("snapshot_unsupported", "A device file cannot be snapshotted.")
            entries.append(entry)
        for path, (mode, data) in survey.staged.items():
            mode = mode if stat.S_ISREG(mode) else stat.S_IFREG | 0o644
            entry = Entry(path, mode, time.time_ns(), os.getuid(), os.getgid(), len(data), staged=True)
            entry.checksum = crc32(data)
            if len(data) < LARGE:
                entry.place = offset
                offset += pack.write(data)
            else:
                entry.place = len(entries)
                write(folder / str(entry.place), data)
            entries.append(entry)
        _flush(pack)
    write(folder / INDEX, msgspec.msgpack.encode(entries))


def create(path: Path) -> BinaryIO:
    return open(path, "xb", buffering=LARGE, opener=lambda name, flags: os.open(name, flags, 0o600))


def write(path: Path, data: bytes) -> None:
    with create(path) as file:
        file.write(data)
        _flush(file)


def _flush(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())


def _save_large(source: int, status: os.stat_result, path: Path) -> int | None:
    import fcntl

    checksum = None
    with create(path) as copy:
        try:
            fcntl.ioctl(copy, _FICLONE, source)
        except OSError:  # this file system has no reflinks
            checksum = 0
            while copy.tell() <= status.st_size and (data := os.read(source, LARGE)):
                checksum = crc32(data, checksum)
                copy.write(data)
        _flush(copy)
    if path.stat().st_size != status.st_size or os.fstat(source).st_mtime_ns != status.st_mtime_ns:
        raise _changed()
    return checksum


def _attributes(file: int | bytes) -> dict[bytes, bytes] | None:
    try:
        names = os.listxattr(file) if _HAS_ATTRIBUTES else None
        return {os.fsencode(name): os.getxattr(file, name) for name in names} if names else None
    except OSError:  # this file system has none
        return None


def _changed() -> SnapshotError:
    return SnapshotError("snapshot_changed", "A file changed while it was copied. Stop what writes to it.")
