"""Guards a plain function: each call of it is a tool call."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, iscoroutinefunction, signature
from typing import Any, Protocol

from agentguard.actions.arguments import parse_arguments
from agentguard.actuation.execution import Handler
from agentguard.actuation.gate import describe
from agentguard.errors import AgentGuardError, InputError, Unreadable
from agentguard.types import Outcome, Refused, Status, ToolCall


class Runner(Protocol):
    def run(self, call: ToolCall, handler: Handler, conversation: Any, context: Any) -> Outcome: ...

    async def arun(self, call: ToolCall, handler: Handler, conversation: Any, context: Any) -> Outcome: ...


def guard(runner: Runner, function: Handler, name: str | None, conversation: Any, context: Any) -> Handler:
    tool = name or getattr(function, "__name__", None)
    if not (tool and callable(function)):
        raise InputError("`guard` takes a function. Give a tool's name as `name=`.")
    prepare = _preparer(function, tool)

    @wraps(function)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        return _unwrap(runner.run(*prepare(args, kwargs), _current(conversation), _current(context)))

    @wraps(function)
    async def aguarded(*args: Any, **kwargs: Any) -> Any:
        return _unwrap(await runner.arun(*prepare(args, kwargs), _current(conversation), _current(context)))

    return aguarded if iscoroutinefunction(function) else guarded


def _preparer(function: Handler, tool: str) -> Callable[[Any, Any], tuple[ToolCall, Handler]]:
    """Names every argument for the check, then calls the function with the checked copies."""
    shape = signature(function)
    parameters = list(shape.parameters.values())
    receiver = next((p.name for p in parameters[:1] if p.name in ("self", "cls")), None)
    rest = next((p.name for p in parameters if p.kind is Parameter.VAR_KEYWORD), "")
    defaults = {p.name: p.default for p in parameters if p.default is not p.empty and _is_json(p.default)}

    def prepare(args: Any, kwargs: Any) -> tuple[ToolCall, Handler]:
        bound = shape.bind(*args, **kwargs)
        named = {key: value for key, value in (defaults | bound.arguments).items() if key != receiver}
        extra = named.pop(rest, {})
        if clash := next((key for key in extra if key in named), None):
            raise TypeError(f"{tool}() got two values named {clash!r}")

        def checked(arguments: dict[str, Any]) -> Any:
            bound.apply_defaults()
            bound.arguments.update({key: arguments[key] for key in named})
            if rest:
                bound.arguments[rest] = {key: arguments[key] for key in extra}
            return function(*bound.args, **bound.kwargs)

        async def ahandler(**arguments: Any) -> Any:
            return await checked(arguments)

        handler = ahandler if iscoroutinefunction(function) else lambda **arguments: checked(arguments)
        return ToolCall(tool, named | extra), handler

    return prepare


def _is_json(value: Any) -> bool:
    try:
        parse_arguments({"": value})
    except Unreadable:
        return False
    return True


def _current(source: Any) -> Any:
    return source() if callable(source) else source


def _unwrap(outcome: Outcome) -> Any:
    if outcome.error is not None:
        raise _without_secrets(outcome.error, outcome.result)
    if outcome.status is not Status.EXECUTED:
        raise Refused(outcome.verdict)
    return outcome.result


def _without_secrets(error: Exception, shown: str) -> Exception:
    """Frameworks show a model the text of a tool's exception."""
    if describe(error) != shown:
        error.args = (shown.partition(": ")[2],)
    return error if describe(error) == shown else AgentGuardError(shown)
