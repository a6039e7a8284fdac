"""Enters the handler of an admitted call, and of no other."""

from collections.abc import Callable, Mapping
from inspect import isawaitable, iscoroutinefunction
from types import CoroutineType
from typing import Any, TypeVar

from agentguard.actions.arguments import parse_arguments
from agentguard.actuation.decision import Stop
from agentguard.actuation.entry import ALLOW, Entry
from agentguard.actuation.gate import UNFINISHED, Gate, describe
from agentguard.types import Outcome, Status, Verdict

EXECUTED, FAILED = Status.EXECUTED, Status.FAILED
T = TypeVar("T")
Handler = Callable[..., Any]
Handlers = Handler | Mapping[str, Handler]
"""One handler, or one for each tool's name."""


def choose(verdict: Verdict, handlers: Handlers) -> tuple[Verdict, Any]:
    """A call with no handler is blocked before it can spend an approval or a budget."""
    name = verdict.call.name
    if callable(handlers):
        return verdict, handlers
    handler = handlers.get(name) if isinstance(handlers, Mapping) and isinstance(name, str) else None
    return (verdict, handler) if callable(handler) else (no_handler(verdict), None)


def no_handler(verdict: Verdict) -> Verdict:
    return Stop("no_handler", "The application has no handler for this tool.").block(verdict)


def execute(gate: Gate, entry: Entry, handler: Handler) -> Outcome:
    if entry.verdict.decision is not ALLOW:
        return _refused(entry.verdict)
    try:
        result = handler(**_arguments(entry))
        if type(result) is CoroutineType:
            result.close()
            raise TypeError("The handler is async, so it needs `arun` or `aredeem`.")
    except Exception as error:
        return Outcome(FAILED, entry.verdict, gate.finish(entry, FAILED, describe(error)), error)
    except BaseException:
        gate.finish(entry, Status.INTERRUPTED, None)
        raise
    return Outcome(EXECUTED, entry.verdict, gate.finish(entry, EXECUTED, result))


async def aexecute(gate: Gate, entry: Entry, handler: Handler) -> Outcome:
    """A handler that is not async runs in a thread."""
    if entry.verdict.decision is not ALLOW:
        return _refused(entry.verdict)
    status, raised = EXECUTED, None
    try:
        arguments = _arguments(entry)
        if iscoroutinefunction(handler):
            result = handler(**arguments)
        else:
            result = await off_loop(lambda: handler(**arguments))
        if isawaitable(result):
            result = await result
    except Exception as error:
        status, result, raised = FAILED, describe(error), error
    except BaseException:
        gate.finish(entry, Status.INTERRUPTED, None)
        raise
    return Outcome(status, entry.verdict, await off_loop(gate.finish, entry, status, result), raised)


async def off_loop(step: Callable[..., T], *arguments: Any) -> T:
    import asyncio

    def guarded() -> T:
        try:
            return step(*arguments)
        except StopIteration as error:  # a future cannot hold one, and would never finish
            raise RuntimeError("The handler raised StopIteration.") from error

    return await asyncio.to_thread(guarded)


def _arguments(entry: Entry) -> dict[str, Any]:
    """The handler's own copy, so that the verdict still shows what was checked. `**` copies the top level."""
    arguments: dict[str, Any] = entry.verdict.call.arguments
    for value in arguments.values():
        if type(value) is list or type(value) is dict:
            return parse_arguments(arguments)
    return arguments


def _refused(verdict: Verdict) -> Outcome:
    unfinished = any(finding.code == UNFINISHED for finding in verdict.findings)
    return Outcome(Status.INTERRUPTED if unfinished else Status.NOT_EXECUTED, verdict)
