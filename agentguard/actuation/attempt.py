"""One call on its way through the gate."""

from fractions import Fraction
from hashlib import blake2s
from typing import Any

import msgspec
from msgspec import Struct

from agentguard.actions.workspace import Workspace
from agentguard.actuation.decision import Stop
from agentguard.conversation import Conversation
from agentguard.conversation.identity import Identity, identify
from agentguard.errors import AgentGuardError, Unreadable
from agentguard.evidence import StoreError
from agentguard.types import Action, Context, Decision, Finding, Verdict

canonical = msgspec.json.Encoder(order="sorted", enc_hook=repr).encode
"""Tells apart any two sets of parsed arguments. It would write NaN as null, but parsing has refused that."""

NO_CONTEXT = Context()
ALLOW = Decision.ALLOW  # a member costs several times more to look up than a global


class Attempt(Struct):
    verdict: Verdict
    conversation: Any
    context: Context
    workspace: Workspace
    action: Action | None = None
    """None if the call could not be understood."""
    name: str | None = None
    """The conversation's id, once the gate has the call."""
    arguments: bytes | None = None
    """Canonical, and fixed before the handler can touch them. None if they could not be parsed."""
    digest: str | None = None
    amount: Fraction = Fraction()
    lifted: tuple[Finding, ...] = ()
    """The holds that remembered answers cover."""
    remembered: tuple[str, ...] = ()
    """The ids of those answers."""
    approval: str | None = None
    receipt: str | None = None
    started: str | None = None
    """The key that says, in a durable store, that the handler has started and not ended."""
    number: int | None = None
    """Of the decision's record."""
    runnable: bool = True
    """False where not even watch mode can let the call run: it has no handler, or a bad receipt."""
    known_as: Identity | None = None
    spends: bool = True
    began: int = 0
    """When the check began, in nanoseconds since the epoch."""

    def __repr__(self) -> str:
        return f"Attempt({self.verdict!r})"

    @property
    def identity(self) -> Identity:
        if self.known_as is None:
            who = (self.context.tenant, self.context.user)
            user = None if who == (None, None) else who
            self.known_as = identify(self.conversation, self.context.run, self.verdict.call.id, user)
        return self.known_as

    def block(self, error: Exception) -> None:
        self.verdict = as_stop(error).block(self.verdict)


def as_stop(error: Exception) -> Stop:
    """Any failure, as a block under the code that fits it."""
    if isinstance(error, Stop | Unreadable):
        return Stop(error.code, str(error))
    return Stop("store_error" if isinstance(error, StoreError) else "enforcement_error", cause(error))


def name_of(conversation: Any) -> str | None:
    return str(conversation.id) if isinstance(conversation, Conversation) and conversation.id else None


def cause(error: Exception) -> str:
    """Only our own errors' messages are known to hold no values."""
    return str(error) if isinstance(error, AgentGuardError) else f"Enforcement raised {type(error).__name__}."


def complain(what: str, error: Exception) -> None:
    """Log a failure that must not change what happens to the call."""
    import logging

    logging.getLogger("agentguard").error("%s %s", what, cause(error))


def encode(facts: Any) -> bytes:
    """The application's own values as bytes. They need not be JSON."""
    try:
        return canonical(facts)
    except (TypeError, ValueError):
        return ascii(facts).encode()


def fingerprint(*facts: Any) -> str:
    return blake2s(encode(facts)).hexdigest()
