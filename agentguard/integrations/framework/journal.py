"""The outside text that a conversation has met, kept for when its host no longer shows it."""

import json
import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec import to_builtins

from agentguard.evidence import Store, StoreError
from agentguard.secrets import redact

VERSION = 1
TTL = 30 * 86400


class Met(NamedTuple):
    source: str
    """Tells this text's call, or the text itself, from any other."""
    content: Any
    private: str | None = None
    """The tool that gave it, if the policy calls that tool private."""


class Journal:
    """With no store, it lasts as long as this object."""

    def __init__(self, store: Store | None, name: str) -> None:
        self._store, self._name = store, f"met/{name}"
        self._unstored: list[Met] = []

    def add(self, entries: Sequence[Met]) -> None:
        if self._store is not None and entries:
            try:
                self._store.append(self._name, [_encode(entry) for entry in entries], TTL)
                return
            except StoreError as error:  # the tool has run, and the next `admit` meets the same store
                logging.getLogger("agentguard").error("A result was kept in memory only. %s", error)
        self._unstored += entries

    def read(self) -> list[Met]:
        stored = [] if self._store is None else self._store.read(self._name)
        return [*map(_decode, stored), *self._unstored]


def _encode(entry: Met) -> bytes:
    """The host's own history was never redacted, and a store outlives it."""
    try:
        content = to_builtins(entry.content, str_keys=True, enc_hook=str)
    except (TypeError, ValueError, RecursionError):
        content = str(entry.content)
    return json.dumps([VERSION, entry.source, redact(content), entry.private]).encode()


def _decode(stored: bytes) -> Met:
    try:
        version, *fields = json.loads(stored)
        if version != VERSION:
            raise StoreError(f"A stored result has version {version}, not {VERSION}. Upgrade AgentGuard.")
        return Met(*fields)
    except (ValueError, TypeError):
        raise StoreError("A stored result is damaged. Move the store aside to start afresh.") from None
