"""Which words are the user's. A host also submits files, schedules and other agents' messages as prompts."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from agentguard.conversation.formats import UNSEEN, Events
from agentguard.conversation.formats.sessions import read_prompt
from agentguard.evidence import Store
from agentguard.integrations.hooks.events import Event
from agentguard.integrations.hooks.sessions import Session
from agentguard.integrations.hooks.setup import settings
from agentguard.integrations.hooks.tools import KINDS, text_of
from agentguard.secrets import redact
from agentguard.types import Result, ToolCall, Turn

_SCHEDULE_TTL = 90 * 86400
_DISTINCT = 20
"""Characters from which the agent's text is also recognised inside a longer prompt."""
_LARGEST_FILE = 1 << 20
_GEMINI_FILES = "--- Content from referenced files ---"
_SPLIT_ADDRESS = re.compile(r"(?<=\w) @([\w-]+(?:\.[\w-]+)+)")
"""Gemini CLI takes each `@` for the start of a file's name, and puts a space before it."""
_MENTION = re.compile(r'(?<!\S)@(?:"([^"\n]+)"|([^\s#]+))')
_COMMAND = re.compile(r"/([\w-]+(?::[\w-]+)*)(?!\S)")


def read(store: Store, event: Event, session: Session) -> Events:
    """The prompt as the user's turn and the outside text that came with it."""
    if event.delegated or _is_written(store, event.content):
        return Events([Result(event.content, prose=True)])
    typed, _, attached = event.content.partition(_GEMINI_FILES)
    if event.host == "gemini":
        typed = _SPLIT_ADDRESS.sub(lambda at: at[0] if f"from @{at[1]}" in attached else f"@{at[1]}", typed)
    said = [*read_prompt(typed), *([Result(attached, prose=True)] if attached else [])]
    if event.host == "claude-code":  # it expands these after the hook has run
        said += _command(typed, session)
        said += _mentioned("\n".join(part.text for part in said if isinstance(part, Turn)), event.cwd)
    return Events(said)


def read_answers(store: Store, event: Event) -> Events:
    """The agent's question and the user's answer, where a result is that."""
    result = event.content
    if KINDS.get(event.call.name) != "question" or event.kind != "result":
        return Events()
    with suppress(ValueError, TypeError):
        result = json.loads(result.get("llmContent", "") if isinstance(result, dict) else result)
    answer = text_of(result.get("answers")) if isinstance(result, dict) else ""
    if not answer or _is_written(store, answer):
        return Events()
    return Events([Turn("assistant", text_of(_argument(event.call, "questions"))), Turn("user", answer)])


def note_written(store: Store, call: ToolCall) -> None:
    """Keep what the agent writes for later delivery, since any session may get it as if it were typed."""
    names = {"schedule": ("prompt", "message", "objective"), "question": ("answers",)}
    for name in names.get(KINDS.get(call.name, ""), ()):
        if text := _plain(text_of(_argument(call, name))):
            key = f"written/{sha256(text).hexdigest()}"
            store.swap(key, store.get(key), text, _SCHEDULE_TTL if name != "answers" else 86400)


def _is_written(store: Store, prompt: str) -> bool:
    plain = _plain(prompt)
    return any(text == plain or (len(text) >= _DISTINCT and text in plain) for text in store.scan("written/"))


def _plain(text: str) -> bytes:
    return " ".join(redact(text).split()).encode(errors="replace")


def _argument(call: ToolCall, name: str) -> Any:
    return call.arguments.get(name) if isinstance(call.arguments, dict) else None


def _command(typed: str, session: Session) -> Iterator[Turn | Result]:
    """The body of a slash command. One in the project that has changed in this session may be the agent's."""
    if not (command := _COMMAND.match(typed)):
        return
    own, name = settings.locate("claude-code").parent, command[1].replace(":", "/")
    for folder in (own, Path(session.root, ".claude")):
        for path in (folder / "skills" / name / "SKILL.md", folder / "commands" / f"{name}.md"):
            if path.is_file():
                body = _content(path).replace("$ARGUMENTS", typed[command.end() :].strip())
                users = folder == own or path.stat().st_ctime < session.started
                yield Turn("user", body) if users else Result(body, prose=True)
                return


def _mentioned(words: str, cwd: str) -> Iterator[Result]:
    """The files that `@name` attaches."""
    names = (quoted or bare for quoted, bare in _MENTION.findall(words))
    for name in dict.fromkeys(way for full in names for way in (full, full.rstrip(".,;:!?)'\"`"))):
        if os.path.isfile(path := os.path.join(cwd, os.path.expanduser(name))):
            yield Result(_content(Path(path)), prose=True)


def _content(path: Path) -> str:
    with suppress(OSError), path.open("rb") as file:
        data = file.read(_LARGEST_FILE)
        text = data.decode(json.detect_encoding(data), "replace")
        return UNSEEN if "\0" in text else text
    return UNSEEN
