"""One of a host's conversations, as the firewall knows it."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from typing import Any

from agentguard.actuation.approvals import ApprovalError, Approvals
from agentguard.conversation import Conversation
from agentguard.firewall import Firewall
from agentguard.integrations.framework.journal import Journal, Met
from agentguard.integrations.framework.view import Read, View
from agentguard.types import Event, Result, ToolCall, Turn

_NO_CALL = ToolCall("unknown_page")


class Transcript:
    """`parent` is the conversation whose tool runs this agent. `delegated` says that a model wrote the task."""

    def __init__(
        self, name: str, journal: Journal, delegated: bool, parent: Conversation | None = None
    ) -> None:
        self.name, self.journal = name, journal
        self.held: dict[str | None, str] = {}
        """The pending approval of each call that the host is asking a person about."""
        self.unasked: set[str | None] = set()
        """The latest calls that nobody was asked about for the firewall. A yes to one answered another question."""
        self.conversation = parent
        self._delegated, self._parent = delegated, parent
        self._lock = threading.Lock()
        self._journalled: set[str] = set()
        self._clear()

    def follow(
        self,
        firewall: Firewall,
        messages: Sequence[Any],
        read: Read,
        system: str | None = None,
        *,
        partial: bool = False,
    ) -> Conversation:
        """Index what is new. A history that was rewound or replaced keeps its taint and loses its authority."""
        with self._lock:
            conversation = self.conversation
            news = self._view.advance(messages, read, partial)
            if rewound := news is None:
                self._clear()
                news = self._view.advance(messages, read, partial)
            try:
                if self._parent is not None:
                    conversation = self._parent.child(firewall.tools)
                elif rewound or conversation is None:
                    conversation = self._begin(firewall, news or [])
                self._index(firewall, conversation, [Turn("system", system or ""), *(news or [])])
            except BaseException:
                self.conversation = None  # or the view would pass over what was not indexed
                self._clear()
                raise
            self.conversation = conversation
            return conversation

    @property
    def has_unanswered_calls(self) -> bool:
        return bool(self._calls)

    def child(self, conversation: Conversation) -> "Transcript":
        child = Transcript(self.name, self.journal, True, conversation)
        child.held = self.held
        return child

    def note(self, firewall: Firewall, conversation: Conversation, call: ToolCall, shown: Any) -> None:
        """`observe` has indexed this result, so the host's copy of it is not news."""
        met = _met(firewall, call, shown)
        with self._lock:
            if self.conversation is not None and conversation.history is self.conversation.history:
                self._observed.add(call.id)
            self._journalled.add(met.source)
        self.journal.add([met])

    def close(self, approvals: Approvals, call_id: str | None, *, refused: bool) -> None:
        """The host has settled a held call without running it. If the agent tries again, a person is asked."""
        if approval := self.held.pop(call_id, None):
            with suppress(ApprovalError):  # it expired, or was answered elsewhere
                if refused:
                    approvals.deny(approval)
                approvals.forget(approval)

    def _clear(self) -> None:
        self._view = View()
        self._calls: dict[str | None, ToolCall] = {}
        self._observed: set[str | None] = set()
        self._instructions = {""}

    def _begin(self, firewall: Firewall, events: list[Event]) -> Conversation:
        conversation = firewall.conversation(self.name)
        if met := self.journal.read():
            calls = {event.id: event for event in events if isinstance(event, ToolCall)}
            results = (event for event in events if isinstance(event, Result))
            shown = {_source(calls.get(result.call_id, _NO_CALL), result.content) for result in results}
            for source, content, private in met:
                self._journalled.add(source)
                if source not in shown:
                    conversation.add_result(ToolCall(private) if private else _NO_CALL, content, error=True)
        return conversation.child() if self._delegated else conversation

    def _index(self, firewall: Firewall, conversation: Conversation, events: list[Event]) -> None:
        met = []
        for event in events:
            if isinstance(event, Turn):
                self._add_turn(firewall, conversation, event)
            elif isinstance(event, ToolCall):
                self._calls[event.id] = event
            elif event.call_id and event.call_id in self._observed:
                self._observed.remove(event.call_id)
                self._calls.pop(event.call_id, None)
            else:
                call = self._calls.pop(event.call_id, _NO_CALL) if event.call_id else _NO_CALL
                refused = event.call_id in self.held
                self.close(firewall.approvals, event.call_id, refused=True)
                prose = event.prose or refused or call is _NO_CALL
                conversation.child(firewall.tools).add_result(call, event.content, error=prose)
                if (new := _met(firewall, call, event.content)).source not in self._journalled:
                    self._journalled.add(new.source)
                    met.append(new)
        self.journal.add(met)

    def _add_turn(self, firewall: Firewall, conversation: Conversation, turn: Turn) -> None:
        if turn.role == "system":
            if turn.text in self._instructions:
                return
            self._instructions.add(turn.text)
        elif turn.role == "user" and self._parent is None:  # who went on without answering
            for call_id in list(self.held):
                self.close(firewall.approvals, call_id, refused=False)
        conversation.add({"role": turn.role, "content": turn.text})


def _met(firewall: Firewall, call: ToolCall, content: Any) -> Met:
    rules = firewall.policy.tools.get(call.name)
    return Met(_source(call, content), content, call.name if rules and rules.private else None)


def _source(call: ToolCall, content: Any) -> str:
    """Some models number their calls afresh in each turn, so a short id does not identify one."""
    unique = call.id is not None and len(call.id) >= 16
    return sha256(ascii((call.name, call.id) if unique else content).encode()).hexdigest()[:32]
