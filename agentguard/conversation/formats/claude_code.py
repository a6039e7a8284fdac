"""Claude Code's session logs, as it writes them under `~/.claude/projects`."""

import re
from typing import Any

from agentguard.conversation.formats.blocks import TEXT, UNSEEN, Block, as_object, text_of
from agentguard.conversation.formats.messages import read_message
from agentguard.conversation.formats.sessions import Logged, as_outside_text, read_prompt
from agentguard.errors import InputError
from agentguard.types import Event, Result, ToolCall, Turn

_COMMAND = re.compile(r"\s*<(?:command-name|command-message|bash-input)>")
_COMMAND_TAG = re.compile(r"</?(?:command-name|command-message|command-args|bash-input)>")
_NOTICE = re.compile(r"\[Request interrupted by user[ a-z]*\]|\[Image[^\]\n]*\]")
_NOT_TYPED = ("isSidechain", "isCompactSummary", "planContent", "sourceToolUseID")
_HOUSEKEEPING = re.compile(
    r"\w+_(?:reminder|listing|delta|mode|exit|usage)|hook_\w+|date|date_change|command_permissions"
    r"|environment|model|session_context|remote_session_change|prompt_snapshot"
)
"""Attachments in which the host describes itself. Any other may carry a file or a program's output."""
_OPENINGS = ("summary", "file-history-snapshot")


class ClaudeCodeLog:
    """Reads one log, entry by entry."""

    host = "claude-code"

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._command: Any = None
        """The entry in which the user last typed a slash command."""
        self._written: set[str] = set()
        """Prompts that the model wrote, which come back later as if typed."""
        self._questions: set[str | None] = set()

    @staticmethod
    def opens(entry: Block) -> bool:
        return "type" in entry and (
            "sessionId" in entry or "parentUuid" in entry or entry["type"] in _OPENINGS
        )

    def read(self, entry: Block) -> Logged:
        cwd = entry.get("cwd")
        return Logged(self._events(entry), cwd if isinstance(cwd, str) else None)

    def _events(self, entry: Block) -> list[Event]:
        kind = entry.get("type")
        if isinstance(uuid := entry.get("uuid"), str):
            if uuid in self._seen:
                return []
            self._seen.add(uuid)
        if kind == "assistant":
            return self._reply(entry)
        if kind == "user":
            return self._prompt(entry)
        if kind == "attachment":
            return self._attachment(as_object(entry.get("attachment"), "`attachment`"))
        data = entry.get("data")
        if kind == "progress" and isinstance(data, dict) and isinstance(data.get("message"), dict):
            return self._events({**data["message"], "isSidechain": True})  # a sub-agent's own entry
        repeats = kind == "api-request-blob"  # a copy of a message as it was sent
        if kind is None or (isinstance(entry.get("message"), dict) and not repeats):
            raise InputError(f"An entry of type {str(kind)[:60]!a} is not understood.")
        return []

    def _reply(self, entry: Block) -> list[Event]:
        events = read_message({**as_object(entry.get("message"), "`message`"), "role": "assistant"})
        for call in events:
            if isinstance(call, ToolCall) and isinstance(call.arguments, dict):
                if isinstance(prompt := call.arguments.get("prompt"), str):
                    self._written.add(prompt.strip())
                if call.name == "AskUserQuestion" and not call.arguments.get("answers"):
                    self._questions.add(call.id)
        return [event for event in events if not (isinstance(event, Turn) and entry.get("isSidechain"))]

    def _prompt(self, entry: Block) -> list[Event]:
        content = as_object(entry.get("message"), "`message`").get("content")
        events: list[Event] = []
        for block in content if isinstance(content, list) else [content]:
            if isinstance(block, dict) and block.get("type") in TEXT:
                block = text_of(block)
            if isinstance(block, str):
                events += self._typed(block, entry)
            else:
                events += as_outside_text(read_message({"role": "user", "content": [block]}))
        return events + self._answers(events, entry.get("toolUseResult"))

    def _typed(self, text: str, entry: Block) -> list[Event]:
        if _NOTICE.fullmatch(text):
            return []
        origin = entry.get("origin")
        relayed = origin and (origin.get("kind") if isinstance(origin, dict) else origin) != "human"
        relayed = relayed or entry.get("promptSource") == "system" or entry.get("turnOrigin") == "scheduled"
        if relayed or any(map(entry.get, _NOT_TYPED)) or text.strip() in self._written:
            return [Result(text, prose=True)]
        if entry.get("isMeta"):  # only the body of the user's own slash command speaks for them
            if self._command is not None and entry.get("parentUuid") == self._command:
                return [Turn("user", text)]
            return [] if text.startswith("<local-command-caveat>") else [Result(text, prose=True)]
        if _COMMAND.match(text):
            self._command, text = entry.get("uuid"), _COMMAND_TAG.sub(" ", text)
        return read_prompt(text)

    def _answers(self, events: list[Event], details: Any) -> list[Event]:
        asked = any(isinstance(event, Result) and event.call_id in self._questions for event in events)
        answers = details.get("answers") if asked and isinstance(details, dict) else None
        return [Turn("user", "\n".join(map(str, answers.values())))] if isinstance(answers, dict) else []

    def _attachment(self, attachment: Block) -> list[Event]:
        kind = str(attachment.get("type"))
        if kind == "queued_command" and attachment.get("commandMode", "prompt") == "prompt":
            return self._prompt({**attachment, "message": {"content": attachment.get("prompt")}})
        if _HOUSEKEEPING.fullmatch(kind) and kind != "hook_additional_context":
            return []
        return [Result("\n".join(_texts(attachment)) or UNSEEN, prose=True)]


def _texts(value: Any) -> list[str]:
    if isinstance(value, dict):
        value = [item for key, item in value.items() if key not in ("type", "base64")]
    if isinstance(value, list):
        return [text for item in value for text in _texts(item)]
    return [value] if isinstance(value, str) else []
