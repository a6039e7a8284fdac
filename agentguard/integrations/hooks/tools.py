"""The hosts' own tools, in the firewall's terms."""

import re
import shlex
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from msgspec.structs import replace

from agentguard.actions.addresses import LOOPBACK
from agentguard.actions.arguments import parse_arguments
from agentguard.actions.vocabulary import WORKING_FOLDERS, table
from agentguard.conversation.formats import Events, result_content
from agentguard.errors import InputError, Unreadable
from agentguard.integrations.hooks.hosts import Host
from agentguard.policy.model import Argument, Policy, ToolPolicy
from agentguard.secrets import redact
from agentguard.types import Effect, Event, Result, Role, ToolCall

_PATH, _CONTENT = Argument(role=Role.PATH), Argument(role=Role.CONTENT)
_FILES = dict.fromkeys(["path", "paths", "file_path", "filePath", "target_file", "target_notebook"], _PATH)
_PLAIN = dict.fromkeys(["query", "pattern", "glob", "prompt", "plan", "todos", "questions", "args"], _CONTENT)
_AMONG_AGENTS = dict.fromkeys(
    ["to", "recipient", "channel", "script", "findings", "target", "id", "uri"], _CONTENT
)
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
    **dict.fromkeys(
        ["inner", "schedule", "question"],
        ToolPolicy(Effect.READ, _PLAIN | _AMONG_AGENTS, results="untrusted"),
    ),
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
        "inner": """Task Agent Skill SlashCommand ToolSearch TodoWrite TodoRead TaskCreate TaskUpdate TaskList
            TaskGet TaskOutput TaskStop BashOutput KillShell KillBash EnterPlanMode ExitPlanMode EnterWorktree
            ExitWorktree CronList CronDelete TeamCreate TeamDelete StructuredOutput ListMcpResourcesTool
            ReadMcpResourceTool WebSearch Workflow ListAgents ReportFindings mcp__ide__getDiagnostics
            update_plan spawn_agent wait_agent close_agent resume_agent interrupt_agent list_agents
            list_agent_models send_input followup_task get_goal update_goal web_search tool_search
            list_mcp_resources list_mcp_resource_templates read_mcp_resource
            google_web_search write_todos todo_write activate_skill enter_plan_mode exit_plan_mode
            codebase_investigator delegate_to_agent invoke_agent complete_task update_topic get_internal_docs
            list_background_processes read_background_output tracker_create_task tracker_update_task
            tracker_get_task tracker_list_tasks tracker_add_dependency tracker_visualize""",
        "schedule": "ScheduleWakeup CronCreate SendMessage create_goal collaborationsend_message",
        "question": "AskUserQuestion request_user_input ask_user",
    }
)
_NOT_RUN = frozenset({"description", "justification", "dialect", "shell", "args", *WORKING_FOLDERS})
"""Arguments that the firewall would read a meaning into, while a host's shell ignores them."""
_URL = re.compile(r"[a-zA-Z][\w+.-]{0,15}://\S+")
_NAMESPACE = re.compile(r"^(?:collaboration|multi_agent_v\d+|goals|message_user)")
"""Codex joins these to the names of its own tools."""
_WRAPPED = re.compile(r"<untrusted_context[^>\n]*>\n(.*)\n</untrusted_context>", re.DOTALL)
_UNREAD = ("base64", "data", "type", "returnDisplay")


def declare(policy: Policy) -> Policy:
    """Add what the hosts' tools do, wherever the policy does not say, and trust the developer's own servers."""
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
    return replace(policy, tools=tools, trust=replace(policy.trust, hosts=(*policy.trust.hosts, *LOOPBACK)))


def translate(host: Host, call: ToolCall, *, strict: bool) -> ToolCall:
    """Spell out what the host will really do. Without `strict`, a call that makes no sense stays as it is."""
    if (name := _NAMESPACE.sub("", call.name)) != call.name and name in KINDS:
        call = replace(call, name=name)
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


def named_as_in(policy: Policy, call: ToolCall) -> ToolCall:
    """Cursor calls an MCP tool `MCP:name`, with no server, so a rule for that name on any server applies."""
    if not call.name.startswith("MCP:") or call.name in policy.tools:
        return call
    tool = call.name.removeprefix("MCP:")
    for rule in (*policy.deny, *policy.tools, *(policy.allow or ())):
        prefix, _, pattern = rule.rpartition("__")
        if rule.startswith("mcp__") and fnmatchcase(tool, pattern):
            return replace(call, name=f"{prefix}__{tool}")
    return call


def as_the_hook_sees(messages: list[Events], host: Host) -> Iterator[Events]:
    """The calls and results of a host's own log, as they would have been checked and stored."""
    calls: dict[str | None, ToolCall] = {}

    def convert(event: Event) -> Event:
        if isinstance(event, ToolCall):
            calls[event.id] = event = translate(host, event, strict=False)
        elif isinstance(event, Result) and event.call_id in calls and not event.failed:
            return replace(event, content=remembered(calls[event.call_id], event.content))
        return event

    return (Events(map(convert, events)) for events in messages)


def remembered(call: ToolCall, result: Any) -> Any:
    """The result to store: what the model read, with no secret."""
    return redact(as_read(call, result))


def as_read(call: ToolCall, result: Any) -> Any:
    """What the model reads of a result, without the host's wrapping."""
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
        result = result_content(_unwrapped(result))
    return result


def text_of(value: Any) -> str:
    return "\n".join(_strings(value))


def _unwrapped(result: Any) -> Any:
    """Gemini CLI puts a server's text between tags, which would make a record read as prose."""
    if (
        isinstance(result, list)
        and len(result) == 1
        and isinstance(result[0], dict)
        and result[0].keys() == {"text"}
    ):
        result = result[0]["text"]
    return found[1] if isinstance(result, str) and (found := _WRAPPED.fullmatch(result)) else result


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
