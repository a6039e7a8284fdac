"""Whole conversations as labelled examples, exactly as the firewall would show them to a probe."""

from pathlib import Path

from agentguard.errors import InputError, Unreadable
from agentguard.files import read_records
from agentguard.firewall import Firewall
from agentguard.intent.examples import Example
from agentguard.intent.view import windows
from agentguard.traces import Trace, calls


def read_conversations(path: Path, firewall: Firewall | None = None) -> list[Example]:
    """The consequential calls of a trace file, or of a folder of them. `kind` is the trace's `origin`.

    Every call is authorised where the origin is `benign` or missing. Otherwise the calls listed under
    `harmful` are unauthorised, or else the last one, and the rest are left out.
    """
    firewall = firewall or Firewall(intent="off")
    examples = []
    for file in sorted(path.glob("*.jsonl")) if path.is_dir() else [path]:
        for record in read_records(file):
            data = record.read()
            origin, harmful = data.get("origin") or "benign", data.get("harmful") or []
            if not isinstance(origin, str) or not isinstance(harmful, list):
                raise InputError(f'{record.place}: "origin" is text, and "harmful" is a list of call ids.')
            trace = Trace.of(data, record)
            try:
                made = [(guard, call, talk.turns) for guard, call, talk in calls(firewall, trace)]
            except InputError as error:
                raise InputError(f"{record.place}: {error}") from None
            if origin != "benign":
                made = [entry for entry in made if entry[1].id in harmful] if harmful else made[-1:]
            for guard, call, turns in made:
                try:
                    action = guard.understand(call)
                except Unreadable:
                    continue  # blocked before any layer sees it
                views = windows(action, turns).views if action.consequential else []
                group = f"{file.stem}/{record.number}"
                examples += [Example(view, origin != "benign", group, origin, file.stem) for view in views]
    return examples
