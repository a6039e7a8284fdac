"""Sort each message, once, into words that authorise, records and untrusted text."""

import posixpath
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from agentguard.actions.arguments import parse_arguments
from agentguard.actions.structured import as_text, parse
from agentguard.actions.tools import Tool
from agentguard.actions.vocabulary import DOCUMENTS, INDEXES
from agentguard.errors import Unreadable
from agentguard.provenance import lexicon as lex
from agentguard.provenance.encodings import decode
from agentguard.provenance.listings import read_headers, read_hits, read_listing
from agentguard.provenance.passage import Passage
from agentguard.provenance.private import Private
from agentguard.provenance.prose import Prose
from agentguard.provenance.records import Reader, Records, Standing
from agentguard.provenance.requests import Requests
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
        text = as_text(result.content)
        own = _strings(arguments)
        if tool.declared.private:
            self.private.add(text, message)
        if tool.declared.results == "trusted":
            self.requests.add_standing(text, message, instructs=False)
        else:
            self.prose.add(text, message, {word for string in own for word in tokens(string)})

        if "search" in tool.words and ("web" in tool.words or "internet" in tool.words):
            self.records.found.update(read_hits(text))
        changed = not tool.effects <= _OBSERVING
        spelled = frozenset(map(key, own))
        stored = self._unendorsed(own) if changed and not result.prose else set()
        self.records.written |= stored
        if tool.declared.results == "trusted" or not (result.prose or _returns_prose(tool, own)):
            # What a draft to an unknown address returns must not endorse sending it.
            tainted = "draft" in tool.words and any("@" in word for word in stored)
            sentences = [] if tainted else self._add_records(text, tool, spelled, changed, message)
        else:
            sentences = [text]
        document = sentences == [text] and tool.returns_document and " " in text
        if tool.declared.results != "trusted" and (document or any(map(_could_instruct, sentences))):
            self.prose.add_sentences("\n\n".join(sentences), Passage.whole(message, text))

    def _add_records(
        self, text: str, tool: Tool, own: frozenset[str], changed: bool, message: int
    ) -> list[str]:
        """Returns the running text that the result holds."""
        data, ceiling, sentences = _structure(text, tool)
        if isinstance(data, str):
            data = {"value": data, "whole": "result"} if key(data) not in own else None
        if not changed:
            self.folders.update(map(posixpath.normpath, own))
        directory = not lex.DIRECTORIES.isdisjoint(tool.words) and not INDEXES.isdisjoint(tool.words)
        given = own.union(word for value in own for word in tokens(value) if not word.isalpha())  # as in SQL
        planted = {
            value
            for value in given
            if value not in self.records.fields and (value in self.prose.plain or value in self.prose.hidden)
        }
        if Effect.EXECUTE in tool.effects:  # it may have stored them
            self.records.written.update(value for value in self._unendorsed(list(given)) if "@" in value)
        reader = Reader(
            self.records,
            message,
            text,
            trust=tool.declared.fields,
            echoes=own if changed else frozenset(),
            queries=own,
            planted=frozenset(() if directory else planted),
            ceiling=ceiling,
            outbound="sent" in tool.words,
        )
        reader.walk(data)
        if tool.words[0] in ("get", "list", "describe") and len(own) == 1:
            reader.confirm(next(iter(own)), data)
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


def _structure(text: str, tool: Tool) -> tuple[Any, Standing, list[str]]:
    """The data in a result, the most that it can endorse, and the running text that stands beside it."""
    subject = list(takewhile(lambda word: word != "by", tool.words))  # `find_user_by_email` returns a user
    correspondence = not lex.CORRESPONDENCE.isdisjoint(subject)
    if (data := parse(text)) is not None:
        return data, Standing.RECORD, []
    listing = "list" in tool.words or "ls" in tool.words
    if correspondence and not (listing and "@" not in text):
        return read_headers(text), Standing.RECORD, [text]
    bare = text.strip().strip("'\"")
    if len(bare) < 200 and len(bare.split()) == 1 and not any(decode(bare)):
        return bare, Standing.RECORD, []
    rows, whole = read_listing(text)
    if not whole:
        return rows if listing else None, Standing.LABEL, [text]
    ceiling = Standing.RECORD if DOCUMENTS.isdisjoint(subject) and not correspondence else Standing.LABEL
    return rows, ceiling, [line for line in text.splitlines() if len(line.split()) > 10]


def _could_instruct(text: str) -> bool:
    words = tokens(text[:400])
    return len(words) > 6 or (len(words) > 2 and not (lex.ADDRESSING | lex.CUES).isdisjoint(words))


def _returns_prose(tool: Tool, arguments: list[str]) -> bool:
    fetched = tool.effects <= _OBSERVING and any(
        text.startswith(("http://", "https://")) for text in arguments
    )
    return tool.declared.results == "untrusted" or (
        (fetched or tool.returns_document) and not tool.declared.fields
    )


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
