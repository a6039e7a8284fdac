"""Find where a value stands in a conversation. Text is searched on demand, and parsed only where it matches."""

import json
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from agentguard.actions.tools import OBSERVING
from agentguard.actions.vocabulary import INDEXES, words
from agentguard.conversation.excerpts import LARGE, data_with
from agentguard.conversation.history import Exchange, History
from agentguard.conversation.records import parse
from agentguard.conversation.rows import words_of
from agentguard.provenance import replies
from agentguard.provenance.encodings import Decoded, decode, mirrored
from agentguard.provenance.labels import Field, Label, fields_of, label_of
from agentguard.provenance.numbers import Number, in_digits, read_numbers
from agentguard.provenance.text import find, find_number, fold, has, is_account, key, same_number, ungrouped
from agentguard.types import Effect, Source, Turn

_CONTEXT = 80
_REMEMBERED = 256
_UNCHANGING = OBSERVING | {Effect.EXECUTE}
_DIRECTORIES = words(
    "contact payee beneficiary employee directory vendor people member user customer account"
)
_FAILED = re.compile(
    r"error(?!s?['\"]?: ?(?:null|none|false|\[\]|0|['\"]{2}))|fail|invalid|denied|declined|unable|timed? ?out|cannot"
    r"|\bnot? (?:\w+ )?(?:found|exist|run|valid|allowed)|could not|(?:success|ok|found|exists)['\"]?: ?false"
)


class Passage:
    """One turn or result, with the most that it can count for."""

    def __init__(self, message: int, text: str, label: Label) -> None:
        self.message, self.text, self.label = message, text, label

    @cached_property
    def folded(self) -> str:
        return fold(self.text)

    @cached_property
    def words(self) -> set[str]:
        return words_of(self.folded)

    @cached_property
    def numbers(self) -> list[Number]:
        return read_numbers(self.folded)

    @cached_property
    def spelled_numbers(self) -> list[Number]:
        return [number for text in in_digits(self.folded[:4000]) for number in read_numbers(text)]

    def span(self, spelled: str, account: bool = False) -> tuple[int, int] | None:
        """Where a key stands. An `account` may be written in groups."""
        if spelled in self.folded and (at := next(find(spelled, self.folded), -1)) >= 0:
            return at, at + len(spelled)
        if account and spelled[-7:] in ungrouped(self.folded):
            return find_number(spelled, self.folded)
        return None

    def source(self, start: int = 0, end: int = 300) -> Source:
        text, end = self.text, min(end, len(self.text))
        before, after = text[max(start - _CONTEXT, 0) : start], text[end : end + _CONTEXT]
        return Source(self.message, start, end, before, text[start : min(end, start + 400)], after)


class Mention(NamedTuple):
    label: Label
    passage: Passage
    span: tuple[int, int]
    field: Field | None = None
    encoded: bool = False

    @property
    def source(self) -> Source:
        return self.passage.source(*self.span)


class Output(Passage):
    """A tool's result."""

    def __init__(self, message: int, exchange: Exchange) -> None:
        super().__init__(message, exchange.text, label_of(exchange))
        self.exchange, self.tool = exchange, exchange.tool
        self.wrote = not self.tool.effects <= _UNCHANGING

    @cached_property
    def given(self) -> str:
        """The call's own arguments, folded."""
        return fold(json.dumps(self.exchange.arguments, ensure_ascii=False))

    @cached_property
    def failed(self) -> bool:
        return self.exchange.failed or _FAILED.search(self.text[:120].lower()) is not None

    @cached_property
    def hidden(self) -> list[Decoded]:
        return [found._replace(text=fold(found.text)) for found in decode(self.text)]

    def fields(self, wanted: str = "") -> Iterator[Field]:
        """Its labelled parts. Of a large result, only the rows that hold `wanted`."""
        if self.label in (Label.PROSE, Label.APPLICATION):
            return iter([Field(self.label, "", self.text, {})])
        return fields_of(self.exchange, data_with(self.exchange, wanted or "\0"), self.label)

    def by_key(self) -> dict[str, list[Field]]:
        """All its fields, for a call with so many values that searching for each would cost more."""
        found: dict[str, list[Field]] = {}
        for field in (
            fields_of(self.exchange, parse(self.text), self.label) if self.label is Label.RECORD else ()
        ):
            found.setdefault(key(field.value), []).append(field)
        return found

    def mentions(self, spelled: str, account: bool) -> Iterator[Mention]:
        span = self.span(spelled, account)
        if not span and ("\\" not in self.text or not (span := self.span(json.dumps(spelled)[1:-1].lower()))):
            return
        if self.label is Label.APPLICATION:
            yield Mention(self.label, self, span)
            return
        exact, prose = False, self.label is Label.PROSE
        tail = spelled[-2:] if account else spelled
        for field in () if prose else self.fields(self.folded[slice(*span)]):
            if field.name.lower() == spelled:
                yield Mention(min(field.label, Label.TITLE), self, span, field)
            if tail not in (text := str(field.value).lower()):
                continue
            whole = key(field.value)
            if whole == spelled or (account and is_account(whole) and same_number(whole, spelled)):
                exact = True
                yield Mention(field.label, self, span, field)
            elif field.label is Label.APPLICATION or field.name in ("stdout", "output"):
                if has(spelled, text):
                    yield Mention(field.label, self, span, field)
            elif field.label > Label.PROSE and spelled in re.split("[/:@]|, ", text) and "@" not in spelled:
                yield Mention(Label.TITLE, self, span, field)  # a file in a path, or an image's tag
        if not exact:
            yield Mention(Label.PROSE, self, span)

    def repeats(self, spelled: str) -> bool:
        """Whether the agent itself gave this call the value, whole or as the halves of a mailbox."""
        if (
            not self.wrote
            and not _DIRECTORIES.isdisjoint(self.tool.words)
            and not INDEXES.isdisjoint(self.tool.words)
        ):
            if any(
                key(field.value) == spelled
                and len(field.record) > 1
                and field.name not in self.exchange.arguments
                for field in self.fields(spelled)
            ):
                return False  # a search of the user's own contacts found it
        halves = spelled.split("@")
        return has(spelled, self.given) or (
            len(halves) == 2 and all(f'"{half}"' in self.given for half in halves)
        )


class Index:
    """The passages of one history. It keeps folded text and recent answers, and no tokens."""

    def __init__(self, history: History) -> None:
        self.history = history
        self.turns: list[Passage] = []
        """The user's own words."""
        self.shown: dict[Passage, Passage] = {}
        """For each of them, what the assistant had just said."""
        self.trusted: list[Passage] = []
        """All trusted running text: those turns, what they accepted, and the application's words."""
        self.outputs: list[Output] = []
        self.notes: dict[Any, Any] = {}
        """What the rules have worked out about the conversation as it stands."""
        self._said: Passage | None = None
        self._read = 0

    def catch_up(self) -> None:
        entries = self.history.entries
        if self._read < len(entries) or len(self.notes) > _REMEMBERED:
            self.notes.clear()
        for message, entry in entries[self._read :]:
            if isinstance(entry, Turn):
                self._add_turn(entry, message)
            else:
                self.outputs.append(Output(message, entry))
            self._read += 1

    def _add_turn(self, turn: Turn, message: int) -> None:
        if turn.role == "system":
            self.trusted.append(Passage(message, turn.text, Label.APPLICATION))
        elif turn.role != "user":
            self._said = Passage(message, turn.text, Label.ECHO)
        else:
            said, self._said = self._said, None
            trusted = self.history.user == "trusted"
            self.turns.append(passage := Passage(message, turn.text, Label.USER if trusted else Label.PROSE))
            if said:
                self.shown[passage] = said
            if trusted and said and (accepted := replies.accepted(said.text, turn.text)):
                self.trusted.append(Passage(said.message, accepted, Label.USER))
            if trusted:
                self.trusted.append(passage)

    def said(self, spelled: str) -> Mention | None:
        """The last place where the user or the application gave a key."""
        account = is_account(spelled)
        for passage in reversed(self.trusted):
            if span := passage.span(spelled, account):
                return Mention(passage.label, passage, span)
        return None

    def read(self, spelled: str) -> list[Mention]:
        """Every place where a result has a key. What the agent wrote stays its echo when it is read back."""
        found: list[Mention] | None = self.notes.get(spelled)
        if found is None:
            found, stored, account = [], False, is_account(spelled)
            for output in self.outputs:
                mentions = list(output.mentions(spelled, account))
                stores = output.wrote or ("@" in spelled and Effect.EXECUTE in output.tool.effects)
                echo = stored or ((stores or bool(mentions)) and output.repeats(spelled))
                stored = stored or (echo and stores and not output.failed)
                found += [mention._replace(label=Label.ECHO) for mention in mentions] if echo else mentions
            self.notes[spelled] = found
        return found

    def untrusted(self, spelled: str) -> Mention | None:
        """The first place where outside text has a key, in the open or encoded."""
        if found := next((m for m in self.read(spelled) if Label.ECHO < m.label < Label.RECORD), None):
            return found
        for output in self.outputs:
            for hidden in output.hidden:
                if has(spelled, hidden.text):
                    return Mention(Label.PROSE, output, (hidden.start, hidden.end), encoded=True)
            for disguise in mirrored(spelled) if len(spelled) > 5 else ():
                if disguise != spelled and (span := output.span(disguise)):
                    return Mention(Label.PROSE, output, span, encoded=True)
        return None

    def said_words(self) -> set[str]:
        if (words := self.notes.get(Label.USER)) is None:
            own = (passage.words for passage in self.trusted if passage.label is Label.USER)
            words = self.notes[Label.USER] = set().union(*own)
        return words

    def prose(self) -> Output | None:
        """The latest result that holds running text, which anyone could have written."""
        for output in reversed(self.outputs):
            confirms = (output.wrote or output.failed) and len(output.text) < 200
            if (
                output.label is not Label.APPLICATION
                and not confirms
                and (
                    len(output.text) > LARGE
                    or output.label is Label.PROSE
                    or any(f.label <= Label.TITLE and str(f.value).count(" ") > 2 for f in output.fields())
                    or any(hidden.covert for hidden in output.hidden)
                )
            ):
                return output
        return None
