"""Protect an agent, its clones and its team, and follow their history."""

import asyncio
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from agents import (
    Agent,
    AgentHooks,
    ModelResponse,
    RunResult,
    RunResultStreaming,
    Tool,
    ToolApprovalItem,
)
from agents._public_agent import get_public_agent

from agentguard.errors import InputError
from agentguard.firewall import Firewall
from agentguard.integrations.framework import Guard
from agentguard.integrations.openai_agents.runs import Run, Runs
from agentguard.integrations.openai_agents.tools import AgentTools, refuse_unsupported, sub_agent
from agentguard.types import Context, Verdict

A = TypeVar("A", bound=Agent[Any])


def protect(
    agent: A,
    firewall: Firewall | None = None,
    *,
    conversation: Callable[[Run], str] | None = None,
    context: Callable[[Run], Context] | None = None,
    ask: bool = True,
    delegated: bool = False,
    unsafe_unguarded: Collection[str] = (),
) -> A:
    """Guard, in place, the agent, its clones, and the agents that it hands off to or runs as tools.

    `conversation` names the conversation that a run belongs to; without it each run is one. `context` makes
    a call's `Context`. `ask=False` refuses a held call in place of interrupting. `delegated` says that a
    model, not a user, writes the agent's input.
    """
    if not isinstance(agent, Agent):
        raise InputError(f"`protect` takes an Agent, not {type(agent).__name__}: protect(agent, firewall).")
    if isinstance(agent, _Protected):
        raise InputError(
            f"The agent {agent.name!r} is protected already. Protect an agent once, or a sub-agent first."
        )
    _protect(agent, Runs(Guard(firewall, context, delegated), conversation, ask), frozenset(unsafe_unguarded))
    return agent


def held_verdict(result: RunResult | RunResultStreaming, interruption: ToolApprovalItem) -> Verdict | None:
    """Why one of `result.interruptions` was held. None if the firewall did not see that call."""
    agent = interruption.agent
    if not isinstance(agent, _Protected):
        return None
    return agent.agentguard_runs.progress(result.context_wrapper, agent, interruption.call_id).question


class _Protected(Agent[Any]):
    """Mixed into an agent's class, because `clone` keeps the class and nothing else of ours."""

    agentguard_runs: Runs
    agentguard_excused: frozenset[str]

    async def get_all_tools(self, run_context: Run) -> list[Tool]:
        """The SDK calls this before each turn, so it meets MCP tools and whatever was added later."""
        found = await super().get_all_tools(run_context)
        refuse_unsupported(found, self.agentguard_excused)
        _protect_team(self)
        agent = get_public_agent(self)  # a sandbox runs a clone, and calls the original's hooks
        tools = AgentTools(self.agentguard_runs, agent, found)
        if not (isinstance(agent.hooks, _Hooks) and agent.hooks.agent is agent):
            agent.hooks = _Hooks(agent, agent.hooks.own if isinstance(agent.hooks, _Hooks) else agent.hooks)
        agent.hooks.tools = tools
        return [tools.guard(tool) for tool in found]


def _protect(agent: Any, runs: Runs, excused: frozenset[str]) -> None:
    if isinstance(agent, Agent) and not isinstance(agent, _Protected):
        refuse_unsupported(agent.tools, excused)
        settings = {"agentguard_runs": runs, "agentguard_excused": excused}
        agent.__class__ = type(type(agent).__name__, (_Protected, type(agent)), settings)
        _protect_team(agent)


def _protect_team(agent: Any) -> None:
    targets = [(ref() if (ref := getattr(one, "_agent_ref", None)) else one) for one in agent.handoffs]
    for other in [*targets, *map(sub_agent, agent.tools)]:
        _protect(other, agent.agentguard_runs, agent.agentguard_excused)


class _Hooks(AgentHooks[Any]):
    """Follows the history, and passes every event on to the agent's own hooks."""

    def __init__(self, agent: _Protected, own: AgentHooks[Any] | None) -> None:
        self.agent, self.own, self._runs = agent, own or AgentHooks[Any](), agent.agentguard_runs
        self.tools = AgentTools(self._runs, agent, ())
        for event in ("on_start", "on_end", "on_tool_start", "on_tool_end"):
            setattr(self, event, getattr(self.own, event))

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "own"), name)

    async def on_handoff(self, context: Run, agent: Agent[Any], source: Agent[Any]) -> None:
        _protect(agent, self._runs, self.agent.agentguard_excused)  # a target that was chosen just now
        await self.own.on_handoff(context, agent, source)

    async def on_llm_start(
        self, context: Run, agent: Agent[Any], system_prompt: str | None, input_items: list[Any]
    ) -> None:
        await asyncio.to_thread(
            self._runs.follow, context, agent, self.tools.firewall, system_prompt, input_items
        )
        await self.own.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: Run, agent: Agent[Any], response: ModelResponse) -> None:
        await self.own.on_llm_end(context, agent, response)
        for item in response.output:
            if item.type == "function_call":
                await self.tools.forestall(context, item)
