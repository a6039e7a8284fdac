"""Why a call was held, arranged for reading: each passage is quoted once, with all its values marked."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from agentguard.actuation.wording import AROUND
from agentguard.types import Finding, Source, Verdict

_ARGUMENT = re.compile(r" in `[^`]*`")
_ORDER = "The agent also read text that gives it orders."
_CODE = re.compile(r"`([^`]*)`")


class _Passage:
    """Part of one message. `start` and `marks` count from that message's beginning."""

    def __init__(self, source: Source, marked: bool = True) -> None:
        self.message, self.origin = source.message, source.origin
        self.start, self.text = source.start - len(source.before), source.before + source.text + source.after
        self.more = len(source.after if marked else source.text) >= AROUND
        self.marks = [(source.start, source.start + len(source.text))] if marked else []

    def absorb(self, other: "_Passage") -> bool:
        """Take in a passage that overlaps this one. A masked secret moves the text, and keeps them apart."""
        first, second = sorted((self, other), key=lambda passage: passage.start)
        shared = first.text[second.start - first.start :][: len(second.text)]
        if (self.message, self.origin) != (other.message, other.origin) or not shared:
            return False
        if not second.text.startswith(shared):
            return False
        self.more = max(self, other, key=lambda passage: passage.start + len(passage.text)).more
        self.start, self.text = first.start, first.text + second.text[len(shared) :]
        self.marks += other.marks
        return True

    def shown(self) -> dict[str, Any]:
        """Each part comes with the number of marks that cover it, as a value may lie within an order."""
        cuts = sorted({self.start, self.start + len(self.text), *(at for mark in self.marks for at in mark)})
        parts = [
            (self.text[at - self.start : to - self.start], sum(a <= at < b for a, b in set(self.marks)))
            for at, to in pairwise(cuts)
        ]
        return {"origin": self.origin, "cut": self.start > 0, "more": self.more, "parts": parts}


def why(finding: Finding) -> str:
    """Without the names of arguments, which mean nothing to a reviewer."""
    return _CODE.sub(r"“\1”", _ARGUMENT.sub("", finding.why))


def reasons(verdict: Verdict) -> list[dict[str, Any]]:
    orders = verdict.description.orders if verdict.description else ()
    told = [{"lines": [(_ORDER, "")], "passage": _Passage(order, marked=False).shown()} for order in orders]
    return [*_grouped(verdict.findings), *told]


def _grouped(findings: Sequence[Finding]) -> list[dict[str, Any]]:
    groups: list[tuple[list[Finding], _Passage | None]] = []
    for finding in findings:
        passage = _Passage(finding.source) if finding.source else None
        same = next((alike for alike, other in groups if passage and other and other.absorb(passage)), None)
        if same is None:
            groups.append(([finding], passage))
        else:
            same.append(finding)
    return [
        {
            "lines": [*dict.fromkeys((why(each), _detail(each)) for each in alike)],
            "passage": passage and passage.shown(),
        }
        for alike, passage in groups
    ]


def _detail(finding: Finding) -> str:
    """Nothing, where it would only repeat the value that is marked below it."""
    source, detail = finding.source, finding.detail
    return "" if source and (source.text in detail or detail.startswith(f"{finding.argument} = ")) else detail
