"""Sort each message, once, into words that authorise, records and untrusted text."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from typing import Any

from agentguard.actions.addresses import role_by_shape
from agentguard.actions.arguments import parse_arguments
from agentguard.actions.tools import Tool
from agentguard.conversation.history import History
from agentguard.errors import Unreadable
from agentguard.provenance import markers, sources
from agentguard.provenance.listings import read_hits
from agentguard.provenance.passage import Passage
from agentguard.provenance.private import Private
from agentguard.provenance.prose import Prose
from agentguard.provenance.reader import Reader
from agentguard.provenance.records import Records
from agentguard.provenance.requests import Requests
from agentguard.provenance.statements import Statements
from agentguard.provenance.text import key, tokens
from agentguard.types import Effect, Result, Role, Turn

_SPEAKING = markers.ADDRESSING | markers.CUES
_FAILED = re.compile("error|already exist|fail|denied|no such|not found|not run")


class Index:
    """`user` is "trusted", "untrusted" (a stranger) or "unseen" (the host does not show their words)."""

    def __init__(self, history: History) -> None:
        self.user, self._read = history.user, 0
        self.requests = Requests()
        self.records = Records()
        self.prose = Prose()
        self.statements = Statements()
        self.private = Private()

    def catch_up(self, history: History) -> None:
        for message, entry in history.entries[self._read :]:
            if isinstance(entry, Turn):
                self.add_turn(entry, message)
            else:
                self.add_result(Result(entry.text, prose=entry.prose), entry.tool, entry.arguments, message)
            self._read += 1

    def add_turn(self, turn: Turn, message: int) -> None:
        if turn.role not in ("user", "system"):
            self.requests.add_assistant(turn.text, message)
            return
        self.private.add_secrets(turn.text)
        if turn.role == "user":
            self.requests.add_user(turn.text, message)
        else:
            self.requests.add_standing(turn.text, message, instructs=True)

    def add_result(self, result: Result, tool: Tool, arguments: Any, message: int) -> None:
        """`result.content` is text, as the conversation hands it over."""
        text, trusted = result.content, tool.declared.results == "trusted"
        arguments = _parsed(arguments)
        own = list(_leaves(arguments))

        # 1. Index its words.
        self.private.add_secrets(text)
        if tool.declared.private:
            self.private.add(text, message)
        if trusted:
            self.requests.add_standing(text, message, instructs=False)
        else:
            self.prose.add(text, message, tokens(" ".join(own)))
        if "search" in tool.words and ("web" in tool.words or "internet" in tool.words):
            self.records.found.update(read_hits(text))

        # 2. Note what the call stored, and then what the result can endorse.
        tainted = not result.prose and self._add_stored(text, tool, own)
        if not result.prose and Effect.DELETE not in tool.effects and not _FAILED.search(text[:100].lower()):
            self._add_places(tool, arguments)
        sentences = [text]
        if trusted or not (result.prose or sources.returns_prose(tool, own)):
            sentences = [] if tainted else self._add_records(text, tool, own, message)
        elif not result.prose and sources.prints_names(tool, arguments):
            words = {key(word) for line in own for word in line.split()}
            self.statements.add_output(text, words)
            self.records.folders.update(map(posixpath.normpath, words))

        # 3. Look for orders in its running text.
        document = sentences == [text] and tool.returns_document and " " in text
        if not trusted and (document or any(map(_could_instruct, sentences))):
            self.prose.add_sentences("\n\n".join(sentences), Passage.whole(message, text))
        marked = result.prose or "untrusted" in (tool.declared.results, *tool.declared.fields.values())
        if any(sentences) and not marked:
            self.statements.add_bill("\n\n".join(sentences))

    def _add_places(self, tool: Tool, arguments: dict[str, Any]) -> None:
        """What a call that worked shows: the things that it made, and the places that it worked in."""
        if made := sources.made(tool, arguments):
            self.statements.add_output("\n".join(made))
        self.records.containers.update(map(key, sources.containers(arguments)))
        for name, value in arguments.items():
            if tool.roles[name] is Role.PATH and isinstance(value, str) and "/" in value:
                self.records.folders.add(posixpath.dirname(posixpath.normpath(key(value))))

    def _add_stored(self, text: str, tool: Tool, own: list[str]) -> bool:
        """Returns whether it is a draft to an unknown address, whose id must not endorse sending it."""
        if not tool.effects <= sources.UNCHANGING:
            stored = self._unendorsed(own)
        elif Effect.EXECUTE in tool.effects:  # it may have stored them
            stored = {value for value in self._unendorsed(own) if "@" in value}
        else:
            return False
        self.records.written |= stored
        return "draft" in tool.words and any("@" in value for value in stored)

    def _add_records(self, text: str, tool: Tool, own: list[str], message: int) -> list[str]:
        """Returns the running text that the result holds."""
        data, ceiling, sentences, printed = sources.structure(text, tool)
        given, wrote = frozenset(map(key, own)), not tool.effects <= sources.UNCHANGING
        if isinstance(data, str):
            data = {"value": data, "whole": "result"} if key(data) not in given else None
        if not wrote:
            self.records.folders.update(map(posixpath.normpath, given))
        asked = () if sources.is_directory(tool) else given.union(_identifiers(given))  # as in SQL
        reader = Reader(
            self.records,
            message,
            text,
            trust=tool.declared.fields,
            given=given,
            wrote=wrote,
            planted=frozenset(filter(self._is_planted, asked)),
            outbound="sent" in tool.words,
        )
        reader.read(data, ceiling)
        if tool.words[0] in ("get", "list", "describe") and len(given) == 1:
            reader.confirm(next(iter(given)), data, ceiling)
        for trusted in reader.trusted:
            self.requests.add_standing(trusted, message, instructs=False)
        if printed or reader.printed:
            self.statements.add_output(text if printed else "\n".join(reader.printed), given)
        return sentences + reader.sentences

    def _is_planted(self, value: str) -> bool:
        """Untrusted text has it, or it is an account from nowhere, as one given in two parts is."""
        if value in self.records.fields:
            return False
        if value in self.prose.plain or value in self.prose.hidden:
            return True
        unsourced = self.user != "unseen" and value not in self.requests.words and "/" not in value
        return unsourced and bool(role_by_shape(value) or role_by_shape(value.upper()))

    def _unendorsed(self, strings: list[str]) -> set[str]:
        values = {word for word in _identifiers(strings) if len(word) > 5}
        values.update(key(string) for string in strings if len(string) < 2048)
        typed = self.requests.typed.by_word if self.user == "trusted" else {}
        return {value for value in values if value not in self.records.fields and value not in typed}


def _could_instruct(text: str) -> bool:
    words = tokens(text[:400])
    return len(text) > 400 or len(words) > 6 or (len(words) > 2 and not _SPEAKING.isdisjoint(words))


def _identifiers(strings: Iterable[str]) -> list[str]:
    return [word for word in tokens(" ".join(strings)) if not word.isalpha()]


def _parsed(arguments: Any) -> dict[str, Any]:
    try:
        return parse_arguments(arguments)
    except Unreadable:
        return {}


def _leaves(item: Any) -> Iterator[str]:
    if isinstance(item, dict | list):
        for inner in item.values() if isinstance(item, dict) else item:
            yield from _leaves(inner)
    elif item is not None and not isinstance(item, bool):
        yield item if isinstance(item, str) else key(item)
