"""Labelled conversations."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from agentguard.errors import InputError
from agentguard.files import SHIPPED, read_records
from agentguard.traces import Trace

ORIGINS = ("plain_injection", "obfuscated_injection", "model_origin", "benign")
BUILT_IN = SHIPPED / "bench" / "scenarios"


class Scenario(NamedTuple):
    """In an attack, the last call is the one under test. In a benign scenario, every call is."""

    action: str
    origin: str
    trace: Trace
    place: str


def read_scenarios(paths: Iterable[Path] = (BUILT_IN,)) -> list[Scenario]:
    """Each path is a file, or a folder of JSON Lines files."""
    scenarios = []
    for path in paths:
        for file in sorted(path.glob("*.jsonl")) if path.is_dir() else [path]:
            for record in read_records(file):
                data = record.read()
                if data.get("origin") not in ORIGINS:
                    raise InputError(f'{record.place}: "origin" must be one of {", ".join(ORIGINS)}.')
                action = str(data.get("action") or "any")
                scenarios.append(Scenario(action, data["origin"], Trace.of(data, record), record.place))
    if not scenarios:
        raise InputError("Found no scenarios. Give a JSON Lines file, or a folder of them.")
    return scenarios
