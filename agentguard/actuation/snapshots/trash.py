"""Taking, listing, restoring and purging snapshots."""

import builtins
import errno
import os
import shutil
import sqlite3
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from agentguard.actions.git import GitError
from agentguard.actuation.snapshots import retention
from agentguard.actuation.snapshots.changes import DiskComparison
from agentguard.actuation.snapshots.migration import migrate
from agentguard.actuation.snapshots.records import (
    DAY,
    Change,
    Entry,
    Restored,
    Snapshot,
    SnapshotError,
    StoreStatus,
)
from agentguard.actuation.snapshots.restoring import Restorer, lineage, under
from agentguard.actuation.snapshots.saving import Saver, size_of
from agentguard.actuation.snapshots.store import SnapshotStore
from agentguard.actuation.snapshots.survey import Survey, locate
from agentguard.files import state_folder
from agentguard.types import Loss

_TOO_LARGE = "A snapshot would pass the size limit. Raise snapshots.max_bytes, or purge the trash."


class Trash:
    """Safe to share between threads and processes."""

    def __init__(
        self,
        folder: str | os.PathLike[str] | None = None,
        *,
        days: float = 30,
        max_bytes: int = 5 << 30,
        per_call_bytes: int = 256 << 20,
    ) -> None:
        self.folder = (state_folder() / "trash" if folder is None else Path(folder)).absolute()
        self.days, self.max_bytes, self.per_call_bytes = days, max_bytes, per_call_bytes

    def take(
        self,
        losses: Sequence[Loss],
        root: str,
        *,
        folders: Sequence[str] = (),
        files: Sequence[str] = (),
        call: str = "",
        workspace: str = "",
        spare: str | None = None,
    ) -> str | None:
        """Save all that `losses` cover, and what fits of `files` and of the uncommitted work in `folders`.

        Returns the snapshot's id, or None where there is nothing to save.
        """
        root, now = os.path.realpath(root), time.time()
        with _reported():
            store, survey = SnapshotStore.at(self.folder), Survey(root, self.folder)
            for folder in folders:
                survey.cover(folder)
            for file in files:
                survey.want(file)
            for loss in losses:
                survey.require(loss)
            if not (losses or survey.wanted or survey.commits):
                return None
            named = [locate(loss.path, root) for loss in losses] or ([root] if folders else files)
            snapshot = Snapshot(
                id=f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(now))}-{os.urandom(3).hex()}",
                root=root,
                paths=[*dict.fromkeys(os.path.relpath(path, root) for path in named)],
                created=now,
                expires=now + self.days * DAY,
                max_bytes=self.max_bytes,
                call=call,
                workspace=workspace,
                commits=survey.commits,
            )
            with store.lock:
                return self._save(store, survey, snapshot, spare, durably=bool(losses))

    def list(self, root: str | None = None) -> builtins.list[Snapshot]:
        """Oldest first; with `root`, only those of that workspace and of the calls made from it."""
        root = root and os.path.realpath(root)
        if not self.folder.exists():
            return []
        with self._opened() as store:
            return [s for s in store.snapshots() if root in (None, s.root, s.workspace)]

    def get(self, id: str) -> Snapshot:
        with self._opened() as store:
            if not id.isascii() or (snapshot := store.find(id)) is None:
                raise SnapshotError(
                    "snapshot_unknown", "No snapshot has that id. See `agentguard trash list`."
                )
            return snapshot

    def changes(self, root: str, limit: int | None = 20) -> builtins.list[Change]:
        """The calls that overwrote or removed something in this workspace, newest first."""
        if not (snapshots := self.list(root)):
            return []
        with self._opened() as store:
            return [*islice(DiskComparison(store).changes(reversed(snapshots)), limit)]

    def undo(self, change: Change) -> Restored:
        """Bring back what a call destroyed, after saving what is there now. It deletes nothing."""
        snapshot, paths = change.snapshot, [*change.overwritten, *change.removed]
        root = _unmoved(snapshot.root)
        taken = [Loss(path) for path in (os.path.join(root, name) for name in paths) if _is_file(path)]
        call = f"agentguard undo {snapshot.id}"
        saved = taken and self.take(taken, root, call=call, workspace=snapshot.workspace, spare=snapshot.id)
        with self._opened() as store, store.writing():
            restorer = Restorer(root, store.get, overwrite=True, beside=f".restored-{snapshot.id}")
            return replace(restorer.run(self._entries(store, snapshot, paths)), undo=saved or None)

    def restore(
        self,
        id: str,
        paths: Sequence[str] = (),
        *,
        beside: bool = False,
        staged: bool = False,
        to: str | None = None,
        force: bool = False,
    ) -> Restored:
        """Put back what is missing. `force` replaces what is in the way, after snapshotting that too."""
        snapshot = self.get(id)
        root = _unmoved(snapshot.root) if to is None else os.path.realpath(to)
        with self._opened() as store, store.writing():
            entries = self._entries(store, snapshot, paths or snapshot.paths)
            held = {folder for entry in entries for folder in lineage(entry.path)} | {b"."}
            if not held.issuperset(os.fsencode(os.path.normpath(path)) for path in paths):
                reason = "The snapshot does not hold that path. Give it relative to the workspace."
                raise SnapshotError("snapshot_path_unknown", reason)
            result = Restorer(root, store.get, beside=f".restored-{id}" * beside).run(entries, staged=staged)
        if not (force and result.conflicts):
            return result
        conflicts = set(result.conflicts)
        doomed = [os.path.join(root, p) for p in result.conflicts if os.path.dirname(p) not in conflicts]
        undo = self.delete(doomed, root, spare=id)
        forced = self.restore(id, paths, staged=staged, to=to)
        return replace(
            forced, restored=result.restored + forced.restored, unchanged=result.unchanged, undo=undo
        )

    def delete(self, paths: Sequence[str], root: str, *, spare: str | None = None) -> str:
        """Snapshot the absolute `paths`, then delete them. Returns the snapshot's id."""
        paths = [locate(path, os.path.realpath(root)) for path in paths]
        id = self.take([Loss(path) for path in paths], root, call="agentguard trash", spare=spare) or ""
        try:
            for path in filter(os.path.lexists, paths):
                os.unlink(path) if _is_file(path) else shutil.rmtree(path)
        except OSError as error:
            reason = f"Not everything could be deleted ({error.strerror}). Snapshot {id} holds all of it."
            raise SnapshotError("delete_failed", reason) from None
        return id

    def status(self) -> StoreStatus:
        with self._opened() as store:
            kept, used = store.snapshots(), store.used()
        return StoreStatus(
            str(self.folder), len(kept), sum(s.files for s in kept), used, self.max_bytes, self.days
        )

    def purge(self, ids: Sequence[str] | None = None) -> builtins.list[str]:
        """Delete snapshots for good: those named, or else the expired ones."""
        with self._opened() as store:
            chosen = store.expired(time.time()) if ids is None else [*map(self.get, dict.fromkeys(ids))]
            with store.writing():
                store.drop(snapshot.id for snapshot in chosen)
            store.flush()
        shutil.rmtree(self.folder / "indexes", ignore_errors=True)
        return [snapshot.id for snapshot in chosen]

    def _save(
        self, store: SnapshotStore, survey: Survey, snapshot: Snapshot, spare: str | None, durably: bool
    ) -> str | None:
        """Where the trash is full, try again with ever less of what is only wanted."""
        needed = sum(map(size_of, survey.required.values())) + sum(map(len, survey.bundles.values()))
        if needed > self.max_bytes:
            raise SnapshotError("snapshot_too_large", _TOO_LARGE)
        if needed > shutil.disk_usage(self.folder).free:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        limit = min(self.per_call_bytes, self.max_bytes - needed)
        for allowed in (limit, limit // 256, 0):
            try:
                with store.writing(durably=durably):
                    retention.expire(store, snapshot.created, self.days, spare)
                    saved = _add(store, survey, snapshot, allowed)
                    if not retention.make_room(store, saved, spare):
                        raise _NoRoom
                    return saved.id
            except _NoRoom:
                continue
        if durably:
            raise SnapshotError("snapshot_too_large", _TOO_LARGE)
        return None

    def _entries(
        self, store: SnapshotStore, snapshot: Snapshot, paths: Sequence[str]
    ) -> builtins.list[Entry]:
        return under(
            [*store.entries(snapshot.index), *DiskComparison(store).fetch(snapshot, self.folder)], paths
        )

    @contextmanager
    def _opened(self) -> Iterator[SnapshotStore]:
        with _reported(), (store := SnapshotStore.at(self.folder)).lock:
            migrate(self.folder, store)
            yield store


class _NoRoom(Exception):
    """Rolls a snapshot back."""


def _add(store: SnapshotStore, survey: Survey, snapshot: Snapshot, limit: int) -> Snapshot:
    """A snapshot that equals the last one takes its place, since the call between them destroyed nothing."""
    earlier = store.latest(snapshot.root, whole=True) if survey.whole or survey.required else None
    saver = Saver(store, survey, [])
    with suppress(SnapshotError):  # a damaged snapshot must not stop the next
        saver = Saver(store, survey, store.entries(earlier.index) if earlier else [])
    required, wanted = saver.required(), list(saver.wanted(limit))
    files = [entry for entry in required or wanted if entry.mode and not stat.S_ISDIR(entry.mode)]
    index = store.put_index(required + wanted)
    snapshot = replace(snapshot, index=index, files=len(files), bytes=sum(entry.size for entry in files))
    last = store.latest(snapshot.root)
    if last and (last.index, last.commits, last.paths) == (index, snapshot.commits, snapshot.paths):
        snapshot = replace(snapshot, id=last.id, expires=max(last.expires, snapshot.expires))
    store.add(snapshot, whole=survey.whole)
    return snapshot


def _is_file(path: str) -> bool:
    return os.path.lexists(path) and not stat.S_ISDIR(os.lstat(path).st_mode)


def _unmoved(root: str) -> str:
    if os.path.realpath(root) != root:
        reason = "The workspace has been replaced by a link. Restore it with `trash restore --to FOLDER`."
        raise SnapshotError("snapshot_root_moved", reason)
    return root


@contextmanager
def _reported() -> Iterator[None]:
    """The system's errors name files, and ours must not."""
    if os.name != "posix":
        raise SnapshotError("snapshot_unsupported", "Snapshots need Linux, macOS or WSL.")
    try:
        yield
    except GitError as error:
        raise SnapshotError("snapshot_git_failed", str(error)) from None
    except (OSError, ValueError, sqlite3.Error) as error:
        code = getattr(error, "errno", None) or getattr(error, "sqlite_errorname", None)
        if code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, "SQLITE_FULL", "SQLITE_IOERR_WRITE"):
            raise SnapshotError(
                "snapshot_disk_full", "The disk is full. Free some space, or purge the trash."
            ) from None
        cause = (
            str(error) if isinstance(error, sqlite3.Error) else getattr(error, "strerror", "not a valid path")
        )
        reason = f"A file cannot be read or written ({cause}). Check the workspace and the state folder."
        raise SnapshotError("snapshot_failed", reason) from None
