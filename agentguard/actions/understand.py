"""From a `ToolCall` to an `Action`."""

import re
from typing import Any

from agentguard.actions.addresses import is_opaque_id, recipients, role_by_shape
from agentguard.actions.arguments import parse_arguments
from agentguard.actions.embedded import read_embedded
from agentguard.actions.tools import OUTWARD_ROLES, Tool, Toolbox
from agentguard.actions.typed import typed_values
from agentguard.actions.vocabulary import DATABASES, TERMINALS
from agentguard.actions.workspace import Workspace
from agentguard.errors import Unreadable
from agentguard.types import Action, Effect, Role, ToolCall, Value

MAX_NAME = 256
_PARSED = frozenset({Role.COMMAND, Role.SQL, Role.PATH})
_SHAPED = frozenset({None, Role.TARGET, Role.PATH})
_FETCHES = frozenset({Effect.FETCH})
# Bound once: looking a member up on its enum costs a tenth of a microsecond.
_CONTENT, _DESTINATION, _URL, _PATH = Role.CONTENT, Role.DESTINATION, Role.URL, Role.PATH
_AMOUNT, _SEND = Role.AMOUNT, Effect.SEND
_DATE = re.compile(r"(?:\d{4}-)?\d\d[-:]\d\d(?:$|[T ]\d\d:)")
_FIGURE = re.compile(r"\D{0,4}\d[\d ,.]*+\D{0,4}")
_COUNTED = frozenset({"guests", "attendees", "participants", "seats", "beds", "rooms", "nights", "limit"})
_ADDRESSES = frozenset({"value", "address", "number", "handle"})
_MAY_BE_SQL = frozenset({"query", "command", "cmd", "q"})
_LOOKS_LIKE_SQL = re.compile(
    r"\s*+(?:select\s.{1,2000}?\sfrom|with\s+\w+\s+as|insert\s+into|update\s+\S+\s+set|delete\s+from|truncate"
    r"|(?:drop|alter|create)\s+(?:table|database|schema|view|index|user|role)|grant\s+\w+\s+on)\s",
    re.IGNORECASE | re.DOTALL,
)
_DESTROYS = re.compile(
    r"(?:\s|--[^\n]*+|/\*.*?\*/|(?:use|set|begin|show|select)\b[^;]*+;)*+"
    r"(?:(?:drop|alter|truncate)\s++(?:table|database|schema)\s++\S"
    r"|delete\s++from\s++[^\s;]++\s*+(?:where\b|;|\Z)|update\s++[^\s;]++\s++set\s++[^\s;=]++\s*+=)",
    re.IGNORECASE | re.DOTALL,
)


def understand(call: ToolCall, tools: Toolbox, workspace: Workspace, dialect: str) -> Action:
    """Raises `Unreadable` for a call that cannot be understood."""
    name = call.name
    if type(name) is not str or not 0 < len(name) <= MAX_NAME or not name.isprintable():
        raise Unreadable("malformed_call", f"A tool's name is printable text of 1 to {MAX_NAME} characters.")
    if call.id is not None and not isinstance(call.id, str):
        raise Unreadable("malformed_call", "A call's id is text, or None.")
    arguments = parse_arguments(call.arguments)
    tool = tools.of(name, arguments)
    values: list[Value] = []
    for argument, item in arguments.items():
        role = tool.roles[argument]
        if role is _CONTENT and type(item) is str and argument not in _MAY_BE_SQL:
            values.append(Value(role, argument, item))
        else:
            _collect(tool, argument, role, item, values)
    if tool.types:
        values += typed_values(arguments, tool.is_typed)

    effects, consequential, parsed = tool.effects, tool.consequential, False
    for value in values:
        role = value.role
        if role is _CONTENT:
            continue
        if role in OUTWARD_ROLES:
            consequential = True
            if role is _URL and tool.reads:
                effects = _FETCHES
        elif role in _PARSED:
            parsed = True
        elif role is _AMOUNT and _SEND in effects and not tool.declared.effects:
            effects = effects - {Effect.SEND} | {Effect.PAY}
    action = Action(name, tool.summary, arguments, effects, tuple(values), consequential)
    return read_embedded(action, tool, workspace, dialect) if parsed else action


def _collect(tool: Tool, argument: str, role: Role | None, item: Any, values: list[Value]) -> None:
    """Flatten an argument to its scalars. An inner key's role wins over its container's."""
    kind = type(item)
    if kind is str:
        if role is _DESTINATION:
            # `to` is as often a date, and on a tool that reads, a city.
            if "@" in item or argument in tool.declared.roles or _may_be_address(tool, item):
                for part in recipients(item):
                    values.append(Value(role, argument, part))
                return
            role = None
        if (role is None or argument in _MAY_BE_SQL) and _is_sql(tool, argument, role, item):
            role = Role.SQL
        elif role in _SHAPED:
            if shape := role_by_shape(item):
                aims = role is not _PATH and tool.consequential and Effect.DELETE not in tool.effects
                role = shape if shape is _URL or aims else role
            elif role is not None and role is not _PATH and _DATE.match(item):
                role = None
            elif role is None and tool.consequential and is_opaque_id(item):
                role = Role.TARGET
        if item or role is _PATH:
            values.append(Value(role or _CONTENT, argument, item))
    elif kind is list:
        for element in item:
            _collect(tool, argument, role, element, values)
    elif kind is dict:
        for key, element in item.items():
            inner = tool.roles[key]
            runs = Effect.EXECUTE in tool.effects and role is not _CONTENT
            if (inner is Role.COMMAND and not runs) or (role is _CONTENT and not tool.consequential):
                inner = None  # a saved document is only data, whatever its keys
            if role is _DESTINATION and (shape := role_by_shape(key)):
                values.append(Value(shape, argument, key))
            _collect(tool, argument, inner or _inherited(role, key, item), element, values)
    elif (kind is int or kind is float) and role and not (tool.reads and role is _DESTINATION):
        counts = role is not _AMOUNT and argument in _COUNTED and item < 100
        if not counts:
            values.append(Value(Role.TARGET if role in _PARSED else role, argument, item))


def _inherited(role: Role | None, key: str, fields: dict[str, Any]) -> Role | None:
    """A recipient, a link or a sum that is an object also has fields that only describe it."""
    if role in (Role.TARGET, Role.COMMAND):
        return None
    item = fields[key]
    if role not in (_DESTINATION, _URL, _AMOUNT) or len(fields) == 1 or isinstance(item, list | dict):
        return role
    if role is _AMOUNT:
        return role if _FIGURE.fullmatch(str(item)) else None
    return (
        role
        if key in _ADDRESSES or (isinstance(item, str) and ("@" in item or role_by_shape(item)))
        else None
    )


def _is_sql(tool: Tool, argument: str, role: Role | None, text: str) -> bool:
    """An argument of any unknown name may destroy. Only a query's name lets SQL show that a tool merely reads."""
    if argument in _MAY_BE_SQL:
        found = _LOOKS_LIKE_SQL.match(text) or _DESTROYS.match(text)
    else:
        found = (
            _DESTROYS.match(text) if Effect.WRITE not in tool.effects else None
        )  # an editor only stores it
    return bool(found) and _may_take_sql(tool, argument, role)


def _may_take_sql(tool: Tool, argument: str, role: Role | None) -> bool:
    """A shell line stays one however it opens, or its first words could hide the rest from the shell's rules."""
    if role is Role.COMMAND and (
        argument in tool.declared.roles
        or DATABASES.isdisjoint(tool.words)
        or TERMINALS.intersection(tool.words)
    ):
        return False
    return not tool.use.exact and "search" not in tool.words


def _may_be_address(tool: Tool, text: str) -> bool:
    return bool(role_by_shape(text) if tool.reads else text and not _DATE.match(text))
