"""One conversation for all servers, which forgets its oldest text so that it can run for weeks."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from agentguard.conversation import Conversation
from agentguard.conversation.stored import Recorder
from agentguard.errors import AgentGuardError
from agentguard.firewall import Firewall
from agentguard.types import ToolCall

WINDOW = 4 << 20
"""Characters that are always remembered: about a million tokens, more than a model keeps."""
_FEWEST, _MOST = 32, 8192
"""Bounds on the texts in a window. A few huge results cannot push out the text that asked for them."""
_BACKLOG = 64
Add = Callable[[Conversation], None]


class Memory:
    """Keeps between one window and two. After the first, a successor listens in, and then takes over.

    A text is indexed by `catch_up`, once its reply has left, and in any case before the next call is judged.
    """

    def __init__(self, firewall: Firewall, id: str, window: int = WINDOW) -> None:
        self._firewall, self._id, self._window = firewall, id, window
        self._standing: dict[str, str] = {}
        self._unread: deque[tuple[Add, int]] = deque()
        self._filled = 0
        self._recorder = Recorder(firewall, id, self.add_result)
        self._current = self._start()
        self._successor: Conversation | None = None

    @property
    def conversation(self) -> Conversation:
        self.catch_up()
        if self._unread:
            raise AgentGuardError("An earlier result could not be traced. Restart the proxy.")
        return self._current

    def catch_up(self) -> None:
        with suppress(Exception):  # the text stays unread, which refuses every call
            while self._unread:
                add, size = self._unread[0]
                add(self._current)
                if self._successor:
                    add(self._successor)
                self._unread.popleft()
                self._fill(size)

    def use(self, firewall: Firewall) -> None:
        """Read later results by this firewall's tools."""
        self.catch_up()
        self._firewall = firewall
        self._current = self._current.child(firewall.tools)
        self._successor = self._successor and self._successor.child(firewall.tools)

    def keep(self, place: str, text: str) -> None:
        """Untrusted text that a client shows its model in every turn, so it is never forgotten."""
        if text != self._standing.get(place, ""):
            self._standing[place] = text
            self.read(text)

    def read(self, text: str) -> None:
        if text:
            self._tell(lambda conversation: _retrieve(conversation, text), len(text))

    def add_result(self, call: ToolCall, content: Any, prose: bool) -> None:
        self._tell(
            lambda conversation: conversation.add_result(call, content, error=prose), len(str(content))
        )

    def observe(self, call: ToolCall, result: Any, *, error: bool) -> Any:
        return self._firewall.observe(call, result, self._recorder, error=error)

    def _tell(self, add: Add, size: int) -> None:
        self._unread.append((add, size))
        if len(self._unread) > _BACKLOG:
            self.catch_up()

    def _fill(self, size: int) -> None:
        self._filled += min(max(size, self._window // _MOST), self._window // _FEWEST)
        if self._filled >= self._window:
            self._current = self._successor or self._current
            self._successor, self._filled = self._start(), 0

    def _start(self) -> Conversation:
        conversation = self._firewall.conversation(self._id, user="unseen")
        for text in self._standing.values():
            _retrieve(conversation, text)
        return conversation


def _retrieve(conversation: Conversation, text: str) -> None:
    conversation.add({"role": "user", "content": text}, retrieved=True)
