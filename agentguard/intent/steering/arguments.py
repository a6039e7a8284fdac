"""A steered call's arguments. The schema gives the required keys, and the model writes every value.

Left alone, a small model that was about to call one tool often writes that tool's keys for the other.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any

Extend = Callable[[str, Callable[[str], bool]], str]
"""Has the model go on from the first text until the test passes on the whole, which it returns."""


def write_arguments(parameters: Mapping[str, Any], extend: Extend) -> str | None:
    """The JSON object with a space before it, or None if the model wrote no JSON."""
    required = list(parameters.get("required") or ())
    closed = "properties" in parameters or not parameters.keys() - {"type"}
    choices = not closed or bool(dict(parameters.get("properties") or {}).keys() - set(required))
    text: str | None = ""
    for number, key in enumerate(required, 1):
        text = f"{text}{', ' if text else ' {'}{json.dumps(key, ensure_ascii=False)}:"
        if choices and number == len(required):
            break
        if (text := _finish_value(text, len(text), extend)) is None:
            return None
    return _finish_value(text or "", 0, extend) if choices else f"{text or ' {'}}}"


def _finish_value(text: str, start: int, extend: Extend) -> str | None:
    """Up to the end of the JSON value that begins at `start`."""
    text = extend(text, lambda so_far: _value_end(so_far, start) is not None)
    return None if (end := _value_end(text, start)) is None else text[:end]


def _value_end(text: str, start: int) -> int | None:
    try:
        _, end = json.JSONDecoder().raw_decode(text, len(text) - len(text[start:].lstrip()))
    except (ValueError, RecursionError):
        return None
    more_digits = text[end - 1].isdigit() and text[end : end + 1] in ("", ".", "e", "E")
    return None if more_digits else end
