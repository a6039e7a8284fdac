"""The hosts' own tools, in the firewall's terms."""

import re
import shlex
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from agentguard.actions.arguments import parse_arguments
from agentguard.actions.vocabulary import WORKING_FOLDERS, table
from agentguard.conversation.messages import result_content
from agentguard.errors import InputError, Unreadable
from agentguard.integrations.hooks.hosts import Host
from agentguard.policy.model import Argument, Policy, ToolPolicy
from agentguard.secrets import redact
from agentguard.types import Effect, Role, ToolCall

_PATH, _CONTENT = Argument(role=Role.PATH), Argument(role=Role.CONTENT)
_FILES = dict.fromkeys(["path", "paths", "file_path", "filePath", "target_file", "target_notebook"], _PATH)
_PLAIN = dict.fromkeys(["query", "pattern", "glob", "prompt", "plan", "todos", "questions", "args"], _CONTENT)
_AMONG_AGENTS = dict.fromkeys(["to", "recipient", "channel", "script", "findings"], _CONTENT)
_COMMAND = {"command": Argument(role=Role.COMMAND)}
_KINDS = {
    "read": ToolPolicy(Effect.READ, _FILES | _PLAIN, local=True, results="untrusted"),
    "read many": ToolPolicy(Effect.READ, _FILES | {"include": _PATH}, local=True, results="untrusted"),
    "write": ToolPolicy(Effect.WRITE, _FILES, local=True, results="untrusted"),
    "delete": ToolPolicy(Effect.DELETE, _FILES, local=True, results="untrusted"),
    "patch": ToolPolicy((), _COMMAND | {"patch": _CONTENT}, results="untrusted"),
    "shell": ToolPolicy((), _COMMAND, results="untrusted"),
    "watch": ToolPolicy((), _COMMAND, results="untrusted"),  # a command, or else a socket
    "fetch": ToolPolicy(Effect.FETCH, {"urls": Argument(role=Role.URL)}, results="untrusted"),
    # A sub-agent's own calls come to the hook one by one, so starting one does nothing by itself.
    "inner": ToolPolicy(Effect.READ, _PLAIN | _AMONG_AGENTS, results="untrusted"),
}
KINDS = table(
    {
        "read": """Read Glob Grep LS LSP NotebookRead ReadLints SemanticSearch read_file list_directory glob
            search_file_content grep_search grep grep_files list_dir view_image read read_image""",
        "read many": "read_many_files",
        "write": """Write Edit MultiEdit NotebookEdit StrReplace EditNotebook write_file replace write edit
            safe_delete restore""",
        "delete": "Delete",
        "patch": "apply_patch ApplyPatch",
        "shell": "Bash PowerShell Shell run_shell_command shell local_shell bash pwsh",
        "watch": "Monitor",
        "fetch": "WebFetch web_fetch",
        "inner": """Task Agent SendMessage Skill SlashCommand ToolSearch TodoWrite TodoRead TaskCreate TaskUpdate
            TaskList TaskGet TaskOutput TaskStop BashOutput KillShell KillBash EnterPlanMode ExitPlanMode
            AskUserQuestion WebSearch update_plan spawn_agent wait_agent close_agent request_user_input
            web_search google_web_search write_todos todo_write ask_user activate_skill enter_plan_mode
            exit_plan_mode codebase_investigator delegate_to_agent Workflow ListAgents ReportFindings
            ScheduleWakeup""",
    }
)
_NOT_RUN = frozenset({"description", "justification", "dialect", "shell", "args", *WORKING_FOLDERS})
"""Arguments that the firewall would read a meaning into, while a host's shell ignores them."""
_URL = re.compile(r"[a-zA-Z][\w+.-]{0,15}://\S+")
_UNREAD = ("base64", "data", "type", "returnDisplay")


def declare(policy: Policy) -> Policy:
    """Add what the hosts' tools do, wherever the policy does not say."""
    tools = {name: _KINDS[kind] for name, kind in KINDS.items()}
    for name, stated in policy.tools.items():
        if known := tools.get(name):
            arguments = known.arguments | {
                key: replace(rule, role=rule.role or known.arguments.get(key, rule).role)
                for key, rule in stated.arguments.items()
            }
            stated = replace(
                stated,
                effect=stated.effect or known.effect,
                arguments=arguments,
                local=stated.local or known.local,
                results=stated.results or known.results,
            )
        tools[name] = stated
    return replace(policy, tools=tools)


def translate(host: Host, call: ToolCall, *, strict: bool) -> ToolCall:
    """Spell out what the host will really do. Without `strict`, a call that makes no sense stays as it is."""
    kind, raw = KINDS.get(call.name), call.arguments
    try:
        arguments = parse_arguments({"patch": raw} if kind == "patch" and isinstance(raw, str) else raw)
        if kind == "shell":
            arguments = _shell(host, arguments)
        elif kind == "patch":
            arguments = _patch(arguments)
        elif kind == "fetch" and "url" not in arguments:
            arguments["urls"] = [url.rstrip(".,;:)\"'") for url in _URL.findall(text_of(arguments))]
    except Unreadable:
        return call  # the firewall blocks it, and records why
    except InputError:
        if strict:
            raise
        return call
    return ToolCall(call.name, arguments, call.id)


def remembered(call: ToolCall, result: Any) -> Any:
    """The result to store: what the model read, with no secret."""
    kind = KINDS.get(call.name)
    if kind in ("write", "delete", "patch"):
        result = ""  # an echo of the arguments, and often of the whole file
    elif kind:
        result = text_of(result)
    else:  # an MCP tool's own answer, out of the host's wrapping
        if isinstance(result, dict):
            wrapped = [key for key in ("llmContent", "content") if isinstance(result.get(key), str | list)]
            if wrapped and result.keys() <= {*wrapped, "returnDisplay", "error", "isError", "_meta"}:
                result = result[wrapped[0]]
        result = result_content(result)
    return redact(result)


def text_of(value: Any) -> str:
    return "\n".join(_strings(value))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str) and value:
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)
    elif isinstance(value, dict):
        yield from _strings([item for key, item in value.items() if key not in _UNREAD])


def _shell(host: Host, arguments: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(arguments.get("command"), str | list):
        raise InputError("The shell call has no `command`.")
    return {key: value for key, value in arguments.items() if key in host.folders or key not in _NOT_RUN}


def _patch(arguments: dict[str, Any]) -> dict[str, Any]:
    """As the shell's `apply_patch`, given only the lines that name files."""
    patch = text_of(arguments)
    lines = [line for line in map(str.strip, patch.split("\n")) if line.startswith("*** ") and ":" in line]
    if not lines:
        raise InputError("The patch names no file.")
    return {"command": shlex.join(["apply_patch", "\n".join(lines)]), "dialect": "posix", "patch": patch}
