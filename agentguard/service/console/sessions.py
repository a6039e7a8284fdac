"""Who is signed in. No file of ours, variable or command line ever holds what signs a person in."""

import secrets
from typing import NamedTuple

from msgspec import Struct

from agentguard.evidence import Store, documents
from agentguard.service.reviewers import Reviewers, digest

TTL = 12 * 3600
LINK_TTL = 600


class Halves(NamedTuple):
    """A session needs both. A cookie also goes to the host's other ports, and the page's half is on disk."""

    cookie: str
    page: str


class _Session(Struct, frozen=True):
    name: str
    key: str | None = None
    """The digest of the reviewer's key, unless a link from the terminal signed them in."""


class Sessions:
    """`store` keeps digests only. Where it is in memory, every session ends with the process."""

    def __init__(self, store: Store, reviewers: Reviewers) -> None:
        self._store, self._reviewers = store, reviewers

    def invite(self, name: str) -> str:
        """A code that signs this person in, once and soon."""
        code = f"agl_{secrets.token_hex(20)}"  # a form that redaction knows
        self._store.swap(f"invitation/{digest(code)}", None, documents.dump(_Session(name)), LINK_TTL)
        return code

    def open(self, secret: str) -> Halves | None:
        """Sign in with a reviewer's key, or with a code from `invite`."""
        if reviewer := self._reviewers.holding(secret):
            session: bytes | None = documents.dump(_Session(reviewer.name, reviewer.digest))
        else:
            session = self._take(f"invitation/{digest(secret)}")
        if session is None:
            return None
        halves = Halves(secrets.token_hex(24), secrets.token_hex(24))
        self._store.swap(_place(halves), None, session, TTL)
        return halves

    def name(self, halves: Halves) -> str | None:
        if (stored := self._store.get(_place(halves))) is None:
            return None
        session = documents.load(stored, _Session)
        if session.key is None:
            return session.name
        reviewer = self._reviewers.named(session.name)
        return session.name if reviewer and reviewer.digest == session.key else None

    def close(self, halves: Halves) -> None:
        self._take(_place(halves))

    def _take(self, place: str) -> bytes | None:
        stored = self._store.get(place)
        return stored if stored and self._store.swap(place, stored, None, 0) else None


def _place(halves: Halves) -> str:
    return f"session/{digest(halves.cookie)}{digest(halves.page)}"
