"""Moves the snapshots of release 0.1, one folder each, into the store."""

import json
import re
import shutil
import stat
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO
from zlib import crc32

import msgspec
from msgspec import Struct

from agentguard.actuation.snapshots.records import CHUNK, Entry, Snapshot
from agentguard.actuation.snapshots.store import SnapshotStore

_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{6}")
_DAMAGED = ("damaged",)


class _OldEntry(Struct, array_like=True):
    path: bytes
    mode: int
    modified_ns: int
    owner: int
    group: int
    size: int = 0
    place: int = 0
    """An offset in the pack, or the name of a file of a chunk or more."""
    checksum: int | None = None
    target: bytes = b""
    attributes: dict[bytes, bytes] | None = None
    staged: bool = False


def migrate(trash: Path, store: SnapshotStore) -> None:
    """A folder goes only once the store holds all of it. One that cannot be read is left alone."""
    for folder in sorted(path for path in trash.iterdir() if _ID.fullmatch(path.name)):
        with suppress(OSError, ValueError, TypeError, KeyError, msgspec.MsgspecError):
            journal = json.loads((folder / "snapshot.json").read_bytes())
            if journal.pop("version") == 1 and journal.pop("complete"):
                with store.writing():
                    index = store.put_index(_entries(folder, store))
                    snapshot = Snapshot(**journal | {"id": folder.name, "index": index})
                    store.add(snapshot, whole=False)
                shutil.rmtree(folder)


def _entries(folder: Path, store: SnapshotStore) -> list[Entry]:
    old = msgspec.msgpack.decode((folder / "index").read_bytes(), type=list[_OldEntry])
    linked = {each.target for each in old if stat.S_ISREG(each.mode)}
    entries = []
    with open(folder / "pack", "rb") as pack:
        for each in old:
            entry = Entry(each.path, each.mode, each.modified_ns, each.owner, each.group, each.size)
            entry.target = each.path if each.path in linked and not each.staged else each.target
            entry.attributes, entry.staged = each.attributes, each.staged
            if each.size:
                entry.chunks = _chunks(each, folder, pack, store)
            entries.append(entry)
    return entries


def _chunks(entry: _OldEntry, folder: Path, pack: BinaryIO, store: SnapshotStore) -> tuple[str, ...]:
    """A copy that fails its checksum gets a chunk that does not exist, so that restoring it fails too."""
    names, size, checksum = [], 0, 0

    def add(data: bytes) -> None:
        nonlocal size, checksum
        names.append(store.put(data))
        size, checksum = size + len(data), crc32(data, checksum)

    if entry.size < CHUNK:
        pack.seek(entry.place)
        add(pack.read(entry.size))
    else:
        with suppress(FileNotFoundError), open(folder / str(entry.place), "rb") as file:
            for data in iter(partial(file.read, CHUNK), b""):
                add(data)
    return tuple(names) if size == entry.size and entry.checksum in (None, checksum) else _DAMAGED
