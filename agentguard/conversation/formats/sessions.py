"""What the readers of coding agents' own session logs share."""

import re
from typing import NamedTuple

from agentguard.types import Event, Result, Turn

_TAGGED = re.compile(r"\s*<[a-zA-Z][\w-]*[ >]")
_INSERTED = re.compile(r"<(system-reminder|ide_selection|ide_opened_file|ide_diagnostics)>")


class Logged(NamedTuple):
    """One entry of a log, with the folder that the agent was working in."""

    events: list[Event]
    cwd: str | None


def read_prompt(text: str) -> list[Event]:
    """Hosts put their own notes, and other programs' output, between tags in the user's name."""
    inserted: list[Event] = []
    while opening := _INSERTED.search(text):
        closing = f"</{opening[1]}>"  # the last one counts, since the text inside can imitate it
        before, rest = text[: opening.start()], text[opening.start() :]
        inside, closed, after = rest.rpartition(closing)
        inserted.append(Result(inside if closed else rest, prose=True))
        text = before + (after if closed else "")
    if not text.strip():
        return inserted
    return [*inserted, Result(text, prose=True) if _TAGGED.match(text) else Turn("user", text.strip())]


def as_outside_text(events: list[Event]) -> list[Event]:
    """The same events, where no turn speaks for the user or the application."""
    return [
        Result(event.text, prose=True) if isinstance(event, Turn) and event.role != "assistant" else event
        for event in events
    ]
