"""The sentences that the terminal and the page share."""

from agentguard.report.groups import Flip, Group, HeldValue, Report
from agentguard.types import Source

DECISIONS = {"allow": "allowed", "redirect": "redirected", "escalate": "held", "block": "blocked"}
ESTIMATE = (
    "This is an estimate: a store keeps no conversations, and of allowed calls only the tool's name."
    " Recordings show every flip."
)
UNAPPLIED = "Nothing was changed. Add the lines that you agree with, and try the new file with --compare."


def count(number: int, noun: str = "call") -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def share(part: int, whole: int) -> str:
    return "<0.1%" if 0 < part < whole / 1000 else f"{part / (whole or 1):.1%}"


def totals(report: Report) -> str:
    if not report.calls:
        return "No call was found."
    parts = [
        f"{n:,} {word} ({share(n, report.calls)})"
        for key, word in DECISIONS.items()
        if (n := report.decisions[key])
    ]
    return f"{count(report.calls)}: {', '.join(parts)}."


def notes(report: Report) -> list[str]:
    watched = f"{count(report.watched)} ran in watch mode. They count as what enforcing would have decided."
    return [watched] * bool(report.watched) + report.notes


def stopped(group: Group) -> str:
    return ", ".join(f"{n:,} {word}" for key, word in DECISIONS.items() if (n := group.decisions[key]))


def tally(value: HeldValue) -> str:
    parts = [count(value.calls)]
    parts += [f"{value.calls - value.alone:,} also stopped for something else"] * (value.alone < value.calls)
    parts += [f"{n:,} {word}" for n, word in ((value.approved, "approved"), (value.denied, "denied")) if n]
    return ", ".join(parts)


def flipped(report: Report) -> str:
    total = sum(flip.calls for flip in report.flips)
    stopped = report.stopped + sum(
        f.calls * ((f.before == "allow") - (f.after == "allow")) for f in report.flips
    )
    stops = f"stop {count(stopped)} in place of {report.stopped:,}"
    return f"{report.compared} would flip {count(total, 'verdict')}, and {stops}."


def change(flip: Flip) -> str:
    return f"{DECISIONS[flip.before]} → {DECISIONS[flip.after]}"


def risk(flip: Flip) -> str:
    return f"{count(flip.untrusted)} followed untrusted text, and would now run." if flip.untrusted else ""


def excerpt(source: Source, around: int) -> tuple[str, str, str]:
    """The text before a value, the value, and the text after it."""
    before, after = source.before[-around:], source.after[:around]
    return "…" * (before != source.before) + before, source.text, after + "…" * (after != source.after)
