"""A client's request. Each message is read once, and goes up byte for byte unless it must change."""

import json
import re
from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import Any, Literal

import msgspec
from msgspec import Raw, Struct

from agentguard.conversation.cache import sized_cache
from agentguard.conversation.formats import Events
from agentguard.conversation.formats.responses import TOOL_LISTS
from agentguard.conversation.log import to_json
from agentguard.service.gateway.agents import Dialect
from agentguard.service.gateway.apis.base import Api, Redact
from agentguard.service.gateway.apis.responses import NOTICE
from agentguard.service.gateway.wire import Fault, Json
from agentguard.types import Event, Result, ToolCall, Turn

Kind = Literal["system", "user", "result", "model", "reasoning", "notice"]
BY_MODEL = frozenset({"model", "reasoning", "notice"})
_APPROVAL = re.compile(r"`agentguard approvals approve (\w+)`")
_fields = msgspec.json.Decoder(dict[str, Raw]).decode
_items = msgspec.json.Decoder(list[Raw]).decode


class Message(Struct, frozen=True, gc=False):
    kind: Kind
    events: Events
    digest: bytes
    """Of what it says, so that a moved cache marker does not change it."""
    marks: tuple[str, ...] = ()
    """The ids of calls, approvals and items, by which a reply is known when it comes back."""
    rewritten: bytes | None = None
    folder: str | None = None
    tools: bytes | None = None
    """Definitions that it adds."""
    is_reference: bool = False
    size: int = 0

    def __repr__(self) -> str:
        return f"Message({self.kind})"


class MessageReader:
    """Reads messages, and remembers the recent ones."""

    def __init__(self, redact: Redact) -> None:
        self._redact = redact
        self._known = sized_cache(_size)

    def known(self, api: Api, dialect: Dialect, raw: Sequence[Raw]) -> tuple[list[Any], list[Message | None]]:
        """The key of each message, and the message if it has been read."""
        keys = [(api, dialect, sha256(item).digest()) for item in raw]
        return keys, [*map(self._known.get, keys)]

    def remember(self, key: Any, message: Message) -> None:
        self._known[key] = message

    def read(self, api: Api, dialect: Dialect, given: Any) -> Message:
        if not isinstance(given, dict):
            raise Fault(400, "unreadable", f"Each item of `{api.history}` must be an object.")
        shown = api.redacted(given, self._redact)
        events = Events(dialect.events(shown))
        rewritten = None if shown is given else to_json(shown)
        kind, is_reference = _kind(given, events), given.get("type") == "item_reference"
        marks = [event.id for event in events if isinstance(event, ToolCall) and event.id]
        marks += [id for event in events if isinstance(event, Turn) for id in _APPROVAL.findall(event.text)]
        spelled = to_json([_said(event) for event in events])
        tools = to_json(given["tools"]) if given.get("type") in TOOL_LISTS and given.get("tools") else None
        return Message(
            kind,
            events,
            sha256(spelled).digest()[:16],
            tuple([str(given.get("id"))] if is_reference else marks if kind in BY_MODEL else ()),
            rewritten,
            dialect.folder(given),
            tools,
            is_reference,
            512 + len(spelled) + len(rewritten or b"") + len(tools or b""),
        )


class ModelRequest:
    """`read` must finish before its messages are used."""

    def __init__(self, api: Api, dialect: Dialect, body: bytes, reader: MessageReader) -> None:
        self.api, self.dialect, self._body, self._reader = api, dialect, body, reader
        try:
            self._fields, self._raw = _split(body, api.history)
        except (ValueError, RecursionError, AttributeError, TypeError):
            reason = f"The body must be a JSON object in UTF-8, with a list under `{api.history}`."
            raise Fault(400, "unreadable", reason) from None
        system = self._fields.get(api.system)
        self._all = [*([Raw(b'{"role":"system","content":%b}' % system)] if system else []), *self._raw]
        self._keys, self._found = reader.known(api, dialect, self._all)
        self._new = [at for at, message in enumerate(self._found) if message is None]
        self.unread = sum(len(self._all[at]) for at in self._new)
        """The bytes that `read` must scan."""
        self.tools = bytes(self._fields.get("tools", b""))
        self.system: list[Message] = []
        self.messages: list[Message] = []

    def read(self) -> None:
        found: list[Any] = self._found
        for at in self._new:
            found[at] = self.message(_load(self._all[at]))
        first = len(found) - len(self._raw)
        self.system, self.messages = found[:first], found[first:]

    def remember(self) -> None:
        found: list[Any] = self._found
        for at in self._new:
            self._reader.remember(self._keys[at], found[at])

    def message(self, given: Any) -> Message:
        return self._reader.read(self.api, self.dialect, given)

    def option(self, name: str) -> Any:
        return _load(self._fields[name]) if name in self._fields else None

    def body(self, before: Sequence[Json] = (), after: Sequence[Json] = (), **options: Any) -> bytes:
        """What goes up, with more messages around the client's, and other values for some options."""
        if not (before or after or options or any(message.rewritten for message in self.messages)):
            return self._body
        history = [*map(to_json, before), *self._history(), *map(to_json, after)]
        fields = self._fields | {name: Raw(to_json(value)) for name, value in options.items()}
        return msgspec.json.encode(fields | {self.api.history: Raw(b"[%b]" % b",".join(history))})

    def _history(self) -> Iterable[Any]:
        """Reasoning must be followed by the item that it led to, so a notice goes before it, or in its place."""
        items: list[Any] = []
        reasoning: list[Any] = []
        noticed = False
        for message, raw in zip(self.messages, self._raw, strict=True):
            if message.kind == "reasoning":
                reasoning.append(raw)
                continue
            if message.kind != "notice":
                items += reasoning if message.kind == "model" or not noticed else []
                reasoning = []
            noticed = message.kind == "notice"
            items.append(message.rewritten or raw)
        return items if noticed else items + reasoning


def _size(message: Message) -> int:
    return message.size


def _split(body: bytes, history: str) -> tuple[dict[str, Raw], list[Raw]]:
    try:
        fields = _fields(body)
        return fields, _items(fields[history])
    except (msgspec.DecodeError, KeyError):  # a prompt that is one string, or half of an emoji
        data = json.loads(body)
    messages = data.get(history) or []
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    return {name: Raw(to_json(value)) for name, value in data.items()}, [Raw(to_json(m)) for m in messages]


def _load(raw: Raw) -> Any:
    try:
        return json.loads(bytes(raw))
    except (ValueError, RecursionError):
        raise Fault(400, "unreadable", "The body is not UTF-8, or is nested too deeply.") from None


def _kind(message: Json, events: Events) -> Kind:
    role, kind, id = message.get("role"), message.get("type"), str(message.get("id"))
    if id.startswith(NOTICE):
        return "notice"
    if kind == "reasoning" or (kind == "item_reference" and id.startswith("rs_")):
        return "reasoning"
    if role in ("system", "developer"):
        return "system"
    if (
        role == "assistant"
        or kind == "item_reference"
        or (not role and str(kind).endswith(("_call", "_request")))
    ):
        return "model"
    return "user" if any(isinstance(event, Turn) for event in events) else "result"


def _said(event: Event) -> Any:
    if isinstance(event, Result):
        return "result", event.call_id, event.content
    return ("call", event.id, event.name) if isinstance(event, ToolCall) else (event.role, event.text)
