"""A conversation in memory, which reads each message once."""

from collections import deque
from collections.abc import Iterable, Sequence
from copy import copy
from typing import Any

from agentguard.actions.tools import Toolbox
from agentguard.conversation.formats import read_messages
from agentguard.conversation.history import Exchange, History
from agentguard.conversation.records import as_text
from agentguard.types import Event, Result, ToolCall, Turn

NO_CALL = ToolCall("unknown_page")
"""Stands for the call behind a result that answers none, and makes that result prose."""


class Conversation:
    """Make one with `Firewall.conversation()`. It is safe under threads."""

    def __init__(self, tools: Toolbox, user: str, id: str | None = None) -> None:
        self.id = id
        self.origin = id
        """The id of the conversation that this one was forked from, whose budget it shares, or its own."""
        self._tools = tools
        self.history = History(user)
        self._calls: dict[str | None, deque[tuple[int, ToolCall]]] = {}
        self._delegated = False
        self.lock = self.history.lock

    def add(self, message: Any, *, retrieved: bool = False) -> None:
        """Add a message in any common format. `retrieved` marks its text as not the user's own."""
        (events,) = read_messages([message], len(self))
        if retrieved:
            events = [Result(e.text, prose=True) if isinstance(e, Turn) else e for e in events]
        self.add_events(events)

    def add_events(self, events: Iterable[Event]) -> None:
        """Add one message that has been read already."""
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
                self.history.append(event)
        elif isinstance(event, ToolCall):
            waiting = self._calls.setdefault(event.id or f"name/{event.name}", deque())
            if waiting and waiting[0][0] != len(self):  # ids repeat, and a result answers the newest turn
                waiting.clear()
            waiting.append((len(self), event))
        else:
            self._add_result(event, self._answer(event))

    def _answer(self, result: Result) -> ToolCall:
        key = result.call_id or f"name/{result.tool}"  # Gemini's results have a name and no id
        waiting = self._calls.get(key)
        if not waiting:
            return ToolCall(result.tool) if result.tool else NO_CALL
        _, call = waiting.popleft()
        if not waiting:
            del self._calls[key]
        return call

    def _add_result(self, result: Result, call: ToolCall) -> None:
        name = call.name if isinstance(call.name, str) else NO_CALL.name
        exchange = Exchange(call, self._tools[name], as_text(result.content), result.prose, result.failed)
        exchange.tool = self._tools.of(name, exchange.arguments)
        self.history.append(exchange)
