"""A conversation whose history a host keeps, and may extend, trim, rewind or copy."""

import logging
import threading
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Any, Protocol

from agentguard.actions.tools import Toolbox
from agentguard.conversation.conversation import NO_CALL, Conversation
from agentguard.conversation.identity import is_unique
from agentguard.conversation.journal import Journal, key_of, turn_entry
from agentguard.conversation.log import LogEntry, exchange
from agentguard.conversation.news import News, Read
from agentguard.evidence import StoreError
from agentguard.types import Event, Result, ToolCall, Turn


class OpenQuestions(Protocol):
    """The held calls that a host is asking a person about."""

    def waiting(self, conversation: Any) -> Collection[Any]: ...

    def close(self, conversation: Any, call_id: str | None = None, *, refused: bool = False) -> bool: ...


class Transcript:
    """Follows one conversation. `start` makes it afresh, and `delegated` says that a model wrote its task."""

    def __init__(
        self,
        start: Callable[[], Conversation],
        journal: Journal,
        questions: OpenQuestions,
        delegated: bool,
        parent: Conversation | None = None,
    ) -> None:
        self.conversation = parent
        self._start, self._journal, self._questions = start, journal, questions
        self._delegated, self._parent = delegated, parent
        self._lock = threading.Lock()
        self._clear()

    def follow(
        self,
        tools: Toolbox,
        messages: Sequence[Any],
        read: Read,
        system: str | None = None,
        *,
        partial: bool = False,
    ) -> Conversation:
        """Add what is new. A history that was rewound or replaced keeps its taint and loses its authority."""
        with self._lock:
            conversation = self.conversation
            try:
                events = None if self._unrestored else self._news.advance(messages, read, partial)
                if events is None:
                    self._clear()
                    conversation, events = None, self._news.advance(messages, read, partial) or []
                if self._parent is not None:
                    conversation = self._parent.child(tools)
                elif conversation is None:
                    conversation = self._begin(tools, events)
                self._add(conversation, tools, [Turn("system", system or ""), *events])
            except BaseException:
                self.conversation = None  # or what was not added would never be news again
                self._clear()
                raise
            self.conversation = conversation
            return conversation

    @property
    def has_unanswered_calls(self) -> bool:
        return bool(self._calls)

    def child(self, conversation: Conversation) -> "Transcript":
        """The transcript of an agent that one of this conversation's tools runs."""
        return Transcript(self._start, self._journal, self._questions, True, conversation)

    def note(
        self, conversation: Conversation, tools: Toolbox, call: ToolCall, shown: Any, scanned: bool
    ) -> None:
        """Keep a result that `observe` has added, so that the host's copy of it is not news."""
        with self._lock:
            if self.conversation is not None and conversation.history is self.conversation.history:
                self._observed.add(call.id)
        self._journal.add([_entry(tools, call, shown)], scanned=scanned)
        self._journal.claim(call.id)

    def _clear(self) -> None:
        self._news, self._unrestored = News(), False
        self._calls: dict[str | None, ToolCall] = {}
        self._observed: set[str | None] = set()
        self._instructions = {""}

    def _begin(self, tools: Toolbox, events: list[Event]) -> Conversation:
        """A new conversation, which starts with what these events no longer show."""
        calls = {event.id: event for event in events if isinstance(event, ToolCall)}
        results = [event for event in events if isinstance(event, Result)]
        shown = {key_of(calls.get(result.call_id, NO_CALL), result.content) for result in results}
        shown.update(
            turn_entry(event).key for event in events if isinstance(event, Turn) and event.role == "user"
        )
        ran = [result.call_id for result in reversed(results) if result.call_id and is_unique(result.call_id)]
        conversation = self._start()
        try:
            hidden, conversation.history.lost = self._journal.restore(shown, ran, turns=not self._delegated)
        except (
            StoreError
        ) as error:  # the agent goes on, with its consequential calls held, until it can be read
            logging.getLogger("agentguard").error("A conversation could not be restored. %s", error)
            hidden, conversation.history.lost, self._unrestored = [], True, True
        reader = conversation.child(tools)
        for entry in hidden:
            (conversation if isinstance(entry.events[0], Turn) else reader).add_events(entry.events)
        return reader if self._delegated else conversation

    def _add(self, conversation: Conversation, tools: Toolbox, events: list[Event]) -> None:
        asked: Collection[Any] = ()
        if any(map(self._could_settle, events)):
            with suppress(StoreError):  # the next `admit` meets the same store
                asked = self._questions.waiting(conversation)
        settled: dict[str | None, bool] = {}  # whether each was refused, or only passed over
        unseen = []
        for event in events:
            if isinstance(event, ToolCall):
                self._calls[event.id] = event
                settled.pop(event.id, None)
            elif isinstance(event, Turn):
                if event.role == "user" and not self._delegated:
                    settled = dict.fromkeys(asked, False) | settled
                    unseen.append(turn_entry(event))
                self._add_turn(conversation, event)
            elif event.call_id and event.call_id in self._observed:
                self._observed.remove(event.call_id)
                self._calls.pop(event.call_id, None)
            else:
                call = self._calls.pop(event.call_id, NO_CALL) if event.call_id else NO_CALL
                if refused := event.call_id in asked:
                    settled[event.call_id] = True
                prose = event.prose or refused or call is NO_CALL
                conversation.child(tools).add_events(
                    exchange(call, event.content, prose=prose, failed=event.failed or refused)
                )
                unseen.append(_entry(tools, call, event.content))
        self._journal.add(unseen)
        for call_id, refused in settled.items():
            with suppress(StoreError):
                self._questions.close(conversation, call_id, refused=refused)

    def _could_settle(self, event: Event) -> bool:
        """A question is over once the user has gone on, or its call has a result that did not pass us."""
        if isinstance(event, Result):
            return event.call_id not in self._observed
        return isinstance(event, Turn) and event.role == "user"

    def _add_turn(self, conversation: Conversation, turn: Turn) -> None:
        if turn.role == "system":
            if turn.text in self._instructions:
                return
            self._instructions.add(turn.text)
        conversation.add_events([turn])


def _entry(tools: Toolbox, call: ToolCall, content: Any) -> LogEntry:
    """Once its host has dropped it, a result still taints and stays private, but endorses nothing."""
    private = isinstance(call.name, str) and tools[call.name].declared.private
    events = exchange(ToolCall(call.name) if private else NO_CALL, content, prose=True)
    return LogEntry(events, key=key_of(call, content))
