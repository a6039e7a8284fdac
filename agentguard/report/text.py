"""A report for the terminal."""

from collections.abc import Iterator

from agentguard.report import words
from agentguard.report.groups import Group, HeldValue, HoldExample, Report, Suggestion
from agentguard.types import printable

_GROUPS, _VALUES = 10, 3


def as_text(report: Report, everything: bool = False) -> str:
    """No value can add a line, or drive the terminal."""
    return "\n".join(printable(line.rstrip()) for line in _lines(report, everything))


def _lines(report: Report, everything: bool) -> Iterator[str]:
    yield from (words.totals(report), *words.notes(report))
    if report.compared:
        yield from _flips(report, everything)
        if not everything:
            return
    if not report.groups:
        return
    groups = report.groups[: None if everything else _GROUPS]
    listed = report.groups[: None if everything else 3 * _GROUPS]
    width = min(max(len(group.tool) for group in listed), 48)
    yield from ("", f"{'calls':>7}  {'values':>6}  {'tool':<{width}}  finding")
    for group in listed:
        values = sum(value.value is not None for value in group.values) or "-"
        yield f"{group.calls:>7,}  {values:>6}  {group.tool:<{width}}  {group.code}"
    for group in groups:
        yield from _group(group, group.values[: None if everything else _VALUES])
    yield ""
    if hidden := len(report.groups) - len(groups):
        yield f"--all shows {words.count(hidden, 'more group')}."
    yield words.UNAPPLIED


def _group(group: Group, values: list[HeldValue]) -> Iterator[str]:
    yield from ("", f"{group.tool}  {group.code}  ({words.stopped(group)})", f"  {group.reason}")
    advised = set()
    for value in values:
        yield ""
        if value.value is not None:
            yield f"  {value.value}  ({words.tally(value)})"
        yield from _example(value.examples[0])
        if value.suggestion:
            yield from _suggestion("Add", value.suggestion, "    ")
        elif value.advice not in advised:
            advised.add(value.advice)
            yield f"    {value.advice}"
    if hidden := len(group.values) - len(values):
        yield from ("", f"  --all shows {words.count(hidden, 'more value')}.")
    for suggestion in group.wider:
        yield from ("", *_suggestion("Wider", suggestion, "  "))


def _example(example: HoldExample) -> Iterator[str]:
    yield f"    Example  {_brief(example.call)}"
    yield f"    Where    {example.place}"
    if example.request:
        yield f"    Asked    {_brief(example.request)}"
    if source := example.source:
        quoted = " ".join("{}»{}«{}".format(*words.excerpt(source, 60)).split())
        yield f"    From     {source.origin or 'the conversation'}: {quoted}"


def _suggestion(label: str, suggestion: Suggestion, indent: str) -> Iterator[str]:
    yield f"{indent}{label:<9}{suggestion.yaml}"
    yield f"{indent}{'':<9}It covers {suggestion.covers}."
    if suggestion.warning:
        yield f"{indent}WARNING  {suggestion.warning}"


def _flips(report: Report, everything: bool) -> Iterator[str]:
    yield from ("", words.flipped(report), *[words.ESTIMATE] * report.estimated)
    for flip in report.flips:
        yield from (
            "",
            f"{flip.tool}  {words.change(flip)}  ({words.count(flip.calls)}: {', '.join(flip.codes)})",
        )
        yield from (f"    {_brief(example.call)}  [{example.place}]" for example in flip.examples)
        if everything:
            yield from (f"    [{place}]" for place in flip.places[len(flip.examples) :])
        if flip.untrusted:
            yield f"    WARNING  {words.risk(flip)}"


def _brief(text: str) -> str:
    text = " ".join(text.split())
    return f"{text[:140]}…" if text[140:] else text
