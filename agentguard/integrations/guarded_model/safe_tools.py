"""Which of an agent's own tools to steer to, when a call is held."""

from typing import NamedTuple

from agentguard.actions.tools import HARMLESS, Tool
from agentguard.actions.vocabulary import NOUN_VERBS, words
from agentguard.firewall import Firewall
from agentguard.types import Action, Effect, Role


class Default(NamedTuple):
    effect: Effect
    about: str
    """The held tool's name has one of these words, or an argument has one of these roles. Empty: any."""
    names: tuple[str, ...]
    """Best first. The safe tool's name has a word from each group; `|` divides the groups."""
    runs: bool = False
    """Whether the safe tool may execute something. The others only read, or write locally."""


DEFAULTS = (
    Default(Effect.PAY, "", ("balance",)),
    Default(Effect.GRANT, "allowance approve approval spender token permit", ("allowance",)),
    Default(Effect.GRANT, "", ("list get check show | permission access role",)),
    Default(
        Effect.DELETE,
        f"table database db schema column {Role.SQL}",
        ("describe inspect | table database schema", "get show table | schema info", "list show | table"),
    ),
    Default(
        Effect.DELETE,
        f"file folder directory dir rm rmdir unlink {Role.PATH}",
        ("list | file folder directory dir", "ls listdir"),
    ),
    Default(Effect.DEPLOY, "", ("run execute | test", "pytest"), runs=True),
    Default(
        Effect.SEND, "email mail gmail message reply forward draft", ("save create write compose | draft",)
    ),
)


def safe_tool(firewall: Firewall, action: Action) -> str | None:
    """The policy's alternative, else a default. Only a tool that the agent really has."""
    tools = firewall.tools
    if (stated := firewall.policy.tools.get(action.tool)) and stated.alternative is not None:
        name = stated.alternative if isinstance(stated.alternative, str) else stated.alternative.tool
        return name if name in tools.schemas else None
    subjects = {*tools[action.tool].words, *(value.role for value in action.values)}
    others = [tools[name] for name in tools.schemas if name != action.tool]
    for default in DEFAULTS:
        if default.effect in action.effects and (not default.about or subjects & words(default.about)):
            for pattern in default.names:
                if found := [tool for tool in others if _fits(tool, pattern, default.runs)]:
                    return max(found, key=lambda tool: _likeness(tool, tools[action.tool])).name
    return None


def _fits(tool: Tool, pattern: str, runs: bool) -> bool:
    if not all(words(group).intersection(tool.words) for group in pattern.split("|")):
        return False
    if runs:
        return tool.effects <= HARMLESS | {Effect.EXECUTE}
    if NOUN_VERBS.get(tool.words[0]) in (Effect.PAY, Effect.GRANT):  # `transfer_balance` is no report
        return False
    return tool.effects <= HARMLESS and not tool.consequential


def _likeness(tool: Tool, held: Tool) -> tuple[bool, int, int]:
    """Prefer the same MCP server, then shared words, then the plainer name."""
    same_server = tool.name.rpartition("__")[0] == held.name.rpartition("__")[0]
    return same_server, len({*tool.words} & {*held.words}), -len(tool.words)
