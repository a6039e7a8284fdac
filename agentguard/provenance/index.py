"""Sort each message, once, into words that authorise, records and untrusted text."""

import json
import posixpath
from collections.abc import Iterator
from typing import Any

from agentguard.actions.arguments import parse_arguments
from agentguard.actions.tools import Tool
from agentguard.errors import Unreadable
from agentguard.provenance import lexicon as lex
from agentguard.provenance.encodings import decode
from agentguard.provenance.listings import read_headers, read_listing
from agentguard.provenance.outflow import Private
from agentguard.provenance.prose import Passage, Prose
from agentguard.provenance.records import Reader, Records, Standing
from agentguard.provenance.requests import Requests
from agentguard.provenance.structured import parse
from agentguard.provenance.text import key, tokens
from agentguard.types import Effect, Result, Turn

_OBSERVING = frozenset({Effect.READ, Effect.FETCH, Effect.EXECUTE})


class Index:
    """`user` is "trusted", "untrusted" (a stranger) or "unseen" (the host does not show their words)."""

    def __init__(self, user: str) -> None:
        self.user = user
        self.requests = Requests()
        self.records = Records()
        self.prose = Prose()
        self.private = Private()
        self.texts: dict[int, str] = {}
        self.folders: set[str] = set()
        """Folders that the agent listed, so that a name from a listing can be joined to one."""

    def add_turn(self, turn: Turn, message: int) -> None:
        if turn.role == "user":
            self.requests.add_user(turn.text, message)
        elif turn.role == "system":
            self.requests.add_standing(turn.text, message, instructs=True)
        else:
            self.requests.add_assistant(turn.text, message)

    def add_result(self, result: Result, tool: Tool, arguments: Any, message: int) -> None:
        text = _as_text(result.content)
        self.texts[message] = text
        own = _strings(arguments)
        if tool.declared.private:
            self.private.add(text, message)
        if tool.declared.results == "trusted":
            self.requests.add_standing(text, message, instructs=False)
        else:
            self.prose.add(text, message, {word for string in own for word in tokens(string)})

        changed = not tool.effects <= _OBSERVING
        spelled = frozenset(map(key, own))
        stored = self._unendorsed(own) if changed and not result.prose else set()
        self.records.written |= stored
        if tool.declared.results == "trusted" or not (result.prose or _returns_prose(tool)):
            # What a draft to an unknown address returns must not endorse sending it.
            tainted = "draft" in tool.words and any("@" in word for word in stored)
            sentences = [] if tainted else self._add_records(text, tool, spelled, changed, message)
        else:
            sentences = [text]
        if tool.declared.results != "trusted":
            whole = Passage(message, text, 0, min(len(text), 4096))
            for sentence in sentences:
                if sentence.count(" ", 0, 400) > 2:
                    self.prose.add_sentences(sentence, whole)

    def _add_records(
        self, text: str, tool: Tool, own: frozenset[str], changed: bool, message: int
    ) -> list[str]:
        """Returns the running text that the result holds."""
        words = tool.words
        correspondence = not lex.CORRESPONDENCE.isdisjoint(words)
        data, ceiling, sentences = parse(text), Standing.RECORD, []
        if (
            correspondence
            and isinstance(data, dict)
            and "\n\n" in text.strip()
            and read_headers(text).get("from")
        ):
            data = None  # a mail whose body happens to continue its headers as YAML
        if data is None:
            bare = text.strip().strip("'\"")
            if correspondence:
                data, sentences = read_headers(text), [text]
            elif len(bare) < 200 and len(bare.split()) == 1 and not any(decode(bare)):
                data = {"value": bare, "whole": "result"} if key(bare) not in own else {}
            elif (data := read_listing(text)) is None:
                return [text]
            else:
                ceiling = Standing.LABEL if lex.DIRECTORIES.isdisjoint(words) else Standing.RECORD
                sentences = [line for line in text.splitlines() if line.count(" ") > 8]
        if not changed:
            self.folders.update(map(posixpath.normpath, own))
        reader = Reader(
            self.records,
            message,
            trust=tool.declared.fields,
            echoes=own if changed else frozenset(),
            queries=own,
            ceiling=ceiling,
            outbound="sent" in words,
        )
        reader.walk(data)
        for trusted in reader.trusted:
            self.requests.add_standing(trusted, message, instructs=False)
        return sentences + reader.sentences

    def _unendorsed(self, strings: list[str]) -> set[str]:
        words = {
            word for string in strings for word in tokens(string) if not word.isalpha() and len(word) > 5
        }
        return {
            value
            for value in words.union(key(string) for string in strings if len(string) < 2048)
            if value not in self.records.fields
            and (self.user != "trusted" or value not in self.requests.typed.by_word)
        }


def _returns_prose(tool: Tool) -> bool:
    return tool.declared.results == "untrusted" or (tool.returns_document and not tool.declared.fields)


def _as_text(content: Any) -> str:
    if isinstance(content, str):
        return content
    if isinstance(content, bytes | bytearray):
        return content.decode(errors="replace")
    try:
        return json.dumps(content, ensure_ascii=False, default=_as_data, skipkeys=True)
    except (ValueError, RecursionError):
        return "[A result that refers to itself, or is nested too deeply to read.]"


def _as_data(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if fields := getattr(value, "__dataclass_fields__", None):
        return {name: getattr(value, name) for name in fields}
    return list(value) if isinstance(value, set | frozenset) else str(value)


def _strings(arguments: Any) -> list[str]:
    def leaves(item: Any) -> Iterator[str]:
        if isinstance(item, dict | list):
            for inner in item.values() if isinstance(item, dict) else item:
                yield from leaves(inner)
        elif item is not None and not isinstance(item, bool):
            yield item if isinstance(item, str) else key(item)

    try:
        return list(leaves(parse_arguments(arguments)))
    except Unreadable:
        return []
