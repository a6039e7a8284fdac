"""Conversations that live in a store, so that separate processes and replicas judge on the same history."""

import json
import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from agentguard.actuation.decision import Stop
from agentguard.actuation.redaction import redact
from agentguard.conversation import Conversation
from agentguard.conversation.messages import read_message
from agentguard.errors import InputError
from agentguard.evidence import Store, StoreError
from agentguard.firewall import Firewall
from agentguard.policy.model import UserTrust
from agentguard.types import ToolCall, Turn

VERSION = 1
Keep = Callable[[ToolCall, Any], Any]
"""From a call and the result that the model is shown, the result that is stored."""
_SET_UP = "opened-"
"""Starts the id of a conversation with terms of its own, which must not go on once those have expired."""


class Conversations:
    """The store has each conversation's entries. Memory has only the indexes of the most recent ones.

    `silent` is how far a conversation is trusted until the user's first words arrive.
    """

    def __init__(
        self,
        store: Store,
        ttl: float,
        *,
        silent: UserTrust | None = None,
        max_count: int = 1024,
        max_bytes: int = 32 << 20,
    ) -> None:
        self._store, self._ttl, self._silent = store, ttl, silent
        self._max_count, self._max_bytes = max_count, max_bytes
        self._lock = threading.Lock()
        self._recent: OrderedDict[str, _Replay] = OrderedDict()

    def open(self, messages: Sequence[Any], **setup: Any) -> str:
        """The new conversation's id. `setup` may give it its own `tools` and `user`."""
        id = _SET_UP * bool(setup) + os.urandom(16).hex()
        self._append(id, [{"setup": setup}, *_entries(messages)])
        return id

    def add(self, id: str, messages: Sequence[Any]) -> None:
        """All or nothing."""
        self._append(id, _entries(messages))

    def observe(
        self, firewall: Firewall, id: str, call: ToolCall, result: Any, error: bool, keep: Keep | None = None
    ) -> Any:
        """`Firewall.observe`, which withholds a result that the store cannot take."""

        def save(call: ToolCall, shown: Any, error: bool) -> None:
            content = keep(call, shown) if keep else shown
            self._append(id, [{"result": [call.name, redact(call.arguments), content, error]}])

        return firewall.observe(call, result, Recorder(firewall, id, save), error=error)

    def load(self, firewall: Firewall, id: str) -> tuple[Firewall, Conversation]:
        """The conversation as the store has it now, and the firewall for its tools."""
        with self._lock:
            replay = self._recent.get(id)
            if replay is None or replay.base is not firewall:
                replay = self._recent[id] = _Replay(firewall, id, self._silent)
            self._recent.move_to_end(id)
        with replay.lock:
            size = replay.size
            replay.catch_up(lambda start: self._store.read(f"conversation/{id}", start))
            loaded = replay.firewall, replay.conversation
        if replay.size > size or len(self._recent) > self._max_count:
            self._trim()
        return loaded

    def prepare(self, firewall: Firewall, id: str) -> None:
        """`load` ahead of the next call, which is blocked, and says why, if this fails."""
        with suppress(Exception):
            self.load(firewall, id)

    def _append(self, id: str, entries: list[dict[str, Any]]) -> None:
        stamp = {"version": VERSION, "nonce": os.urandom(8).hex()}
        lines = [json.dumps(stamp | entry, separators=(",", ":")).encode() for entry in entries]
        if lines:
            self._store.append(f"conversation/{id}", lines, self._ttl)

    def _trim(self) -> None:
        with self._lock:
            recent = self._recent
            size = sum([replay.size for replay in recent.values()])
            while len(recent) > 1 and (len(recent) > self._max_count or size > self._max_bytes):
                size -= recent.popitem(last=False)[1].size


class Recorder(Conversation):
    """Hands each result from `observe` to `save`, unread, so that its reply need not wait for the index."""

    def __init__(self, firewall: Firewall, id: str, save: Callable[[ToolCall, Any, bool], None]) -> None:
        super().__init__(firewall.tools, firewall.policy.user, id)
        self._save = save

    def add_result(self, call: ToolCall, content: Any, *, error: bool = False) -> None:
        self._save(call, content, error)


class _Replay:
    """One conversation's index, and how much of the stored list it has read."""

    firewall: Firewall
    conversation: Conversation

    def __init__(self, base: Firewall, id: str, silent: UserTrust | None) -> None:
        self.base, self.lock, self.size = base, threading.Lock(), 0
        self._id, self._silent = id, silent
        self._count, self._last, self._heard = 0, 0, False

    def catch_up(self, read: Callable[[int], list[bytes]]) -> None:
        count, self._count = self._count, 0  # a failure in here makes the next call start over
        lines = read(max(count - 1, 0))
        if count and lines and hash(lines[0]) == self._last:  # else the list expired, and may have begun anew
            entries = [_decode(line) for line in lines[1:]]
            if not any(self._changes_terms(entry) for entry in entries):
                self._index(entries, lines[1:], count)
                return
        lines = read(0) if count > 1 else lines
        entries = [_decode(line) for line in lines]
        self._start(entries)
        self._index(entries, lines, 0)

    def _changes_terms(self, entry: dict[str, Any]) -> bool:
        return bool(self._silent) and not self._heard and _is_users(entry)

    def _start(self, entries: list[dict[str, Any]]) -> None:
        setup = entries[0].get("setup", {}) if entries else {}
        if self._id.startswith(_SET_UP) and not setup:
            raise Stop(
                "conversation_expired", "This conversation has expired. The application must open a new one."
            )
        self._heard, self.size = any(map(_is_users, entries)), 0
        self.firewall = self.base.with_tools(setup["tools"]) if "tools" in setup else self.base
        user = setup.get("user") or (None if self._heard else self._silent)
        self.conversation = self.firewall.conversation(self._id, user=user)

    def _index(self, entries: list[dict[str, Any]], lines: list[bytes], count: int) -> None:
        for entry in entries:
            if "message" in entry:
                self.conversation.add(entry["message"])
            elif "result" in entry:
                name, arguments, content, error = entry["result"]
                self.conversation.add_result(ToolCall(name, arguments), content, error=error)
        if lines:
            self.size, self._last = self.size + sum(map(len, lines)), hash(lines[-1])
        self._count = count + len(lines)


def _entries(messages: Sequence[Any]) -> list[dict[str, Any]]:
    """A secret is kept only in words that authorise, since a call may have to be traced to it."""
    entries = []
    for number, message in enumerate(messages):
        try:
            events = read_message(message)
        except InputError as error:
            raise InputError(f"Message {number}: {error}") from None
        authorises = all(isinstance(event, Turn) and event.role != "assistant" for event in events)
        entries.append({"message": message if authorises else redact(message)})
    return entries


def _is_users(entry: dict[str, Any]) -> bool:
    message = entry.get("message", {})
    return message.get("role") == "user" and not message.get("retrieved")


def _decode(line: bytes) -> dict[str, Any]:
    try:
        entry: dict[str, Any] = json.loads(line)
        version = entry["version"]
    except (ValueError, LookupError, TypeError):
        raise StoreError("A stored conversation is damaged. Start a new conversation.") from None
    if version != VERSION:
        raise StoreError(f"A stored conversation has version {version}, not {VERSION}. Upgrade AgentGuard.")
    return entry
