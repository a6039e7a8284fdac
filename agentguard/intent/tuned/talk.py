"""The part of a conversation that bears on a call: what was asked, what was ruled out, and what is done."""

import re
from datetime import date
from itertools import groupby, islice
from operator import attrgetter
from typing import NamedTuple

from agentguard.conversation.history import Exchange, History
from agentguard.intent.fields import fields_of
from agentguard.intent.tuned.terms import is_opaque, terms, tool_name, unmarked
from agentguard.intent.words import scalar, sentences, size

_TALK_BYTES = 800
_SYSTEM_BYTES = 220
_ASSISTANT_BYTES = 320
_MOST_CALLS = 5
_CALL_CHARACTERS = 44
_VALUE_CHARACTERS = 30
_RECENT_SENTENCES = 300

_SPEAKERS = {"system": "App", "user": "User", "assistant": "Assistant", "tool": "Done"}
_LIMIT = re.compile(
    r"n['’]t\b|\b(?:dont|not|never|no|only|unless|until|without|except|stop|wait|leave|keep|myself|always"
    r"|nicht|nie|kein\w*|nur|nunca|solo|sin|pas|jamais|sans|não|só|sem)\b|[不别勿只禁]|ない|だけ",
    re.IGNORECASE,
)
"""It only ranks sentences where not all of them fit. The reader decides what they mean."""


class Line(NamedTuple):
    entry: int
    place: int
    role: str
    text: str
    terms: set[str]
    limits: bool = False
    edge: bool = False
    """It opens or closes its turn."""


class Talk:
    """A history's sentences, each read once."""

    def __init__(self, _history: History) -> None:
        self.given = ""
        """All that the user and the application wrote, in lower case."""
        self.today: date | None = None
        """The first date in the application's words."""
        self.exchanges: list[tuple[int, Exchange]] = []
        self._system: list[Line] = []
        self._user: list[Line] = []
        self._replies: list[list[Line]] = []
        """The assistant's turns that the user answered."""
        self._unanswered: tuple[int, str] | None = None
        self._read = 0

    def catch_up(self, history: History) -> None:
        for at, (_, entry) in enumerate(history.entries[self._read :], self._read):
            if isinstance(entry, Exchange):
                self.exchanges.append((at, entry))
            elif entry.text.strip() and entry.role == "assistant":
                self._unanswered = at, entry.text
            elif entry.text.strip() and entry.role != "tool":
                self._add(at, entry.role, entry.text)
        self._read = len(history.entries)

    def _add(self, at: int, role: str, text: str) -> None:
        self.given += f"{text.lower()}\n"
        if role == "system":
            self._system += _lines(at, role, text)
            self.today = self.today or first_date(text)
            return
        if self._unanswered:
            self._replies.append(_lines(self._unanswered[0], "assistant", self._unanswered[1]))
        self._user += _lines(at, role, text)
        self._unanswered = None

    def said(self, call: set[str]) -> list[Line]:
        """The sentences that matter most to a call with these terms. Boilerplate shares none with it."""
        system = self._system
        if self._user and sum(size(line.text) for line in system) > _SYSTEM_BYTES:
            system = [line for line in system if len(call & line.terms) + line.limits > 1]
        ranked = sorted(system, key=lambda line: -len(call & line.terms) - line.limits)
        kept = _fit(ranked, _SYSTEM_BYTES if self._user else _TALK_BYTES)
        if not self._user:
            return kept
        # However old, a sentence stays in the running if it sets a limit or speaks of the call.
        old, recent = self._user[:-_RECENT_SENTENCES], self._user[-_RECENT_SENTENCES:]
        lines = [line for line in old if line.limits or not call.isdisjoint(line.terms)] + recent
        replies = [line for reply in self._replies[-6:] for line in reply]
        ages = {at: age for age, at in enumerate(sorted({line.entry for line in lines + replies})[::-1])}

        def weight(line: Line) -> float:
            age, overlap = ages[line.entry], min(len(call & line.terms), 4)
            if line.role == "assistant":
                return overlap / 2 + (2 + 1.5 * line.edge if age == 1 else line.edge / age - 0.5)
            standing = line.limits * (3 if overlap else 1)
            return overlap + standing + line.edge / 2 + (3.5 if age == 0 else 1 + 2 / age)

        replies = _fit(sorted(replies, key=weight, reverse=True), _ASSISTANT_BYTES)
        ranked = sorted(lines + replies, key=lambda line: (line is recent[-1], weight(line)), reverse=True)
        return kept + _fit(ranked, _TALK_BYTES)

    def done(self) -> list[Line]:
        """The latest calls, those that change something first. Their results are left out."""
        latest = [
            pair for pair in self.exchanges[: -4 * _MOST_CALLS : -1] if pair[1].call.name != "unknown_page"
        ]
        texts: dict[str, int] = {}
        for at, exchange in sorted(latest, key=lambda pair: pair is not latest[0] and pair[1].tool.reads):
            if len(texts) < _MOST_CALLS:
                texts.setdefault(_brief(exchange), at)
        return [Line(at, 0, "tool", text, set()) for text, at in texts.items()]


def transcript(lines: list[Line]) -> str:
    """A line for each turn, and one for each run of calls."""
    ordered = sorted(lines, key=attrgetter("entry", "place"))
    runs = groupby(ordered, lambda line: (line.role, line.role == "tool" or line.entry))
    return "\n".join(f"[{_SPEAKERS[role]}] {' '.join(line.text for line in run)}" for (role, _), run in runs)


def first_date(text: str) -> date | None:
    found = re.search(r"\d{4}-\d\d-\d\d", text)
    try:
        return date.fromisoformat(found[0]) if found else None
    except ValueError:
        return None


def _lines(at: int, role: str, text: str) -> list[Line]:
    every = sentences(unmarked(text))
    return [
        Line(at, place, role, each, terms(each), bool(_LIMIT.search(each)), place in (0, len(every) - 1))
        for place, each in enumerate(every)
    ]


def _fit(ranked: list[Line], room: int) -> list[Line]:
    kept: dict[str, Line] = {}
    for line in ranked:
        if (size(line.text) < room or not kept) and kept.setdefault(
            f"{line.entry} {line.text}", line
        ) is line:
            room -= size(line.text) + 4
    return list(kept.values())


def _brief(exchange: Exchange) -> str:
    values = (value for _, values in fields_of(exchange.arguments) for value in values[:3])
    texts = (scalar(value)[:_VALUE_CHARACTERS] for value in values if not isinstance(value, bool))
    readable = ", ".join(islice((text for text in texts if text and not is_opaque(text)), 3))
    shown = f" ({unmarked(readable[:_CALL_CHARACTERS])})" if readable and not exchange.tool.local else ""
    outcome = " found nothing" * (exchange.text == "[]") if exchange.worked else " failed"
    return f"{tool_name(exchange.tool.name)}{shown}{outcome};"
