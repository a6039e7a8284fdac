"""Secrets are replaced in a tool's result before the model sees it."""

import codecs
import copy
import dataclasses
import json
import re
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import Enum
from itertools import islice
from types import FunctionType, ModuleType
from typing import Any

from agentguard.secrets.scan import find_secrets, mark, surely_clean

MAX_CHARACTERS = 64 << 20
MAX_DEPTH = 100
_BATCH, _ROW_DEPTH = 32, 6
_MEDIA_BLOCKS = ("image", "image_url", "input_image", "audio", "input_audio", "base64")
_MEDIA_FIELDS = ("data", "base64", "image", "blob")
_MEDIA_TYPES = ("mimeType", "mime_type", "media_type")
_MEDIA_START = re.compile(rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a|RIFF....(?:WEBP|WAVE)", re.DOTALL)
_LABELS = ("name", "Name", "key", "Key", "ParameterKey", "OutputKey")
_LABELLED = ("value", "Value", "ParameterValue", "OutputValue")
_PLAIN = (type(None), bool, int, float, Enum, type, ModuleType, FunctionType)


def redact(result: Any) -> Any:
    """The same shape and types, with a mark for each secret. With no secret, the same object."""
    if type(result) is str:
        return _text(result, "")
    first = _Redaction(cut_loops=False)
    redacted = first.visit(result, "", 0)
    if redacted is not result and first.looped:  # a loop would lead from the copy back to the original
        return _Redaction(cut_loops=True).visit(result, "", 0)
    return redacted


def withheld(code: str) -> str:
    return f"{mark(code)} AgentGuard withheld this, because it could not be scanned whole for secrets."


class _Redaction:
    def __init__(self, *, cut_loops: bool) -> None:
        self.looped = False
        self._cut_loops = cut_loops
        self._seen: dict[tuple[int, str], tuple[Any, Any]] = {}
        self._open: set[int] = set()

    def visit(self, value: Any, name: str, depth: int) -> Any:
        if isinstance(value, _PLAIN):
            return value
        if isinstance(value, str):
            text = _text(value, name)
            return value if text is value else text
        if isinstance(value, bytes | bytearray | memoryview):
            return _bytes(value, name)
        if id(value) in self._open and not self._cut_loops:
            self.looped = True
            return value
        if depth > MAX_DEPTH or id(value) in self._open:
            return withheld("result_too_deep")
        if (key := (id(value), name)) not in self._seen:
            self._open.add(id(value))
            try:
                redacted = self._container(value, name, depth + 1)
            except Exception:
                redacted = withheld("result_unscannable")
            self._seen[key] = value, redacted  # the value is held, so that its id is not reused
            self._open.remove(id(value))
        return self._seen[key][1]

    def _container(self, value: Any, name: str, depth: int) -> Any:
        if isinstance(value, Mapping):
            return self._mapping(value, name, depth)
        if isinstance(value, list | tuple | set | frozenset | deque):
            return self._sequence(value, name, depth)
        if isinstance(value, Iterator) or hasattr(value, "__anext__"):
            return withheld("result_is_stream")
        declared = _declared_fields(value)
        public = {key: item for key, item in getattr(value, "__dict__", {}).items() if key[:1] != "_"}
        changes = self._changes(public if declared is None else declared, name, depth)
        redacted = _replace(value, changes) if changes else value
        if declared is not None:
            return redacted
        shown = str(redacted)  # a host has no other way to show such an object to a model
        text = _text(shown, "")
        return redacted if text is shown else text

    def _mapping(self, value: Mapping[Any, Any], name: str, depth: int) -> Any:
        changes = self._changes(value, name, depth)
        keys = {key: new for key in value if (new := self.visit(key, "", depth)) is not key}
        if not (changes or keys):
            return value
        items: dict[Any, Any] = {}
        for key, item in value.items():
            new = keys.get(key, key)
            if key in keys and (new in items or new in value):
                new = f"{new} {len(items)}"
            items[new] = changes.get(key, item)
        if not isinstance(value, dict):
            return items  # a view or a proxy, such as `os.environ`, whose copy would write through
        twin = copy.copy(value)
        twin.clear()
        twin.update(items)
        return twin

    def _sequence(self, value: Any, name: str, depth: int) -> Any:
        if type(value) is tuple and len(value) == 2 and isinstance(value[0], str):
            items = [self.visit(value[0], "", depth), self.visit(value[1], value[0], depth)]  # as a header is
        elif names := getattr(value, "_fields", None):
            items = [self.visit(item, label, depth) for item, label in zip(value, names, strict=True)]
        else:
            items, rest = [], iter(value)
            while rows := list(islice(rest, _BATCH)):
                clean = depth < MAX_DEPTH - _ROW_DEPTH and _are_clean(rows, name)
                items += rows if clean else [self.visit(row, name, depth) for row in rows]
        if all(new is old for new, old in zip(items, value, strict=True)):
            return value
        return value._make(items) if hasattr(value, "_make") else type(value)(items)

    def _changes(self, fields: Mapping[Any, Any], outer: str, depth: int) -> dict[Any, Any]:
        changes = {}
        for key, item in fields.items():
            name = key if isinstance(key, str) else ""
            if name in _MEDIA_FIELDS and _is_media(fields, item):
                continue
            if name in _LABELLED:
                name = next((label for k in _LABELS if isinstance(label := fields.get(k), str)), outer)
            if (new := self.visit(item, name, depth)) is not item:
                changes[key] = new
        return changes


def _are_clean(rows: list[Any], name: str) -> bool:
    """A shortcut for plain data, where one scan of all the strings costs far less than a scan of each."""
    texts: list[str] = []
    keys: set[Any] = set()
    for _ in range(_ROW_DEPTH):
        inner: list[Any] = []
        for row in rows:
            if type(row) is str:
                texts.append(row)
            elif type(row) is dict:
                keys.update(row)
                inner += row.values()
            elif type(row) is list:
                inner += row
            elif not isinstance(row, _PLAIN):
                return False
            if len(inner) > _BATCH * 100:
                return False
        rows = inner
    if rows or not keys.isdisjoint(_LABELLED) or not all(type(key) is str for key in keys):
        return False
    return sum(map(len, texts)) < 1 << 20 and surely_clean([*texts, *keys], [name, *keys])


def _declared_fields(value: Any) -> dict[str, Any] | None:
    if hasattr(value, "model_copy"):
        return {**vars(value), **(value.model_extra or {})}
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    if hasattr(value, "__struct_fields__"):
        return {name: getattr(value, name) for name in value.__struct_fields__}
    return None


def _replace(value: Any, changes: dict[str, Any]) -> Any:
    if hasattr(value, "model_copy"):
        return value.model_copy(update=changes)
    if hasattr(value, "__struct_fields__"):
        from msgspec.structs import replace

        return replace(value, **changes)
    twin = copy.copy(value)
    if twin is value:
        return withheld("result_unscannable")
    for field, item in changes.items():
        object.__setattr__(twin, field, item)  # it may be frozen
    return twin


def _is_media(fields: Mapping[Any, Any], payload: Any) -> bool:
    """Only the encoded picture or sound passes. Text that calls itself one is scanned."""
    kinds = [kind for key in ("type", *_MEDIA_TYPES) if isinstance(kind := fields.get(key), str)]
    claimed = any(kind in _MEDIA_BLOCKS or kind.startswith(("image/", "audio/")) for kind in kinds)
    return claimed and isinstance(payload, str) and bool(re.fullmatch(r"[A-Za-z0-9+/]{64,}+=*", payload))


def _text(text: str, name: str) -> str:
    if text.startswith("data:image/") and re.fullmatch(r"[\w:/+.-]++;base64,[A-Za-z0-9+/]++=*", text):
        return text
    if len(text) > MAX_CHARACTERS:
        return withheld("result_too_large")
    if not (secrets := find_secrets(text, name)):
        return text
    pieces, done = [], 0
    for start, end, kind in secrets:
        pieces += [text[done:start], mark(kind)]
        done = end
    redacted = "".join(pieces) + text[done:]
    # A secret may seem to run across JSON's own punctuation.
    if _is_json(text) and (
        any('"' in text[start:end] for start, end, _ in secrets) or not _is_json(redacted)
    ):
        return json.dumps(redact(json.loads(text)), ensure_ascii=False)
    return redacted


def _is_json(text: str) -> bool:
    if text.lstrip().startswith(("{", "[", '"')):
        with suppress(ValueError, RecursionError):
            json.loads(text)
            return True
    return False


def _bytes(value: bytes | bytearray | memoryview, name: str) -> Any:
    data = bytes(value)
    if _MEDIA_START.match(data):
        return value
    wide = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}.get(data[:2])
    codec = (wide, "surrogatepass") if wide and len(data) % 2 == 0 else ("utf-8", "surrogateescape")
    text = data.decode(*codec)
    redacted = _text(text, name)
    return value if redacted is text else type(value)(redacted.encode(*codec))
