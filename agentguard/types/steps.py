"""What a shell command or a local file tool would do, one step at a time."""

from msgspec import Struct

from agentguard.types.effects import Effect


class Step(Struct, frozen=True):
    effect: Effect

    def __repr__(self) -> str:
        return f"Step({self.effect})"
