"""Which conversation a call belongs to.

Two users' message lists can be equal, and one user's list can be rebuilt for each request, so a list
cannot always be told from another. Each use of the answer then takes the side that is safe for it.
"""

import os
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from hashlib import sha256
from typing import Any
from weakref import WeakKeyDictionary

from msgspec import Struct

from agentguard.conversation import Conversation
from agentguard.conversation.messages import read_message
from agentguard.errors import InputError
from agentguard.types import Event, ToolCall, Turn

UNIQUE_ID = 20
"""A call id this long is a provider's random one, and not a counter such as `call_1`."""
MAX_LISTS = 1024


class Identity(Struct, frozen=True, gc=False):
    narrow: str
    """Never shared with another conversation. Approvals belong to it."""
    wide: str
    """Never changes within a conversation. Budgets and unfinished calls belong to it."""


class _Seen(Struct, frozen=True):
    message: Any
    """Held, so that no other object takes its address."""
    call_id: str
    token: str


_NONE = Identity("none", "none")
_UNNAMED: WeakKeyDictionary[object, Identity] = WeakKeyDictionary()
_LISTS: OrderedDict[int, _Seen] = OrderedDict()


def identify(conversation: Any, run: str | None, call_id: str | None) -> Identity:
    if isinstance(conversation, Conversation):
        if conversation.id:
            return _exactly(f"id/{conversation.id}")
        shared = conversation.history  # with its sub-agents
        return _UNNAMED.get(shared) or _UNNAMED.setdefault(shared, _exactly(f"object/{_token()}"))
    if run is not None:
        return _exactly(f"run/{run!a}")
    if not (conversation and isinstance(conversation, Sequence)):
        return _NONE
    seen = next(filter(None, map(_LISTS.get, map(id, conversation))), None) or _meet(conversation, call_id)
    said = _opening(conversation)
    # A system prompt may give the time, so it can tell lists apart but cannot hold one together.
    return Identity(_list(seen.call_id or seen.token, said), _list(seen.call_id, said[-1:]))


def _meet(messages: Sequence[Any], call_id: str | None) -> _Seen:
    """Remember a list by its newest user turn, since lists may share their first messages."""
    first = next((event.id for event in _events(messages) if isinstance(event, ToolCall)), call_id) or ""
    newest = next((m for m in reversed(messages) if any(map(_is_users, _events([m])))), messages[-1])
    seen = _LISTS.setdefault(id(newest), _Seen(newest, first if len(first) >= UNIQUE_ID else "", _token()))
    if len(_LISTS) > MAX_LISTS:
        _LISTS.popitem(last=False)
    return seen


def _opening(messages: Sequence[Any]) -> list[str]:
    """All that was said up to the user's first turn, which stays the same as the list grows."""
    said = []
    for event in _events(messages):
        if isinstance(event, Turn):
            said.append(event.text)
            if event.role == "user":
                return said
    return []


def _events(messages: Sequence[Any]) -> Iterator[Event]:
    try:
        for message in messages:
            yield from read_message(message)
    except InputError:  # `check` refuses it wherever it matters
        return


def _is_users(event: Event) -> bool:
    return isinstance(event, Turn) and event.role == "user"


def _list(tag: str, said: list[str]) -> str:
    return "list/" + sha256("\0".join([tag, *said]).encode(errors="surrogatepass")).hexdigest()


def _exactly(name: str) -> Identity:
    return Identity(name, name)


def _token() -> str:
    return os.urandom(16).hex()
