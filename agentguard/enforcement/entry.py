"""One call on its way through the boundary, and the identities that it is bound to."""

import os
from collections.abc import Sequence
from hashlib import sha256
from typing import Any
from weakref import WeakKeyDictionary

import msgspec
from msgspec import Struct

from agentguard.actions.messages import read_message
from agentguard.conversation import Conversation
from agentguard.errors import InputError
from agentguard.types import Context, Turn, Verdict

canonical = msgspec.json.Encoder(order="sorted", enc_hook=repr).encode
"""Tells apart any two sets of parsed arguments. Parsing has refused NaN and bytes, which it would not."""

_UNNAMED: WeakKeyDictionary[object, str] = WeakKeyDictionary()


class Entry(Struct):
    verdict: Verdict
    conversation: Any
    context: Context
    arguments: str | None = None
    """The keyed digest, unless they could not be parsed."""
    binding: str = ""
    """The same for two calls only if one approval could cover either."""
    approval: str | None = None
    receipt: str | None = None
    number: int | None = None
    """Of the decision's record."""

    def __repr__(self) -> str:
        return f"Entry({self.verdict!r})"


def name_of(conversation: Any) -> str | None:
    return conversation.id if isinstance(conversation, Conversation) else None


def identify(conversation: Any, context: Context) -> str:
    """A conversation is known by its id, else as an object. A list is known by its opening and its run."""
    if not isinstance(conversation, Conversation):
        return "list/" + sha256(ascii((context.run, _opening(conversation))).encode()).hexdigest()
    if conversation.id is not None:
        return f"id/{conversation.id}"
    shared = conversation.index  # with its sub-agents
    return _UNNAMED.get(shared) or _UNNAMED.setdefault(shared, "object/" + os.urandom(16).hex())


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
