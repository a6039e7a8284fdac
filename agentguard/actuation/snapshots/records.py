"""What is recorded about a snapshot and its files, and what a restore reports."""

from msgspec import Struct

from agentguard.errors import AgentGuardError

VERSION = 2
CHUNK = 1 << 20
DAY = 86400


class SnapshotError(AgentGuardError):
    """A snapshot cannot be taken or restored. `code` is stable."""

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(reason)
        self.code = code


class Snapshot(Struct, frozen=True, kw_only=True):
    """`paths` are relative to `root`. Times are seconds since the epoch."""

    id: str
    root: str
    paths: list[str]
    """What the call was known to destroy, else all that was saved."""
    created: float
    expires: float
    max_bytes: int
    files: int = 0
    bytes: int = 0
    call: str = ""
    """The command or tool that was about to run, with secrets masked."""
    workspace: str = ""
    """Where the agent was started. It differs from `root` for a call in another worktree."""
    commits: dict[str, str] = {}
    """The commit that holds the unchanged files, for each repository by its path under `root`."""
    index: list[str] = []
    """The chunks that list its entries."""

    def __repr__(self) -> str:
        return f"Snapshot({self.id}, files={self.files}, bytes={self.bytes})"


class Entry(Struct, array_like=True, gc=False):
    """One file, folder or link. A mode of 0 marks a tracked file that was already missing."""

    path: bytes
    mode: int
    modified_ns: int = 0
    owner: int = -1
    group: int = -1
    size: int = 0
    chunks: tuple[str, ...] = ()
    target: bytes = b""
    """Where a symbolic link points, or a name that all hard links to one file share."""
    attributes: dict[bytes, bytes] | None = None
    staged: bool = False
    """The version in git's index, where that was neither committed nor in the working tree."""
    stamp: str = ""
    """While the file has this stamp, it need not be read again."""

    def __repr__(self) -> str:
        return f"Entry(mode={self.mode:o}, size={self.size})"


class Change(Struct, frozen=True):
    """What one call destroyed and is not back yet, as paths relative to its snapshot's root."""

    snapshot: Snapshot
    overwritten: list[str]
    removed: list[str]

    def __repr__(self) -> str:
        return f"Change({self.snapshot.id}, {len(self.overwritten)} overwritten, {len(self.removed)} removed)"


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
    """The snapshot of what was replaced."""

    def __repr__(self) -> str:
        return f"Restored({len(self.restored)} restored, {len(self.conflicts)} conflicts)"


class StoreStatus(Struct, frozen=True):
    folder: str
    snapshots: int
    files: int
    bytes: int
    max_bytes: int
    days: float
