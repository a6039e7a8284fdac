"""What a server sends, as plain JSON: without its secrets, and as the text that a model would read."""

import json
import re
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from mcp_types import SERVER_INFO_META_KEY
from pydantic import BaseModel

from agentguard.secrets import redact

Json = dict[str, Any]
_WORD = re.compile(r"[A-Za-z_$-]{0,40}")
_BARE = frozenset({"content", "structuredContent", "isError", "resultType"})
_UNREAD = frozenset({"_meta", "icons", "mimeType", "$schema", "$ref"})


def dump(model: BaseModel) -> Json:
    payload = model.model_dump(by_alias=True, mode="json", exclude_none=True)
    meta = payload.pop("_meta", {})
    meta.pop(SERVER_INFO_META_KEY, None)  # the proxy signs with its own
    return payload | {"_meta": meta} if meta else payload


def redact_payload(payload: Any) -> Any:
    """A file travels in base64, where its secrets would be missed, so it is scanned as bytes."""
    files = list(_files(payload))
    for file in files:
        with suppress(ValueError):  # what is not base64 is scanned as text
            file["blob"] = b64decode(file["blob"])
    payload = redact(payload)
    for file in _files(payload) if files else ():
        if isinstance(file["blob"], bytes):
            file["blob"] = b64encode(file["blob"]).decode()
    return payload


def _files(payload: Any) -> Iterator[Json]:
    if isinstance(payload, dict):
        blocks = [*payload.get("content", ()), *(m["content"] for m in payload.get("messages", ()))]
        embedded = [block["resource"] for block in blocks if "resource" in block]
        yield from (file for file in [*payload.get("contents", ()), *embedded] if "blob" in file)


def wording(payload: Any) -> str:
    """Every string in it, keys too, but for lone words: types, names and choices, which calls repeat."""
    return "\n".join(dict.fromkeys(text for text in _strings(payload) if not _WORD.fullmatch(text)))


def _strings(item: Any) -> Iterator[str]:
    if isinstance(item, str):
        yield item
    elif isinstance(item, list):
        for inner in item:
            yield from _strings(inner)
    elif isinstance(item, dict) and not (item.get("type") in ("image", "audio") and "mimeType" in item):
        for key, inner in item.items():
            if key == "blob" and isinstance(inner, str):
                with suppress(ValueError):  # it is not text
                    yield b64decode(inner).decode()
            elif key not in _UNREAD or not isinstance(inner, str | list):
                yield key
                yield from _strings(inner)


def split_result(result: Json) -> tuple[Any, str]:
    """A tool's answer as data or as text, and any text that says more than the data."""
    texts = [block["text"] for block in result["content"] if block["type"] == "text"]
    structured = data = result.get("structuredContent")
    if data is None:
        rows = list(map(_parse, texts)) if len(texts) > 1 else []  # the SDKs give each row its own block
        return rows if rows and all(isinstance(r, dict) for r in rows) else "\n".join(texts), ""
    if isinstance(data, dict) and len(data) == 1 and ("result" in data or texts == [*data.values()]):
        (data,) = data.values()  # servers wrap what is not an object
    repeats = texts in ([data], data) or list(map(_parse, texts)) in ([structured], [data], data)
    return data, "" if repeats else "\n".join(texts)


def bare_texts(result: Json) -> list[str] | None:
    """Its texts, unless it holds more than those and structured content."""
    blocks = result["content"]
    bare = result.keys() <= _BARE and all(block.keys() == {"type", "text"} for block in blocks)
    return [block["text"] for block in blocks] if bare else None


def _unambiguous(pairs: list[tuple[str, Any]]) -> Json:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("A repeated key hides a value from all but the model.")
    return found


def _parse(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_unambiguous)
    except (ValueError, RecursionError):
        return text
