"""The people who may answer held calls. Each has a key, of which the store keeps only a digest."""

import secrets
from hashlib import sha256
from hmac import compare_digest
from time import time

from msgspec import Struct

from agentguard.errors import InputError
from agentguard.evidence import Store, documents

PREFIX = "agr_"
_FOREVER = 100 * 365 * 86400
_LONGEST_NAME = 80


class Reviewer(Struct, frozen=True):
    name: str
    digest: str
    created: float


def digest(text: str) -> str:
    """Keys are random and long, so a fast hash is enough."""
    return sha256(text.encode(errors="replace")).hexdigest()


class Reviewers:
    def __init__(self, store: Store) -> None:
        self._store = store

    def all(self) -> list[Reviewer]:
        found = (documents.load(stored, Reviewer) for stored in self._store.scan("reviewer/"))
        return sorted(found, key=lambda reviewer: reviewer.name.casefold())

    def add(self, name: str) -> str:
        """Returns the new reviewer's key, which cannot be shown again."""
        if not (0 < len(name) <= _LONGEST_NAME and name.isprintable() and name == name.strip()):
            raise InputError(f"A reviewer's name is 1 to {_LONGEST_NAME} visible characters on one line.")
        key = f"{PREFIX}{_id(name)}_{secrets.token_hex(24)}"
        entry = documents.dump(Reviewer(name, digest(key), time()))
        if not self._store.swap(f"reviewer/{_id(name)}", None, entry, _FOREVER):
            raise InputError("A reviewer has that name already. Remove them first, to give them a new key.")
        return key

    def remove(self, name: str) -> None:
        """Their key stops working, and they are signed out everywhere."""
        stored = self._store.get(place := f"reviewer/{_id(name)}")
        if stored is None or not self._store.swap(place, stored, None, 0):
            raise InputError("No reviewer has that name. See `agentguard console reviewers`.")

    def named(self, name: str) -> Reviewer | None:
        return self._get(_id(name))

    def holding(self, key: str) -> Reviewer | None:
        id = key.removeprefix(PREFIX).partition("_")[0]
        reviewer = self._get(id) if id.isascii() and id.isalnum() else None
        return reviewer if reviewer and compare_digest(reviewer.digest, digest(key)) else None

    def _get(self, id: str) -> Reviewer | None:
        stored = self._store.get(f"reviewer/{id}")
        return None if stored is None else documents.load(stored, Reviewer)


def _id(name: str) -> str:
    return digest(name.casefold())[:16]
