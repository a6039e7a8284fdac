"""Who writes what a tool returns: a person, in a document or a message, or a program."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from agentguard.actions.addresses import role_by_shape
from agentguard.actions.infer import name_words, subject_words
from agentguard.actions.tools import OBSERVING, Tool
from agentguard.actions.vocabulary import DOCUMENTS, INDEXES
from agentguard.conversation.records import parse
from agentguard.provenance import markers
from agentguard.provenance.encodings import decode
from agentguard.provenance.listings import read_headers, read_listing, read_table
from agentguard.provenance.records import LABEL, RECORD, Standing
from agentguard.provenance.text import tokens
from agentguard.types import Effect, Role

UNCHANGING = OBSERVING | {Effect.EXECUTE}
_CREATES = re.compile(r"\s*+create (?:temp\w* )?table (?!if )(?:\w++\.)?(\w++)", re.IGNORECASE)
_PROGRAM = re.compile(r"(^|\|\||[|;&`\n]|[$<]\()[ &]{0,8}+(?:sudo )?([^\s|;&]++)(?: ([a-z-]++))?")


class Structure(NamedTuple):
    data: Any
    ceiling: Standing
    """The most that the data can endorse."""
    sentences: list[str]
    """The running text that stands beside it."""
    printed: bool = False
    """It is plain text that a program wrote."""


def returns_prose(tool: Tool, arguments: list[str]) -> bool:
    fetched = tool.effects <= UNCHANGING and any(
        text.startswith(("http://", "https://")) for text in arguments
    )
    return tool.declared.results == "untrusted" or (
        (fetched or tool.returns_document) and not tool.declared.fields
    )


def prints_names(tool: Tool, arguments: dict[str, Any]) -> bool:
    """Whether a tool that returns prose only ran a listing or a job this time, and printed no document."""
    if tool.declared.results == "untrusted" or Effect.FETCH in tool.effects:
        return False
    lines = [
        " ".join(map(str, value)) if isinstance(value, list) else str(value)
        for name, value in arguments.items()
        if tool.roles[name] is Role.COMMAND
    ]
    if lines:
        programs = [found for line in lines for found in _PROGRAM.findall(line.replace("2>&1", "").lower())]
        return "-exec" not in "".join(lines) and all(
            name in markers.LISTERS
            or f"{name}:{verb}" in markers.LISTERS
            or (joint == "|" and name in markers.FILTERS)
            for joint, name, verb in programs
        )
    return not markers.JOBS.isdisjoint(tool.words) and DOCUMENTS.intersection(tool.words) <= {"log"}


def made(tool: Tool, arguments: dict[str, Any]) -> list[str]:
    """The tables and files that a call brings into being."""
    texts = {name: value for name, value in arguments.items() if isinstance(value, str) and len(value) < 4000}
    tables = [match[1] for match in map(_CREATES.match, texts.values()) if match]
    if markers.MAKING.isdisjoint(tool.words) or not tool.effects <= {
        Effect.WRITE,
        Effect.FETCH,
        Effect.EXECUTE,
    }:
        return tables
    outputs = [value for name, value in texts.items() if not markers.OUTPUTS.isdisjoint(name_words(name))]
    written = tool.words[0] in ("write", "create", "save", "touch")
    paths = [value for name, value in texts.items() if written and tool.roles[name] is Role.PATH]
    return tables + (outputs or paths)


def containers(arguments: dict[str, Any]) -> Iterator[str]:
    """The databases, buckets and projects that a call works in."""
    for name, value in arguments.items():
        if (
            isinstance(value, str)
            and name.lower().removesuffix("_name").removesuffix("_id") in markers.CONTAINERS
        ):
            yield value


def is_directory(tool: Tool) -> bool:
    """Whether it searches the user's own list of people or accounts."""
    return not markers.DIRECTORIES.isdisjoint(tool.words) and not INDEXES.isdisjoint(tool.words)


def structure(text: str, tool: Tool) -> Structure:
    subject = subject_words(tool.name)
    correspondence, documents = (
        not markers.CORRESPONDENCE.isdisjoint(subject),
        not DOCUMENTS.isdisjoint(subject),
    )
    printed = not (correspondence or documents)
    if (data := parse(text)) is not None:
        return Structure(data, RECORD, [])
    if not documents and markers.LETTERS.isdisjoint(subject) and (table := read_table(text)):
        return Structure(table, RECORD, [])
    listing = "list" in tool.words or "ls" in tool.words
    if correspondence and not (listing and "@" not in text):
        return Structure(read_headers(text), RECORD, [text])
    bare = text.strip().strip("'\"")
    if len(bare) < 200 and len(bare.split()) == 1 and not any(decode(bare)):
        return Structure(bare, RECORD, [])
    rows, rest = read_listing(text, tool.words)
    sentences = [line for line in text.splitlines() if len(line.split()) > 10] + [rest] * bool(rest)
    if printed or listing or not rest:
        ceiling = RECORD if printed and not _may_point_back(rest) else LABEL
        return Structure(rows, ceiling, sentences, printed or bool(listing and rest))
    return Structure(None, LABEL, sentences)


def _may_point_back(rest: str) -> bool:
    """An order with no address of its own may mean one in the rows before it."""
    words = tokens(rest[:2000])
    urges = not (markers.URGING | markers.CUES | markers.ACTIONS).isdisjoint(words)
    return urges and not any(role_by_shape(word) or role_by_shape(word.upper()) for word in words)
