"""Strict parsing of a call's arguments. Nothing is repaired: a repaired call is not the one that runs."""

from collections.abc import Mapping
from math import isfinite
from typing import Any

from agentguard.errors import Unreadable
from agentguard.files import Ambiguous, parse_json

MAX_DEPTH = 64
MAX_CHARACTERS = 16_000_000
MAX_ITEMS = 200_000
_SHORT = 256
_MAX_INTEGER = 1 << 1024


def parse_arguments(raw: object) -> dict[str, Any]:
    """A deep copy that holds JSON types only, so that nobody can change it after the check."""
    if isinstance(raw, str):
        if len(raw) > MAX_CHARACTERS:
            raise _too_large()
        try:
            raw = parse_json(raw)
        except RecursionError:
            raise _too_deep() from None
        except ValueError:
            raise _malformed("are not valid JSON") from None
    if type(raw) is not dict and not isinstance(raw, Mapping):
        raise _malformed("are not a JSON object")
    return _copy_object(raw, 0, [MAX_CHARACTERS, MAX_ITEMS])


def _copy_object(value: Mapping[Any, Any], depth: int, left: list[int]) -> dict[str, Any]:
    if type(value) is Ambiguous:
        raise Unreadable("duplicate_key", "The arguments repeat a key, so their meaning is ambiguous.")
    copy = {}
    for key, item in value.items():
        if type(key) is not str or not key.isascii():
            if not isinstance(key, str):
                raise _malformed("have a key that is not a string")
            key = _copy(key, depth, left)
        if type(item) is str and len(item) < _SHORT and item.isascii():
            copy[key] = item
        else:
            copy[key] = _copy(item, depth, left)
    return copy


def _copy(value: Any, depth: int, left: list[int]) -> Any:
    """`left` counts down the characters and the items that may still come."""
    if isinstance(value, str):
        left[0] -= len(value)
        if left[0] < 0:
            raise _too_large()
        if not value.isascii():
            try:
                value.encode()
            except UnicodeEncodeError:
                raise _malformed("hold a lone surrogate, which is not text") from None
        return value if type(value) is str else str.__str__(value)
    if type(value) is list and depth < MAX_DEPTH and len(value) <= left[1]:
        left[1] -= len(value)
        return [_copy(item, depth + 1, left) for item in value]
    if value is None or value is True or value is False:
        return value
    if isinstance(value, int):
        if abs(value) >= _MAX_INTEGER:
            raise _too_large()
        return int(value)
    if isinstance(value, float):
        if not isfinite(value):
            raise _malformed("hold NaN or an infinite number")
        return float(value)
    if not isinstance(value, list | tuple | Mapping):
        raise _malformed(f"hold a {type(value).__name__}, which is not a JSON type")
    if depth >= MAX_DEPTH:
        raise _too_deep()
    left[1] -= len(value)
    if left[1] < 0:
        raise _too_large()
    if isinstance(value, Mapping):
        return _copy_object(value, depth + 1, left)
    return [_copy(item, depth + 1, left) for item in value]


def _malformed(how: str) -> Unreadable:
    return Unreadable("malformed_arguments", f"The arguments {how}.")


def _too_deep() -> Unreadable:
    return Unreadable("too_deep", f"The arguments are nested more than {MAX_DEPTH} deep.")


def _too_large() -> Unreadable:
    return Unreadable(
        "too_large", f"The arguments exceed {MAX_CHARACTERS:,} characters, {MAX_ITEMS:,} items or 1,024 bits."
    )
