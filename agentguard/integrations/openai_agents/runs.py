"""Which conversation an Agents SDK run belongs to, and what was decided for its calls.

The SDK shows the history to `on_llm_start` alone, gives a resumed run a new context, and asks about one
call in three places: `needs_approval`, the input guardrails, and the tool itself.
"""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from agents import Agent, RunContextWrapper, ShellTool
from agents.tool_context import ToolContext

from agentguard.conversation.formats import read_message
from agentguard.conversation.transcript import Transcript
from agentguard.firewall import Firewall
from agentguard.integrations.framework.boundary import Boundary
from agentguard.integrations.framework.guard import Cache, Guard
from agentguard.types import Verdict

Run = RunContextWrapper[Any]
_MOST = 1 << 16
_MOST_ALIKE = 1024


@dataclass(repr=False)
class CallProgress:
    """How far one call has come."""

    verdict: Verdict | None = None
    """From `admit`, and not acted on yet."""
    question: Verdict | None = None
    """What a person is being asked about."""


class Runs:
    def __init__(self, guard: Guard, conversation: Callable[[Run], str] | None, ask: bool) -> None:
        self.guard, self.ask, self._conversation = guard, ask, conversation
        self.shells: Cache[ShellTool] = Cache(1024)
        self._progress: Cache[CallProgress] = Cache(_MOST)
        self._nested: Cache[set[int]] = Cache(_MOST)
        """By conversation: the agents that another agent runs as tools."""
        self._paused: Cache[dict[str, list[Any]]] = Cache(_MOST // 16)
        """By call id: the conversation and the input of each run that stopped there."""

    def follow(
        self, run: Run, agent: Agent[Any], firewall: Firewall, system: str | None, items: list[Any]
    ) -> None:
        answers = takewhile(lambda item: "role" not in item, reversed(items))
        name = self._name(run, (item.get("call_id") for item in answers))
        nested = self._nested.get(name, set)
        (nested.add if isinstance(run, ToolContext) else nested.discard)(id(agent))
        self._transcript(name, agent).follow(firewall.tools, items, read_message, system, partial=True)

    async def open(self, run: Run, agent: Agent[Any], firewall: Firewall, call_id: str | None) -> Boundary:
        transcript = self._transcript(self._name(run, [call_id]), agent)
        conversation = transcript.conversation or await asyncio.to_thread(  # resumed in another process
            transcript.follow, firewall.tools, run.turn_input, read_message
        )
        return Boundary(firewall, transcript, conversation, self.guard.context(run))

    def progress(self, run: Run, agent: Agent[Any], call_id: str | None) -> CallProgress:
        return self._progress.get((self._name(run, [call_id]), agent.name, call_id), CallProgress)

    def pause(self, run: Run, call_id: str | None) -> None:
        paused = self._paused.get(call_id, dict)
        paused[self._name(run, [call_id])] = run.turn_input
        if len(paused) > _MOST_ALIKE:  # some models give every first call one id
            paused.pop(next(iter(paused)), None)

    def _name(self, run: Run, call_ids: Iterable[str | None]) -> str:
        if self._conversation is not None:
            return str(self._conversation(run))
        return self.guard.name_run(run.usage, lambda: self._resumed(run, call_ids))

    def _resumed(self, run: Run, call_ids: Iterable[str | None]) -> str | None:
        """Two runs that cannot be told apart both start afresh, and neither gets the other's history."""
        for call_id in call_ids:
            paused = self._paused.get(call_id, dict)
            names = [name for name, opening in list(paused.items()) if opening == run.turn_input]
            if len(names) == 1:
                return names[0]
        return None

    def _transcript(self, name: str, agent: Agent[Any]) -> Transcript:
        return self.guard.transcript(name, id(agent) in self._nested.get(name, set))
