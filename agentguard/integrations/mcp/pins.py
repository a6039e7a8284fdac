"""Each tool's definition as it was first seen, or last accepted by a person."""

import json
from difflib import unified_diff
from hashlib import sha256
from typing import Any

import msgspec
from msgspec.structs import replace

from agentguard.errors import InputError
from agentguard.evidence import Store, StoreError
from agentguard.types import printable

VERSION = 1
_TTL = 100 * 365 * 86400
_PINNED = ("name", "title", "description", "inputSchema", "outputSchema", "annotations")
_SETS = ("required", "enum", "type")
"""Lists whose order means nothing, and differs between runs of some servers."""


class Pin(msgspec.Struct, frozen=True):
    version: int
    key: str
    tool: str
    accepted: dict[str, Any]
    offered: dict[str, Any] | None = None
    """What the server says now, if that differs."""

    @property
    def id(self) -> str:
        """Names this very change, so that accepting it cannot accept a later one."""
        return sha256((self.key + _spell(self.offered)).encode()).hexdigest()[:16]

    def difference(self) -> list[str]:
        old, new = (_spell(side).splitlines() for side in (self.accepted, self.offered))
        lines = list(unified_diff(old, new, n=2, lineterm=""))[2:]
        return [printable(line) for line in lines if not line.startswith("@@")]

    def __repr__(self) -> str:
        return f"Pin({self.tool!r}, changed={self.offered is not None})"


class Pins:
    def __init__(self, store: Store) -> None:
        self._store = store

    def compare(self, server: str, tool: str, definition: dict[str, Any]) -> Pin:
        """Pins a tool that is new, and notes a change for a person to read. `tool` is the name shown."""
        key = f"pin/{server}/{definition['name']}"
        offered = {part: definition[part] for part in _PINNED if part in definition}
        while True:
            stored = self._store.get(key)
            before = _load(stored) if stored else Pin(VERSION, key, tool, offered)
            pin = replace(before, offered=None if _alike(offered, before.accepted) else offered)
            if (stored and pin == before) or self._store.swap(key, stored, msgspec.json.encode(pin), _TTL):
                return pin

    def changes(self) -> list[Pin]:
        return sorted((pin for pin in map(_load, self._store.scan("pin/")) if pin.offered), key=repr)

    def accept(self, id: str) -> Pin:
        for stored in self._store.scan("pin/"):
            if (pin := _load(stored)).offered and pin.id == id:
                accepted = replace(pin, accepted=pin.offered, offered=None)
                if self._store.swap(pin.key, stored, msgspec.json.encode(accepted), _TTL):
                    return accepted
        raise InputError(
            "No change has that id, or the tool changed again. See `agentguard proxy --changes`."
        )


def _load(stored: bytes) -> Pin:
    try:
        data = msgspec.json.decode(stored, type=dict[str, Any])
        if data.get("version") != VERSION:
            raise StoreError(
                f"A tool's pin has version {data.get('version')}, not {VERSION}. Upgrade AgentGuard."
            )
        return msgspec.convert(data, Pin)
    except msgspec.DecodeError:
        raise StoreError("A tool's pin is damaged. Move the store aside to start afresh.") from None


def _alike(one: Any, other: Any) -> bool:
    return msgspec.json.encode(one) == msgspec.json.encode(other) or _spell(one) == _spell(other)


def _spell(definition: Any) -> str:
    return json.dumps(_ordered(definition), indent=1, sort_keys=True, ensure_ascii=False)


def _ordered(item: Any, key: str = "") -> Any:
    if isinstance(item, dict):
        return {name: _ordered(inner, name) for name, inner in item.items()}
    if isinstance(item, list):
        return sorted(item, key=repr) if key in _SETS else [_ordered(inner) for inner in item]
    return item
