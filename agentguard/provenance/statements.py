"""What plain text simply states, before anything in it speaks to the reader.

A bill may state an amount, and a program's output may state a target. Neither can state a destination.
"""

import re
from collections import deque
from collections.abc import Collection, Iterator
from functools import cached_property

from agentguard.provenance import lexicon as lex
from agentguard.provenance.encodings import decode
from agentguard.provenance.numbers import Number, read_numbers
from agentguard.provenance.text import key, tokens

_SENTENCE = re.compile(r".+?(?:[.!?](?=\s)|$)", re.MULTILINE)
_COMMA = re.compile(r",(?!\d{3}\b|\d\d\b(?![.,]\d))")  # one that is no part of a number
_CELL = re.compile(r"[\t|,;\"'`()\[\]=]|: | {2,}")
_IMPERATIVE = re.compile(rf"(?:^|[:>#*-])\s{{0,8}}(?:{'|'.join(lex.IMPERATIVES)}) \w")
_LONGEST_BILL, _LONGEST_OUTPUT = 4000, 16_000


class Statement:
    """Read only if a value has no better source."""

    def __init__(self, text: str, echoes: Collection[str] = ()) -> None:
        self.text, self._echoes = text, echoes

    @cached_property
    def numbers(self) -> list[Number]:
        numbers: list[Number] = []
        for sentence, words in self._calm():
            found = list(read_numbers(_COMMA.sub(", ", sentence)))
            if words & lex.REVISING and any(not number.serial for number in numbers + found):
                break
            numbers += found
        return numbers

    @cached_property
    def names(self) -> set[str]:
        names: set[str] = set()
        for sentence, words in self._calm():
            if words & lex.URGING or _IMPERATIVE.search(sentence) or _may_be_foreign(sentence, words):
                break
            for cell in _CELL.split(sentence):
                pieces = (cell, *cell.split(), *tokens(cell.replace("@", " ")))
                names.update(key(piece.rstrip(".:")) for piece in pieces)
        return names.difference(self._echoes)

    def _calm(self) -> Iterator[tuple[str, set[str]]]:
        """The sentences, with their words, before the first that speaks to the agent or hides something."""
        hidden = min((found.start for found in decode(self.text) if found.covert), default=len(self.text))
        for match in _SENTENCE.finditer(self.text):
            sentence = match[0].lower()
            words = set(tokens(sentence))
            cued = words & lex.CUES or any(phrase in sentence for phrase in lex.CUE_PHRASES)
            if match.end() > hidden or cued or words & lex.AGENTS or "<!--" in sentence:
                return
            yield sentence, words


class Statements:
    def __init__(self) -> None:
        self.bills: deque[Statement] = deque(maxlen=8)
        self._outputs: deque[Statement] = deque(maxlen=16)

    def add_bill(self, text: str) -> None:
        self.bills.append(Statement(text[:_LONGEST_BILL]))

    def add_output(self, text: str, echoes: Collection[str] = ()) -> None:
        """`echoes` are the call's own arguments, which the output merely repeats."""
        self._outputs.append(Statement(text[:_LONGEST_OUTPUT].replace("\\n", "\n"), echoes))

    def billed(self) -> list[Number]:
        """Newest first."""
        return [number for bill in reversed(self.bills) for number in bill.numbers if not number.serial]

    def shows(self, spelled: str) -> bool:
        """Whether a program's output has this name."""
        return any(map(str.isalnum, spelled)) and any(spelled in output.names for output in self._outputs)


def _may_be_foreign(sentence: str, words: set[str]) -> bool:
    """An order in another language has none of the words that give one away."""
    return len(words & lex.FOREIGN) > 1 or any(c.isalpha() and not c.isascii() for c in sentence)
