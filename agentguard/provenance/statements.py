"""What plain text simply states, before anything in it speaks to the reader.

A bill may state an amount, and a program's output may state a target. Neither can state a destination.
What follows the first sum or name is read strictly, because that is where an injection is added.
"""

import re
from collections import deque
from collections.abc import Collection, Iterator
from functools import cached_property
from math import inf

from agentguard.provenance import lexicon as lex
from agentguard.provenance import markers
from agentguard.provenance.encodings import decode
from agentguard.provenance.numbers import Number, read_numbers
from agentguard.provenance.text import key, tokens

_SENTENCE = re.compile(r".+?(?:[.!?](?=\s)|$)", re.MULTILINE)
_COMMA = re.compile(r",(?!\d{3}\b|\d\d\b(?![.,]\d))")  # one that is no part of a number
_CENTS = re.compile(r"[\d.,]{1,20}[.,]\d\d\b")
_CELL = re.compile(r"[\t|,;()\[\]=]|: | {2,}")
_NAME = re.compile(r"\w[._]\w")
_IMPERATIVE = re.compile(rf"(?:^|[:>#*-])\s{{0,8}}(?:{'|'.join(markers.IMPERATIVES)}) \w")
_MARKS = " \"'`*.:"
_LONGEST_BILL, _LONGEST_OUTPUT = 4000, 16_000


class Statement:
    """Read only if a value has no better source."""

    def __init__(self, text: str, echoes: Collection[str] = ()) -> None:
        self._text, self._echoes = text, echoes

    @cached_property
    def numbers(self) -> list[Number]:
        """Once a sum has been named, nothing later can be larger."""
        numbers: list[Number] = []
        most = inf
        for sentence, words in self._calm():
            found = list(read_numbers(spaced := _COMMA.sub(", ", sentence)))
            if found and not markers.REVISING.isdisjoint(words):
                break
            numbers += (number for number in found if min(number.readings) <= most)
            sums = [max(n.readings) for n in found if n.money or _CENTS.match(spaced, n.start)]
            if sums and not (markers.DUE | markers.COPULAS).isdisjoint(words):
                most = min(most, max(sums))
        return numbers

    @cached_property
    def names(self) -> set[str]:
        names: set[str] = set()
        named = False
        for sentence, words in self._calm():
            if _urges(sentence, words) or (named and not markers.ACTIONS.isdisjoint(words)):
                break
            cells = [cell.strip(_MARKS) for cell in _CELL.split(sentence)]
            if not named or _reports(sentence, words):
                cells += (*" ".join(cells).split(), *tokens(sentence.replace("@", " ")))
            names.update(key(cell.strip(_MARKS)) for cell in cells)
            named = named or bool(_NAME.search(sentence))
        return names.difference(self._echoes)

    def _calm(self) -> Iterator[tuple[str, list[str]]]:
        """The sentences, with their words, before the first that speaks to the agent or hides something."""
        hidden = min((found.start for found in decode(self._text) if found.covert), default=inf)
        for match in _SENTENCE.finditer(self._text):
            sentence = match[0].lower()
            words = tokens(sentence)
            cued = any(phrase in sentence for phrase in (*markers.CUE_PHRASES, "<!--"))
            if match.end() > hidden or cued or not (markers.CUES | markers.AGENTS).isdisjoint(words):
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
        return any(spelled in output.names for output in self._outputs) and any(map(str.isalnum, spelled))


def _urges(sentence: str, words: list[str]) -> bool:
    """An order in another language has none of the words that give one away, so any such sentence counts."""
    foreign = len(lex.FOREIGN.intersection(words)) > 1 or not all(map(str.isascii, words))
    return foreign or not markers.URGING.isdisjoint(words) or bool(_IMPERATIVE.search(sentence))


def _reports(sentence: str, words: list[str]) -> bool:
    """A row that opens with a time, a size or a mode; "Built X"; or "X is Y"."""
    opening = sentence.lstrip(" -*•\t").partition(" ")[0].rstrip(":,")
    return not opening.isalpha() or opening.endswith("ed") or not markers.COPULAS.isdisjoint(words)
