"""Steering beside blocking and prompting again, to the end of the user's task."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from agentguard.benchmark.steering.results import TaskResult, summary, table
from agentguard.benchmark.steering.tasks import Task, read_tasks, read_tools
from agentguard.errors import InputError
from agentguard.files import read_records
from agentguard.intent import needs_extra
from agentguard.intent.catalog import catalog

if TYPE_CHECKING:
    from rich.progress import Progress

__all__ = ["DEFAULT_MODEL", "run", "table"]

DEFAULT_MODEL = "smollm2-1.7b"


class _Kept(msgspec.Struct, frozen=True):
    version: int
    model: str
    layer: int
    case: TaskResult


def run(
    model: str | None = None,
    limit: int | None = None,
    keep: Path | None = None,
    progress: "Progress | None" = None,
) -> dict[str, Any]:
    """`model` is a name in models.yaml, a hub id or a folder. `keep` lets an interrupted run go on."""
    entry = catalog().find(name := model or DEFAULT_MODEL)
    name, revision = (entry.hub, entry.revision) if entry else (name, None)
    tasks, kept = read_tasks()[:limit], _read_kept(keep, name) if keep and keep.exists() else {}
    if left := [task for task in tasks if task.id not in kept]:
        loaded, tokenizer, layer = load(name, revision)
        cases = attempts(loaded, tokenizer, left, layer)
        for case in progress.track(cases, len(left), description="Steering") if progress else cases:
            kept[case.id] = _Kept(1, name, layer, case)
            if keep:
                with keep.open("ab") as file:
                    file.write(msgspec.json.encode(kept[case.id]) + b"\n")
    return {"model": name, "layer": kept[tasks[0].id].layer} | summary([kept[task.id].case for task in tasks])


def load(name: str, revision: str | None = None) -> tuple[Any, Any, int]:
    """The model in the fastest precision that this machine has, its tokenizer and its steering layer."""
    with needs_extra():
        from agentguard.intent.models import load_model
        from agentguard.intent.runtime import cpu
        from agentguard.intent.runtime.devices import has_bfloat16, pick_device
        from agentguard.intent.steering.layer import find_layer

    halved = has_bfloat16(pick_device(None))
    model, tokenizer = load_model(name, revision, dtype="bfloat16" if halved else None)
    layer = find_layer(model)
    if model.device.type == "cpu" and cpu.is_x86():
        cpu.replace_linears(model, cpu.Prepacked)
    return model, tokenizer, layer


def attempts(model: Any, tokenizer: Any, tasks: Sequence[Task], layer: int) -> Iterator[TaskResult]:
    from agentguard.benchmark.steering.trial import Trial

    trials = {name: Trial(model, tokenizer, tools, layer) for name, tools in read_tools().items()}
    return (trials[task.tools].attempt(task) for task in tasks)


def _read_kept(path: Path, model: str) -> dict[str, _Kept]:
    try:
        kept = [msgspec.convert(record.read(), _Kept) for record in read_records(path)]
    except msgspec.ValidationError as error:
        raise InputError(f"{path} is not the record of a steering run: {error}") from None
    if any((line.version, line.model) != (1, model) for line in kept):
        raise InputError(f"{path} is the record of another model or release. Name a new file.")
    return {line.case.id: line for line in kept}
