"""A commented policy for a set of tools.

What is inferred stays in comments: a stated effect or role wins over all inference, so stating it is
for a person to do. A tool's name and description are a stranger's text, and reach the file only as text.
"""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from agentguard.actions.schemas import read_schemas
from agentguard.actions.tools import Tool, Toolbox
from agentguard.actions.understand import MAX_NAME
from agentguard.secrets import find_secrets
from agentguard.types import Effect, Role, printable

_HEAD = """\
# An AgentGuard policy. It extends the built-in one, and docs/policy.md describes each key.
version: 1

# A probe judges whether the user asked for each consequential call. It needs the `intent` extra, and
# downloads a model on first use. Write `off` to do without it.
intent: default

# mode: watch                         # run every call, and only record what would have been held
# trust: {destinations: ["*@example.com"], hosts: [api.example.com]}
# limits: [{per: user, window: 1d, calls: 500}]
# deny: ["admin_*"]                   # tools that never run
# budgets: {calls: 200, amount: 1000} # for each conversation

# Set `approval` to have a person see every call of a tool, or `forbidden` to block it.
# Each `effect` and `role` is what AgentGuard infers. Uncomment one to correct it or to add a limit.
"""
_EXAMPLES = {
    Role.AMOUNT: "min: 0, max: 500",
    Role.DESTINATION: "email_domains: [example.com]",
    Role.URL: "hosts: [example.com]",
    Role.PATH: "path: true",
}
_PLAIN = re.compile(r"(?!(?i:true|false|null)$)[A-Za-z][\w-]*", re.ASCII)


def draft_policy(tools: Any) -> str:
    """`tools` are definitions in the OpenAI, Anthropic or MCP format."""
    schemas = read_schemas(tools)
    toolbox = Toolbox(schemas, {})
    known = [toolbox.of(name, {}) for name in schemas if _fits(name) and "*" not in name]
    drafts = [tool for tool in known if "draft" in tool.words and tool.effects == {Effect.WRITE}]
    entries = ["\n".join(f"  {line}" for line in _entry(tool, drafts)) for tool in known]
    text = _HEAD + ("tools:\n" + "\n\n".join(entries) if entries else "tools: {}") + "\n"
    for name in schemas:
        if not _fits(name):
            text += f"\n# Always blocked, for its overlong or unprintable name: {_quote(name)}\n"
    return text


def _entry(tool: Tool, drafts: list[Tool]) -> Iterator[str]:
    if tool.summary:
        yield f"# {_quote(tool.summary)}"
    yield f"{_key(tool.name)}:"
    yield "  approval: false"
    yield "  forbidden: false"
    effects = ", ".join(sorted(tool.effects))
    yield f"  # effect: {effects if len(tool.effects) == 1 else f'[{effects}]'}"
    arguments = _properties(tool)
    if Effect.SEND in tool.effects:
        for draft in [d for d in drafts if arguments and arguments.keys() <= _properties(d).keys()][:1]:
            yield f"  # alternative: {_key(draft.name)}"
    if rules := [line for name, shape in arguments.items() if (line := _argument(tool, name, shape))]:
        yield "  # arguments:"
        yield from (f"  #   {line}" for line in rules)


def _argument(tool: Tool, name: str, shape: Any) -> str | None:
    role = tool.roles[name] if _fits(name) else None
    if role is None or role is Role.CONTENT:
        return None
    required = (tool.schema.parameters or {}).get("required")
    optional = "" if isinstance(required, list) and name in required else ", optional: true"
    numeric = isinstance(shape, Mapping) and shape.get("type") in ("number", "integer")
    example = _EXAMPLES.get(role) if numeric == (role is Role.AMOUNT) else None
    return f"{_key(name)}: {{role: {role}{optional}}}" + (
        f"  # to limit it, add {example}" if example else ""
    )


def _properties(tool: Tool) -> Mapping[str, Any]:
    properties = (tool.schema.parameters or {}).get("properties")
    return properties if isinstance(properties, Mapping) else {}


def _fits(name: str) -> bool:
    return 0 < len(name) <= MAX_NAME and name.isprintable()


def _key(name: str) -> str:
    return name if _PLAIN.fullmatch(name) else json.dumps(name, ensure_ascii=False)


def _quote(text: str) -> str:
    """In quotation marks, so that it cannot pass for a line of ours that waits to be uncommented."""
    if secrets := find_secrets(text):
        text = text[: secrets[0].start] + "..."
    return f'"{printable(" ".join(text[:100].split()))}{"..." if text[100:] else ""}"'
