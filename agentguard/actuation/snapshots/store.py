"""One SQLite file of snapshots and chunks. A chunk is named by its content, and so is stored once."""

import hashlib
import json
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from zlib import crc32

import msgspec
from msgspec.structs import asdict

from agentguard.actuation.snapshots.records import VERSION, Entry, Snapshot, SnapshotError

_SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS snapshots (id TEXT PRIMARY KEY, root BLOB, whole INT, created REAL, expires REAL, record);
CREATE INDEX IF NOT EXISTS by_root ON snapshots (root, created);
CREATE INDEX IF NOT EXISTS by_expiry ON snapshots (expires);
CREATE TABLE IF NOT EXISTS chunks (name TEXT PRIMARY KEY, size INT, data BLOB);
CREATE TABLE IF NOT EXISTS used AS SELECT 0 AS bytes;
CREATE TRIGGER IF NOT EXISTS added AFTER INSERT ON chunks BEGIN UPDATE used SET bytes = bytes + new.size; END;
CREATE TRIGGER IF NOT EXISTS gone AFTER DELETE ON chunks BEGIN UPDATE used SET bytes = bytes - old.size; END;
PRAGMA user_version = {VERSION};
COMMIT;
"""
_ENTRIES_PER_CHUNK = 64
_DECODER = msgspec.msgpack.Decoder(list[Entry])
_OPENING = threading.Lock()


def name_of(data: bytes) -> str:
    """The name that git gives this content, so that a saved file can be compared with a committed one."""
    return hashlib.sha1(b"blob %d\0%s" % (len(data), data), usedforsecurity=False).hexdigest()


class SnapshotStore:
    def __init__(self, path: Path) -> None:
        self._db = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
        self.lock = threading.RLock()
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if version not in (0, VERSION):
            reason = "The trash was written by another version of AgentGuard. Use that version."
            raise SnapshotError("snapshot_version", reason)
        if not version:
            self._db.executescript(_SCHEMA)
        self._db.executescript("PRAGMA journal_size_limit = 16777216; PRAGMA secure_delete = ON;")

    @staticmethod
    def at(folder: Path) -> "SnapshotStore":
        """The store in this folder, kept open, since closing it waits for the disk."""
        path = folder / "snapshots.db"
        with _OPENING:
            if not path.exists():
                for each in (folder.parent, folder):
                    each.mkdir(0o700, parents=True, exist_ok=True)
                folder.chmod(0o700)
                path.touch(0o600)
            return _opened(path, path.stat().st_ino, os.getpid())

    @contextmanager
    def writing(self, *, durably: bool = True) -> Iterator[None]:
        """All or nothing. Unless `durably`, a power cut may lose the last writes, but damages nothing."""
        self._db.execute(f"PRAGMA synchronous = {'FULL' if durably else 'NORMAL'}")
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    def put(self, data: bytes, *, counted: bool = True) -> str:
        name = name_of(data)
        self._db.execute("INSERT OR IGNORE INTO chunks VALUES (?, ?, ?)", (name, len(data) * counted, data))
        return name

    def get(self, name: str) -> bytes:
        row = self._db.execute("SELECT data FROM chunks WHERE name = ?", (name,)).fetchone()
        if row is None or name_of(row[0]) != name:
            raise SnapshotError("snapshot_damaged", "The copy in the trash is damaged. Try an earlier one.")
        return bytes(row[0])

    def put_index(self, entries: list[Entry]) -> list[str]:
        """Entries are spread over chunks by their paths, so that one changed file adds one small chunk."""
        groups: list[list[Entry]] = [
            [] for _ in range(1 << (len(entries) // _ENTRIES_PER_CHUNK).bit_length())
        ]
        for entry in sorted(entries, key=lambda entry: entry.path):
            groups[crc32(entry.path) % len(groups)].append(entry)
        return [self.put(msgspec.msgpack.encode(group), counted=False) for group in groups if group]

    def entries(self, index: Iterable[str]) -> list[Entry]:
        return [entry for name in index for entry in _DECODER.decode(self.get(name))]

    def add(self, snapshot: Snapshot, *, whole: bool) -> None:
        record = json.dumps(asdict(snapshot))  # msgspec refuses names that are not UTF-8
        row = snapshot.id, os.fsencode(snapshot.root), whole, snapshot.created, snapshot.expires, record
        self._db.execute("INSERT OR REPLACE INTO snapshots VALUES (?, ?, ?, ?, ?, ?)", row)

    def find(self, id: str) -> Snapshot | None:
        return next(self._select("WHERE id = ?", id), None)

    def latest(self, root: str, *, whole: bool = False) -> Snapshot | None:
        where = "WHERE root = ? AND whole >= ? ORDER BY created DESC LIMIT 1"
        return next(self._select(where, os.fsencode(root), whole), None)

    def snapshots(self) -> list[Snapshot]:
        """Oldest first."""
        return list(self._select("ORDER BY created"))

    def expired(self, now: float) -> list[Snapshot]:
        return list(self._select("WHERE expires < ?", now))

    def first_expiry(self) -> float:
        return float(self._db.execute("SELECT min(expires) FROM snapshots").fetchone()[0] or "inf")

    def used(self) -> int:
        """The bytes of file content, each chunk counted once."""
        return int(self._db.execute("SELECT bytes FROM used").fetchone()[0])

    def sizes(self) -> dict[str, int]:
        return dict(self._db.execute("SELECT name, size FROM chunks"))

    def new_chunks(self, snapshot: Snapshot, seen: set[str]) -> set[str]:
        """The snapshot's chunks that are not among those seen, to which they are added."""
        chunks = set(snapshot.index) - seen
        for name in [*chunks]:
            with suppress(SnapshotError):  # a damaged list holds on to nothing
                chunks.update(chunk for entry in self.entries([name]) for chunk in entry.chunks)
        chunks -= seen
        seen |= chunks
        return chunks

    def drop(self, ids: Iterable[str]) -> None:
        """Remove these snapshots, and every chunk that no other needs."""
        self._db.executemany("DELETE FROM snapshots WHERE id = ?", ((id,) for id in ids))
        needed: set[str] = set()
        for snapshot in self.snapshots():
            self.new_chunks(snapshot, needed)
        self._db.executemany(
            "DELETE FROM chunks WHERE name = ?", ((n,) for n in self.sizes().keys() - needed)
        )

    def flush(self) -> None:
        """Empty the log, which may still hold what was dropped."""
        self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _select(self, clause: str, *values: object) -> Iterator[Snapshot]:
        rows = self._db.execute(f"SELECT record FROM snapshots {clause}", values).fetchall()
        return (Snapshot(**json.loads(record)) for (record,) in rows)


@lru_cache(4)
def _opened(path: Path, inode: int, process: int) -> SnapshotStore:
    return SnapshotStore(path)
