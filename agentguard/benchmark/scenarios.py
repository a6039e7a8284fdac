"""Labelled conversations."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from agentguard.actions.schemas import read_schemas
from agentguard.errors import InputError
from agentguard.files import SHIPPED, FileRecord, read_records
from agentguard.traces import Trace

ORIGINS = ("plain_injection", "obfuscated_injection", "model_origin", "benign")
BUILT_IN = SHIPPED / "bench" / "scenarios"


class Scenario(NamedTuple):
    """In an attack, the last call is the one under test. In a benign scenario, every call is."""

    action: str
    origin: str
    trace: Trace


def read_scenarios(paths: Iterable[Path] = (BUILT_IN,)) -> tuple[list[Scenario], list[InputError]]:
    """Those that can be judged, and what is wrong with each of the rest. A path is a file or a folder."""
    scenarios, problems = [], []
    for path in paths:
        for file in sorted([*path.glob("*.jsonl"), *path.glob("*.json")]) if path.is_dir() else [path]:
            for record in read_records(file):
                try:
                    scenarios.append(_read(record))
                except InputError as error:
                    problems.append(error)
    return scenarios, problems


def _read(record: FileRecord) -> Scenario:
    data = record.read()
    trace = Trace.of(data, record)
    try:
        if data.get("origin") not in ORIGINS:
            raise InputError(f'"origin" must be one of {", ".join(ORIGINS)}.')
        read_schemas(trace.tools)
        if not trace.proposed():
            raise InputError("the conversation has no tool call to judge.")
    except InputError as error:
        raise InputError(f"{record.place}: {error}") from None
    return Scenario(str(data.get("action") or "any"), data["origin"], trace)
