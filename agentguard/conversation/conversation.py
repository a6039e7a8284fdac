"""A conversation that indexes each message once."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Any

from agentguard.actions.tools import Toolbox
from agentguard.conversation.history import Exchange, History
from agentguard.conversation.messages import read_message
from agentguard.conversation.records import as_text
from agentguard.errors import InputError
from agentguard.types import Event, Result, ToolCall, Turn

_UNKNOWN = ToolCall("unknown_page")
"""Stands for the call behind a result that answers none, and makes that result prose."""


class Conversation:
    """Make one with `Firewall.conversation()`. It is safe under threads."""

    def __init__(self, tools: Toolbox, user: str, id: str | None = None) -> None:
        self.id = id
        self._tools = tools
        self.history = History(user)
        self._calls: dict[str | None, deque[tuple[int, ToolCall]]] = {}
        self._delegated = False
        self.lock = self.history.lock

    def add(self, message: Any, *, retrieved: bool = False) -> None:
        """Add an OpenAI or Anthropic message. `retrieved` marks its text as not the user's own."""
        try:
            events = read_message(message)
        except InputError as error:
            raise InputError(f"Message {len(self)}: {error}") from None
        if retrieved:
            events = [Result(e.text, prose=True) if isinstance(e, Turn) else e for e in events]
        with self.lock:
            for event in events:
                self._add(event)
            self.history.messages += 1

    def extend(self, messages: Iterable[Any]) -> None:
        for message in messages:
            self.add(message)

    def add_result(self, call: ToolCall, content: Any, *, error: bool = False) -> None:
        """Add what a call returned or raised, as text or as data."""
        with self.lock:
            self._add_result(Result(content, prose=error, failed=error), call)
            self.history.messages += 1

    def child(self, tools: Toolbox | None = None) -> "Conversation":
        """A sub-agent's conversation. It shares this one's taint, and its user turns authorise nothing."""
        child = copy(self)
        child._calls, child._delegated = {}, True
        child._tools = self._tools if tools is None else tools
        return child

    @property
    def turns(self) -> Sequence[Turn]:
        with self.lock:
            return tuple(
                entry if isinstance(entry, Turn) else Turn("tool", entry.text)
                for _, entry in self.history.entries
                if isinstance(entry, Turn) or not entry.prose
            )

    def __len__(self) -> int:
        return self.history.messages

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"Conversation(id={self.id!r}, messages={len(self)})"

    def _add(self, event: Event) -> None:
        if isinstance(event, Turn):
            if not self._delegated:
                self.history.entries.append((len(self), event))
        elif isinstance(event, ToolCall):
            waiting = self._calls.setdefault(event.id, deque())
            if waiting and waiting[0][0] != len(self):  # ids repeat, and a result answers the newest turn
                waiting.clear()
            waiting.append((len(self), event))
        else:
            self._add_result(event, self._answer(event))

    def _answer(self, result: Result) -> ToolCall:
        waiting = self._calls.get(result.call_id) if result.call_id or result.tool else None
        if not waiting:
            return ToolCall(result.tool) if result.tool else _UNKNOWN
        _, call = waiting.popleft()
        if not waiting:
            del self._calls[result.call_id]
        return call

    def _add_result(self, result: Result, call: ToolCall) -> None:
        name = call.name if isinstance(call.name, str) else _UNKNOWN.name
        exchange = Exchange(call, self._tools[name], as_text(result.content), result.prose, result.failed)
        self.history.entries.append((len(self), exchange))


class Recent:
    """Conversations built from message lists, so that a growing list is indexed only once."""

    def __init__(self, start: Callable[[], Conversation], size: int = 32) -> None:
        self._start = start
        self._lock = threading.Lock()
        self._entries: deque[tuple[list[Any], Conversation]] = deque(maxlen=size)

    @contextmanager
    def borrow(self, messages: Iterable[Any]) -> Iterator[Conversation]:
        """The conversation of exactly these messages. Nobody else can extend it meanwhile."""
        if not isinstance(messages, Sequence) or isinstance(messages, str):
            raise InputError("Pass a list of messages, or a conversation.")
        messages = list(messages)
        seen, conversation = self._take(messages) or ([], self._start())
        for message in messages[len(seen) :]:
            conversation.add(message)
            seen.append(_snapshot(message))
        yield conversation
        if seen:
            with self._lock:
                self._entries.appendleft((seen, conversation))

    def _take(self, messages: list[Any]) -> tuple[list[Any], Conversation] | None:
        with self._lock:
            for at, entry in enumerate(self._entries):
                seen = entry[0]
                if seen[-1:] == messages[len(seen) - 1 : len(seen)] and seen == messages[: len(seen)]:
                    del self._entries[at]
                    return entry
        return None


def _snapshot(item: Any) -> Any:
    """Shows later edits in place. It shares its strings, so comparing costs nothing for their length."""
    if isinstance(item, dict):
        return {key: _snapshot(value) for key, value in item.items()}
    return [_snapshot(value) for value in item] if isinstance(item, list) else item
