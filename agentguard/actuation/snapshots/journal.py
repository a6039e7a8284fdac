"""What is written down about each snapshot, and about all of them together."""

import json
import os
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from agentguard.actuation.snapshots.records import JOURNAL, VERSION, Snapshot, SnapshotError
from agentguard.actuation.snapshots.saving import create, write

_GRACE = 1 / 720  # of a snapshot's life: an hour in 30 days


class Tally(Struct, tag=VERSION):
    """Spares a new snapshot the reading of every journal. Without one, they are all read again."""

    bytes: int = 0
    """At least what the snapshots hold."""
    due: float = 1e18
    """When to look for expired ones."""

    @classmethod
    def take(cls, trash: Path) -> "Tally | None":
        """It is removed until `put`, so that what a killed writer leaves is swept up by the next."""
        try:
            return msgspec.json.decode((trash / "tally").read_bytes(), type=cls)
        except (FileNotFoundError, msgspec.MsgspecError):
            return None
        finally:
            (trash / "tally").unlink(missing_ok=True)

    def add(self, snapshot: Snapshot, freed: int = 0) -> None:
        self.bytes += snapshot.bytes - freed
        self.due = min(self.due, snapshot.expires + (snapshot.expires - snapshot.created) * _GRACE)

    def put(self, trash: Path) -> None:
        with suppress(OSError), create(trash / "tally") as file:
            file.write(msgspec.json.encode(self))


def write_journal(folder: Path, snapshot: Snapshot) -> None:
    write(folder / "draft", json.dumps(asdict(snapshot)).encode())  # msgspec refuses undecodable names
    (folder / "draft").replace(folder / JOURNAL)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def read_journal(trash: Path, id: str) -> Snapshot | None:
    try:
        with open(f"{trash}/{id}/{JOURNAL}", "rb", buffering=0) as file:
            fields = json.loads(file.read())
        if fields["version"] != VERSION:
            reason = "That snapshot was written by another version of AgentGuard. Use that version."
            raise SnapshotError("snapshot_version", reason)
        return msgspec.convert(fields | {"id": id}, Snapshot)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, TypeError, KeyError, msgspec.ValidationError):
        raise SnapshotError("snapshot_damaged", "That snapshot's journal is damaged.") from None
