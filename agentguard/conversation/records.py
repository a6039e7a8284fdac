"""Parse a result as JSON, a Python repr, YAML, a table or a listing. Nothing is evaluated or expanded."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

import yaml

from agentguard.conversation.formats import result_content
from agentguard.conversation.listings import parse_listing, parse_table

MAX_DEPTH = 64
_REPR = re.compile(r"[\[{(]|\w+\(\w+=")
_FRAME = re.compile(r"(?:(?:Found|Results?|Returned)\b[^\n:]{0,40}:\s*+)?(?:```(?:json)?\s*+)?(?=[\[{])")
_MCP_RESULT = frozenset(
    {"content", "isError", "is_error", "structuredContent", "structured_content", "_meta", "meta"}
)
_ENUM = re.compile(r"<\w+\.\w+: ('\w*'|\d+)>")
# "Note: ..." parses as YAML too, but a program's keys do not start a sentence.
_YAML = re.compile(r"(?:---\s*)?(?:- (?![A-Z][a-z]+: )|(?![A-Z][a-z]*: |[A-Z]+: )['\"]?[\w.@#-]+['\"]?:\s)")


def as_text(content: Any) -> str:
    if isinstance(content, str):
        return content
    if isinstance(content, bytes | bytearray):
        return content.decode(errors="replace")
    try:
        return json.dumps(content, ensure_ascii=False, default=_as_data, skipkeys=True)
    except (ValueError, RecursionError):
        return "[A result that refers to itself, or is nested too deeply to read.]"


def _as_data(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if fields := getattr(value, "__dataclass_fields__", None):
        return {name: getattr(value, name) for name in fields}
    return list(value) if isinstance(value, set | frozenset) else str(value)


def parse(text: str) -> Any:
    """Nested data, or else the rows of a table or a listing. None if there are none."""
    if (data := parse_nested(text)) is not None:
        return data
    text = text.lstrip("\ufeff").strip()
    return parse_table(text) or parse_listing(text)


def parse_nested(text: str) -> Any:
    """A list or a dict, taken out of any envelope that a host put around it. None if there is neither."""
    data = _parse(text)
    for _ in range(2):
        if isinstance(data, dict) and isinstance(data.get("content"), list) and data.keys() <= _MCP_RESULT:
            inner = result_content(data["content"])
        else:
            inner = data.get("result") if isinstance(data, dict) and len(data) == 1 else None
        if not isinstance(inner, str) or (unwrapped := _parse(inner)) is None:
            break
        data = unwrapped
    return data


def _parse(text: str) -> Any:
    text = text.lstrip("\ufeff").strip()
    if text.startswith(('"{', '"[')):  # JSON, encoded twice
        with suppress(ValueError):
            text = json.loads(text)
    if framed := _FRAME.match(text):
        text = text[framed.end() :].removesuffix("```")
    parsers = (json.loads, _json_lines, _repr) if _REPR.match(text) else (_yaml,) if _YAML.match(text) else ()
    for parser in parsers:
        try:
            if isinstance(data := parser(text), list | dict):
                return data
        except (ValueError, SyntaxError, RecursionError, MemoryError, yaml.YAMLError):
            continue
    return None


def _json_lines(text: str) -> list[Any]:
    return [json.loads(line) for line in text.split("\n") if line.strip()]


def _repr(text: str) -> Any:
    with warnings.catch_warnings(action="ignore"):
        return _literal(ast.parse(_ENUM.sub(r"\1", text), mode="eval").body)


def _literal(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(int(value)) if value.bit_length() > 1024:  # too long to spell
            return None
        case ast.Constant(value):
            return value
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return [_literal(item) for item in items]
        case ast.Dict(keys, values):
            return {str(_literal(key)): _literal(value) for key, value in zip(keys, values, strict=True)}
        case ast.Call(_, [only], []):  # Decimal('4.20')
            return _literal(only)
        case ast.Call(_, _, keywords):  # Contact(name='Kim')
            return {str(keyword.arg): _literal(keyword.value) for keyword in keywords}
        case ast.UnaryOp(ast.USub(), operand):
            return _literal(operand)
    return None


def _yaml(text: str) -> Any:
    """Built from the parser's events, so that depth is bounded and every scalar stays text."""
    stack: list[list[Any]] = [[]]
    for event in iter(yaml.CBaseLoader(text).get_event, None):
        kind = type(event)
        if isinstance(event, yaml.ScalarEvent):
            stack[-1].append(event.value)
        elif kind is yaml.AliasEvent:
            stack[-1].append(None)
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            stack.append([])
            if len(stack) > MAX_DEPTH:
                raise ValueError("nested too deeply")
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            items = stack.pop()
            pairs = zip(map(str, items[::2]), items[1::2], strict=False)
            stack[-1].append(dict(pairs) if kind is yaml.MappingEndEvent else items)
    return stack[0][0] if len(stack[0]) == 1 else stack[0]
