"""Middleware that takes each of a LangChain agent's tool calls through the gate."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from copy import deepcopy
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
from langchain_core.messages import ToolMessage
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp

from agentguard.conversation.transcript import Transcript
from agentguard.firewall import Firewall
from agentguard.integrations.framework import Boundary, Guard
from agentguard.integrations.langchain.answers import ask, can_ask, was_answered
from agentguard.integrations.langchain.messages import (
    answer_every_call,
    define,
    messages_of,
    read,
    show,
)
from agentguard.integrations.langchain.streams import redacting
from agentguard.types import Context, Decision, ToolCall, Verdict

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
        if verdict is None or self._asks(verdict):
            verdict = boundary.admit(*ask(call, boundary.ask(verdict) if verdict is not None else ""))
        if verdict.decision is not Decision.ALLOW:
            return _error(call, verdict.message)
        try:
            with boundary.running():
                output = handler(_checked(request, verdict, boundary.firewall))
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
        if verdict is None or self._asks(verdict):
            question = "" if verdict is None else await asyncio.to_thread(boundary.ask, verdict)
            verdict = await boundary.aadmit(*ask(call, question))
        if verdict.decision is not Decision.ALLOW:
            return _error(call, verdict.message)
        try:
            with boundary.running():
                output = await handler(_checked(request, verdict, boundary.firewall))
        except GraphBubbleUp:
            raise
        except Exception as error:
            await asyncio.to_thread(boundary.observe_error, verdict.call, error)
            raise
        history = messages_of(request.state, self._key)
        return await asyncio.to_thread(show, boundary, verdict.call, output, history, self._key)

    def _asks(self, verdict: Verdict) -> bool:
        """Where nobody can be asked, a held call is refused, and waits in `firewall.approvals`."""
        return verdict.decision is Decision.ESCALATE and self._ask and can_ask()

    def _before_model(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        """Only here is the system prompt in view, and each turn before anything can trim it."""
        local = [tool for tool in request.tools if not isinstance(tool, dict)]  # a dict runs at the provider
        firewall, history = self._guard.for_tools(local, define), messages_of(request.state, self._key)
        transcript = self._transcript(request.runtime)
        transcript.follow(firewall.tools, history, read, request.system_prompt)
        if not transcript.has_unanswered_calls:
            return request
        return request.override(messages=answer_every_call(request.messages))

    def _open(self, request: ToolCallRequest) -> tuple[Boundary, ToolCall]:
        firewall = self._guard.for_tools(_tools(request), define)
        transcript, history = self._transcript(request.runtime), messages_of(request.state, self._key)
        conversation = transcript.follow(firewall.tools, history, read, self._system)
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


def _tools(request: ToolCallRequest) -> Sequence[Any]:
    """With the one that other middleware may have supplied for this call."""
    tools = request.runtime.tools
    return tools if request.tool is None or id(request.tool) in map(id, tools) else [*tools, request.tool]


def _checked(request: ToolCallRequest, verdict: Verdict, firewall: Firewall) -> ToolCallRequest:
    call: Any = {**request.tool_call, "args": deepcopy(verdict.call.arguments)}
    if request.tool is None:
        return request.override(tool_call=call)
    return request.override(tool_call=call, tool=redacting(request.tool, firewall))


def _error(call: ToolCall, text: str) -> ToolMessage:
    return ToolMessage(text, tool_call_id=call.id, name=call.name, status="error")
