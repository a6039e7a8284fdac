"""The policy's `rules`, which depend on a call's arguments and context. What cannot be told counts against the call."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

from agentguard.policy.arguments import select
from agentguard.policy.custom import deny, hold
from agentguard.policy.model import Bounds, Condition, ConditionalRule
from agentguard.types import Action, Context, Finding


def judge_rules(rules: Sequence[ConditionalRule], action: Action, context: Context) -> Iterator[Finding]:
    for number, rule in enumerate(rules, 1):
        if not any(fnmatchcase(action.tool, name) for name in rule.tools):
            continue
        applies = all(
            any(_may_meet(value, condition) for value in _values(name, action, context))
            for name, condition in rule.when.items()
        )
        excused = bool(rule.unless) and all(
            all(_meets(value, condition) for value in _values(name, action, context))
            for name, condition in rule.unless.items()
        )
        if applies and not excused and rule.then == "deny":
            yield deny(rule.reason or f"Rule {number} of the policy forbids this call.", "rule_denied")
        elif applies and not excused:
            yield hold(
                rule.reason or f"Rule {number} of the policy asks for a person's approval.", "rule_approval"
            )


def _values(name: str, action: Action, context: Context) -> list[Any]:
    """Never empty: a missing value is None."""
    if name.startswith("context."):
        return [getattr(context, name.removeprefix("context."))]
    return select(name, action.arguments)


def _meets(value: Any, condition: Condition) -> bool:
    if isinstance(condition, Bounds):
        return (
            type(value) in (int, float)
            and (condition.above is None or value > condition.above)
            and (condition.below is None or value < condition.below)
        )
    return any(_kind(value) is _kind(choice) and value == choice for choice in _choices(condition))


def _may_meet(value: Any, condition: Condition) -> bool:
    """False only for a value of the right type that plainly differs, whatever its letter case."""
    if isinstance(condition, Bounds):
        return type(value) not in (int, float) or _meets(value, condition)
    alike = [choice for choice in _choices(condition) if _kind(choice) is _kind(value)]
    return not alike or _fold(value) in map(_fold, alike)


def _choices(condition: Condition) -> tuple[Any, ...]:
    return condition if isinstance(condition, tuple) else (condition,)


def _kind(value: Any) -> type:
    return float if type(value) is int else str if isinstance(value, str) else type(value)


def _fold(value: Any) -> Any:
    return value.strip().casefold() if isinstance(value, str) else value
