"""Which snapshots go, for their age or to make room."""

from agentguard.actuation.snapshots.records import DAY, Snapshot
from agentguard.actuation.snapshots.store import SnapshotStore

_GRACE = 1 / 30  # of a snapshot's life, so that the store is swept about once a day
_REFILL = 0.9  # of the limit, so that the next call need not make room again


def expire(store: SnapshotStore, now: float, days: float, spare: str | None) -> None:
    if store.first_expiry() < now - days * DAY * _GRACE:
        store.drop(snapshot.id for snapshot in store.expired(now) if snapshot.id != spare)


def make_room(store: SnapshotStore, new: Snapshot, spare: str | None) -> bool:
    """Drop the oldest snapshots until the new one fits, and say whether it does.

    Today's stay, so that deleting junk cannot flush them out. So do those taken under a larger
    limit, so that one project's policy cannot empty the trash of another.
    """
    if store.used() <= new.max_bytes:
        return True
    sizes, evicted, total = store.sizes(), [], 0
    seen: set[str] = set()
    counted = [snapshot for snapshot in reversed(store.snapshots()) if snapshot.max_bytes <= new.max_bytes]
    for snapshot in sorted(counted, key=lambda snapshot: snapshot.id != spare):
        total += sum(sizes.get(name, 0) for name in store.new_chunks(snapshot, seen))
        if snapshot.created < new.created - DAY and snapshot.id != spare:
            evicted += [snapshot.id] * (total > new.max_bytes * _REFILL)
        elif total > new.max_bytes:
            return False
    if evicted:
        store.drop(evicted)
    return True
