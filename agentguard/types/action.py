"""A call as the layers see it."""

from typing import Any

from msgspec import Struct

from agentguard.types.effects import Effect, Role
from agentguard.types.steps import Step

__all__ = ["Action", "Effect", "Reading", "Role", "Value"]


class Value(Struct, frozen=True, gc=False):
    """One scalar from a call's arguments, with the part it plays."""

    role: Role
    argument: str
    value: str | int | float

    def __repr__(self) -> str:
        return f"Value({self.role}, argument={self.argument!r})"


class Reading(Struct, frozen=True):
    """What one argument turned out to mean: a command, an SQL statement or a local path."""

    effects: frozenset[Effect]
    values: tuple[Value, ...] = ()
    """Only those that provenance should trace. Their `argument` is filled in by the caller."""
    steps: tuple[Step, ...] = ()
    consequential: bool = False
    wipes: tuple[str, ...] = ()


class Action(Struct, frozen=True):
    tool: str
    description: str
    arguments: dict[str, Any]
    """A private deep copy, of JSON types only."""
    effects: frozenset[Effect]
    values: tuple[Value, ...]
    consequential: bool
    """False takes the fast path: policy only."""
    steps: tuple[Step, ...] = ()
    wipes: tuple[str, ...] = ()
    """The tables that its SQL destroys or overwrites whole."""

    def __repr__(self) -> str:
        return f"Action(tool={self.tool!r}, effects={sorted(map(str, self.effects))})"
