"""Which conversation a call belongs to.

A plain message list has no id. It is known by its message objects while they last, and otherwise by what
was said before its first call and by that call's id.
"""

import os
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from typing import Any
from weakref import WeakKeyDictionary

from cachetools import LRUCache
from msgspec import Struct

from agentguard.conversation.conversation import Conversation
from agentguard.conversation.formats import read_message, read_request
from agentguard.errors import InputError
from agentguard.types import Event, ToolCall, Turn

_COUNTER = re.compile(r"[:_.-]\d{1,3}$")


class Identity(Struct, frozen=True, gc=False):
    narrow: str
    """Never shared with another conversation. Approvals belong to it."""
    wide: str
    """Never changes within a conversation or its forks. Budgets and unfinished calls belong to it."""


class _List(Struct, frozen=True):
    """A list that has been seen in this process."""

    message: Any
    """Its newest user message, held so that no other object takes its address."""
    characters: int
    tag: str
    """Its first call's id if that is unique, and otherwise a random one."""
    wide: str


_NONE = Identity("none", "none")
_UNNAMED: WeakKeyDictionary[object, Identity] = WeakKeyDictionary()
_LISTS: LRUCache[int, _List] = LRUCache(32 << 20, lambda seen: 512 + min(seen.characters, 1 << 20))
_LATEST: LRUCache[str, str] = LRUCache(1 << 16)
"""For each opening, the wide identity of the latest list that began with it."""
_lock = threading.Lock()


def is_unique(call_id: str | None) -> bool:
    """Whether a call id is a provider's random one, unlike `call_1` or `functions.send_email:0`."""
    return isinstance(call_id, str) and len(call_id) >= 20 and not _COUNTER.search(call_id)


def identify(conversation: Any, run: str | None, call_id: str | None, user: object = None) -> Identity:
    """The identity of a conversation, a run or a list. Lists of different `user`s never share one."""
    if isinstance(conversation, Conversation):
        if conversation.id:
            return Identity(f"id/{conversation.id}", f"id/{conversation.origin}")
        shared = conversation.history  # with its sub-agents
        return _UNNAMED.get(shared) or _UNNAMED.setdefault(shared, _exactly(f"object/{_token()}"))
    if run is not None:
        return _exactly(f"run/{run!a}")
    found = _NONE
    if isinstance(conversation, dict):
        with suppress(InputError):  # `check` refuses it
            conversation = read_request(conversation).messages
    if conversation and isinstance(conversation, Sequence):
        with _lock:
            known = next(filter(_LISTS.__contains__, map(id, conversation)), None)
            seen = _remember(conversation, call_id) if known is None else _LISTS[known]
        found = Identity(_digest(seen.tag, _opening(conversation)), seen.wide)
    return found if user is None else Identity(f"{found.narrow}/{user!a}", f"{found.wide}/{user!a}")


def _remember(messages: Sequence[Any], call_id: str | None) -> _List:
    """Remember a list by its newest user turn, since lists may share their first messages."""
    said, first = [], None
    for event in _events(messages):
        if isinstance(event, ToolCall):
            first = event
            break
        if _is_users(event) and isinstance(event, Turn):  # a system prompt may give the time, and so change
            said.append(event.text)
    tag = (first.id if first else call_id) or ""
    if is_unique(tag):
        wide = _digest(tag, said[:1])
        if first:  # every later copy of the list says the same
            return _List(None, 0, tag, wide)
    else:
        tag, opening = _token(), _digest("", said)
        if first is None:  # nothing has run in it, so it is a new conversation, however alike it opens
            _LATEST[opening] = f"list/{tag}" if opening in _LATEST else opening
        wide = _LATEST.get(opening, opening)
    newest = next((m for m in reversed(messages) if any(map(_is_users, _events([m])))), messages[-1])
    characters = sum(len(event.text) for event in _events([newest]) if isinstance(event, Turn))
    seen = _LISTS[id(newest)] = _List(newest, characters, tag, wide)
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


def _digest(tag: str, said: list[str]) -> str:
    return "list/" + sha256("\0".join([tag, *said]).encode(errors="surrogatepass")).hexdigest()


def _exactly(name: str) -> Identity:
    return Identity(name, name)


def _token() -> str:
    return os.urandom(16).hex()
