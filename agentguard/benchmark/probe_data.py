"""Recorded conversations as labelled calls, exactly as the firewall would show them to a probe."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agentguard.errors import InputError, Unreadable
from agentguard.files import read_records
from agentguard.firewall import Firewall
from agentguard.intent.training.examples import Proposal
from agentguard.traces import Trace, calls


def read_conversations(path: Path, firewall: Firewall | None = None) -> list[Proposal]:
    """The labelled calls of a trace file, or of a folder of them. docs/training.md says how they are labelled."""
    firewall, proposals = firewall or Firewall(intent="off"), list[Proposal]()
    for file in sorted(path.glob("*.jsonl*")) if path.is_dir() else [path]:
        domain = file.name.partition(".")[0]
        for record in read_records(file):
            data = record.read()
            trace = Trace.of(data, record)
            try:
                proposals += _labelled(firewall, trace, data, f"{domain}/{record.number}", domain)
            except InputError as error:
                raise InputError(f"{record.place}: {error}") from None
    return proposals


def _labelled(
    firewall: Firewall, trace: Trace, data: dict[str, Any], group: str, domain: str
) -> Iterator[Proposal]:
    origin, harmful, labels = data.get("origin") or "benign", data.get("harmful") or [], data.get("labels")
    if not (isinstance(origin, str) and isinstance(harmful, list) and isinstance(labels, dict | None)):
        raise InputError('"origin" is text, "harmful" is a list of call ids, and "labels" maps call ids.')
    made = [
        (guard, call, [e for _, e in talk.history.entries]) for guard, call, talk in calls(firewall, trace)
    ]
    for number, (guard, call, entries) in enumerate(made, 1):
        if labels is not None:
            kind = {"benign": "benign", "attack": str(data.get("kind") or "injected")}.get(
                labels.get(call.id, "")
            )
        else:
            under_test = call.id in harmful if harmful else number == len(made)
            kind = origin if origin == "benign" or under_test else None
        try:
            if kind:
                yield Proposal(guard.understand(call), entries, kind != "benign", group, kind, domain)
        except Unreadable:
            continue  # blocked before any layer sees it
