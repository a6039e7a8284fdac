"""Codex's session logs, as it writes them under `~/.codex/sessions`."""

import os
import re

from msgspec.structs import replace

from agentguard.actions.arguments import parse_arguments
from agentguard.conversation.formats.blocks import TEXT, UNSEEN, Block, as_list, as_object, text_of
from agentguard.conversation.formats.messages import read_message
from agentguard.conversation.formats.sessions import Logged, as_outside_text, read_prompt
from agentguard.errors import InputError, Unreadable
from agentguard.types import Event, Result, ToolCall

_SHELLS = ("exec_command", "shell_command", "shell", "local_shell", "container.exec")
_SET_UP = ("<environment_context>", "<turn_aborted>")
_IDE_REQUEST = "## My request for Codex:"
_HEADER = re.compile(
    r"(?:(?:Chunk ID|Wall time|Process|Exit code|Original token|Total output)[^\n]*\n)+Output:\n"
)
_FAILED = re.compile(r"(?:exited with code|Exit code:) -?[1-9]")


class CodexLog:
    """Reads one log, entry by entry. Shell calls get the name that Codex gives them in a hook."""

    host = "codex"

    def __init__(self) -> None:
        self._cwd: str | None = None
        self._delegated = False

    @staticmethod
    def opens(entry: Block) -> bool:
        return "payload" in entry and entry.get("type") in (
            "session_meta",
            "turn_context",
            "response_item",
            "event_msg",
        )

    def read(self, entry: Block) -> Logged:
        kind, payload = entry.get("type"), as_object(entry.get("payload"), "`payload`")
        if kind == "response_item":
            return self._item(payload)
        if kind == "compacted":
            return Logged([Result(payload.get("message") or UNSEEN, prose=True)], self._cwd)
        if kind == "session_meta":  # another agent writes a sub-agent's prompts
            self._delegated |= "subagent" in f"{payload.get('source')} {payload.get('thread_source')}"
        elif kind != "event_msg" and ("call_id" in payload or "content" in payload):
            raise InputError(f"An entry of type {str(kind)[:60]!a} is not understood.")
        if kind != "event_msg" and isinstance(payload.get("cwd"), str):  # events only repeat the items
            self._cwd = payload["cwd"]
        return Logged([], self._cwd)

    def _item(self, item: Block) -> Logged:
        if item.get("role") in ("developer", "system") or item.get("type") == "ghost_snapshot":
            return Logged([], self._cwd)  # the host's set-up, which no hook sees
        if item.get("role") == "user":
            events = [
                event for block in as_list(item.get("content"), "`content`") for event in _prompt(block)
            ]
            return Logged(as_outside_text(events) if self._delegated else events, self._cwd)
        if item.get("type") == "agent_message":  # from another agent
            return Logged([Result(item.get("content"), prose=True)], self._cwd)
        events = [_output(event) if isinstance(event, Result) else event for event in read_message(item)]
        if not (events and isinstance(call := events[0], ToolCall)):
            return Logged(events, self._cwd)
        if item.get("type") in ("web_search_call", "tool_search_call", "image_generation_call"):
            return Logged(events[1:], self._cwd)
        if (namespace := str(item.get("namespace"))).startswith("mcp__"):
            return Logged([replace(call, name=f"{namespace.rstrip('_')}__{call.name}")], self._cwd)
        return self._shell(call) or Logged(events, self._cwd)

    def _shell(self, call: ToolCall) -> Logged | None:
        if call.name not in (*_SHELLS, "write_stdin"):
            return None
        try:
            arguments = parse_arguments(call.arguments)
        except Unreadable:
            return None
        command = arguments.get("cmd", arguments.get("command", arguments.get("chars")))
        if call.name == "write_stdin" and not re.search(r"\w", str(command or "")):
            return Logged([], self._cwd)  # it only waits for more output, or interrupts
        folder = arguments.get("workdir") or arguments.get("working_directory")
        cwd = os.path.join(self._cwd or "", folder) if isinstance(folder, str) else self._cwd
        return Logged([ToolCall("Bash", {"command": command}, call.id)], cwd)


def _prompt(block: object) -> list[Event]:
    part = as_object(block, "A content block")
    if part.get("type") not in TEXT:
        return as_outside_text(read_message({"role": "user", "content": [part]}))
    text = text_of(part)
    if text.startswith(_SET_UP):
        return []
    if text.startswith("# AGENTS.md instructions"):
        return [Result(text, prose=True)]
    context, _, request = text.rpartition(_IDE_REQUEST) if text.lstrip().startswith("#") else ("", "", text)
    return [*([Result(context, prose=True)] if context else []), *read_prompt(request)]


def _output(result: Result) -> Result:
    if not (isinstance(result.content, str) and (header := _HEADER.match(result.content))):
        return result
    failed = bool(_FAILED.search(header[0]))
    return replace(result, content=result.content[header.end() :], failed=failed, prose=failed)
