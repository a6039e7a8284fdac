"""Typed values in a store, as JSON with a version."""

import json
from typing import Any, TypeVar

import msgspec

from agentguard.evidence.store import StoreError

VERSION = 1
T = TypeVar("T")


def dump(value: Any, key: str = "value") -> bytes:
    return json.dumps({"version": VERSION, key: msgspec.to_builtins(value)}).encode()


def load(stored: bytes, kind: type[T], key: str = "value") -> T:
    try:
        data = json.loads(stored)  # unlike msgspec, it takes the lone surrogates that a quoted page may hold
        if data["version"] != VERSION:
            raise StoreError(f"The store holds version {data['version']}, not {VERSION}. Upgrade AgentGuard.")
        return msgspec.convert(data[key], kind)
    except (ValueError, KeyError, TypeError):
        raise StoreError("An entry in the store is damaged. Move the store aside to start afresh.") from None
