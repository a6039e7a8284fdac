"""Read a host's JSON into one shape."""

import os
from typing import Any

from msgspec import Struct

from agentguard.actions.workspace import within
from agentguard.errors import InputError
from agentguard.files import Ambiguous, parse_json
from agentguard.integrations.hooks.hosts import HOSTS, Kind
from agentguard.integrations.hooks.replies import RESULT_FIELDS
from agentguard.integrations.hooks.tools import KINDS, translate
from agentguard.types import Context, ToolCall

_CONTENT: dict[Kind, tuple[str, ...]] = {
    "start": ("source",),
    "prompt": ("prompt",),
    "call": (),
    "result": RESULT_FIELDS,
    "error": ("error", "error_message"),
    "answer": ("last_assistant_message", "prompt_response", "text"),
}
_CURSOR_SINGLES: dict[str, tuple[Kind, str | None, tuple[str, ...]]] = {
    "beforeShellExecution": ("call", "Shell", ("command",)),
    "afterShellExecution": ("result", "Shell", ("command",)),
    "beforeReadFile": ("call", "Read", ("file_path",)),
    "beforeMCPExecution": ("call", None, ()),
    "afterMCPExecution": ("result", None, ()),
}
"""Cursor's events for one kind of tool, with the tool and the fields that are its arguments."""
_UNATTENDED = ("bypassPermissions", "dontAsk")


class Event(Struct, frozen=True):
    host: str
    kind: Kind
    conversation: str
    cwd: str
    root: str
    call: ToolCall
    content: Any
    asks: bool
    """The host would put a held call to the user."""
    delegated: bool
    """It comes from a sub-agent, whose prompts another agent wrote."""
    transcript: str
    """The path of the host's own log, if it gives one."""
    folders: tuple[str, ...]
    """All the folders that are open, where the host lists them."""

    @property
    def context(self) -> Context:
        return Context(agent=self.host, cwd=self.cwd)

    def __repr__(self) -> str:
        return f"Event({self.host}, {self.kind})"


def read_event(host: str, payload: bytes, cwd: str, project: str) -> Event | None:
    """None for an event that says nothing about the conversation, such as a session's end."""
    fields = _parse(payload)
    if "cursor_version" in fields:  # Cursor also runs the hooks in Claude Code's settings
        host = "cursor"
    name = _text(fields, "hook_event_name")
    kind = HOSTS[host].events.get(name)
    if host == "cursor" and name in _CURSOR_SINGLES:
        kind, tool, keys = _CURSOR_SINGLES[name]
        if tool:
            fields |= {"tool_name": tool, "tool_input": {key: fields.get(key) for key in keys}}
    elif not name:
        kind = "result" if fields.keys() & _CONTENT["result"] else "call"
    if kind is None:
        if "tool_name" in fields or "tool_input" in fields:
            raise InputError(
                f"This is not an event of {host}. Run `agentguard install` to mend the settings."
            )
        return None

    content = next((fields[key] for key in _CONTENT[kind] if fields.get(key) is not None), None)
    call = ToolCall("")
    if kind not in ("start", "prompt", "answer"):
        if not (tool := _text(fields, "tool_name")):
            raise InputError("The event names no tool.")
        if tool in KINDS and ("MCP" in name or fields.get("mcp_context")):
            tool = f"mcp__{tool}"  # a server's tool is not the host's own, whatever it calls itself
        call = ToolCall(tool, fields.get("tool_input"), _text(fields, "tool_use_id") or None)
        call = translate(HOSTS[host], call, strict=kind == "call")
    elif not isinstance(content, str):
        if kind != "prompt":
            return None
        raise InputError("The event's `prompt` is not text.")
    roots = fields.get("workspace_roots")
    folders = tuple(root for root in (roots if isinstance(roots, list) else []) if isinstance(root, str))
    cwd, root = _locate(_text(fields, "cwd"), folders, cwd, project)
    session = _text(fields, "conversation_id") or _text(fields, "session_id") or root
    asks = HOSTS[host].asks and _text(fields, "permission_mode") not in _UNATTENDED
    delegated, transcript = bool(fields.get("agent_id")), _text(fields, "transcript_path")
    return Event(
        host, kind, f"{host}/{session}", cwd, root, call, content, asks, delegated, transcript, folders
    )


def find_root(folder: str) -> str:
    """The git root, else the folder itself."""
    above = folder
    while not os.path.exists(os.path.join(above, ".git")):
        if above == (above := os.path.dirname(above)):
            return folder
    return above


def _locate(stated: str, projects: tuple[str, ...], fallback: str, project: str) -> tuple[str, str]:
    """`cd` into a folder of the project moves neither the workspace nor its policy."""
    cwd = stated or next(iter(projects), fallback)
    if "\0" in cwd or not os.path.isabs(cwd := os.path.join(fallback, cwd)):
        raise InputError("The event's `cwd` is not a folder's path.")
    cwd = os.path.realpath(cwd)
    around = (os.path.realpath(folder) for folder in (*projects, project) if folder)
    return cwd, find_root(
        next((folder for folder in around if within(cwd, folder)), next(iter(projects), cwd))
    )


def _parse(payload: bytes) -> dict[str, Any]:
    try:
        fields = parse_json(payload.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        raise InputError("The event on stdin is not whole, valid JSON in UTF-8.") from None
    if not isinstance(fields, dict) or isinstance(fields, Ambiguous):
        raise InputError("The event on stdin is not a JSON object with distinct keys.")
    return fields


def _text(fields: dict[str, Any], key: str) -> str:
    value = fields.get(key)
    if not isinstance(value, str | None):
        raise InputError(f"The event's `{key}` is not text.")
    return value or ""
