"""What only a host's own log tells: a session's past, its added folders, and output that reached no hook."""

import json
import os
import re
import time
from contextlib import suppress
from typing import Any, NamedTuple

from agentguard.conversation.formats import Events
from agentguard.conversation.formats.claude_code import ClaudeCodeLog
from agentguard.conversation.formats.codex import CodexLog
from agentguard.errors import InputError
from agentguard.integrations.hooks import tools
from agentguard.integrations.hooks.hosts import HOSTS
from agentguard.secrets import redact
from agentguard.types import Event, Result, ToolCall, Turn

_LOGS: dict[str, type[ClaudeCodeLog | CodexLog]] = {"claude-code": ClaudeCodeLog, "codex": CodexLog}
_PATIENCE = 2.0
"""Seconds to wait for a host to write the log of a session that it has resumed."""
_TELLING = {
    "claude-code": (b'"additionalWorkingDirectories"',),
    "codex": (b'"runtime_workspace_roots"', b"Process running with session ID", b'"isError":true'),
    "gemini": (b"**Workspace Directories:**",),
}
"""Only lines with one of these are parsed on each call."""
_GEMINI_FOLDERS = re.compile(
    r"<session_context>\n(?:[^\n]*\n){0,8}- \*\*Workspace Directories:\*\*\n((?:  - .*\n)+)"
)


class EarlierSession(NamedTuple):
    messages: list[Events]
    parent: str | None
    """The session that this one forked from, where the log does not repeat it."""


class TranscriptNews(NamedTuple):
    end: int
    folders: tuple[str, ...] | None
    results: list[Result]


def past(host: str, path: str, first_words: str, *, expected: bool) -> EarlierSession | None:
    """All that came before the first words that the hook heard. None if there is no log to read."""
    if host not in _LOGS or not path:
        return None
    deadline = time.monotonic() + _PATIENCE * expected
    while True:
        entries = [entry for line in _whole_lines(path, 0).splitlines() if (entry := _parse(line))]
        log = _LOGS[host]()
        messages = [Events(events) for entry in entries if (events := _events(log, entry))]
        heard = [n for n, message in enumerate(messages) if any(_says(e, first_words) for e in message)]
        if heard or time.monotonic() >= deadline:
            break
        time.sleep(0.05)
    parent = _dig(entries, 0, "payload", "forked_from_id")
    if not (messages or parent):
        return None
    before = list(tools.as_the_hook_sees(messages[: heard[-1]] if heard else messages, HOSTS[host]))
    answered = {event.call_id for message in before for event in message if isinstance(event, Result)}
    kept = (
        Events(e for e in message if not isinstance(e, ToolCall) or e.id in answered) for message in before
    )
    return EarlierSession([message for message in kept if message], parent)


def news(host: str, path: str, start: int) -> TranscriptNews:
    """From the lines after byte `start`. Codex reports no MCP error to a hook, nor a command that still runs."""
    data = _whole_lines(path, start) if host in _TELLING else b""
    marks = [mark for mark in _TELLING.get(host, ()) if mark in data]
    folders, results = None, []
    for line in data.splitlines() if marks else ():
        if any(mark in line for mark in marks) and (entry := _parse(line)):
            folders = found if (found := _folders(entry)) is not None else folders
            running, failed = _dig(entry, "payload", "output"), _dig(entry, "payload", "item", "result")
            if output := tools.text_of(running or failed):
                results.append(Result(output, prose=True))
    return TranscriptNews(start + len(data), folders, results)


def _events(log: ClaudeCodeLog | CodexLog, entry: dict[str, Any]) -> list[Event]:
    try:
        return log.read(entry).events
    except InputError:  # a newer host's entry, which authorises nothing
        return [Result(tools.text_of(entry), prose=True)]


def _folders(entry: dict[str, Any]) -> tuple[str, ...] | None:
    listed = _dig(entry, "attachment", "snapshot", "additionalWorkingDirectories")
    if entry.get("type") == "session_meta":
        listed = _dig(entry, "payload", "runtime_workspace_roots")
    elif entry.get("type") == "user" and (
        found := _GEMINI_FOLDERS.match(str(_dig(entry, "content", 0, "text")))
    ):
        listed = [line.removeprefix("  - ") for line in found[1].splitlines()]
    return tuple(map(str, listed)) if isinstance(listed, list) else None


def _says(event: object, words: str) -> bool:
    return isinstance(event, Turn) and event.role == "user" and redact(event.text).split() == words.split()


def _whole_lines(path: str, start: int) -> bytes:
    if not os.path.isfile(path):
        return b""
    with open(path, "rb") as file:
        file.seek(start)
        data = file.read()
    return data[: data.rfind(b"\n") + 1]


def _parse(line: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):  # a host that was killed leaves half a line
        if isinstance(entry := json.loads(line), dict):
            return entry
    return {}


def _dig(value: Any, *keys: str | int) -> Any:
    try:
        for key in keys:
            value = value[key]
    except (LookupError, TypeError):
        return None
    return value
