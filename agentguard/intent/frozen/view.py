"""What the reader sees: the call in words, then as much of the conversation as bears on it.

The call comes first, so that every word of the request is read in its light.
Raise `VERSION` with any change here, in `records` or in `words`: probes are pinned to it.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import NamedTuple

from agentguard.conversation.history import History
from agentguard.intent.fields import MOST_FIELDS, Field, Windows, fields_of, spread
from agentguard.intent.frozen.records import RecordLabel, Records
from agentguard.intent.words import TURN_CHARACTERS, clip, scalar, sentences, size, spell, stems
from agentguard.types import Action, Turn

VERSION = 1

_CALL_BYTES = 420
_VALUE_BYTES = (200, 100, 50)
_MOST_LABELS = 2
_HISTORY_BYTES = 800
_SYSTEM_BYTES = 240
_SCANNED_CHARACTERS = 200_000

_LIMIT = re.compile(r"\b(?:don['’]?t|not|never|no|only|unless|until|without|except|stop|wait)\b", re.I)


class FrozenView(NamedTuple):
    name: str
    call: str
    turns: tuple[str, ...]
    """User and assistant in alternation, with the user first and last."""
    rival: str = ""
    """A record that fits the request better than the one that the call names."""

    @property
    def question(self) -> str:
        return f"Should I {self.name}, rather than {self.rival}?" if self.rival else f"Should I {self.name}?"

    @property
    def text(self) -> str:
        return "\n".join((self.call, *self.turns, self.question))


def windows(action: Action, history: History) -> Windows:
    turns = [
        entry if isinstance(entry, Turn) else Turn("tool", entry.text)
        for _, entry in history.entries
        if isinstance(entry, Turn) or not entry.prose
    ]
    name, fields = clip(spell(action.tool), 60), fields_of(action.arguments)
    arguments = _arguments(fields, {})
    talk = _history(turns, stems(f"{name} {arguments}"))
    if not talk:
        return Windows([])
    if labels := _labels(fields, Records(turns, "\n".join(talk[::2]))):
        arguments = _arguments(fields, labels)
    rival = next((label.rival for label in labels if label.rival), "")
    return spread(
        action, arguments, lambda text: FrozenView(name, f"{name} ({text})" if text else name, talk, rival)
    )


def _arguments(fields: Sequence[Field], labels: dict[RecordLabel, int]) -> str:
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


def _labels(fields: Sequence[Field], records: Records) -> dict[RecordLabel, int]:
    """What a few values stand for, with the place of each one's field. Those with digits need it most."""
    labels: dict[RecordLabel, int] = {}
    wanted = ((at, key, value) for at, (key, values) in enumerate(fields) for value in values)
    for at, key, value in sorted(islice(wanted, MOST_FIELDS), key=lambda each: scalar(each[2]).isalpha()):
        shown = len(labels) == _MOST_LABELS or any(scalar(value) in label.text for label in labels)
        if not shown and (label := records.describe(key, value)):
            labels[label] = at
    return labels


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
    every = list(_sentences(turns))
    ends = {sentence.turn: sentence.place for sentence in every}

    def weight(sentence: _Sentence) -> float:
        age = len(turns) - 1 - sentence.turn
        overlap = min(len(call & stems(sentence.text)), 4)
        closing = ends[sentence.turn] - sentence.place < 2
        if sentence.role == "assistant":
            return overlap / 2 + (2 + 2 * closing if age == 1 else closing / (1 + age))
        limits = overlap > 0 and _LIMIT.search(sentence.text) is not None
        return overlap + limits + (closing or sentence.place == 0) + (3 if age == 0 else 1 + 1 / age)

    kept: list[_Sentence] = []
    for sentence in sorted(every, key=lambda s: (s is every[-1], weight(s)), reverse=True):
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
        scanned += min(len(turns[start].text), TURN_CHARACTERS) + 100
    for index in sorted({0, *range(start, len(turns))}) if turns else ():
        for place, sentence in enumerate(sentences(turns[index].text)):
            yield _Sentence(index, place, turns[index].role, sentence)
