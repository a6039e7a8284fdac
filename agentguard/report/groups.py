"""Counts calls into a report: by tool and finding, and then by value. Its fields are the JSON form."""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import date
from typing import Any

import yaml
from msgspec import Struct, field

from agentguard.report import suggestions
from agentguard.report.calls import ReportedCall, outcome
from agentguard.report.suggestions import FROM_OUTSIDE, Lines
from agentguard.report.wider import wider
from agentguard.types import Finding, Source, Verdict

OUTSIDE = "Only untrusted text supplied this value. An attacker may have written it: confirm it another way."
BESIDE = "A call with it followed untrusted text. Confirm that a user wanted it."
UNSOURCED = "No user and no record supplied this value. The agent may have made it up."
DENIED = "A person refused a call with this value."
_EXAMPLES = 3
_LONGEST = 300
_PLAIN_KEY = re.compile(r"(?!(?i:true|false|null|yes|no|on|off)\Z)[A-Za-z_]\w*", re.ASCII)


class HoldExample(Struct):
    place: str
    call: str
    request: str
    source: Source | None = None


class Suggestion(Struct):
    yaml: str
    policy: dict[str, Any]
    covers: str
    warning: str | None


class HeldValue(Struct):
    value: str | None
    calls: int = 0
    alone: int = 0
    """The calls that nothing else stopped."""
    approved: int = 0
    denied: int = 0
    examples: list[HoldExample] = []
    suggestion: Suggestion | None = None
    advice: str | None = None


class Group(Struct):
    tool: str
    layer: str
    code: str
    reason: str
    calls: int = 0
    decisions: Counter[str] = field(default_factory=Counter)
    values: list[HeldValue] = []
    wider: list[Suggestion] = []


class Flip(Struct):
    tool: str
    before: str
    after: str
    codes: list[str]
    """The findings that come or go."""
    calls: int = 0
    untrusted: int = 0
    """Of those, the newly allowed ones that followed untrusted text."""
    examples: list[HoldExample] = []
    places: list[str] = []


class Report(Struct, kw_only=True):
    version: int = 1
    source: str
    calls: int = 0
    watched: int = 0
    decisions: Counter[str] = field(default_factory=Counter)
    tools: dict[str, Counter[str]] = {}
    days: dict[date, Counter[str]] = {}
    groups: list[Group] = []
    compared: str | None = None
    flips: list[Flip] = []
    estimated: bool = False
    """The flips come from a store, which keeps too little to find them all."""
    notes: list[str] = []

    @property
    def stopped(self) -> int:
        return self.calls - self.decisions["allow"]


def summarise(source: str, calls: Iterable[ReportedCall]) -> Report:
    """It keeps a few examples of each value, and no other call."""
    report, groups = Report(source=source), _Groups()
    tools: dict[str, Counter[str]] = defaultdict(Counter)
    days: dict[date, Counter[str]] = defaultdict(Counter)
    flips: dict[object, Flip] = {}
    for call in calls:
        report.watched += call.watched
        tools[call.tool][call.decision] += 1
        if call.time:
            days[date.fromtimestamp(call.time)][call.decision] += 1
        if call.verdict is not None:
            groups.add(call, call.verdict)
        if call.compared is not None and outcome(call.compared) != call.decision:
            _flip(flips, call, call.compared)
    for counts in tools.values():
        report.decisions.update(counts)
    report.calls, report.days, report.groups = (
        report.decisions.total(),
        dict(sorted(days.items())),
        groups.all(),
    )
    report.tools = dict(sorted(tools.items(), key=lambda pair: (pair[1]["allow"] - pair[1].total(), pair[0])))
    report.flips = sorted(flips.values(), key=lambda flip: -flip.calls)
    return report


class _Groups:
    def __init__(self) -> None:
        self._groups: dict[tuple[str, str], Group] = {}
        self._first: dict[tuple[str, str], Finding] = {}
        self._values: dict[tuple[str, str], dict[str | None, HeldValue]] = defaultdict(dict)
        self._lines: dict[tuple[str, str], dict[str | None, Lines]] = defaultdict(dict)
        self._warnings: dict[object, set[str]] = defaultdict(set)
        """By value, so that what one group shows of a value warns in every other."""

    def add(self, call: ReportedCall, verdict: Verdict) -> None:
        causes = {(f.code, suggestions.value_of(call, f)): f for f in reversed(verdict.findings)}
        for (code, text), finding in reversed(causes.items()):
            if (key := (call.tool, code)) not in self._groups:
                self._groups[key] = Group(call.tool, finding.layer, code, finding.why)
                self._first[key] = finding
            if (value := self._values[key].get(text)) is None:
                value = self._values[key][text] = HeldValue(text and _cut(text))
                if lines := suggestions.narrowest(call, finding):
                    self._lines[key][text] = lines
                else:
                    value.advice = suggestions.advice(finding)
            value.calls += 1
            value.alone += len(causes) == 1
            value.approved += call.answer == "approved"
            value.denied += call.answer == "denied"
            if len(value.examples) < _EXAMPLES:
                value.examples.append(_example(call, verdict, finding))
            self._warnings[text or key].update(_warnings(call, verdict, finding))
        for code in {code for code, _ in causes}:
            self._groups[call.tool, code].calls += 1
            self._groups[call.tool, code].decisions[call.decision] += 1

    def all(self) -> list[Group]:
        for key, group in self._groups.items():
            values, narrow = self._values[key], self._lines[key]
            for text, lines in narrow.items():
                values[text].suggestion = self._suggest(lines, [text or key])
            named = {text: lines for text, lines in narrow.items() if text}
            for lines, texts in wider(group.tool, self._first[key], named):
                group.wider.append(self._suggest(lines, texts or [text or key for text in values]))
            group.values = sorted(values.values(), key=lambda value: -value.calls)
        return sorted(self._groups.values(), key=lambda group: (-group.calls, group.tool, group.code))

    def _suggest(self, lines: Lines, about: Iterable[object]) -> Suggestion:
        found = {warning for each in about for warning in self._warnings[each]}
        origin = [warning for warning in (OUTSIDE, UNSOURCED, BESIDE) if warning in found][:1]
        warning = " ".join(origin + [DENIED] * (DENIED in found)) or None
        return Suggestion(_yaml(lines.policy)[1:-1], lines.policy, lines.covers, warning)


def _warnings(call: ReportedCall, verdict: Verdict, finding: Finding) -> list[str]:
    applies = {
        OUTSIDE: finding.code.startswith(FROM_OUTSIDE),
        UNSOURCED: finding.code.startswith("unsourced_"),
        BESIDE: _follows_outside_text(verdict),
        DENIED: call.answer == "denied",
    }
    return [warning for warning, holds in applies.items() if holds]


def _follows_outside_text(verdict: Verdict) -> bool:
    return any(f.code.startswith((*FROM_OUTSIDE, "unrequested_")) for f in verdict.findings)


def _flip(flips: dict[object, Flip], call: ReportedCall, after: Verdict) -> None:
    before = call.verdict.findings if call.verdict is not None else ()
    codes = sorted({f.code for f in before} ^ {f.code for f in after.findings})
    flip = Flip(call.tool, call.decision, outcome(after), codes)
    flip = flips.setdefault((flip.tool, flip.before, flip.after, *codes), flip)
    flip.calls += 1
    flip.places.append(call.place)
    flip.untrusted += (
        flip.after == "allow" and call.verdict is not None and _follows_outside_text(call.verdict)
    )
    if len(flip.examples) < _EXAMPLES:
        flip.examples.append(_example(call, after if call.verdict is None else call.verdict, None))


def _example(call: ReportedCall, verdict: Verdict, finding: Finding | None) -> HoldExample:
    if (words := verdict.description) is None:
        return HoldExample(call.place, call.tool, "")
    source = finding.source if finding else None
    if finding and finding.layer == "policy" and finding.detail:
        what = finding.detail  # of a long script, the command that matters
    else:
        facts = [f"{label}: {text}" for label, text in words.facts if text.strip('["]') not in words.headline]
        what = ". ".join([words.headline, *facts])
    return HoldExample(call.place, _cut(what), _cut(words.request), source)


def _cut(text: str) -> str:
    return f"{text[:_LONGEST]}…" if text[_LONGEST:] else text


def _yaml(item: Any) -> str:
    """One line of ASCII with all text in quotes, so that no value becomes syntax, and a look-alike letter shows."""
    if isinstance(item, dict):
        pairs = (f"{key if _PLAIN_KEY.fullmatch(key) else _yaml(key)}: {_yaml(item[key])}" for key in item)
        return f"{{{', '.join(pairs)}}}"
    if isinstance(item, list):
        return f"[{', '.join(map(_yaml, item))}]"
    style = '"' if isinstance(item, str) else None
    return yaml.safe_dump(item, default_style=style, width=sys.maxsize).partition("\n")[0]
