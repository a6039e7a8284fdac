"""The turns and results of a conversation. Their text is searched on demand, and parsed only where it matches."""

import json
import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from agentguard.actions.tools import OBSERVING
from agentguard.actions.vocabulary import INDEXES, words
from agentguard.conversation.excerpts import LARGE, data_with
from agentguard.conversation.history import Exchange
from agentguard.conversation.rows import words_of
from agentguard.provenance.encodings import Decoded, decode
from agentguard.provenance.labels import Field, Label, fields_of, label_of
from agentguard.provenance.numbers import Number, in_digits, read_numbers
from agentguard.provenance.text import fold, has, is_account, key, locate, same_number
from agentguard.types import Effect, Role, Source

_CONTEXT, _READ = 80, 20_000
_NO_WRITES = OBSERVING | {Effect.EXECUTE}
_as_json = json.JSONEncoder(ensure_ascii=False).encode
_DIRECTORIES = words(
    "contact payee beneficiary employee directory vendor people member user customer account"
)


class Passage:
    """One turn or result, with the most that it can count for."""

    def __init__(self, message: int, text: str, label: Label) -> None:
        self.message, self.text, self.label, self.folded = message, text, label, fold(text)

    @cached_property
    def words(self) -> set[str]:
        return words_of(self.folded[:_READ])

    @cached_property
    def numbers(self) -> list[Number]:
        return read_numbers(self.folded[:_READ])

    @cached_property
    def spelled_numbers(self) -> list[Number]:
        return [number for text in in_digits(self.folded[:2000]) for number in read_numbers(text)]

    @cached_property
    def sums(self) -> set[float]:
        """The sums of money that it names."""
        return {
            number.value for number in self.numbers or self.spelled_numbers if number.unit not in ("", "%")
        }

    def source(self, start: int = 0, end: int = 300) -> Source:
        text, end = self.text, min(end, len(self.text))
        before, after = text[max(start - _CONTEXT, 0) : start], text[end : end + _CONTEXT]
        return Source(self.message, start, end, before, text[start : min(end, start + 400)], after)


class Mention(NamedTuple):
    """One place where a result has a value."""

    label: Label
    source: Source
    field: Field | None = None
    encoded: bool = False


class Output(Passage):
    """A tool's result."""

    def __init__(self, message: int, exchange: Exchange) -> None:
        super().__init__(message, exchange.text, label_of(exchange))
        self.exchange, self.tool = exchange, exchange.tool
        self.wrote = not self.tool.effects <= _NO_WRITES
        self.logs_in = Role.CREDENTIAL in map(self.tool.roles.__getitem__, exchange.arguments)

    @cached_property
    def given(self) -> str:
        """The call's own arguments, folded."""
        return fold(_as_json(self.exchange.arguments))

    @property
    def failed(self) -> bool:
        return not self.exchange.worked

    @cached_property
    def hidden(self) -> list[Decoded]:
        return [found._replace(text=fold(found.text)) for found in decode(self.text)]

    def fields(self, wanted: str = "\0") -> list[Field]:
        """Its labelled parts. Of a large result, only the first rows and those that hold `wanted`."""
        if self.label in (Label.PROSE, Label.APPLICATION):
            return [Field(self.label, "", self.text, {})]
        if len(self.text) > LARGE:
            return fields_of(self.exchange, data_with(self.exchange, wanted), self.label)
        return self._fields

    @cached_property
    def _fields(self) -> list[Field]:
        return fields_of(self.exchange, self.exchange.data, self.label)

    def mentions(self, spelled: str) -> Iterator[Mention]:
        span = locate(spelled, self.folded)
        if not span and (spelled.isascii() or not (span := locate(json.dumps(spelled)[1:-1], self.folded))):
            return
        source, account, exact = self.source(*span), is_account(spelled), False
        for field in self.fields(self.folded[slice(*span)]) if self.label is not Label.PROSE else ():
            if field.name.lower() == spelled:
                yield Mention(min(field.label, Label.TITLE), source, field)
            if (spelled[-2:] if account else spelled) not in (text := str(field.value).lower()):
                continue
            whole = key(field.value)
            if whole == spelled or (account and is_account(whole) and same_number(whole, spelled)):
                exact = True
                yield Mention(field.label, source, field)
            elif field.label is Label.APPLICATION or field.name in ("stdout", "output"):
                yield from [Mention(field.label, source, field)] if locate(spelled, text) else ()
            elif field.label > Label.PROSE and spelled in re.split(
                "[/:@]|, " if text.count(" ") > 2 else "[/:@ ]", text
            ):
                yield Mention(Label.TITLE, source, field)  # a file in a path, or an image's tag
        if not exact:
            yield Mention(Label.PROSE, source)

    def repeats(self, spelled: str) -> bool:
        """Whether the agent itself gave this call the value, whole or as the halves of a mailbox."""
        halves = spelled.split("@")
        if (
            len(spelled) < 5
            and spelled in self.given
            and not re.search(rf'(?:: |\[|, )"?{re.escape(spelled)}"?[,}}\]]', self.given)
        ):
            return False  # a short one stands in any text by chance
        if not (
            has(spelled, self.given) or (halves[1:] and all(f'"{half}"' in self.given for half in halves))
        ):
            return False
        if self.wrote or _DIRECTORIES.isdisjoint(self.tool.words) or INDEXES.isdisjoint(self.tool.words):
            return True
        found = (field for field in self.fields(spelled) if key(field.value) == spelled)
        return not any(
            len(f.record) > 1 and f.name not in self.exchange.arguments for f in found
        )  # a contact
