"""AgentGuard as LangChain middleware, and as a LangGraph ToolNode."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

from agentguard.errors import MissingExtra

try:
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
    from langchain_core.messages import ToolMessage
    from langgraph.config import get_config
    from langgraph.errors import GraphBubbleUp, GraphInterrupt
    from langgraph.func import task
    from langgraph.prebuilt import ToolNode
except ImportError as error:
    raise MissingExtra("langchain") from error

from agentguard.firewall import Firewall
from agentguard.integrations.framework import Boundary, Guard
from agentguard.integrations.framework.langchain_answers import Answer, ask, can_ask, was_answered
from agentguard.integrations.framework.langchain_messages import (
    answer_every_call,
    define,
    messages_of,
    read,
    show,
)
from agentguard.integrations.framework.transcript import Transcript
from agentguard.types import Context, Decision, ToolCall, Verdict

__all__ = ["AgentGuardMiddleware", "GuardedToolNode"]
_TASK = "guarded_call"


class AgentGuardMiddleware(AgentMiddleware[Any, Any]):
    """List it last, so that no other middleware can change a call after its check.

    `context` makes a call's `Context` from its `ToolCallRequest`. `ask=False` refuses a held call in place
    of interrupting. `delegated` says that a model, not a user, writes this agent's input.
    """

    def __init__(
        self,
        firewall: Firewall | None = None,
        *,
        context: Callable[[ToolCallRequest], Context] | None = None,
        ask: bool = True,
        delegated: bool = False,
        messages_key: str = "messages",
        system_prompt: str | None = None,
    ) -> None:
        self._guard = Guard(firewall, context, delegated)
        self._ask, self._key, self._system = ask, messages_key, system_prompt

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return handler(self._before_model(request))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        return await handler(await asyncio.to_thread(self._before_model, request))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        boundary, call = self._open(request)
        verdict = None if was_answered(call) else boundary.admit(call)
        if verdict is None or boundary.asks(verdict, self._ask and can_ask()):
            answer = ask(call, verdict)
            if answer.type == "reject":
                return _rejection(boundary, call, answer)
            verdict = boundary.admit(_edited(call, answer), approved=True)
        if verdict.decision is not Decision.ALLOW:
            return _error(call, verdict.message)
        try:
            with boundary.running():
                output = handler(_checked(request, verdict))
        except GraphBubbleUp:
            raise
        except Exception as error:
            boundary.observe_error(verdict.call, error)
            raise
        return show(boundary, verdict.call, output, messages_of(request.state, self._key), self._key)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        boundary, call = await asyncio.to_thread(self._open, request)
        verdict = None if was_answered(call) else await boundary.aadmit(call)
        if verdict is None or boundary.asks(verdict, self._ask and can_ask()):
            answer = ask(call, verdict)
            if answer.type == "reject":
                return await asyncio.to_thread(_rejection, boundary, call, answer)
            verdict = await boundary.aadmit(_edited(call, answer), approved=True)
        if verdict.decision is not Decision.ALLOW:
            return _error(call, verdict.message)
        try:
            with boundary.running():
                output = await handler(_checked(request, verdict))
        except GraphBubbleUp:
            raise
        except Exception as error:
            await asyncio.to_thread(boundary.observe_error, verdict.call, error)
            raise
        history = messages_of(request.state, self._key)
        return await asyncio.to_thread(show, boundary, verdict.call, output, history, self._key)

    def _before_model(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        """Only here is the system prompt in view, and each turn before anything can trim it."""
        local = [tool for tool in request.tools if not isinstance(tool, dict)]  # a dict runs at the provider
        firewall, history = self._guard.for_tools(local, define), messages_of(request.state, self._key)
        transcript = self._transcript(request.runtime)
        transcript.follow(firewall, history, read, request.system_prompt)
        if not transcript.has_unanswered_calls:
            return request
        return request.override(messages=answer_every_call(request.messages))

    def _open(self, request: ToolCallRequest) -> tuple[Boundary, ToolCall]:
        firewall = self._guard.for_tools(_tools(request), define)
        transcript, history = self._transcript(request.runtime), messages_of(request.state, self._key)
        conversation = transcript.follow(firewall, history, read, self._system)
        boundary = Boundary(firewall, transcript, conversation, self._guard.context(request))
        asked = request.tool_call  # `request.tool` is what runs, whatever name an override gave the call
        return boundary, ToolCall(
            request.tool.name if request.tool else asked["name"], asked["args"], asked["id"]
        )

    def _transcript(self, runtime: Any) -> Transcript:
        settings = get_config()["configurable"]
        thread = settings.get("thread_id")
        # Each run makes its own stream writer, which its nodes share.
        name = self._guard.name_run(runtime.stream_writer) if thread is None else str(thread)
        nodes = [part.partition(":")[0] for part in settings.get("checkpoint_ns", "").split("|")]
        return self._guard.transcript(name, "tools" in nodes[: -2 if nodes[-1] == _TASK else -1])


class GuardedToolNode(ToolNode):
    """A ToolNode behind the firewall. A graph keeps no system prompt, so give yours as `system_prompt`.

    A plain ToolNode runs its whole batch again on resume. Here each call of a batch is a LangGraph task,
    with its own interrupt, and with a result that the checkpointer keeps.
    """

    def __init__(
        self,
        tools: Sequence[Any],
        firewall: Firewall | None = None,
        *,
        context: Callable[[ToolCallRequest], Context] | None = None,
        ask: bool = True,
        delegated: bool = False,
        messages_key: str = "messages",
        system_prompt: str | None = None,
        **options: Any,
    ) -> None:
        guard = AgentGuardMiddleware(
            firewall,
            context=context,
            ask=ask,
            delegated=delegated,
            messages_key=messages_key,
            system_prompt=system_prompt,
        )
        super().__init__(
            tools,
            messages_key=messages_key,
            wrap_tool_call=guard.wrap_tool_call,
            awrap_tool_call=guard.awrap_tool_call,
            **options,
        )

    def _run_one(self, call: Any, input_type: Any, tool_runtime: Any) -> Any:
        """A task is known by its place in line, so tasks start in `_combine_tool_outputs`, not in a pool."""
        run = partial(super()._run_one, call, input_type)
        if not self._needs_task(tool_runtime):
            return run(tool_runtime)

        def guarded_call() -> Any:
            return run(replace(tool_runtime, config=get_config()))

        return task(guarded_call)

    def _combine_tool_outputs(self, outputs: list[Any], input_type: Any) -> Any:
        if any(map(callable, outputs)):
            futures = [start() for start in outputs]
            outputs = [future.exception() or future.result() for future in futures]
        stopped = [output for output in outputs if isinstance(output, BaseException)]
        for error in stopped:
            if not isinstance(error, GraphInterrupt):
                raise error
        if stopped:  # together, or only the first would be shown
            raise GraphInterrupt([one for error in stopped for one in error.args[0]])
        return super()._combine_tool_outputs(outputs, input_type)

    async def _arun_one(self, call: Any, input_type: Any, tool_runtime: Any) -> Any:
        run = partial(super()._arun_one, call, input_type)
        if not self._needs_task(tool_runtime):
            return await run(tool_runtime)

        async def guarded_call() -> Any:
            return await run(replace(tool_runtime, config=get_config()))

        try:
            return await task(guarded_call)()
        except GraphInterrupt as stop:
            return stop

    def _needs_task(self, runtime: Any) -> bool:
        replies = (
            m for m in reversed(messages_of(runtime.state, self._messages_key)) if hasattr(m, "tool_calls")
        )
        return can_ask() and len(getattr(next(replies, None), "tool_calls", ())) != 1


def _tools(request: ToolCallRequest) -> Sequence[Any]:
    """With the one that other middleware may have supplied for this call."""
    tools = request.runtime.tools
    return tools if request.tool is None or id(request.tool) in map(id, tools) else [*tools, request.tool]


def _edited(call: ToolCall, answer: Answer) -> ToolCall:
    edit = answer.edited_action if answer.type == "edit" else None
    return call if edit is None else ToolCall(call.name, edit.args, call.id)


def _checked(request: ToolCallRequest, verdict: Verdict) -> ToolCallRequest:
    return request.override(tool_call={**request.tool_call, "args": deepcopy(verdict.call.arguments)})


def _rejection(boundary: Boundary, call: ToolCall, answer: Answer) -> ToolMessage:
    boundary.settle(call.id, refused=True)
    return _error(call, f"AgentGuard did not run this call. A person refused it. {answer.message}".strip())


def _error(call: ToolCall, text: str) -> ToolMessage:
    return ToolMessage(text, tool_call_id=call.id, name=call.name, status="error")
