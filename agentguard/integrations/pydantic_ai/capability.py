"""A capability that takes each of an agent's tool calls through the gate."""

import asyncio
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from typing import Any

from pydantic_ai import RunContext, ToolDefinition
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ModelRetry, ToolFailed
from pydantic_ai.messages import ModelResponse, ToolCallPart, ToolReturn
from pydantic_ai.output import OutputContext
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset

from agentguard.firewall import Firewall
from agentguard.integrations.framework import Boundary, Guard
from agentguard.integrations.pydantic_ai.answers import note_question, read_answer
from agentguard.integrations.pydantic_ai.messages import read, spell_arguments
from agentguard.types import Context, Decision, ToolCall

_ASKS = "agentguard_requires_approval"


@dataclass
class AgentGuard(AbstractCapability[Any]):
    """`context` makes a call's `Context` from its `RunContext`. `ask=False` refuses a held call in place of
    deferring it. `delegated` says that a model, not a user, writes this agent's prompt.
    """

    firewall: Firewall | None = None
    _: KW_ONLY
    context: Callable[[RunContext[Any]], Context] | None = None
    ask: bool = True
    delegated: bool = False
    _guard: Guard = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        self._guard = Guard(self.firewall, self.context, self.delegated)

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        """A toolset is nearer the tool than any hook, so nothing can change a call after its check."""
        return _GuardedToolset(toolset, self._guard, self.ask)

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: Any, response: ModelResponse
    ) -> ModelResponse:
        """Every turn is followed, before anything can trim it."""
        await asyncio.to_thread(_open, self._guard, ctx, None)
        return response

    async def after_tool_validate(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any
    ) -> Any:
        """An external tool's call never reaches a toolset."""
        if tool_def.kind == "external":
            await self._require(ctx, ToolCall(call.tool_name, args, call.tool_call_id), ToolFailed)
        return args

    async def wrap_output_process(
        self, ctx: RunContext[Any], *, output_context: OutputContext, output: Any, handler: Any
    ) -> Any:
        """Nor does the call of an output function."""
        part, name = output_context.tool_call, output_context.function_name
        if part is None or name is None or ctx.partial_output:
            return await handler(output)
        boundary = await self._require(ctx, ToolCall(name, part.args or {}, part.tool_call_id), ModelRetry)
        with boundary.running():
            return await handler(output)

    async def _require(self, ctx: RunContext[Any], call: ToolCall, refusal: type[Exception]) -> Boundary:
        """Where the host cannot ask, a held call is refused, and waits in `firewall.approvals`."""
        boundary = await asyncio.to_thread(_open, self._guard, ctx, self._guard.context(ctx))
        verdict = await boundary.aadmit(call)
        if verdict.decision is not Decision.ALLOW:
            raise refusal(verdict.message)
        return boundary


@dataclass
class _GuardedToolset(WrapperToolset[Any]):
    guard: Guard
    ask: bool

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        return {name: _take_over_approval(tool) for name, tool in (await super().get_tools(ctx)).items()}

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        boundary = await asyncio.to_thread(_open, self.guard, ctx, self.guard.context(ctx))
        rules = boundary.firewall.policy.tools.get(name)
        arguments = spell_arguments(tool_args, tool.tool_def, rules.arguments if rules else ())
        call = ToolCall(name, arguments, ctx.tool_call_id)
        if ctx.tool_call_approved:
            verdict = await boundary.aadmit(call, read_answer(ctx))
            asks = self.ask and verdict.decision is Decision.ESCALATE
        else:
            tool_asks = _ASKS in (tool.tool_def.metadata or ())
            verdict, asks = await boundary.propose(call, ask=self.ask, tool_asks=tool_asks)
        if asks:
            question = await asyncio.to_thread(boundary.ask, verdict)
            if verdict.decision is not Decision.ALLOW:
                note_question(ctx)
            raise ApprovalRequired({"agentguard": verdict.as_dict(), "description": question})
        if verdict.decision is not Decision.ALLOW:
            raise ToolFailed(verdict.message)
        try:
            with boundary.running():
                result = await self.wrapped.call_tool(name, tool_args, ctx, tool)
        except (ApprovalRequired, CallDeferred):
            raise
        except Exception as error:
            await asyncio.to_thread(boundary.observe_error, verdict.call, error)
            raise
        return await asyncio.to_thread(_show, boundary, verdict.call, result)


def _take_over_approval(tool: ToolsetTool[Any]) -> ToolsetTool[Any]:
    """The host would ask about a `requires_approval` tool before any check, and show no findings."""
    if (definition := tool.tool_def).kind != "unapproved":
        return tool
    visibility = "redacted" if definition.ui_visibility == "private" else definition.ui_visibility
    metadata = {**(definition.metadata or {}), _ASKS: True}
    return replace(
        tool, tool_def=replace(definition, kind="function", metadata=metadata, ui_visibility=visibility)
    )


def _name(guard: Guard, ctx: RunContext[Any]) -> str:
    return ctx.conversation_id or guard.name_run(ctx.usage)


def _open(guard: Guard, ctx: RunContext[Any], context: Context | None) -> Boundary:
    firewall = guard.for_tools(ctx.tools.values(), _define)
    transcript = guard.transcript(_name(guard, ctx))
    return Boundary(
        firewall, transcript, transcript.follow(firewall.tools, ctx.messages, partial(read, ctx)), context
    )


def _define(tool: ToolDefinition) -> dict[str, Any]:
    hints = (tool.metadata or {}).get("annotations")  # where MCP's are
    return {"parameters": tool.parameters_json_schema, "annotations": hints}


def _show(boundary: Boundary, call: ToolCall, result: Any) -> Any:
    if not isinstance(result, ToolReturn):
        return boundary.observe(call, result)
    value, content = boundary.observe(call, result.return_value), boundary.firewall.redact(result.content)
    if value is result.return_value and content is result.content:
        return result
    return replace(result, return_value=value, content=content)
