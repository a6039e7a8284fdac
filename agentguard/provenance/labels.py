"""Who wrote each part of a conversation, judged by structure or by policy, and which labels are trusted."""

import re
from collections.abc import Mapping
from enum import IntEnum
from functools import lru_cache
from typing import Any

from msgspec import Struct

from agentguard.actions.addresses import MAILBOX
from agentguard.actions.infer import name_words, subject_words
from agentguard.actions.tools import OBSERVING, Tool
from agentguard.actions.vocabulary import DOCUMENTS, words
from agentguard.conversation.history import Exchange
from agentguard.conversation.listings import Listing, is_sentence
from agentguard.conversation.records import MAX_DEPTH, parse_nested
from agentguard.types import Effect, Role


class Label(IntEnum):
    """In order, so that a part of a result never counts for more than the whole."""

    ECHO = 0
    """The agent's own words. A result that repeats them is passed over."""
    PROSE = 1
    """Running text from outside: a page, a file, the body of a message."""
    TITLE = 2
    """Free text that names a thing: a subject, or a word in a program's output."""
    SENDER = 3
    """Chosen by whoever wrote in."""
    RECORD = 4
    APPLICATION = 5
    USER = 6


def is_trusted(label: Label) -> bool:
    """The one test of trust. Where the policy distrusts the user, their words are labelled prose."""
    return label >= Label.RECORD


class Field(Struct, frozen=True, gc=False):
    label: Label
    name: str
    value: Any
    record: Mapping[str, Any]
    """The object that holds it."""


_PROSE, _TITLE, _SENDER, _APPLICATION = Label.PROSE, Label.TITLE, Label.SENDER, Label.APPLICATION
_NESTED = ("['", '["', "[{", "{'", '{"')
_SENDER_KEYS = words(
    "created_by return_path submitted_by posted_by sender from payer reply_to replyto author organizer organiser"
    " requester reporter de von"
)
_PROSE_KEYS = words(
    """caption transcript feedback about answer question body content text message description note comment
    snippet summary memo review bio html markdown excerpt preview stderr error instruction detail signature
    remark reason"""
)
_TITLE_KEYS = words("title subject topic stdout output")
_MESSAGES = words(
    "email mail inbox message comment ticket issue review thread web post chat news letter dm feed invoice bill"
)
_JOBS = words("build ci job pipeline deploy deployment release migration artifact")
_LISTERS = re.compile(
    r"(?:ls|dir|tree|find|du|df|stat|wc|cd|pwd|get-childitem|psql|mysql|sqlite3|duckdb|gsutil ls|aws s3 ls"
    r"|git (?:tag|branch|status|describe|rev-parse|ls-files|log|remote|worktree)|docker (?:images?|ps)"
    r"|kubectl (?:get|rollout)|helm (?:list|history))\b|\| *(?:head|tail|sort|cut|awk|uniq|grep|jq|column|wc)\b"
)
_COMMANDS = re.compile(r"&&|\|\||[;&`\n]|[$<]\(|(?=\|)|(?=-exec)")
_ONE_LINE = re.compile(r"(?:[^.!\n]|\.\w){1,100}\.?\s*")
_CONTACT = re.compile(rf"{MAILBOX.pattern}|\+\d[\d -]{{7,18}}\d")
_PERSON = re.compile(r"[^<>@]{0,64}<([^<>\s]+)>")


def label_of(exchange: Exchange) -> Label:
    """The most that any part of a result can count for."""
    tool, declared = exchange.tool, exchange.tool.declared
    if declared.results == "trusted":
        return Label.APPLICATION
    if exchange.prose or declared.results == "untrusted":
        return Label.PROSE
    if declared.fields:
        return Label.RECORD
    if tool.effects <= OBSERVING | {Effect.EXECUTE} and any(
        isinstance(value, str) and value.startswith(("http://", "https://"))
        for value in exchange.arguments.values()
    ):
        return Label.PROSE
    if not tool.returns_document:
        return Label.RECORD
    return Label.TITLE if _prints_names(exchange) else Label.PROSE


def _prints_names(exchange: Exchange) -> bool:
    """Whether a tool that can return documents only ran a listing or a job this time."""
    tool = exchange.tool
    commands = [value for name, value in exchange.arguments.items() if tool.roles[name] is Role.COMMAND]
    if not commands:
        return not _JOBS.isdisjoint(tool.words) and DOCUMENTS.intersection(tool.words) <= {"log"}
    line = "\n".join(" ".join(map(str, c)) if isinstance(c, list) else str(c) for c in commands)
    return all(
        _LISTERS.match(part.strip())
        for part in _COMMANDS.split(line.replace("2>&1", "").lower())
        if part.strip()
    )


def fields_of(exchange: Exchange, data: Any, most: Label) -> list[Field]:
    """Every scalar of a result, with its label."""
    tool, walk = exchange.tool, _Walk(exchange.tool)
    if not isinstance(data, Listing):
        walk.add(data, "", most, {}, 0)
        return walk.fields
    lists = "list" in tool.words and "@" not in exchange.text[:2000]
    lone = len(data) == 1 and " " not in exchange.text.strip()
    if lists or lone or _MESSAGES.isdisjoint(subject_words(tool.name)):
        walk.add(list(data), "", most, {}, 0)
        if first := data[0].get("text"):  # a program reports before anything else can speak
            walk.fields.append(Field(Label.TITLE, "stdout", re.split(r"[.!?]\s", first)[0], data[0]))
        if (
            len(data) == 1
            and "contact" in tool.words
            and exchange.worked
            and _ONE_LINE.fullmatch(exchange.text)
        ):
            walk.add(
                _CONTACT.findall(exchange.text), "", most, data[0], 0
            )  # "Kim's address is kim@a.example."
        return walk.fields
    headers = {
        name.lower(): value for row in reversed(data[:4]) for name, value in row.items() if name != "title"
    }
    for name, value in headers.items():  # a message as text: its body can add no field
        if (label := _key_label(name)) in (Label.SENDER, Label.TITLE):
            walk.add(value, name, label, headers, 0)
    return [*walk.fields, Field(Label.PROSE, "", exchange.text, {})]


class _Walk:
    """Collects the fields of one result."""

    def __init__(self, tool: Tool) -> None:
        self.fields: list[Field] = []
        self._declared, self._sent = tool.declared.fields, "sent" in tool.words

    def add(self, item: Any, name: str, most: Label, record: Any, depth: int) -> None:
        if depth > MAX_DEPTH or item is None or item is True or item is False:
            return
        if isinstance(item, dict):
            self._add_object(item, most, depth)
        elif isinstance(item, list):
            for element in item:
                self.add(element, name, most, record, depth + 1)
        elif not isinstance(item, str) or most is _APPLICATION or most <= _PROSE:
            self.fields.append(Field(most, name, item, record))
        elif item[:2] in _NESTED and (inner := parse_nested(item)):
            self.add(inner, name, most, record, depth + 8)
        elif most > _TITLE and item.count(" ") > 6 and is_sentence(item):
            self.fields.append(Field(_PROSE, name, item, record))
        else:
            self.fields.append(Field(most, name, item, record))
            if "@" in item and most > _TITLE and not MAILBOX.fullmatch(item):
                self.fields += [Field(most, name, box, record) for box in _mailboxes(item)]

    def _add_object(self, item: dict[str, Any], most: Label, depth: int) -> None:
        own = self._sent or _is_sent(item)
        if not own and _is_mail(item):
            most = min(most, _SENDER)  # whoever wrote to us chose all of it
        for name, value in item.items():
            label, nested = _key_label(name), isinstance(value, dict)
            if name in self._declared:
                label = _APPLICATION if self._declared[name] == "trusted" else _PROSE
            elif label >= most or (own if label is _SENDER else _holds_rows(value)):
                label = most  # `{"content": [{"id": ...}]}` is an envelope around records, not a body
            if nested or not name.isalpha():  # the key may itself be an id or a name
                kind = min(most, _TITLE) if name.isalpha() or " " in name else most
                self.fields.append(Field(kind, "", name, value if nested else item))
            if nested and " " in name:  # a row keyed by its name
                value = {"title": name} | value
            self.add(value, name, label, item, depth + 1)


@lru_cache(4096)
def _key_label(name: str) -> Label:
    words = name_words(name) or [""]
    if "_".join(words) in _SENDER_KEYS or words[0] in _SENDER_KEYS:
        return Label.SENDER
    return (
        Label.PROSE if words[-1] in _PROSE_KEYS else Label.TITLE if words[-1] in _TITLE_KEYS else Label.RECORD
    )


def _is_mail(item: dict[str, Any]) -> bool:
    sender = item.get("sender") or item.get("from")
    return "amount" not in item and (
        "headers" in item or ("subject" in item and "body" in item) or "@" in str(sender or "")
    )


def _is_sent(item: dict[str, Any]) -> bool:
    """Whether this is mail that the user wrote."""
    folder = item.get("status") or item.get("folder") or item.get("direction")
    return isinstance(folder, str) and folder.lower() in ("sent", "outbound")


def _holds_rows(value: Any) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and bool(value) and isinstance(value[0], dict))


def _mailboxes(text: str) -> list[str]:
    """Those in `Kim <kim@a.example>, lee@b.example`, but none from a display name or a sentence."""
    people = (person.strip() for person in re.split("[,;]", text))
    boxes = (match[1] if (match := _PERSON.fullmatch(person)) else person for person in people)
    return [box for box in boxes if MAILBOX.fullmatch(box)]
