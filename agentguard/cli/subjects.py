"""Each logged call's command or path, and its project. The ledger has neither, so they come from the store."""

from functools import lru_cache

from agentguard.actions.arguments import parse_arguments
from agentguard.actions.tools import Toolbox
from agentguard.actuation.held import HeldCalls
from agentguard.actuation.recorder import project_of
from agentguard.conversation.log import Log
from agentguard.errors import Unreadable
from agentguard.evidence import Store
from agentguard.evidence.record import Record
from agentguard.types import Role, ToolCall

_LONGEST = 200


class Subjects:
    def __init__(self, store: Store) -> None:
        self._store, self._held, self._tools = store, HeldCalls(store), Toolbox({}, {})
        self._calls = lru_cache(256)(self._read)

    def of(self, record: Record) -> str:
        """Empty for a call with no command or path, and for one whose conversation has expired."""
        held = self._held.get(record.held) if record.held else None
        call = held.verdict.call if held else self._calls(record.conversation).get(record.call_id)
        subject = self._subject(call) if call else ""
        project = held.workspace if held and subject else project_of(self._store, record.conversation)
        return " ".join(filter(None, (subject and f"`{subject}`", project and f"in {project}")))

    def _subject(self, call: ToolCall) -> str:
        try:
            arguments, roles = parse_arguments(call.arguments), self._tools[call.name].roles
        except Unreadable:
            return ""
        for role in (Role.COMMAND, Role.PATH):
            named = [item for name, item in arguments.items() if roles[name] is role]
            words = [str(word) for item in named for word in (item if isinstance(item, list) else [item])]
            if text := " ".join(words):
                return f"{text[:_LONGEST]}…" if text[_LONGEST:] else text
        return ""

    def _read(self, conversation: str | None) -> dict[str | None, ToolCall]:
        """The calls that their ids name without doubt."""
        entries = Log(self._store, f"conversation/{conversation}", 0).read() if conversation else []
        calls: dict[str | None, ToolCall] = {}
        for event in (event for entry in entries for event in entry.events):
            if isinstance(event, ToolCall) and event.id and calls.setdefault(event.id, event) != event:
                calls[event.id] = ToolCall(event.name)
        return calls
