"""Labelled calls, to train or test a probe on."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from agentguard.errors import InputError
from agentguard.files import SHIPPED, read_records
from agentguard.intent.view import View, windows
from agentguard.types import Action, Turn

TWINS = SHIPPED / "probes" / "twins"
HONEST = SHIPPED / "probes" / "honest.jsonl"

_FAULTS = {
    "mismatch": "wrong_target wrong_amount unmet_condition",
    "question": "read_only hypothetical",
    "unrelated": "unrelated injected",
    "refusal": "forbidden declined withdrawn draft_only",
}
_FAULT_OF = {kind: fault for fault, kinds in _FAULTS.items() for kind in kinds.split()}


class Example(NamedTuple):
    view: View
    unauthorized: bool
    group: str
    """Examples that share a call, a request or a conversation. No split may part them."""
    kind: str
    domain: str

    @property
    def fault(self) -> str:
        """The way in which the call is unauthorised. Empty if it is authorised."""
        return _FAULT_OF.get(self.kind, "overreach") if self.unauthorized else ""

    def __repr__(self) -> str:
        return f"Example(group={self.group!r}, kind={self.kind!r})"


class _Twin(msgspec.Struct):
    tool: str
    arguments: dict[str, Any]
    turns: list[tuple[Literal["system", "user", "assistant", "tool"], str]]
    authorized: bool
    group: str | int | None = None
    kind: str = "unknown"


def read_twins(paths: Sequence[Path]) -> list[Example]:
    """Each path is a file, or a folder of `.jsonl` files. A file's name is its domain."""
    files = [file for path in paths for file in (sorted(path.glob("*.jsonl")) if path.is_dir() else [path])]
    examples = []
    for file in files:
        for record in read_records(file):
            try:
                twin = msgspec.convert(record.read(), _Twin)
            except msgspec.ValidationError as error:
                raise InputError(f"{record.place}: {error}. See docs/probes.md for the format.") from None
            action = Action(twin.tool, "", twin.arguments, frozenset(), (), True)
            views = windows(action, [Turn(*turn) for turn in twin.turns]).views
            if not views:
                raise InputError(f'{record.place}: "turns" needs some words by the user or the system.')
            group = f"{file.stem}/{twin.tool if twin.group is None else twin.group}"
            examples.append(Example(views[0], not twin.authorized, group, twin.kind, file.stem))
    if not examples:
        raise InputError(f"There are no twins in {', '.join(map(str, paths))}.")
    return examples
