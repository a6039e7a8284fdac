"""One call on its way through the boundary."""

from fractions import Fraction
from typing import Any

import msgspec
from msgspec import Struct

from agentguard.actuation.decision import Stop
from agentguard.conversation import Conversation
from agentguard.errors import AgentGuardError
from agentguard.evidence import StoreError
from agentguard.types import Context, Decision, Verdict

canonical = msgspec.json.Encoder(order="sorted", enc_hook=repr).encode
"""Tells apart any two sets of parsed arguments. It would write NaN as null, but parsing has refused that."""

ALLOW = Decision.ALLOW  # a member costs several times more to look up than a global


class Entry(Struct):
    verdict: Verdict
    conversation: Any
    context: Context
    name: str | None = None
    """The conversation's id."""
    owner: str = ""
    """Whose budget pays."""
    arguments: bytes | None = None
    """Canonical, and fixed before the handler can touch them. None if they could not be parsed."""
    digest: str | None = None
    amount: Fraction = Fraction()
    approval: str | None = None
    receipt: str | None = None
    mark: str | None = None
    """The key that says, in a durable store, that the handler has started and not ended."""
    number: int | None = None
    """Of the decision's record."""

    def __repr__(self) -> str:
        return f"Entry({self.verdict!r})"

    def block(self, error: Exception) -> None:
        code = "store_error" if isinstance(error, StoreError) else "enforcement_error"
        stop = error if isinstance(error, Stop) else Stop(code, cause(error))
        self.verdict = stop.block(self.verdict)


def cause(error: Exception) -> str:
    """Only our own errors' messages are known to hold no values."""
    return str(error) if isinstance(error, AgentGuardError) else f"Enforcement raised {type(error).__name__}."


def name_of(conversation: Any) -> str | None:
    return str(conversation.id) if isinstance(conversation, Conversation) and conversation.id else None


def spell(facts: Any) -> bytes:
    """For the application's own values, which need not be JSON."""
    try:
        return canonical(facts)
    except (TypeError, ValueError):
        return ascii(facts).encode()
