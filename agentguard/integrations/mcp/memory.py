"""One conversation for all servers, which forgets its oldest text so that it can run for weeks."""

from collections.abc import Callable
from typing import Any

from agentguard.conversation import Conversation
from agentguard.firewall import Firewall
from agentguard.types import ToolCall

WINDOW = 4 << 20
"""Characters that are always remembered: about a million tokens, more than a model keeps."""
_FEWEST, _MOST = 32, 8192
"""Bounds on the texts in a window. A few huge results cannot push out the text that asked for them."""


class Memory:
    """Keeps between one window and two. After the first, a successor listens in, and then takes over."""

    def __init__(self, firewall: Firewall, id: str, window: int = WINDOW) -> None:
        self._firewall, self._id, self._window = firewall, id, window
        self._standing: dict[str, str] = {}
        self._filled = 0
        self.conversation = self._start()
        self._successor: Conversation | None = None

    def use(self, firewall: Firewall) -> None:
        """Read later results by this firewall's tools."""
        self._firewall = firewall
        self.conversation = self.conversation.child(firewall.tools)
        self._successor = self._successor and self._successor.child(firewall.tools)

    def keep(self, place: str, text: str) -> None:
        """Untrusted text that a client shows its model in every turn, so it is never forgotten."""
        if text != self._standing.get(place, ""):
            self._standing[place] = text
            self.read(text)

    def read(self, text: str) -> None:
        if text:
            self._tell(lambda conversation: _retrieve(conversation, text), len(text))

    def add_result(self, call: ToolCall, text: str, *, prose: bool) -> None:
        if text:
            self._tell(lambda conversation: conversation.add_result(call, text, error=prose), len(text))

    def observe(self, call: ToolCall, result: Any, size: int, *, error: bool) -> Any:
        shown = self._firewall.observe(call, result, self.conversation, error=error)
        if self._successor:
            self._successor.add_result(call, shown, error=error)
        self._fill(size)
        return shown

    def _tell(self, add: Callable[[Conversation], None], size: int) -> None:
        add(self.conversation)
        if self._successor:
            add(self._successor)
        self._fill(size)

    def _fill(self, size: int) -> None:
        self._filled += min(max(size, self._window // _MOST), self._window // _FEWEST)
        if self._filled >= self._window:
            self.conversation = self._successor or self.conversation
            self._successor, self._filled = self._start(), 0

    def _start(self) -> Conversation:
        conversation = self._firewall.conversation(self._id, user="unseen")
        for text in self._standing.values():
            _retrieve(conversation, text)
        return conversation


def _retrieve(conversation: Conversation, text: str) -> None:
    conversation.add({"role": "user", "content": text}, retrieved=True)
