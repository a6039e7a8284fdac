"""What a person said about a held call."""

from typing import Literal

from msgspec import Struct

Remember = Literal["conversation", "always"]


class Answer(Struct, frozen=True):
    approved: bool
    by: str | None = None
    how: str = "api"
    """Where the person answered, such as `terminal`, `console` or a host's name."""
    reason: str = ""
    """Kept with the approval. The agent receives the reason for a refusal."""
    remember: Remember | None = None
    vouched: bool = False
    """The host can prove that the person answered AgentGuard's question, or wrote this call themselves."""

    def __repr__(self) -> str:
        return f"Answer(approved={self.approved}, by={self.by!r}, how={self.how!r})"
