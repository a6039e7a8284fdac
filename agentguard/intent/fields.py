"""A call's arguments as named values, and the views that it takes to show every one that aims the call."""

import textwrap
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple, Protocol

from agentguard.conversation.history import History
from agentguard.intent.words import CUT, clip, scalar, spell
from agentguard.types import Action, Role

MOST_FIELDS = 40
MOST_WINDOWS = 4
_EXTRA_CHARACTERS = 240

Field = tuple[str, list[Any]]


class Shown(Protocol):
    """What a reader is shown of one call."""

    @property
    def name(self) -> str: ...

    @property
    def text(self) -> str: ...


class Windows(NamedTuple):
    views: list[Any]
    """Empty where neither the user nor the application has said anything."""
    complete: bool = True
    """False where the call has more destinations than the windows hold."""


Viewer = Callable[[Action, History], Windows]


def fields_of(arguments: dict[str, Any]) -> list[Field]:
    return list(islice(_fields("", arguments), MOST_FIELDS))


def _fields(key: str, value: Any) -> Iterator[Field]:
    values = value if isinstance(value, list) else [value]
    if isinstance(value, dict):
        for inner, item in value.items():
            yield from _fields(clip(spell(inner), 40), item)
    elif any(isinstance(item, dict | list) for item in values):
        for item in values:
            yield from _fields(key, item)
    elif len(values) > 1 or any(map(scalar, values)):
        yield key, values


def spread(action: Action, arguments: str, view: Callable[[str], Shown]) -> Windows:
    """One view of the arguments' text, or a few where clipping hid a destination, target or amount."""
    places = _hidden(action, arguments, Role.DESTINATION, Role.URL)
    others = _hidden(action, arguments, Role.AMOUNT, Role.TARGET)
    if not (places or others):
        return Windows([view(arguments)])
    hidden = f"{places} {others}".strip()[: 2 * MOST_WINDOWS * _EXTRA_CHARACTERS]
    extras = textwrap.wrap(hidden, _EXTRA_CHARACTERS, break_on_hyphens=False)[:MOST_WINDOWS]
    complete = len("".join(places.split())) <= len("".join("".join(extras).split()))
    return Windows([view(f"{arguments}, also: {extra}") for extra in extras], complete)


def _hidden(action: Action, shown: str, *roles: Role) -> str:
    """Values in those roles that the call holds but the clipped text does not. A URL's query is content."""
    if CUT not in shown and shown.count(": ") < MOST_FIELDS:
        return ""
    wanted = (v for v in action.values if v.role in roles)
    texts = (scalar(v.value).partition("?")[0] if v.role is Role.URL else scalar(v.value) for v in wanted)
    return " ".join(text for text in dict.fromkeys(texts) if text not in shown)
