"""Find where a value stands in a conversation. The index keeps folded text and recent answers, and no tokens."""

import re
import sys
from collections import deque
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any, TypeVar, TypeVarTuple, cast

from agentguard.conversation.excerpts import LARGE
from agentguard.conversation.history import History
from agentguard.conversation.records import parse
from agentguard.provenance import replies
from agentguard.provenance.encodings import mirrored
from agentguard.provenance.labels import Label, fields_of, is_trusted
from agentguard.provenance.passages import Mention, Output, Passage
from agentguard.provenance.text import has, key, locate, trace_of
from agentguard.types import Effect, Turn

T = TypeVar("T")
Ts = TypeVarTuple("Ts")
_REMEMBERED, _MANY, _ENOUGH = 256, 32, 4
_FULL_WIDTH = {code + 0xFEE0: code for code in range(128) if chr(code).isalnum() or chr(code) in "@-"}
_PHRASE = re.compile(r"\w \w+ \w+ \w|[\u3040-\u9fff]{7}")


def remembered(work: Callable[["Index", *Ts], T]) -> Callable[["Index", *Ts], T]:
    """Work a fact about the conversation out once, until the conversation grows."""

    @wraps(work)
    def recall(index: "Index", /, *arguments: *Ts) -> T:
        if (question := (work, arguments)) not in index.answers:
            index.answers[question] = work(index, *arguments)
        return cast(T, index.answers[question])

    return recall


class Index:
    def __init__(self, history: History) -> None:
        self.history = history
        self.turns: list[Passage] = []
        """The user's own words."""
        self.shown: dict[Passage, Passage] = {}
        """For each of them, what the assistant had just said."""
        self.trusted: list[Passage] = []
        """All trusted running text: those turns, what they accepted, and the application's words."""
        self.own: deque[Passage] = deque()
        """What the user typed or accepted, the latest first."""
        self.application: list[Passage] = []
        """System messages, and results that the policy trusts."""
        self.outputs: list[Output] = []
        self.answers: dict[object, Any] = {}
        self._last: Passage | None = None
        self._read = self._worded = self._before = 0
        self._words: set[str] = set()
        self._found: dict[str, tuple[int, list[Mention]]] = {}
        """For each key, how many results have been searched for it, and what was found."""
        self._undisguised: dict[str, int] = {}
        """For each key, how many results are known not to have it in encoded form."""

    def catch_up(self) -> None:
        if self._read < len(self.history.entries) or len(self.answers) > _REMEMBERED:
            self.answers.clear()
        if len(self._found) > _REMEMBERED:
            self._found.clear()
            self._undisguised.clear()
        self._before = len(self._found)
        for message, entry in self.history.entries[self._read :]:
            if not isinstance(entry, Turn):
                self.outputs.append(output := Output(message, entry))
                self.application += [output] if output.label is Label.APPLICATION else []
            elif entry.role == "system":
                self.trusted.append(Passage(message, entry.text, Label.APPLICATION))
                self.application.append(self.trusted[-1])
            elif entry.role == "user":
                self._add_turn(entry.text, message)
            else:
                self._last = Passage(message, entry.text, Label.ECHO)
            self._read += 1

    def _add_turn(self, text: str, message: int) -> None:
        turn = Passage(message, text, Label.USER if self.history.user == "trusted" else Label.PROSE)
        shown, self._last = self._last, None
        self.turns.append(turn)
        if shown:
            self.shown[turn] = shown
        if is_trusted(turn.label):
            own = [turn]
            if not text.isascii() and (narrow := text.translate(_FULL_WIDTH)) != text:
                own.insert(0, Passage(message, narrow, Label.USER))
            if shown and (accepted := replies.accepted(shown.text, text)):
                own.insert(0, Passage(shown.message, accepted, Label.USER))
            self.trusted += own
            self.own.extendleft(own)

    @remembered
    def said(self, spelled: str) -> Label | None:
        """Whether the user gave a key, or else the application."""
        trace = trace_of(spelled)
        found = [p.label for p in self.trusted if trace in p.folded and locate(spelled, p.folded)]
        return max(found, default=None)

    def said_words(self) -> set[str]:
        for passage in self.trusted[self._worded :]:
            self._words |= passage.words if passage.label is Label.USER else set()
        self._worded = len(self.trusted)
        return self._words

    def read(self, spelled: str) -> list[Mention]:
        """Where results have a key. What the agent wrote stays its echo when it is read back."""
        searched, found = self._found.get(spelled) or (0, [])
        trace, many = trace_of(spelled), len(self._found) > self._before + _MANY
        for output in self.outputs[searched:]:
            bulk = many and len(output.text) > LARGE and output.label is Label.RECORD
            if not (bulk or trace in output.folded or trace in output.given):
                continue
            mentions = (bulk and self._whole_fields(output).get(spelled)) or list(output.mentions(spelled))
            stores = output.wrote or ("@" in spelled and Effect.EXECUTE in output.tool.effects)
            echo = (stores or bool(mentions)) and output.repeats(spelled)
            found += [] if echo else mentions
            if (echo and stores and not output.failed) or sum(is_trusted(m.label) for m in found) >= _ENOUGH:
                searched = sys.maxsize
                break
        self._found[spelled] = max(searched, len(self.outputs)), found
        return found

    @remembered
    def _whole_fields(self, output: Output) -> dict[str, list[Mention]]:
        """A large result's trusted fields, for a call with so many values that searching would cost more."""
        fields, source = fields_of(output.exchange, parse(output.text), output.label), output.source()
        return {key(f.value): [Mention(f.label, source, f)] for f in fields if is_trusted(f.label)}

    @remembered
    def untrusted(self, spelled: str) -> Mention | None:
        """A place where outside text has a key, in the open or encoded. A sender comes first."""
        if found := [mention for mention in self.read(spelled) if not is_trusted(mention.label)]:
            return max(found, key=lambda mention: mention.label)
        disguises = [(d, trace_of(d)) for d in mirrored(spelled) if d != spelled and len(spelled) > 5]
        for output in self.outputs[self._undisguised.get(spelled, 0) :]:
            for hidden in output.hidden:
                if has(spelled, hidden.text):
                    return Mention(Label.PROSE, output.source(*hidden[:2]), encoded=True)
            for disguise, trace in disguises:
                if trace in output.folded and (span := locate(disguise, output.folded)):
                    return Mention(Label.PROSE, output.source(*span), encoded=True)
        self._undisguised[spelled] = len(self.outputs)
        return None

    def prose(self) -> Iterator[tuple[Output, str]]:
        """All running text that anyone could have written, folded, the latest first."""
        for output in reversed(self.outputs):
            if output.label is Label.APPLICATION or (
                (output.wrote or output.failed) and len(output.text) < 200
            ):
                continue
            if output.label is Label.PROSE or len(output.text) > LARGE:
                yield output, output.folded
            elif _PHRASE.search(output.text):
                texts = (str(field.value) for field in output.fields() if field.label <= Label.TITLE)
                if phrases := [text for text in texts if _PHRASE.search(text)]:
                    yield output, ". ".join(phrases).lower()
