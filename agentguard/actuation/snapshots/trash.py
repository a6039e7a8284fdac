"""The store of snapshots: its journal, lock and retention."""

import builtins
import errno
import os
import re
import shutil
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from agentguard.actions.git import GitError
from agentguard.actuation.snapshots.journal import Tally, read_journal, write_journal
from agentguard.actuation.snapshots.records import JOURNAL, Restored, Snapshot, SnapshotError, Status
from agentguard.actuation.snapshots.restoring import Restorer
from agentguard.actuation.snapshots.saving import save
from agentguard.actuation.snapshots.survey import Survey, locate
from agentguard.files import state_folder
from agentguard.types import Loss

DAY = 86400
_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{6}")


class Trash:
    """Safe to share between threads and processes."""

    def __init__(
        self, folder: str | os.PathLike[str] | None = None, *, days: float = 30, max_bytes: int = 5 << 30
    ) -> None:
        self.folder = (state_folder() / "trash" if folder is None else Path(folder)).absolute()
        self.days = days
        self.max_bytes = max_bytes

    def take(self, losses: Sequence[Loss], root: str) -> str:
        """Copy all that `losses` cover, leaving the originals alone. Returns the snapshot's id."""
        with self._locked():
            return self._take(losses, os.path.realpath(root))

    def list(self, root: str | None = None) -> builtins.list[Snapshot]:
        """Complete snapshots, oldest first; with `root`, only that workspace's."""
        root = root and os.path.realpath(root)
        with _reported():
            return [s for s in self._journals() if s.complete and root in (None, s.root)]

    def get(self, id: str) -> Snapshot:
        with _reported():
            if not _ID.fullmatch(id) or (snapshot := read_journal(self.folder, id)) is None:
                raise SnapshotError(
                    "snapshot_unknown", "No snapshot has that id. See `agentguard trash list`."
                )
        return snapshot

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
        with self._locked():
            snapshot = self.get(id)
            if not snapshot.complete:
                reason = "That snapshot was never finished, so its command was not allowed to run."
                raise SnapshotError("snapshot_incomplete", reason)
            root = snapshot.root if to is None else os.path.realpath(to)
            if os.path.realpath(root) != root:
                reason = "The workspace has been replaced by a link. Restore it with --to FOLDER."
                raise SnapshotError("snapshot_root_moved", reason)
            result = Restorer(self.folder / id, root, paths).run(beside=beside, staged=staged)
            if not (force and result.conflicts):
                return result
            conflicts = set(result.conflicts)
            doomed = [os.path.join(root, p) for p in result.conflicts if os.path.dirname(p) not in conflicts]
            undo = self._delete(doomed, root, spare=id)
            forced = Restorer(self.folder / id, root, paths).run(staged=staged)
            restored = result.restored + forced.restored
            return replace(forced, restored=restored, unchanged=result.unchanged, undo=undo)

    def delete(self, paths: Sequence[str], root: str) -> str:
        """Snapshot the absolute `paths`, then delete them. Returns the snapshot's id."""
        root = os.path.realpath(root)
        with self._locked():
            return self._delete([locate(path, root) for path in paths], root)

    def status(self) -> Status:
        kept = self.list()
        files, size = sum(s.files for s in kept), sum(s.bytes for s in kept)
        return Status(str(self.folder), len(kept), files, size, self.max_bytes, self.days)

    def purge(self, ids: Sequence[str] | None = None) -> builtins.list[str]:
        """Delete snapshots for good: those named, or else the expired and unfinished ones."""
        with self._locked():
            chosen = (
                self._stale(self._journals())
                if ids is None
                else [self.get(id).id for id in dict.fromkeys(ids)]
            )
            for id in chosen:
                self._discard(id)
            return chosen

    def _delete(self, paths: Sequence[str], root: str, spare: str | None = None) -> str:
        id = self._take([Loss(path) for path in paths], root, spare)
        try:
            for path in filter(os.path.lexists, paths):
                if stat.S_ISDIR(os.lstat(path).st_mode):
                    shutil.rmtree(path)
                else:
                    os.unlink(path)
        except OSError as error:
            reason = f"Not everything could be deleted ({error.strerror}). Snapshot {id} holds all of it."
            raise SnapshotError("delete_failed", reason) from None
        return id

    def _take(self, losses: Sequence[Loss], root: str, spare: str | None = None) -> str:
        now = time.time()
        tally = Tally.take(self.folder)
        if tally is None or tally.due < now:
            tally = self._sweep(spare)
        snapshot = Snapshot(
            id=f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(now))}-{os.urandom(3).hex()}",
            root=root,
            paths=[*dict.fromkeys(os.path.relpath(locate(loss.path, root), root) for loss in losses)],
            created=now,
            expires=now + self.days * DAY,
            max_bytes=self.max_bytes,
        )
        folder = self.folder / snapshot.id
        folder.mkdir(0o700)
        try:
            write_journal(folder, snapshot)
            survey = Survey(losses, root, str(self.folder))
            files, size = survey.measure()
            evicted = self._make_room(size, spare) if tally.bytes + size > self.max_bytes else []
            if size > shutil.disk_usage(self.folder).free:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            save(survey, folder)
            write_journal(folder, snapshot := replace(snapshot, files=files, bytes=size, complete=True))
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        for old in evicted:
            self._discard(old.id)
        tally.add(snapshot, freed=sum(old.bytes for old in evicted))
        tally.put(self.folder)
        return snapshot.id

    def _sweep(self, spare: str | None) -> Tally:
        """Drop the stale snapshots, and count the rest."""
        journals, tally = self._journals(), Tally()
        stale = set(self._stale(journals)) - {spare}
        for id in stale:
            self._discard(id)
        for snapshot in journals:
            if snapshot.id not in stale:
                tally.add(snapshot)
        return tally

    def _make_room(self, size: int, spare: str | None) -> builtins.list[Snapshot]:
        """The oldest snapshots that must go for `size` more bytes to fit.

        Today's stay, so that deleting junk cannot flush them out. So do those taken under a larger
        limit, so that one project's policy cannot empty the trash of another.
        """
        kept = [s for s in self._journals() if s.max_bytes <= self.max_bytes]
        excess = sum(s.bytes for s in kept) + size - self.max_bytes
        evicted = []
        for snapshot in kept:
            if excess > 0 and snapshot.created < time.time() - DAY and snapshot.id != spare:
                evicted.append(snapshot)
                excess -= snapshot.bytes
        if excess > 0:
            reason = "A snapshot would pass the size limit. Raise snapshots.max_bytes, or purge the trash."
            raise SnapshotError("snapshot_too_large", reason)
        return evicted

    def _stale(self, journals: Sequence[Snapshot]) -> builtins.list[str]:
        """Under the lock, an unfinished snapshot can only be one whose writer was killed."""
        names = {*filter(_ID.fullmatch, os.listdir(self.folder))} - {s.id for s in journals}
        bare = [name for name in names if not os.path.lexists(self.folder / name / JOURNAL)]
        return bare + [s.id for s in journals if not s.complete or s.expires < time.time()]

    def _journals(self) -> builtins.list[Snapshot]:
        """One that this version cannot read is left alone; `get` says why."""
        found = []
        for name in filter(_ID.fullmatch, os.listdir(self.folder) if self.folder.is_dir() else ()):
            with suppress(SnapshotError):
                found.append(read_journal(self.folder, name))
        return sorted(filter(None, found), key=lambda snapshot: snapshot.created)

    def _discard(self, id: str) -> None:
        """The journal goes first, so that a kill here leaves no half snapshot on offer."""
        (self.folder / id / JOURNAL).unlink(missing_ok=True)
        shutil.rmtree(self.folder / id)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        if os.name != "posix":
            raise SnapshotError("snapshot_unsupported", "Snapshots need Linux, macOS or WSL.")
        import fcntl

        with _reported():
            for folder in (self.folder.parent, self.folder):
                folder.mkdir(0o700, parents=True, exist_ok=True)
            self.folder.chmod(0o700)
            lock = os.open(self.folder, os.O_RDONLY)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX)
                yield
            finally:
                os.close(lock)


@contextmanager
def _reported() -> Iterator[None]:
    """The system's errors name files, and ours must not."""
    try:
        yield
    except GitError as error:
        raise SnapshotError("snapshot_git_failed", str(error)) from None
    except (OSError, ValueError) as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            reason = "The disk is full. Free some space, or purge the trash."
            raise SnapshotError("snapshot_disk_full", reason) from None
        cause = getattr(error, "strerror", None) or "not a valid path"
        reason = f"A file cannot be read or written ({cause}). Check the workspace and the state folder."
        raise SnapshotError("snapshot_failed", reason) from None
