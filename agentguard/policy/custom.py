"""Rules written in Python. One that raises or returns anything unexpected blocks the call."""

from collections.abc import Awaitable, Callable, Sequence
from copy import deepcopy
from inspect import isawaitable, iscoroutine

from agentguard.types import Action, Context, Finding

Rule = Callable[[Action, Context], Finding | Awaitable[Finding | None] | None]


def hold(reason: str, code: str = "custom_rule") -> Finding:
    """Ask a person. The reason is logged, so keep values out of it."""
    return Finding("policy", code, reason, "hold", needs_person=True)


def deny(reason: str, code: str = "custom_rule") -> Finding:
    return Finding("policy", code, reason, "deny")


def run_rules(rules: Sequence[Rule], action: Action, context: Context) -> list[Finding]:
    findings = []
    for rule in rules:
        try:
            result = rule(deepcopy(action), context)
        except Exception as error:
            result = _broken(rule, f"raised {type(error).__name__}")
        if iscoroutine(result):
            result.close()
            result = _broken(rule, "is async, so it needs `acheck`")
        findings += _findings(rule, result)
    return findings


async def arun_rules(rules: Sequence[Rule], action: Action, context: Context) -> list[Finding]:
    import asyncio

    findings = []
    for rule in rules:
        try:
            # In a thread, so that a slow synchronous rule cannot outlast the deadline.
            result = await asyncio.to_thread(rule, deepcopy(action), context)
            if isawaitable(result):
                result = await result
        except Exception as error:
            result = _broken(rule, f"raised {type(error).__name__}")
        findings += _findings(rule, result)
    return findings


def _findings(rule: Rule, result: object) -> list[Finding]:
    if result is None:
        return []
    if (
        isinstance(result, Finding)
        and result.severity in ("hold", "deny")
        and all(isinstance(text, str) for text in (result.layer, result.code, result.reason))
    ):
        return [result]
    return [_broken(rule, "returned something other than None, hold(...) or deny(...)")]


def _broken(rule: Rule, how: str) -> Finding:
    return deny(f"The rule {getattr(rule, '__name__', type(rule).__name__)} {how}.", "rule_error")
