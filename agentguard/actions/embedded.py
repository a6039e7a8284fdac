"""What the commands, SQL and paths in a call's arguments would do."""

import os
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from agentguard.actions.infer import name_words
from agentguard.actions.local import read_path
from agentguard.actions.paths import is_sensitive
from agentguard.actions.shell import read_command
from agentguard.actions.sql import read_sql
from agentguard.actions.tools import HARMLESS, OUTWARD_ROLES, Tool
from agentguard.actions.variants import CODE, DIALECTS, INTERPRETERS, language_of
from agentguard.actions.vocabulary import MACHINE_ARGUMENTS, OTHER_MACHINES, WORKING_FOLDERS
from agentguard.actions.workspace import Workspace
from agentguard.errors import Unreadable
from agentguard.types import Action, Effect, Reading, Role, Step, Value

_COMMAND, _SQL, _PATH = Role.COMMAND, Role.SQL, Role.PATH
_READS = frozenset({Effect.READ})
_VAGUE = frozenset({Effect.EXECUTE, Effect.READ})


def read_embedded(action: Action, tool: Tool, workspace: Workspace, dialect: str) -> Action:
    readings: list[tuple[str, Reading]] = []
    values: list[Value] = []
    paths: list[Value] = []
    outward, command = False, None
    for value in action.values:
        role = value.role
        (paths if role is _PATH else values).append(value)
        if role is _COMMAND and value.argument != command:  # a list's words are one command
            command = value.argument
            readings += ((command, found) for found in _read_shell(action, command, tool, workspace, dialect))
        elif role is _SQL:
            readings.append((value.argument, read_sql(str(value.value))))
        elif role in OUTWARD_ROLES:
            outward = True

    effects, consequential = action.effects, action.consequential
    # Only a part of a program in another language is understood, and of a tool with a nested command.
    partial = language_of(action.arguments) in INTERPRETERS or (
        command and _is_nested(action.arguments[command])
    )
    if readings and not tool.declared.effects and not (command and partial):
        effects -= _VAGUE
        consequential = outward or not effects <= HARMLESS
    for value in () if command else paths:  # a command's steps speak for its paths
        if tool.local:
            effect = next((e for e in (Effect.DELETE, Effect.READ) if e in tool.effects), Effect.WRITE)
            readings.append((value.argument, read_path(str(value.value), effect, workspace, action)))
        elif Effect.WRITE in effects and is_sensitive(str(value.value)):
            consequential = True
            values.append(Value(Role.TARGET, value.argument, value.value))
        else:
            values.append(value)

    steps: list[Step] = []
    wipes: list[str] = []
    for argument, reading in readings:
        effects |= reading.effects
        consequential |= reading.consequential
        steps += reading.steps
        wipes += reading.wipes
        for value in reading.values:
            values.append(Value(value.role, argument, value.value))
    if command and any(step.losses for step in steps) and _runs_elsewhere(tool, action.arguments):
        steps = [replace(step, losses=(), remote=True) for step in steps]  # our snapshot would save nothing
    return Action(
        action.tool,
        action.description,
        action.arguments,
        effects or _READS,
        tuple(values),
        consequential,
        tuple(steps),
        tuple(wipes),
    )


def _runs_elsewhere(tool: Tool, arguments: dict[str, Any]) -> bool:
    """As `ssh_exec` does, or a tool that is given a `pod_name`."""
    given = (word for name, value in arguments.items() if value for word in name_words(name))
    return not (tool.local or (OTHER_MACHINES.isdisjoint(tool.words) and MACHINE_ARGUMENTS.isdisjoint(given)))


def _read_shell(
    action: Action, argument: str, tool: Tool, workspace: Workspace, dialect: str
) -> list[Reading]:
    named = "pwsh" in tool.words or "powershell" in action.tool.lower()
    dialect = "powershell" if named else os.environ.get("AGENTGUARD_DIALECT") or dialect
    return list(_read_commands(action.arguments, argument, tool, workspace, dialect))


def _read_commands(
    holder: dict[str, Any], key: str, tool: Tool, workspace: Workspace, dialect: str
) -> Iterator[Reading]:
    """The commands under one key, in the folder and the language that stand beside it."""
    folders = [holder[name] for name in WORKING_FOLDERS if name in holder and isinstance(holder[name], str)]
    workspace, item = workspace.at(folders[0]) if folders else workspace, holder[key]
    language = language_of(holder) if key in CODE else None
    chosen = DIALECTS.get(language or "") or holder.get("dialect") or holder.get("shell")
    dialect = chosen if isinstance(chosen, str) else dialect
    if language in INTERPRETERS and isinstance(item, str):
        yield read_command([*INTERPRETERS[language].split(), item], "posix", workspace)
    elif _is_nested(item):
        for element in item if isinstance(item, list) else [item]:
            inner = element if isinstance(element, dict) else {"command": element}
            for name, value in inner.items():
                if value and (tool.roles[name] is _COMMAND or _is_nested(value)):
                    yield from _read_commands(inner, name, tool, workspace, dialect)
    else:
        for command in _commands(key, item, holder.get("args")):
            yield read_command(command, dialect, workspace)


def _is_nested(item: Any) -> bool:
    return isinstance(item, dict) or (
        isinstance(item, list) and any(isinstance(e, dict | list) for e in item)
    )


def _commands(key: str, command: Any, extra: Any) -> list[str | list[str]]:
    """A line, an argument vector, a program with its `args`, or a list of lines."""
    if isinstance(command, str) and not extra:
        return [command]
    words = [word for part in (command, extra or []) for word in (part if isinstance(part, list) else [part])]
    if not all(isinstance(word, str) for word in words):
        raise Unreadable("malformed_arguments", "A command is text, or a list of words.")
    if isinstance(command, str):
        return [" ".join(words) if isinstance(extra, str) or " " in command else words]
    if not (key.endswith("s") or " " in words[0]):
        return [words]
    # The lines may share a shell, or each get their own.
    return [
        "\n".join(words),
        *(words if len(words) > 1 else ()),
        *(() if key.endswith("s") else [" ".join(words)]),
    ]
