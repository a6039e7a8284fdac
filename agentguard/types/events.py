"""A conversation, free of any provider's message format."""

from typing import Any, Literal

from msgspec import Struct

from agentguard.types.call import ToolCall


class Turn(Struct, frozen=True, gc=False):
    """Words by the application (`system`), the user or the model. A `tool` turn authorises nothing."""

    role: Literal["system", "user", "assistant", "tool"]
    text: str

    def __repr__(self) -> str:
        return f"Turn({self.role}, {len(self.text)} characters)"


class Result(Struct, frozen=True):
    """Text or data from outside: a tool's output, or something the application retrieved."""

    content: Any
    call_id: str | None = None
    tool: str | None = None
    prose: bool = False
    """True where the content can never be a record: errors, documents and retrieved text."""
    failed: bool = False
    """The host reported an error."""

    def __repr__(self) -> str:
        return f"Result(call_id={self.call_id!r})"


Event = Turn | ToolCall | Result
