"""What an agent proposes, and what the application vouches for."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct


class ToolCall(Struct, frozen=True):
    """`arguments` is a mapping or JSON text. Odd values are accepted here and refused by `check`."""

    name: str
    arguments: Any = {}
    id: str | None = None

    def __repr__(self) -> str:
        return f"ToolCall(name={self.name!r}, id={self.id!r})"


class Context(Struct, frozen=True):
    """Facts from the application, never from the model."""

    state: str | None = None
    agent: str | None = None
    run: str | None = None
    target: str | None = None
    metadata: Mapping[str, Any] = {}
    cwd: str | None = None
    """Where a shell or a local file tool starts, if not in the working folder."""
    user: str | None = None
    """The person for whom the agent acts. Remembered answers and limits belong to them."""
    role: str | None = None
    tenant: str | None = None

    def __repr__(self) -> str:
        return f"Context(state={self.state!r}, agent={self.agent!r}, run={self.run!r})"
