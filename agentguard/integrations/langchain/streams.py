"""Keep secrets out of `astream_events` and callbacks, which see a result before any middleware does."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command

from agentguard.firewall import Firewall
from agentguard.integrations.framework.boundary import reword
from agentguard.integrations.langchain.messages import map_messages


def redacting(tool: BaseTool, firewall: Firewall) -> BaseTool:
    """A copy of the tool that redacts its own output, or the tool itself if nobody is listening."""
    callbacks = get_config().get("callbacks")
    if not (
        firewall.redacts and (tool.callbacks or tool.verbose or getattr(callbacks, "handlers", callbacks))
    ):
        return tool

    def clean(output: Any) -> Any:
        if tool.response_format == "content_and_artifact" and isinstance(output, tuple) and output:
            return firewall.redact(output[0]), *output[1:]
        return _clean(output, firewall)

    @wraps(tool._run)
    def run(*args: Any, **kwargs: Any) -> Any:
        with _clean_errors(firewall):
            return clean(tool._run(*args, **kwargs))

    @wraps(tool._arun)
    async def arun(*args: Any, **kwargs: Any) -> Any:
        with _clean_errors(firewall):
            return clean(await tool._arun(*args, **kwargs))

    twin = tool.model_copy()
    vars(twin).update(_run=run, _arun=arun)
    return twin


def _clean(output: Any, firewall: Firewall) -> Any:
    """Redact a plain result, or the messages in a Command, and leave the graph's other state alone."""
    if isinstance(output, list) and any(isinstance(item, Command | BaseMessage) for item in output):
        return [_clean(item, firewall) for item in output]
    if isinstance(output, ToolMessage):
        return output.model_copy(update={"content": firewall.redact(output.content)})
    if not isinstance(output, Command):
        return firewall.redact(output)
    return map_messages(output, lambda m: _clean(m, firewall) if m.type == "tool" else m, "messages")


@contextmanager
def _clean_errors(firewall: Firewall) -> Iterator[None]:
    try:
        yield
    except GraphBubbleUp:
        raise
    except Exception as error:
        reword(error, firewall.redact(str(error)))
        raise
