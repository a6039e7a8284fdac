"""The ledger, its keys, and the stores that keep it."""

import os
from pathlib import Path

from agentguard.evidence.keys import Keys, make_key_file
from agentguard.evidence.memory import MemoryStore
from agentguard.evidence.store import Store, StoreError
from agentguard.files import state_folder

__all__ = [
    "Keys",
    "MemoryStore",
    "Store",
    "StoreError",
    "StoreSource",
    "epoch_of",
    "files_of",
    "open_store",
    "user_store",
]

StoreSource = Store | str | os.PathLike[str] | None


def open_store(source: StoreSource) -> Store:
    """None gives bounded memory, and a path gives SQLite."""
    if source is None:
        return MemoryStore()
    if not isinstance(source, str | os.PathLike):
        return source
    if "://" in os.fspath(source) or source in ("", ":memory:"):
        raise StoreError("`store` takes a file's path, a Store object, or None for memory.")
    from agentguard.evidence.sqlite import SQLiteStore

    return SQLiteStore(source)


def epoch_of(store: Store) -> str:
    """It changes whenever the store may have lost a write. A store that loses none need not have one."""
    return store.epoch() if hasattr(store, "epoch") else ""


def files_of(store: Store) -> list[Path]:
    """The state folder, the store's files and the key file, which an agent must not touch."""
    path, key = getattr(store, "path", None), os.environ.get("AGENTGUARD_KEY_FILE")
    files = [Path(f"{path}{ending}") for ending in ("", "-wal", "-shm")] if path else []
    return [state_folder(), *files, *([Path(key)] if key else [])]


def user_store() -> Store:
    """The store that one user's commands, hooks, proxy and service share. It comes with a key file."""
    folder = state_folder()
    store = open_store(folder / "store.db")
    try:
        if not (folder / "key").exists():
            make_key_file(folder / "key")
    except OSError as error:
        raise StoreError(f"Cannot write a key in {folder}: {error.strerror}.") from None
    return store
