"""What a call's command, SQL or paths really do, in place of what its tool's name suggests."""

import os
from typing import Any

from agentguard.actions.local import read_path
from agentguard.actions.paths import is_sensitive
from agentguard.actions.shell import read_command
from agentguard.actions.sql import read_sql
from agentguard.actions.tools import HARMLESS, OUTWARD_ROLES, Tool
from agentguard.actions.vocabulary import WORKING_FOLDERS
from agentguard.actions.workspace import Workspace
from agentguard.errors import Unreadable
from agentguard.types import Action, Effect, Reading, Role, Step, Value

_COMMAND, _SQL, _PATH = Role.COMMAND, Role.SQL, Role.PATH
_READS = frozenset({Effect.READ})
_VAGUE = frozenset({Effect.EXECUTE, Effect.READ})


def deepen(action: Action, tool: Tool, workspace: Workspace, dialect: str) -> Action:
    readings: list[tuple[str, Reading]] = []
    values: list[Value] = []
    paths: list[Value] = []
    outward, command = False, None
    for value in action.values:
        role = value.role
        (paths if role is _PATH else values).append(value)
        if role is _COMMAND and value.argument != command:  # a list's words are one command
            command = value.argument
            readings.append((command, _read_shell(action, command, tool, workspace, dialect)))
        elif role is _SQL:
            readings.append((value.argument, read_sql(str(value.value))))
        elif role in OUTWARD_ROLES:
            outward = True

    effects, consequential = action.effects, action.consequential
    if readings and not tool.declared.effects:
        effects -= _VAGUE
        consequential = outward or not effects <= HARMLESS
    for value in () if command else paths:  # a command's steps speak for its paths
        if tool.local:
            effect = next((e for e in (Effect.DELETE, Effect.READ) if e in tool.effects), Effect.WRITE)
            readings.append((value.argument, read_path(str(value.value), effect, workspace)))
        elif Effect.WRITE in effects and is_sensitive(str(value.value)):
            consequential = True
            values.append(Value(Role.TARGET, value.argument, value.value))
        else:
            values.append(value)

    steps: list[Step] = []
    for argument, reading in readings:
        effects |= reading.effects
        consequential |= reading.consequential
        steps += reading.steps
        for value in reading.values:
            values.append(Value(value.role, argument, value.value))
    return Action(
        action.tool,
        action.description,
        action.arguments,
        effects or _READS,
        tuple(values),
        consequential,
        tuple(steps),
    )


def _read_shell(action: Action, argument: str, tool: Tool, workspace: Workspace, dialect: str) -> Reading:
    arguments = action.arguments
    for key in WORKING_FOLDERS:
        if key in arguments and isinstance(arguments[key], str):
            workspace = workspace.at(arguments[key])
            break
    if not isinstance(chosen := arguments.get("dialect") or arguments.get("shell"), str):
        named = "pwsh" in tool.words or "powershell" in action.tool.lower()
        chosen = "powershell" if named else os.environ.get("AGENTGUARD_DIALECT") or dialect
    return read_command(_command(argument, arguments[argument], arguments.get("args")), chosen, workspace)


def _command(argument: str, command: Any, extra: Any) -> str | list[str]:
    """A line, or an argument vector: a list, or a program with its `args`. `commands` are lines."""
    if isinstance(command, str) and not extra:
        return command
    words = [word for part in (command, extra or []) for word in (part if isinstance(part, list) else [part])]
    if not all(isinstance(word, str) for word in words):
        raise Unreadable("malformed_arguments", "A command is text, or a list of words.")
    if argument.endswith("s"):
        return "\n".join(words)
    return " ".join(words) if isinstance(extra, str) or " " in words[0] else words
