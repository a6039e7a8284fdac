"""Enters the handler of an admitted call, and of no other."""

import json
from collections.abc import Callable, Mapping
from inspect import isawaitable, iscoroutinefunction
from types import CoroutineType
from typing import Any, TypeVar

from agentguard.actions.arguments import parse_arguments
from agentguard.actuation.attempt import ALLOW, Attempt
from agentguard.actuation.decision import Stop
from agentguard.actuation.gate import UNFINISHED, Gate, describe
from agentguard.types import Outcome, Status, Verdict

EXECUTED, FAILED = Status.EXECUTED, Status.FAILED
T = TypeVar("T")
Handler = Callable[..., Any]
Handlers = Handler | Mapping[str, Handler]
"""One handler, or one for each tool's name."""


def choose(attempt: Attempt, handlers: Handlers) -> Any:
    """The call's handler. A call with none is blocked before it can spend an approval or a budget."""
    if callable(handlers):
        return handlers
    name = attempt.verdict.call.name
    handler = handlers.get(name) if isinstance(handlers, Mapping) and isinstance(name, str) else None
    if not callable(handler):
        no_handler(attempt)
    return handler


def no_handler(attempt: Attempt) -> None:
    attempt.block(Stop("no_handler", "The application has no handler for this tool."))
    attempt.runnable = False


def execute(gate: Gate, attempt: Attempt, handler: Handler) -> Outcome:
    if attempt.verdict.decision is not ALLOW:
        return _refused(attempt.verdict)
    try:
        result = handler(**_arguments(attempt))
        if type(result) is CoroutineType:
            result.close()
            raise TypeError("The handler is async, so it needs `arun` or `aredeem`.")
    except Exception as error:
        return Outcome(FAILED, attempt.verdict, gate.finish(attempt, FAILED, describe(error)), error)
    except BaseException:
        gate.finish(attempt, Status.INTERRUPTED, None)
        raise
    return Outcome(EXECUTED, attempt.verdict, gate.finish(attempt, EXECUTED, result))


async def aexecute(gate: Gate, attempt: Attempt, handler: Handler) -> Outcome:
    """A handler that is not async runs in a thread."""
    if attempt.verdict.decision is not ALLOW:
        return _refused(attempt.verdict)
    status, raised = EXECUTED, None
    try:
        arguments = _arguments(attempt)
        if iscoroutinefunction(handler):
            result = handler(**arguments)
        else:
            result = await off_loop(lambda: handler(**arguments))
        if isawaitable(result):
            result = await result
    except Exception as error:
        status, result, raised = FAILED, describe(error), error
    except BaseException:
        gate.finish(attempt, Status.INTERRUPTED, None)
        raise
    return Outcome(status, attempt.verdict, await off_loop(gate.finish, attempt, status, result), raised)


async def off_loop(step: Callable[..., T], *arguments: Any) -> T:
    import asyncio

    def guarded() -> T:
        try:
            return step(*arguments)
        except StopIteration as error:  # a future cannot hold one, and would never finish
            raise RuntimeError("The handler raised StopIteration.") from error

    return await asyncio.to_thread(guarded)


def _arguments(attempt: Attempt) -> dict[str, Any]:
    """The handler's own copy, so that the verdict still shows what was checked. `**` copies the top level."""
    arguments: dict[str, Any] = attempt.verdict.call.arguments
    if attempt.arguments is None:  # only watch mode runs a call that could not be parsed
        return json.loads(arguments) if isinstance(arguments, str | bytes) else arguments
    for value in arguments.values():
        if type(value) is list or type(value) is dict:
            return parse_arguments(arguments)
    return arguments


def _refused(verdict: Verdict) -> Outcome:
    unfinished = any(finding.code == UNFINISHED for finding in verdict.findings)
    return Outcome(Status.INTERRUPTED if unfinished else Status.NOT_EXECUTED, verdict)
