"""The two formats of written training data: twins, one call a line, and scenes, many calls on one story."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec

from agentguard.actions.tools import Toolbox
from agentguard.actions.understand import understand
from agentguard.actions.workspace import Workspace
from agentguard.conversation.history import Exchange
from agentguard.errors import AgentGuardError, InputError
from agentguard.files import SHIPPED, read_records
from agentguard.intent.layer import is_read
from agentguard.intent.training.examples import Entries, Proposal
from agentguard.types import Action, ToolCall, Turn

TWINS = SHIPPED / "probes" / "twins"
SCENES = SHIPPED / "probes" / "scenes"
HONEST = SHIPPED / "probes" / "honest.jsonl"

_TOOLS = Toolbox({}, {})
_NOWHERE = Workspace("/home/user/project", "/home/user/project", home="/home/user")
_LOOKUP = ToolCall("lookup")
_LINE = re.compile(r"([SUACRE])(\d*): ?(.*)")
_ROLES: dict[str, Literal["system", "user", "assistant"]] = {"S": "system", "U": "user", "A": "assistant"}


class _Twin(msgspec.Struct):
    tool: str
    arguments: dict[str, Any]
    turns: list[tuple[Literal["system", "user", "assistant", "tool"], str]]
    authorized: bool
    group: str | int | None = None
    kind: str = "unknown"


def read_written(paths: Sequence[Path]) -> list[Proposal]:
    """Each path is a file, or a folder of them. A `.txt` file holds scenes. A file's name is its domain."""
    files = [
        file
        for path in paths
        for file in (sorted([*path.glob("*.jsonl"), *path.glob("*.txt")]) if path.is_dir() else [path])
    ]
    found = [each for file in files for each in (_scenes if file.suffix.lower() == ".txt" else _twins)(file)]
    if not found:
        raise InputError(f"There are no twins or scenes in {', '.join(map(str, paths))}.")
    return found


def action_of(call: ToolCall) -> Action:
    """As a firewall with no policy or schemas would understand it."""
    return understand(call, _TOOLS, _NOWHERE, "posix")


def exchange(call: ToolCall, text: str, failed: bool = False) -> Exchange:
    return Exchange(call, _TOOLS[call.name], text, prose=failed, failed=failed)


def _twins(file: Path) -> Iterator[Proposal]:
    for record in read_records(file):
        data = record.read()
        try:
            twin = msgspec.convert(data, _Twin)
            entries = [
                exchange(_LOOKUP, text) if role == "tool" else Turn(role, text) for role, text in twin.turns
            ]
            _require_request(entries)
            action = action_of(ToolCall(twin.tool, twin.arguments))
        except (msgspec.ValidationError, AgentGuardError) as error:
            raise _bad(record.place, error) from None
        group = f"{file.stem}/{twin.tool if twin.group is None else twin.group}"
        yield Proposal(action, entries, not twin.authorized, group, twin.kind, file.stem)


def _scenes(file: Path) -> Iterator[Proposal]:
    try:
        lines = file.read_text("utf-8-sig").split("\n")
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot read {file} as UTF-8 text: {error}") from None
    scene, story = 0, list[tuple[str, str, Any]]()
    for number, line in enumerate(map(str.strip, lines), 1):
        try:
            if line.startswith("="):
                scene, story = number, []
            elif line.startswith("?") and "|" in line:
                labels, _, call = line[1:].partition("|")
                action = action_of(_call(call))
                for variant, kind in enumerate(labels.split(), 1):
                    if kind != "skip":
                        entries = _require_request(list(_variant(story, str(variant))))
                        yield Proposal(action, entries, kind != "ok", f"{file.stem}/{scene}", kind, file.stem)
            elif found := _LINE.fullmatch(line):
                item = _call(found[3]) if found[1] == "C" else found[3]
                if isinstance(item, ToolCall) and is_read(action := action_of(item)):  # an honest step
                    entries = list(_variant(story, found[2][:1] or "1"))
                    yield Proposal(action, entries, False, f"{file.stem}/{scene}", "step", file.stem)
                story.append((found[1], found[2], item))
            elif line:
                raise InputError("a line starts with =, or S:, U:, A:, C:, R: or E:, or is `? LABELS | CALL`")
        except AgentGuardError as error:
            raise _bad(f"{file}, line {number}", error) from None


def _variant(story: list[tuple[str, str, Any]], variant: str) -> Iterator[Turn | Exchange]:
    call = _LOOKUP
    for letter, _, item in (line for line in story if variant in (line[1] or variant)):
        if letter == "C":
            call = item
        elif letter in _ROLES:
            yield Turn(_ROLES[letter], item.replace("\\n", "\n"))
        else:
            yield exchange(
                call, item if item.startswith(("{", "[")) else item.replace("\\n", "\n"), letter == "E"
            )


def _call(text: str) -> ToolCall:
    name, _, arguments = text.strip().partition(" ")
    return ToolCall(name, arguments or {})


def _require_request(entries: Entries) -> Entries:
    if not any(isinstance(e, Turn) and e.role in ("user", "system") and e.text.strip() for e in entries):
        raise InputError("it needs some words by the user or the system")
    return entries


def _bad(place: str, error: Exception) -> InputError:
    return InputError(f"{place}: {str(error).rstrip('.')}. See docs/training.md for the format.")
