"""What each call destroyed, told by comparing its snapshot with later ones and with the present."""

import hashlib
import os
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from msgspec.structs import replace

from agentguard.actions.git import GitError, fields, run_git
from agentguard.actions.stamps import stamp
from agentguard.actuation.snapshots.records import CHUNK, Change, Entry, Snapshot
from agentguard.actuation.snapshots.saving import Saver
from agentguard.actuation.snapshots.store import SnapshotStore, name_of
from agentguard.actuation.snapshots.survey import Survey

Version = tuple[str, ...]
"""The names of a file's chunks, or git's name for it. They agree for a file of one chunk."""


class DiskComparison:
    """Compares snapshots with the disk as it is now, reading each file and asking git each question once."""

    def __init__(self, store: SnapshotStore) -> None:
        self._store = store
        self._differences, self._on_disk = cache(_differences), cache(_on_disk)
        self._entries = cache(lambda name: store.entries([name]))

    def changes(self, snapshots: Iterable[Snapshot]) -> Iterator[Change]:
        """Given the newest first. A version that is gone was destroyed by the last call that found it there."""
        claimed: set[tuple[str, bytes, Version]] = set()
        for snapshot in snapshots:
            gone = {(snapshot.root, *each) for each in (*self.saved(snapshot), *self.committed(snapshot))}
            paths = sorted(os.fsdecode(path) for _, path, _ in gone - claimed)
            claimed |= gone
            there = {path for path in paths if os.path.lexists(os.path.join(snapshot.root, path))}
            if paths:
                yield Change(snapshot, [p for p in paths if p in there], [p for p in paths if p not in there])

    def saved(self, snapshot: Snapshot) -> Iterator[tuple[bytes, Version]]:
        """The saved files that are no longer on disk as they were."""
        for entry in (entry for name in snapshot.index for entry in self._entries(name)):
            if not entry.staged and (stat.S_ISREG(entry.mode) or stat.S_ISLNK(entry.mode)):
                full = os.path.join(os.fsencode(snapshot.root), entry.path)
                version = (name_of(entry.target),) if stat.S_ISLNK(entry.mode) else entry.chunks
                if not _is_intact(entry, full) and self._on_disk(full) != version:
                    yield entry.path, version

    def committed(self, snapshot: Snapshot) -> Iterator[tuple[bytes, Version]]:
        """The files that were as committed then, and are not now."""
        own = {entry.path for name in snapshot.index for entry in self._entries(name) if not entry.staged}
        for top, commit in snapshot.commits.items():
            for path, version in self._differences(os.path.join(snapshot.root, top), commit):
                if (path := os.path.join(os.fsencode(top), path)) not in own:
                    yield path, version

    def fetch(self, snapshot: Snapshot, trash: Path) -> list[Entry]:
        """Entries for the committed files that differ now, as git would check them out."""
        entries: list[Entry] = []
        paths = {path for path, _ in self.committed(snapshot)}
        for top, commit in snapshot.commits.items():
            folder, prefix = os.path.join(snapshot.root, top), os.fsencode(top)
            names = [n for n, _ in self._differences(folder, commit) if os.path.join(prefix, n) in paths]
            if names:
                found = self._check_out(folder, commit, names, trash)
                entries += [replace(e, path=os.path.join(prefix, e.path), modified_ns=0) for e in found]
        return entries

    def _check_out(self, folder: str, commit: str, names: list[bytes], trash: Path) -> list[Entry]:
        with tempfile.TemporaryDirectory(dir=trash) as scratch:
            index, files = Path(scratch, "index"), os.path.join(os.path.realpath(scratch), "files")
            above = os.fsdecode(run_git(folder, "rev-parse", "--show-prefix")[:-1])
            run_git(folder, "read-tree", "--no-sparse-checkout", commit, index=index)
            options = ("-z", "--stdin", f"--prefix={files}/")
            run_git(folder, "checkout-index", *options, stdin=b"\0".join(names), index=index)
            survey = Survey(os.path.join(files, above).rstrip("/"), trash)
            survey.required = {name: os.lstat(survey.prefix + name) for name in names}
            return Saver(self._store, survey, []).required()


def _differences(folder: str, commit: str) -> list[tuple[bytes, Version]]:
    """The commit's files that are not on disk as committed. None, if the repository or the commit is gone."""
    try:
        rows = fields(
            run_git(folder, "diff-index", "--raw", "-z", "--no-renames", "--relative", commit, "--")
        )
    except GitError:
        return []
    found: list[tuple[bytes, Version]] = []
    for facts, path in zip(rows[::2], rows[1::2], strict=True):
        mode, _, name, _, _ = facts.decode().lstrip(":").split()
        if mode not in ("000000", "160000") and not _matches(os.path.join(os.fsencode(folder), path), name):
            found.append((path, () if name == name_of(b"") else (name,)))
    return found


def _matches(path: bytes, name: str) -> bool:
    """Git lists a file that was only touched, too."""
    if os.path.islink(path) or not os.path.isfile(path):
        return _on_disk(path) == (name,)
    digest = hashlib.new("sha1" if len(name) == 40 else "sha256", b"blob %d\0" % os.path.getsize(path))
    with open(path, "rb") as file:
        return hashlib.file_digest(file, lambda: digest).hexdigest() == name


def _is_intact(entry: Entry, full: bytes) -> bool:
    """Untouched, or a log that has only grown."""
    with suppress(OSError):
        status = os.lstat(full)
        return entry.stamp == stamp(status) or (full.endswith(b".log") and _begins_with(full, entry))
    return False


def _begins_with(path: bytes, entry: Entry) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        sizes = (min(CHUNK, entry.size - at) for at in range(0, entry.size, CHUNK))
        return tuple(name_of(file.read(size)) for size in sizes) == entry.chunks


def _on_disk(path: bytes) -> Version | None:
    with suppress(OSError):
        if os.path.islink(path):
            return (name_of(os.readlink(path)),)
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return tuple(map(name_of, iter(partial(file.read, CHUNK), b"")))
    return None
