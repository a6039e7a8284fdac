"""What a reviewer or a report needs to know of each call that was stopped, or would have been."""

import os
from collections import deque
from time import time
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from agentguard.actuation.attempt import Attempt
from agentguard.actuation.stored_approvals import storable
from agentguard.evidence import MemoryStore, Store, documents
from agentguard.secrets import redact
from agentguard.types import Context, Effect, Role, ToolCall, Verdict, printable

TTL = 30 * 86400
_MOST_IN_MEMORY = 1000
_LONGEST = 2000


class HeldCall(Struct, frozen=True, kw_only=True):
    """A ledger record's `held` is its id. It is redacted and its long texts are cut, so never run it."""

    id: str
    time: float
    verdict: Verdict
    """What enforcing decided, with its plain wording and its findings' values and sources."""
    watched: bool
    conversation: str | None
    context: Context
    workspace: str
    effects: tuple[Effect, ...] = ()
    roles: dict[str, Role] = {}
    again: bool = False
    """For a listener: the call was held before, and the agent has only asked again."""

    def __repr__(self) -> str:
        return f"HeldCall({self.id}, {self.verdict.call!r})"


class HeldCalls:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._in_memory: deque[str] = deque()

    def get(self, id: str) -> HeldCall | None:
        stored = self._store.get(f"call/{id}") if str(id).isalnum() else None
        return None if stored is None else documents.load(stored, HeldCall)

    def all(self) -> list[HeldCall]:
        """Those of the last 30 days, oldest first."""
        found = (documents.load(stored, HeldCall) for stored in self._store.scan("call/"))
        return sorted(found, key=lambda held: held.time)

    def keep(self, attempt: Attempt, watched: bool) -> HeldCall:
        """A call that waits for a person is kept once, under its approval's id."""
        verdict, action = attempt.verdict.described(), attempt.action
        call = ToolCall(
            printable(str(verdict.call.name)[:256]),
            _cut(redact(action.arguments)) if action else {},
            verdict.call.id[:256] if isinstance(verdict.call.id, str) else None,
        )
        description = verdict.description and replace(
            verdict.description,
            headline=_cut(redact(verdict.description.headline)),
            facts=tuple((label, _cut(redact(text))) for label, text in verdict.description.facts),
        )
        alternative = verdict.alternative and ToolCall(verdict.alternative.name)
        held = HeldCall(
            id=verdict.approval or os.urandom(6).hex(),
            time=time(),
            verdict=replace(verdict, call=call, alternative=alternative, description=description),
            watched=watched,
            conversation=attempt.name,
            context=storable(attempt.context),
            workspace=attempt.workspace.root,
            effects=tuple(sorted(action.effects)) if action else (),
            roles={value.argument: value.role for value in action.values} if action else {},
        )
        if not self._store.swap(key := f"call/{held.id}", None, documents.dump(held), TTL):
            return replace(held, again=True)
        self._make_room(key)
        return held

    def _make_room(self, key: str) -> None:
        """A memory store is small, and must keep its room for approvals and receipts."""
        if isinstance(self._store, MemoryStore):
            self._in_memory.append(key)
            if len(self._in_memory) > _MOST_IN_MEMORY:
                oldest = self._in_memory.popleft()
                self._store.swap(oldest, self._store.get(oldest), None, 0)


def _cut(item: Any) -> Any:
    if isinstance(item, dict):
        return {key: _cut(value) for key, value in item.items()}
    if isinstance(item, list):
        return [_cut(value) for value in item[:100]]
    return f"{item[:_LONGEST]}…" if isinstance(item, str) and len(item) > _LONGEST else item
