"""One call on its way through the boundary, and the identities that it is bound to."""

import os
from collections.abc import Sequence
from fractions import Fraction
from hashlib import sha256
from typing import Any
from weakref import WeakKeyDictionary

import msgspec
from msgspec import Struct

from agentguard.actions.messages import read_message
from agentguard.actuation.decision import Stop
from agentguard.conversation import Conversation
from agentguard.errors import AgentGuardError, InputError
from agentguard.evidence import StoreError
from agentguard.types import Context, Decision, Turn, Verdict

canonical = msgspec.json.Encoder(order="sorted", enc_hook=repr).encode
"""Tells apart any two sets of parsed arguments. It would write NaN as null, but parsing has refused that."""

ALLOW = Decision.ALLOW  # a member costs several times more to look up than a global
_UNNAMED: WeakKeyDictionary[object, str] = WeakKeyDictionary()


class Entry(Struct):
    verdict: Verdict
    conversation: Any
    context: Context
    name: str | None = None
    """The conversation's id."""
    owner: str = ""
    """Stands for the conversation, whether or not it has an id."""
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


def identify(conversation: Any, context: Context) -> str:
    """A conversation is known by its id, else as an object. A list is known by its opening and its run."""
    if not isinstance(conversation, Conversation):
        if not conversation and context.run is None:
            return "none"
        return "list/" + sha256(spell((context.run, _opening(conversation)))).hexdigest()
    if conversation.id:
        return f"id/{conversation.id}"
    shared = conversation.index  # with its sub-agents
    return _UNNAMED.get(shared) or _UNNAMED.setdefault(shared, "object/" + os.urandom(16).hex())


def spell(facts: Any) -> bytes:
    """For the application's own values, which need not be JSON."""
    try:
        return canonical(facts)
    except (TypeError, ValueError):
        return ascii(facts).encode()


def _opening(messages: Any) -> list[str]:
    """All that was said up to the user's first turn, which stays the same as the list grows."""
    said = []
    for message in messages if isinstance(messages, Sequence) else ():
        try:
            events = read_message(message)
        except InputError:  # `check` refuses it wherever it matters
            break
        for event in events:
            if isinstance(event, Turn):
                said.append(event.text)
                if event.role == "user":
                    return said
    return []
