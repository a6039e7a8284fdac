"""A store in one owner-only SQLite file, shared by the threads and processes of one machine."""

import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic, sleep, time
from weakref import WeakSet

from agentguard.evidence.store import Seal, StoreError

VERSION = 1
_APPLICATION = 0x41475244  # "AGRD"
_SCHEMA = (
    "CREATE TABLE keys (key TEXT PRIMARY KEY, value BLOB NOT NULL, expires REAL NOT NULL)",
    "CREATE INDEX keys_by_expiry ON keys (expires)",
    "CREATE TABLE lists (name TEXT PRIMARY KEY, length INTEGER NOT NULL, expires REAL NOT NULL)",
    "CREATE INDEX lists_by_expiry ON lists (expires)",
    "CREATE TABLE entries (name TEXT NOT NULL REFERENCES lists ON DELETE CASCADE,"
    " position INTEGER NOT NULL, value BLOB NOT NULL, PRIMARY KEY (name, position))",
    "CREATE TABLE ledger (number INTEGER PRIMARY KEY, record BLOB NOT NULL)",
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {VERSION}",
)
_PAGE = 1000
_STORES: "WeakSet[SQLiteStore]" = WeakSet()
_forking = threading.Lock()
_paused: "list[SQLiteStore]" = []


class SQLiteStore:
    """A write survives the death of its process. With `sync`, it survives a power cut too, and is slower."""

    def __init__(self, path: str | os.PathLike[str], *, sync: bool = False, timeout: float = 10.0) -> None:
        if sqlite3.sqlite_version_info < (3, 16):
            found = sqlite3.sqlite_version
            raise StoreError(
                f"The store needs SQLite 3.16 or later, and this Python has {found}. Upgrade it."
            )
        self.path = Path(path).expanduser().absolute()
        self._sync, self._timeout = sync, timeout
        self._lock = threading.Lock()
        self._db: sqlite3.Connection | None = None
        with _forking:
            _STORES.add(self)
        with self._reading():
            pass

    def get(self, key: str) -> bytes | None:
        with self._reading() as db:
            return _get(db, key)

    def swap(self, key: str, old: bytes | None, new: bytes | None, ttl: float) -> bool:
        with self._writing() as db:
            if _get(db, key) != old:
                return False
            db.execute("DELETE FROM keys WHERE key = ? OR expires <= ?", (key, time()))
            if new is not None:
                db.execute("INSERT INTO keys VALUES (?, ?, ?)", (key, new, time() + ttl))
            return True

    def scan(self, prefix: str) -> list[bytes]:
        query = "SELECT value FROM keys WHERE key >= ? AND key < ? AND expires > ?"
        with self._reading() as db:
            return [value for (value,) in db.execute(query, (prefix, prefix + "\U0010ffff", time()))]

    def append(self, name: str, entries: Sequence[bytes], ttl: float) -> int:
        with self._writing() as db:
            db.execute("DELETE FROM lists WHERE expires <= ?", (time(),))
            db.execute("INSERT OR IGNORE INTO lists VALUES (?, 0, 0)", (name,))
            length: int = db.execute("SELECT length FROM lists WHERE name = ?", (name,)).fetchone()[0]
            length += len(entries)
            db.execute(
                "UPDATE lists SET length = ?, expires = ? WHERE name = ?", (length, time() + ttl, name)
            )
            rows = [(name, at, entry) for at, entry in enumerate(entries, length - len(entries))]
            db.executemany("INSERT INTO entries VALUES (?, ?, ?)", rows)
            return length

    def read(self, name: str, start: int = 0) -> list[bytes]:
        query = (
            "SELECT value FROM entries JOIN lists USING (name)"
            " WHERE name = ? AND position >= ? AND expires > ? ORDER BY position"
        )
        with self._reading() as db:
            return [value for (value,) in db.execute(query, (name, start, time()))]

    def record(self, seal: Seal) -> int:
        query = "SELECT number, CAST(record AS BLOB) FROM ledger ORDER BY number DESC LIMIT 1"
        with self._writing() as db:
            count, last = db.execute(query).fetchone() or (0, None)
            db.execute("INSERT INTO ledger VALUES (?, ?)", (count + 1, seal(count + 1, last)))
            return int(count + 1)

    def records(self) -> Iterator[bytes]:
        query = "SELECT number, CAST(record AS BLOB) FROM ledger WHERE number > ? ORDER BY number LIMIT ?"
        after = 0
        while True:
            with self._reading() as db:
                rows = db.execute(query, (after, _PAGE)).fetchall()
            if not rows:
                return
            after = rows[-1][0]
            yield from (record for _, record in rows)

    def newest(self, count: int, before: int | None = None) -> list[bytes]:
        query = "SELECT CAST(record AS BLOB) FROM ledger WHERE number < ? ORDER BY number DESC LIMIT ?"
        with self._reading() as db:
            return [record for (record,) in db.execute(query, (before or 1 << 62, count))]

    def trim(self, through: int) -> None:
        with self._writing() as db:
            db.execute("DELETE FROM ledger WHERE number <= ?", (through,))

    def close(self) -> None:
        """The next use opens it again."""
        with self._lock:
            self._disconnect()

    def _disconnect(self) -> None:
        if self._db:
            self._db.close()
            self._db = None

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        if not self._lock.acquire(timeout=self._timeout):
            raise StoreError(f"The store {self.path} is busy. Try again.")
        try:
            yield self._db or self._connect()
        except (sqlite3.Error, OSError, UnicodeError) as error:
            cause = error.strerror if isinstance(error, OSError) else str(error)
            advice = "Check the file, its permissions and the free space."
            raise StoreError(f"Cannot use the store {self.path}: {cause}. {advice}") from None
        finally:
            self._lock.release()

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._reading() as db, db:
            db.execute("BEGIN IMMEDIATE")
            yield db

    def _connect(self) -> sqlite3.Connection:
        self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            self.path.touch(0o600, exist_ok=False)
        db = sqlite3.connect(self.path, self._timeout, isolation_level=None, check_same_thread=False)
        try:
            if self._is_new(db):
                self.path.chmod(0o600)  # it is still empty, and SQLite gives its other files the same mode
                self._create(db)
            elif self.path.stat().st_mode & 0o077:
                raise StoreError(f"Others can use the store {self.path}. Run `chmod 600` on it.")
            db.execute(f"PRAGMA synchronous = {'FULL' if self._sync else 'NORMAL'}")
            db.execute("PRAGMA foreign_keys = ON")
        except BaseException:
            db.close()
            raise
        self._db = db
        return db

    def _is_new(self, db: sqlite3.Connection) -> bool:
        application, version, tables = db.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if tables and application != _APPLICATION:
            raise StoreError(f"{self.path} is another program's database. Give the store a file of its own.")
        if tables and version != VERSION:
            raise StoreError(
                f"The store {self.path} has version {version}, not {VERSION}. Upgrade AgentGuard."
            )
        return not tables

    def _create(self, db: sqlite3.Connection) -> None:
        end = monotonic() + self._timeout
        while True:  # SQLite does not wait for the lock that this change of mode needs
            try:
                db.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or monotonic() > end:
                    raise
                sleep(0.005)
        with db:
            db.execute("BEGIN IMMEDIATE")
            for statement in _SCHEMA if self._is_new(db) else ():
                db.execute(statement)


def _get(db: sqlite3.Connection, key: str) -> bytes | None:
    row = db.execute("SELECT value FROM keys WHERE key = ? AND expires > ?", (key, time())).fetchone()
    return row[0] if row else None


def _pause_all() -> None:
    """A connection that crosses a fork loses its locks, so each is closed first."""
    _forking.acquire()
    _paused[:] = _STORES
    for store in _paused:
        store._lock.acquire()
        store._disconnect()


def _resume_all() -> None:
    while _paused:
        _paused.pop()._lock.release()
    _forking.release()


os.register_at_fork(before=_pause_all, after_in_parent=_resume_all, after_in_child=_resume_all)
