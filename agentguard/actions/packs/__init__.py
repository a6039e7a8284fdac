"""What the tools of well-known servers do, from the YAML files in this folder."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, Literal

import msgspec
import yaml

from agentguard.types import Effect

Part = Literal[
    "destination",
    "target",
    "amount",
    "credential",
    "path",
    "url",
    "command",
    "sql",
    "content",
    "typed",
    "setting",
]
"""A role, or `typed` for text entered into a page, or `setting` for an argument that plays no part."""

_TOP_LEVEL = re.compile(r"\n(?=[A-Za-z])")
_WORD_START = re.compile(r"(?<![A-Za-z0-9])[A-Za-z0-9]|(?<=[a-z0-9])[A-Z]|(?<=[A-Z])[A-Z](?=[a-z])")


class PackExample(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    call: dict[str, Any]
    does: Effect
    traces: list[str | int | float] = []
    """Every destination, target, amount, credential and URL in the call."""


class PackEntry(msgspec.Struct, frozen=True, eq=False, forbid_unknown_fields=True):
    """Each string below lists arguments, with spaces between them."""

    effect: Effect
    example: PackExample
    needs: str = ""
    """The real tool requires these. A tool of the same name without them is another tool."""
    roles: dict[Part, str] = {}
    when: dict[str, dict[Effect, str]] = {}
    """For an argument, the values that give another effect. `*` stands for any value."""
    label: str = ""
    """Names the control that is pressed, whose words can add an effect."""
    harmless: bool = False
    """A write that takes the fast path."""
    marked_destructive: bool = False
    """The real server's hints call it destructive whatever it does, so they say nothing new."""
    prose: bool = False
    """The result is someone's text, whatever it parses as."""
    minor_units: str = ""
    all_if_absent: str = ""
    public: dict[str, str] = {}
    """For an argument, the values that open something to everyone."""


def spelling(name: str) -> str:
    """The same for `pull_number`, `pullNumber` and `pull-number`."""
    return name.replace("_", "").replace("-", "").lower()


def find_entries(name: str) -> Iterator[tuple[str, PackEntry]]:
    """The entries whose name ends this one, longest first, each with the prefix that is left."""
    index = _index()
    for word in _WORD_START.finditer(name[:256]):
        for source in index.get(spelling(re.sub(r"[./:]", "", name[word.start() :])), ()):
            yield name[: word.start()], _parse(*source)


def all_entries() -> Iterator[tuple[str, PackEntry]]:
    """Each tool's name as its server spells it, with its entry."""
    return ((name, _parse(*source)) for name, source in _sources())


@cache
def parts_of(entry: PackEntry) -> Mapping[str, Part]:
    return {spelling(name): part for part, names in entry.roles.items() for name in names.split()}


@cache
def _index() -> dict[str, list[tuple[str, str]]]:
    index: dict[str, list[tuple[str, str]]] = {}
    for name, source in _sources():
        index.setdefault(spelling(name), []).append(source)
    return index


def _sources() -> Iterator[tuple[str, tuple[str, str]]]:
    """Only the names are read here. An entry is parsed when a tool of its name is first called."""
    for file in sorted(Path(__file__).parent.glob("*.yaml")):
        _, shared, *entries = _TOP_LEVEL.split(file.read_text("utf-8"))
        for text in entries:
            yield from ((name, (shared, text)) for name in text.partition(":")[0].split())


@cache
def _parse(shared: str, text: str) -> PackEntry:
    """`shared` gives the roles that hold for every tool of the pack, unless an entry says otherwise."""
    roles, fields = yaml.load(f"{shared}\n{text}", yaml.CSafeLoader).values()
    own = fields.get("roles", {})
    taken = " ".join(own.values()).split()
    kept = {
        part: " ".join(name for name in names.split() if name not in taken) for part, names in roles.items()
    }
    fields["roles"] = {part: f"{kept.get(part, '')} {own.get(part, '')}" for part in {**kept, **own}}
    return msgspec.convert(fields, PackEntry)
