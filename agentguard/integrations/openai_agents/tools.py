"""Guarded copies of an agent's tools."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from agents import (
    Agent,
    ApplyPatchTool,
    ComputerTool,
    CustomTool,
    FunctionTool,
    LocalShellTool,
    ShellCommandRequest,
    ShellTool,
    Tool,
    ToolApprovalItem,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolInputGuardrailData,
)
from agents.tool_context import ToolContext
from agents.util._approvals import (
    evaluate_function_tool_approval,
    evaluate_needs_approval_setting,
)

from agentguard.actions.arguments import parse_arguments
from agentguard.actuation.attempt import canonical
from agentguard.errors import InputError, Unreadable
from agentguard.integrations.openai_agents.runs import Run, Runs
from agentguard.types import Answer, Decision, ToolCall, Verdict

_UNSUPPORTED = (ApplyPatchTool, ComputerTool, CustomTool, LocalShellTool)
_ANY_CALL = "no call has this id"


def refuse_unsupported(tools: Sequence[Tool], excused: Collection[str]) -> None:
    for tool in tools:
        if isinstance(tool, _UNSUPPORTED) and tool.name not in excused:
            raise InputError(
                f"AgentGuard cannot check the {type(tool).__name__} {tool.name!r}. Make it a function tool, "
                f"or pass unsafe_unguarded=[{tool.name!r}] to run it unchecked."
            )


class AgentTools:
    """One agent's tools, for one turn."""

    def __init__(self, runs: Runs, agent: Agent[Any], tools: Sequence[Tool]) -> None:
        self._runs, self._agent = runs, agent
        self._functions = [tool for tool in tools if isinstance(tool, FunctionTool)]
        self.firewall = runs.guard.for_tools(self._functions, _define)

    def guard(self, tool: Tool) -> Tool:
        if isinstance(tool, FunctionTool):
            return self._function(tool)
        if isinstance(tool, ShellTool) and tool.executor:  # on resume the SDK wants the same object again
            return self._runs.shells.get((id(self._agent), id(tool)), lambda: self._shell(tool))
        return tool

    async def forestall(self, run: Run, item: Any) -> None:
        """The SDK would ask a person about blank or broken arguments, and would hide a repeated key."""
        with suppress(Unreadable):
            parse_arguments(item.arguments)
            return
        call = ToolCall(item.name, item.arguments.strip() or {}, item.call_id)
        own = any(tool.needs_approval for tool in self._functions if tool.name == item.name)
        if not await self._needs_person(run, call, own):
            verdict = self._runs.progress(run, self._agent, call.id).verdict
            question = ToolApprovalItem(self._agent, item, tool_namespace=item.namespace)
            if verdict is not None and verdict.decision is not Decision.ALLOW:
                run.reject_tool(question, rejection_message=verdict.message)
            else:
                run.approve_tool(question)

    def _function(self, tool: FunctionTool) -> FunctionTool:
        async def needs_approval(run: Run, arguments: dict[str, Any], call_id: str) -> bool:
            own = tool.needs_approval
            if callable(own):  # the SDK's way, which asks whenever validation would change the arguments
                asked = await evaluate_function_tool_approval(tool, run, json.dumps(arguments), call_id)
                own = asked.outcome != "invoke"
            return await self._needs_person(run, ToolCall(tool.name, arguments, call_id), own)

        async def refuse(data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
            run = data.context
            progress = self._runs.progress(run, self._agent, run.tool_call_id)
            early = progress.question is not None and not run.is_tool_approved(
                tool.qualified_name, run.tool_call_id
            )
            if not early:  # `pre_approval_tool_input_guardrails` brings a call here before its approval too
                call = ToolCall(tool.name, run.tool_arguments.strip() or {}, run.tool_call_id)
                verdict = await self._decide(run, call, tool.qualified_name)
                if verdict.decision is not Decision.ALLOW:
                    return ToolGuardrailFunctionOutput.reject_content(verdict.message, verdict.as_dict())
                progress.verdict = verdict
            return ToolGuardrailFunctionOutput.allow()

        async def invoke(run: ToolContext[Any], arguments: str) -> Any:
            call = ToolCall(tool.name, arguments.strip() or {}, run.tool_call_id)
            return await self._run(run, call, tool, lambda: tool.on_invoke_tool(run, arguments))

        # Not `copy`, which checks the schema again. With an invoker that is not the SDK's own, the SDK
        # also leaves every decision to `needs_approval`, even for a call that omits a default.
        twin = object.__new__(type(tool))
        vars(twin).update(vars(tool))
        twin.needs_approval, twin.on_invoke_tool = needs_approval, invoke
        twin.tool_input_guardrails = [
            *(tool.tool_input_guardrails or ()),
            ToolInputGuardrail(refuse, "agentguard"),
        ]
        return twin

    def _shell(self, tool: ShellTool) -> ShellTool:
        async def needs_approval(run: Run, action: Any, call_id: str) -> bool:
            own = await evaluate_needs_approval_setting(tool.needs_approval, run, action, call_id)
            return await self._needs_person(run, _shell_call(tool.name, action.commands, call_id), own)

        async def execute(request: ShellCommandRequest) -> Any:
            async def handler() -> Any:
                assert tool.executor is not None
                result = tool.executor(request)
                return await result if isinstance(result, Awaitable) else result

            call = _shell_call(tool.name, request.data.action.commands, request.data.call_id)
            return await self._run(request.ctx_wrapper, call, tool, handler)

        return replace(tool, needs_approval=needs_approval, executor=execute)

    async def _needs_person(self, run: Run, call: ToolCall, tool_asks: bool) -> bool:
        boundary = await self._runs.open(run, self._agent, self.firewall, call.id)
        verdict, asks = await boundary.propose(call, ask=self._runs.ask, tool_asks=tool_asks)
        progress = self._runs.progress(run, self._agent, call.id)
        progress.question, progress.verdict = (verdict, None) if asks else (None, verdict)
        if asks:
            await asyncio.to_thread(boundary.ask, verdict)
            self._runs.pause(run, call.id)
        return asks

    async def _decide(self, run: Run, call: ToolCall, name: str) -> Verdict:
        """Uses up the verdict that an earlier step reached for this very call, or else admits it now."""
        progress = self._runs.progress(run, self._agent, call.id)
        verdict, asked, progress.verdict, progress.question = progress.verdict, progress.question, None, None
        if verdict is not None and (verdict.decision is not Decision.ALLOW or _same(verdict.call, call)):
            return verdict
        # "Always approve" was said about other calls, so it answers only a question that this one raised.
        blanket = run.is_tool_approved(name, _ANY_CALL) and asked is None
        boundary = await self._runs.open(run, self._agent, self.firewall, call.id)
        approved = run.is_tool_approved(name, call.id or "") and not blanket
        # The SDK asks only where our `needs_approval` says so, but a question with no findings lifts none.
        vouched = asked is None or asked.decision is not Decision.ALLOW
        answer = Answer(True, how="openai-agents", vouched=vouched) if approved else None
        return await boundary.aadmit(call, answer)

    async def _run(self, run: Run, call: ToolCall, tool: Any, handler: Callable[[], Awaitable[Any]]) -> Any:
        verdict = await self._decide(run, call, getattr(tool, "qualified_name", tool.name))
        if verdict.decision is not Decision.ALLOW:
            return verdict.message
        boundary = await self._runs.open(run, self._agent, self.firewall, call.id)
        try:
            with boundary.running():
                result = await handler()
        except Exception as error:
            await asyncio.to_thread(boundary.observe_error, verdict.call, error)
            raise
        if result is None and sub_agent(tool):  # it stopped at a held call, and comes back here on resume
            self._runs.progress(run, self._agent, call.id).verdict = verdict
            self._runs.pause(run, call.id)
            return None
        return await asyncio.to_thread(boundary.observe, verdict.call, result)


def sub_agent(tool: Tool) -> Agent[Any] | None:
    return getattr(tool, "_agent_instance", None)


def _shell_call(name: str, commands: list[str], call_id: str | None) -> ToolCall:
    """An executor may give each command its own shell, or share one, so both readings are checked."""
    each = {f"step{number}_command": command for number, command in enumerate(commands, 1)}
    return ToolCall(name, {"command": "\n".join(commands), **(each if len(commands) > 1 else {})}, call_id)


def _define(tool: FunctionTool) -> dict[str, Any]:
    hints = tool.mcp_annotations
    return {"parameters": tool.params_json_schema, "annotations": hints and hints.model_dump(by_alias=True)}


def _same(checked: ToolCall, call: ToolCall) -> bool:
    try:
        return checked.name == call.name and canonical(checked.arguments) == canonical(
            parse_arguments(call.arguments)
        )
    except Unreadable:
        return False
