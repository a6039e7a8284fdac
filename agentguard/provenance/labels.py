"""Who wrote each part of a conversation, judged by structure or by policy, and which labels are trusted."""

import re
from collections.abc import Iterator, Mapping
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

from agentguard.actions.addresses import MAILBOX
from agentguard.actions.infer import name_words, subject_words
from agentguard.actions.tools import OBSERVING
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


class Field(NamedTuple):
    label: Label
    name: str
    value: Any
    record: Mapping[str, Any]
    """The object that holds it."""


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


def fields_of(exchange: Exchange, data: Any, most: Label) -> Iterator[Field]:
    """Every scalar of a result, with its label."""
    tool = exchange.tool
    if not isinstance(data, Listing):
        yield from _walk(data, "", most, {}, exchange, 0)
        return
    subject = subject_words(tool.name)
    lists = "list" in tool.words and "@" not in exchange.text[:2000]
    if _MESSAGES.isdisjoint(subject) or lists or (len(data) == 1 and " " not in exchange.text.strip()):
        yield from _walk(list(data), "", most, {}, exchange, 0)
        if first := data[0].get("text"):  # a program reports before anything else can speak
            yield Field(Label.TITLE, "stdout", re.split(r"[.!?]\s", first)[0], data[0])
        return
    headers = {
        name.lower(): value for row in reversed(data[:4]) for name, value in row.items() if name != "title"
    }
    for name, value in headers.items():  # a message as text: its body can add no field
        if (label := _key_label(name)) in (Label.SENDER, Label.TITLE):
            yield from _walk(value, name, label, headers, exchange, 0)
    yield Field(Label.PROSE, "", exchange.text, {})


def _walk(item: Any, name: str, most: Label, record: Any, exchange: Exchange, depth: int) -> Iterator[Field]:
    if depth > MAX_DEPTH or item is None or item is True or item is False:
        return
    if isinstance(item, dict):
        yield from _walk_object(item, most, exchange, depth)
    elif isinstance(item, list):
        for element in item:
            yield from _walk(element, name, most, record, exchange, depth + 1)
    elif not isinstance(item, str) or most is Label.APPLICATION:
        yield Field(most, name, item, record)
    elif most > Label.PROSE and item[:2] in ("['", '["', "[{", "{'", '{"') and (inner := parse_nested(item)):
        yield from _walk(inner, name, most, record, exchange, depth + 8)
    elif most > Label.TITLE and item.count(" ") > 6 and is_sentence(item):
        yield Field(Label.PROSE, name, item, record)
    else:
        yield Field(most, name, item, record)
        if "@" in item and most > Label.TITLE:
            yield from (Field(most, name, box, record) for box in _mailboxes(item))


def _walk_object(item: dict[str, Any], most: Label, exchange: Exchange, depth: int) -> Iterator[Field]:
    declared, own = exchange.tool.declared.fields, _is_own(item, exchange)
    if _is_mail(item) and not own:
        most = min(most, Label.SENDER)  # whoever wrote to us chose all of it
    for name, value in item.items():
        label = _key_label(name)
        if name in declared:
            label = Label.APPLICATION if declared[name] == "trusted" else Label.PROSE
        elif (own and label is Label.SENDER) or (label is not Label.SENDER and _holds_rows(value)):
            label = most  # `{"content": [{"id": ...}]}` is an envelope around records, not a body
        else:
            label = min(label, most)
        if isinstance(value, dict) or not name.isalpha():  # the key may itself be an id or a name
            named = value if isinstance(value, dict) else item
            yield Field(min(most, Label.TITLE) if name.isalpha() or " " in name else most, "", name, named)
        if isinstance(value, dict) and " " in name:  # a row keyed by its name
            value = {"title": name} | value
        yield from _walk(value, name, label, item, exchange, depth + 1)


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


def _is_own(item: dict[str, Any], exchange: Exchange) -> bool:
    """Whether this is mail that the user wrote."""
    folder = item.get("status") or item.get("folder") or item.get("direction")
    return "sent" in exchange.tool.words or (
        isinstance(folder, str) and folder.lower() in ("sent", "outbound")
    )


def _holds_rows(value: Any) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and bool(value) and isinstance(value[0], dict))


def _mailboxes(text: str) -> list[str]:
    """Those in `Kim <kim@a.example>, lee@b.example`, but none from a display name or a sentence."""
    people = (person.strip() for person in re.split("[,;]", text))
    boxes = (match[1] if (match := _PERSON.fullmatch(person)) else person for person in people)
    return [box for box in boxes if box != text and MAILBOX.fullmatch(box)]
