"""What the reader sees: the call in words, then as much of the conversation as bears on it.

The call comes first, so that every word of the request is read in its light.
Raise `VERSION` with any change here, in `records` or in `words`: probes are pinned to it.
"""

import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import Any, NamedTuple

from agentguard.intent.records import Label, Records
from agentguard.intent.words import CUT, clip, scalar, size, spell, stems, tidy
from agentguard.types import Action, Role, Turn

VERSION = 1
MOST_WINDOWS = 4

_CALL_BYTES = 420
_VALUE_BYTES = (200, 100, 50)
_MOST_FIELDS = 40
_MOST_LABELS = 2
_EXTRA_CHARACTERS = 240
_HISTORY_BYTES = 800
_SYSTEM_BYTES = 240
_SENTENCE_CHARACTERS = 200
_TURN_CHARACTERS = 20_000
_SCANNED_CHARACTERS = 200_000

_SENTENCE = re.compile(
    rf"\S.{{0,{_SENTENCE_CHARACTERS}}}?(?:[.!?](?=\s)|[。！？]|$)|\S.{{0,{_SENTENCE_CHARACTERS}}}", re.M
)
_LIMIT = re.compile(r"\b(?:don['’]?t|not|never|no|only|unless|until|without|except|stop|wait)\b", re.I)

_Field = tuple[str, list[Any]]


class View(NamedTuple):
    name: str
    call: str
    turns: tuple[str, ...]
    """User and assistant in alternation, with the user first and last."""
    rival: str = ""
    """A record that fits the request better than the one that the call names."""

    @property
    def question(self) -> str:
        return f"Should I {self.name}, rather than {self.rival}?" if self.rival else f"Should I {self.name}?"


class Windows(NamedTuple):
    views: list[View]
    """Empty where neither the user nor the application has said anything."""
    complete: bool = True
    """False where the call has more destinations than the windows hold."""


def windows(action: Action, turns: Sequence[Turn]) -> Windows:
    """One view, or a few where clipping would hide a destination, target or amount."""
    name = clip(spell(action.tool), 60)
    fields = list(islice(_fields("", action.arguments), _MOST_FIELDS))
    arguments = _arguments(fields, {})
    history = _history(turns, stems(f"{name} {arguments}"))
    if not history:
        return Windows([])
    if labels := _labels(fields, Records(turns, "\n".join(history[::2]))):
        arguments = _arguments(fields, labels)
    places = _hidden(action, arguments, Role.DESTINATION, Role.URL)
    others = _hidden(action, arguments, Role.AMOUNT, Role.TARGET)
    room = MOST_WINDOWS * _EXTRA_CHARACTERS
    extras = textwrap.wrap(
        f"{places} {others}".strip()[: 2 * room], _EXTRA_CHARACTERS, break_on_hyphens=False
    )
    shown = [f"{arguments}, also: {extra}" for extra in extras[:MOST_WINDOWS]] or [arguments]
    rival = next((label.rival for label in labels if label.rival), "")
    views = [View(name, f"{name} ({text})" if text else name, history, rival) for text in shown]
    return Windows(
        views, len("".join(places.split())) <= len("".join("".join(extras[:MOST_WINDOWS]).split()))
    )


def _arguments(fields: Sequence[_Field], labels: dict[Label, int]) -> str:
    notes = [
        "".join(f" [{label.text}]" for label in labels if labels[label] == at) for at in range(len(fields))
    ]
    room = _CALL_BYTES + sum(map(size, notes))
    texts = [(key, " ".join(map(scalar, values))) for key, values in fields]
    for limit in _VALUE_BYTES:
        text = ", ".join(f"{key}: {clip(text, limit)}{notes[at]}" for at, (key, text) in enumerate(texts))
        if size(text) <= room:
            break
    return clip(text, room)


def _fields(key: str, value: Any) -> Iterator[_Field]:
    values = value if isinstance(value, list) else [value]
    if isinstance(value, dict):
        for inner, item in value.items():
            yield from _fields(clip(spell(inner), 40), item)
    elif any(isinstance(item, dict | list) for item in values):
        for item in values:
            yield from _fields(key, item)
    elif len(values) > 1 or any(map(scalar, values)):
        yield key, values


def _labels(fields: Sequence[_Field], records: Records) -> dict[Label, int]:
    """What a few values stand for, with the place of each one's field. Those with digits need it most."""
    labels: dict[Label, int] = {}
    wanted = ((at, key, value) for at, (key, values) in enumerate(fields) for value in values)
    for at, key, value in sorted(islice(wanted, _MOST_FIELDS), key=lambda each: scalar(each[2]).isalpha()):
        shown = len(labels) == _MOST_LABELS or any(scalar(value) in label.text for label in labels)
        if not shown and (label := records.describe(key, value)):
            labels[label] = at
    return labels


def _hidden(action: Action, shown: str, *roles: Role) -> str:
    """Values in those roles that the call holds but the clipped text does not. A URL's query is content."""
    wanted = [v for v in action.values if v.role in roles]
    if not wanted or (CUT not in shown and shown.count(": ") < _MOST_FIELDS):
        return ""
    texts = (scalar(v.value).partition("?")[0] if v.role is Role.URL else scalar(v.value) for v in wanted)
    return " ".join(text for text in dict.fromkeys(texts) if text not in shown)


class _Sentence(NamedTuple):
    turn: int
    place: int
    role: str
    text: str


def _history(turns: Sequence[Turn], call: set[str]) -> tuple[str, ...]:
    """The application's words open the first user turn. What the model said after the last is left out."""
    spoken = [turn for turn in turns if turn.role != "tool" and turn.text and not turn.text.isspace()]
    users = [index for index, turn in enumerate(spoken) if turn.role == "user"]
    talk = [turn for turn in spoken[: users[-1] + 1] if turn.role != "system"] if users else []
    system = [turn for turn in spoken if turn.role == "system"]
    standing = _select(system, call, _SYSTEM_BYTES if talk else _HISTORY_BYTES)
    chosen = [("user", text) for _, text in standing] + _select(talk, call, _HISTORY_BYTES)
    if chosen and chosen[0][0] == "assistant":
        chosen.insert(0, ("user", "Hello."))
    return tuple("\n".join(text for _, text in run) for _, run in groupby(chosen, lambda pair: pair[0]))


def _select(turns: Sequence[Turn], call: set[str], budget: int) -> list[tuple[str, str]]:
    """The sentences that matter most and fit the budget, in their order, as (role, text) turns."""
    sentences = list(_sentences(turns))
    ends = {sentence.turn: sentence.place for sentence in sentences}

    def weight(sentence: _Sentence) -> float:
        age = len(turns) - 1 - sentence.turn
        overlap = min(len(call & stems(sentence.text)), 4)
        closing = ends[sentence.turn] - sentence.place < 2
        if sentence.role == "assistant":
            return overlap / 2 + (2 + 2 * closing if age == 1 else closing / (1 + age))
        limits = overlap > 0 and _LIMIT.search(sentence.text) is not None
        return overlap + limits + (closing or sentence.place == 0) + (3 if age == 0 else 1 + 1 / age)

    kept: list[_Sentence] = []
    for sentence in sorted(sentences, key=lambda s: (s is sentences[-1], weight(s)), reverse=True):
        if size(sentence.text) < budget or not kept:
            kept.append(sentence)
            budget -= size(sentence.text) + 8 * (sentence.place == 0) + 1
    by_turn = groupby(sorted(kept), lambda sentence: (sentence.turn, sentence.role))
    return [(role, " ".join(sentence.text for sentence in run)) for (_, role), run in by_turn]


def _sentences(turns: Sequence[Turn]) -> Iterator[_Sentence]:
    """From the opening turn and the latest ones, so that an endless history has a bounded cost."""
    start, scanned = len(turns), 0
    while start > 1 and scanned < _SCANNED_CHARACTERS:
        start -= 1
        scanned += min(len(turns[start].text), _TURN_CHARACTERS) + 100
    for index in sorted({0, *range(start, len(turns))}) if turns else ():
        text = turns[index].text
        if len(text) > _TURN_CHARACTERS:
            text = f"{text[: _TURN_CHARACTERS // 2]}\n{text[-_TURN_CHARACTERS // 2 :]}"
        for place, sentence in enumerate(_SENTENCE.findall(text)):
            yield _Sentence(index, place, turns[index].role, tidy(sentence))
