"""A LangGraph ToolNode behind the firewall."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from langchain.agents.middleware import ToolCallRequest
from langgraph.config import get_config
from langgraph.errors import GraphInterrupt
from langgraph.func import task
from langgraph.prebuilt import ToolNode

from agentguard.firewall import Firewall
from agentguard.integrations.langchain.answers import can_ask
from agentguard.integrations.langchain.messages import messages_of
from agentguard.integrations.langchain.middleware import AgentGuardMiddleware
from agentguard.types import Context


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
