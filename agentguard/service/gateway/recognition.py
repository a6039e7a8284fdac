"""Which conversation a request continues.

1. Each reply is stored as a link, under a digest of the history before it and under its own unique ids.
2. A request that shows that very history is judged on its own messages.
3. One that shows only a part of it is judged on the stored history and what is new.
4. One whose history was rewritten keeps the stored outside text, and none of the stored authority.
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import sha256

from msgspec.structs import replace

from agentguard.conversation.formats import Events
from agentguard.conversation.identity import is_unique
from agentguard.service.gateway.callers import Caller
from agentguard.service.gateway.links import Link, Links
from agentguard.service.gateway.requests import BY_MODEL, Message
from agentguard.types import Result

_REPLIES_TRIED = 8


@dataclass
class Place:
    """Where a request stands in its conversation."""

    link: Link
    """Its own, as yet without the reply."""
    history: list[Message]
    parent: Link | None = None
    """The link whose calls it is the first to answer."""
    new: list[Message] = field(default_factory=list)
    fresh: bool = False
    """Its conversation got its id just now."""


def digest_of(messages: Sequence[Message]) -> str:
    """Of a history up to its last request to the model. A system prompt may give the time, and is left out."""
    end = len(messages)
    while end and (messages[end - 1].kind in BY_MODEL or messages[end - 1].kind == "system"):
        end -= 1
    return sha256(b"".join([m.digest for m in messages[:end] if m.kind != "system"])).hexdigest()


def names_of(caller: Caller, before: str, marks: Sequence[str]) -> Iterator[object]:
    """The names under which a reply is stored."""
    yield _exact(caller, before, marks)
    yield from (_loose(caller, mark) for mark in marks if _is_ours_alone(mark))
    if caller.conversation:
        yield caller.conversation


def response_name(caller: Caller, id: object) -> object:
    return caller.owner, "response", id


def after_response(links: Links, caller: Caller, link: Link | None, messages: list[Message]) -> Place:
    """The place of a request with `previous_response_id`. A response that we never saw may hold anything."""
    if link is None:
        return _start(caller, messages, messages, lost=True)
    past, lost = links.history(link)
    following = _following(caller, link, messages, whole=False, lost=lost)
    return Place(following, past + messages, link if links.claim(link.id) else None, messages)


def find(links: Links, caller: Caller, messages: list[Message]) -> Place:
    link, end, exact, first, certain = _search(links, caller, messages)
    if link is None:
        return _start(caller, messages, messages)
    new = _without_system(messages[end:])
    parent = link if first else None
    if exact and link.whole and not any(message.is_reference for message in messages):
        following, history = _following(caller, link, new, whole=True, lost=link.lost), messages
    else:
        past, lost = links.history(link)
        known = {message.digest for message in past}
        unknown = [m for m in messages[:end] if m.kind in ("user", "result") and m.digest not in known]
        if unknown and not exact:
            return _rewritten(caller, link, past, messages, unknown, lost, parent, new)
        if not end:  # only the conversation's name was known, so its messages may be stored already
            new = [m for m in new[:-1] if m.digest not in known] + new[-1:]
        following = _following(caller, link, new, whole=False, lost=lost)
        history = [*(m for m in messages if m.kind == "system"), *_without_system(past), *new]
    if not (first or certain or caller.conversation):  # another client may have had the very same history
        return Place(replace(following, conversation=_new_id()), history, None, new, fresh=True)
    return Place(following, history, parent, new)


def _search(
    links: Links, caller: Caller, messages: list[Message]
) -> tuple[Link | None, int, bool, bool, bool]:
    """The newest known reply, where it ends, and whether it is exact, not yet continued, and one client's alone."""
    for start, end in _replies(messages):
        marks = [mark for message in messages[start:end] for mark in message.marks]
        own = [*filter(_is_ours_alone, marks)]
        names = [_exact(caller, digest_of(messages[:start]), marks), *(_loose(caller, mark) for mark in own)]
        for name in names:
            found = [link for id in links.noted(name) if (link := links.get(id))]
            if found := [link for link in found if caller.conversation in (None, link.conversation)] or found:
                free = next((link for link in found if links.claim(link.id)), None)
                return free or found[0], end, name is names[0], free is not None, bool(own)
    latest = links.noted(caller.conversation)[:1] if caller.conversation else []
    return links.get(latest[0]) if latest else None, 0, False, False, True


def _replies(messages: list[Message]) -> Iterator[tuple[int, int]]:
    """Where each of the model's last few replies starts and ends, newest first."""
    end = len(messages)
    for _ in range(_REPLIES_TRIED):
        while end and messages[end - 1].kind not in BY_MODEL:
            end -= 1
        start = end
        while start and messages[start - 1].kind in BY_MODEL:
            start -= 1
        if end:
            yield start, end
        end = start


def _rewritten(
    caller: Caller,
    link: Link,
    past: list[Message],
    messages: list[Message],
    unknown: list[Message],
    lost: bool,
    parent: Link | None,
    new: list[Message],
) -> Place:
    shown = {message.digest for message in messages}
    history = [*(_as_outside_text(m) for m in past if m.digest not in shown), *messages]
    history = [message for message in history if message.events]
    same = not any(message.kind == "user" for message in unknown)
    id = caller.conversation or (link.conversation if same else _new_id())
    root = Link(conversation=id, origin=link.origin, whole=False, lost=lost, messages=history)
    return Place(root, history, parent, new)


def _as_outside_text(message: Message) -> Message:
    results = (Result(event.content, prose=True) for event in message.events if isinstance(event, Result))
    return Message("result", Events(results), message.digest)


def _start(caller: Caller, history: list[Message], new: list[Message], lost: bool = False) -> Place:
    id = caller.conversation or _new_id()
    link = Link(conversation=id, origin=id, lost=lost, messages=history)
    return Place(link, history, None, new, fresh=not caller.conversation)


def _following(caller: Caller, link: Link, new: list[Message], *, whole: bool, lost: bool) -> Link:
    id = caller.conversation or link.conversation
    return Link(conversation=id, origin=link.origin, previous=link.id, whole=whole, lost=lost, messages=new)


def _without_system(messages: list[Message]) -> list[Message]:
    return [message for message in messages if message.kind != "system"]


def _is_ours_alone(mark: str) -> bool:
    """A provider's random id, or an approval's."""
    return is_unique(mark) or (len(mark) == 12 and not mark.strip("0123456789abcdef"))


def _exact(caller: Caller, before: str, marks: Sequence[str]) -> object:
    return caller.owner, before, marks[:1]


def _loose(caller: Caller, mark: str) -> object:
    return caller.owner, "mark", mark


def _new_id() -> str:
    return f"gateway-{os.urandom(12).hex()}"
