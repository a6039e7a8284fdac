"""A message as events. A coding agent's is read as its hook would have it."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from agentguard.conversation.formats import read_message
from agentguard.conversation.formats.claude_code import ClaudeCodeLog
from agentguard.conversation.formats.codex import CodexLog
from agentguard.conversation.formats.sessions import as_outside_text
from agentguard.errors import InputError
from agentguard.integrations.hooks import tools
from agentguard.integrations.hooks.hosts import HOSTS
from agentguard.service.gateway.wire import Json
from agentguard.types import Event, Result, ToolCall, Turn

_NOT_TYPED = (
    "This session is being continued from a previous conversation",
    "Base directory for this skill:",
    "Another language model started to solve this problem",
)
"""How the hosts begin the summaries and files that they send in the user's name."""
_FOLDER = re.compile(
    r"\A<environment_context>.*?<cwd>(/[^<\n]*)</cwd>|^# Environment\n.*?working directory: (/[^\n]*)",
    re.DOTALL | re.MULTILINE,
)


class Dialect(NamedTuple):
    """How one kind of client writes its messages."""

    host: str | None = None
    delegated: bool = False
    """A model wrote the task."""

    def events(self, message: Json) -> list[Event]:
        """What is not understood is outside text, which passes on to the model and authorises nothing."""
        try:
            return self._read(message)
        except InputError:
            blocks = message.get("content")
            if isinstance(blocks, list) and len(blocks) > 1:
                return [event for block in blocks for event in self.events({**message, "content": [block]})]
            return [Result(message, prose=True)]

    def call(self, message: Json) -> tuple[ToolCall, str | None]:
        """The call in a message, and the folder that it names. One that is not understood has no name."""
        try:
            if self.host == "codex":
                events, folder = CodexLog().read({"type": "response_item", "payload": message})
                if events and isinstance(events[0], ToolCall):
                    return self._translated(events[0]), folder
            events = read_message(message)
        except InputError:
            events = []
        calls = (self._translated(event) for event in events if isinstance(event, ToolCall))
        return next(calls, ToolCall("")), None

    def folder(self, message: Json) -> str | None:
        """The working folder, if this is the message in which a coding agent states it."""
        own = self.host == "codex" and message.get("role") == "user"
        if not (own or (self.host and message.get("role") == "system")):
            return None
        stated = (_FOLDER.search(text) for text in _texts(message))
        return next((os.path.normpath(at[1] or at[2]) for at in stated if at and (at[1] or not own)), None)

    def _read(self, message: Json) -> list[Event]:
        role = message.get("role")
        if self.host is None:
            return read_message(message)
        if self.host == "codex":
            events = CodexLog().read({"type": "response_item", "payload": message}).events
        elif role == "user":
            events = ClaudeCodeLog().read({"type": "user", "message": message}).events
        elif role == "system":  # the host's notes, which may quote files
            events = [] if self.folder(message) else as_outside_text(read_message(message))
        else:
            events = read_message(message)
        return [*map(self._as_the_hook_sees, events)]

    def _as_the_hook_sees(self, event: Event) -> Event:
        if (
            isinstance(event, Turn)
            and event.role == "user"
            and (self.delegated or event.text.startswith(_NOT_TYPED))
        ):
            return Result(event.text, prose=True)
        return self._translated(event) if isinstance(event, ToolCall) else event

    def _translated(self, call: ToolCall) -> ToolCall:
        return tools.translate(HOSTS[self.host], call, strict=False) if self.host else call


def _texts(message: Json) -> Iterator[str]:
    content = message.get("content")
    for block in content if isinstance(content, list) else [content]:
        if isinstance(text := block.get("text") if isinstance(block, dict) else block, str):
            yield text
