"""The stored format. A snapshot is a folder:

snapshot.json   the journal: written first, and marked complete last
index           one `Entry` for each file, folder and link, parents first (MessagePack)
pack            the bytes of all small files, end to end
0, 1, ...       one file for each large file
"""

from msgspec import Struct

from agentguard.errors import AgentGuardError

VERSION = 1
JOURNAL, INDEX, PACK = "snapshot.json", "index", "pack"
LARGE = 1 << 20


class SnapshotError(AgentGuardError):
    """A snapshot cannot be taken or restored. `code` is stable."""

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(reason)
        self.code = code


class Snapshot(Struct, frozen=True, kw_only=True):
    """`paths` are relative to `root`. Times are seconds since the epoch."""

    version: int = VERSION
    id: str
    root: str
    paths: list[str]
    created: float
    expires: float
    max_bytes: int
    files: int = 0
    bytes: int = 0
    complete: bool = False

    def __repr__(self) -> str:
        return f"Snapshot({self.id}, files={self.files}, bytes={self.bytes}, complete={self.complete})"


class Entry(Struct, array_like=True, gc=False):
    path: bytes
    mode: int
    modified_ns: int
    owner: int
    group: int
    size: int = 0
    place: int = 0
    """An offset in the pack, or the name of a large file."""
    checksum: int | None = None
    """CRC-32. A file that was cloned, and so never read, has none."""
    target: bytes = b""
    """Where a symbolic link points, or the earlier entry of which this file is a hard link."""
    attributes: dict[bytes, bytes] | None = None
    staged: bool = False
    """The version in git's index, where that was neither committed nor in the working tree."""

    def __repr__(self) -> str:
        return f"Entry(mode={self.mode:o}, size={self.size})"


class Restored(Struct):
    """Paths relative to the snapshot's root."""

    restored: list[str] = []
    unchanged: int = 0
    conflicts: list[str] = []
    """Left alone, because something else is there now."""
    failed: dict[str, str] = {}
    """With the cause of each."""
    staged: int = 0
    """Staged versions that were not asked for."""
    undo: str | None = None
    """The snapshot of what a forced restore replaced."""

    def __repr__(self) -> str:
        return f"Restored({len(self.restored)} restored, {len(self.conflicts)} conflicts)"


class Status(Struct, frozen=True):
    folder: str
    snapshots: int
    files: int
    bytes: int
    max_bytes: int
    days: float
