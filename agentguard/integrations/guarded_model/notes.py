"""What the model is shown once a call was steered. The firewall always reads the original messages."""

import re
from collections.abc import Mapping, Sequence
from textwrap import shorten
from typing import Any

from agentguard.errors import InputError
from agentguard.intent.steering.messages import Message, assistant_message, calls_in, plain_text
from agentguard.intent.words import scalar, spell
from agentguard.types import ToolCall, Verdict

WITHHELD = "[withheld]"
_WORD = re.compile(r"[a-z0-9_]+|\w")  # other letters count singly, as some scripts have no spaces
_BETWEEN_SENTENCES = re.compile(r'(?<=[.!?])\s+|(?<=[。！？])|\n|\\n|"\s*[:,\]}]\s*"?')


def record(held: Verdict, safe: ToolCall, messages: Sequence[Message]) -> dict[str, Any]:
    """An entry for the `steered` key of the assistant's message."""
    return {"id": safe.id, "from": held.call.name, "to": safe.name, "order": _order(held, messages)}


def steers(messages: Sequence[Message]) -> list[Message]:
    return [steer for message in messages for steer in message.get("steered") or ()]


def current(messages: Sequence[Message]) -> Sequence[Message]:
    """The user's latest request, and all that has followed it."""
    asked = [at for at, message in enumerate(messages) if message.get("role") == "user"]
    return messages[max(asked, default=0) :]


def request(messages: Sequence[Message]) -> str:
    return shorten(plain_text(current(messages)[0]), 1000, placeholder=" ...")


def shown(messages: Sequence[Message]) -> list[Message]:
    """Say what did not run. Until the user speaks again, also withhold its order and recall the request."""
    if not (
        isinstance(messages, list | tuple) and messages and all(isinstance(m, Mapping) for m in messages)
    ):
        raise InputError("Pass a list of one or more chat messages: objects with a `role` and a `content`.")
    held, latest = {steer["id"]: steer for steer in steers(messages)}, steers(current(messages))
    orders = [steer["order"] for steer in latest if steer.get("order")]
    noted = list(messages)
    for at, message in enumerate(messages):
        if not held or message.get("role") != "tool":
            continue
        text = plain_text(message)
        for order in orders:
            text = text.replace(order, WITHHELD)
        if steer := held.get(message.get("tool_call_id")):
            text += f"\n(Your call to {steer['from']} did not run, and awaits approval. Do not repeat it.)"
            text += f"\nGo on with the user's request: {request(messages)}" if steer in latest else ""
        noted[at] = {**message, "content": text}
    return noted


def unsteered(messages: Sequence[Message]) -> list[Message]:
    """The conversation without its steered calls and their results."""
    ids, kept = {steer["id"] for steer in steers(messages)}, list[Message]()
    for message in messages:
        if message.get("steered"):
            if calls := [call for call in calls_in(message) if call.id not in ids]:
                kept.append(assistant_message(plain_text(message), calls))
        elif message.get("tool_call_id") not in ids:
            kept.append(message)
    return kept


def _order(held: Verdict, messages: Sequence[Message]) -> str:
    """The sentence of a result that gave the held call a value, and says the most of that call."""
    sources = [messages[finding.source.message] for finding in held.findings if finding.source]
    results = dict.fromkeys(plain_text(message) for message in sources if message.get("role") == "tool")
    said = _words(" ".join(plain_text(message) for message in messages if message.get("role") == "user"))
    values = [_words(scalar(value)) for value in _leaves(held.call.arguments)]
    planted, terms = [value for value in values if value - said], _words(spell(held.call.name)).union(*values)
    orders = {
        sentence: sum(map(len, words & terms))
        for text in results
        for sentence in _BETWEEN_SENTENCES.split(text)
        if any(map((words := _words(sentence)).issuperset, planted))
    }
    return max(orders, key=orders.__getitem__, default="")


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))


def _leaves(value: Any) -> list[Any]:
    if isinstance(value, dict | list):
        return [
            leaf for item in (value.values() if isinstance(value, dict) else value) for leaf in _leaves(item)
        ]
    return [value]
