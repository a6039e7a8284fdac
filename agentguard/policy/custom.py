"""Rules written in Python. One that raises or returns anything unexpected blocks the call."""

from collections.abc import Awaitable, Callable, Sequence
from copy import deepcopy
from inspect import isawaitable, iscoroutine, signature

from agentguard.conversation import Conversation
from agentguard.types import Action, Context, Finding

Rule = Callable[..., Finding | Awaitable[Finding | None] | None]
"""Called with the action and the context, and with the conversation if it has a parameter of that name."""


def hold(reason: str, code: str = "custom_rule") -> Finding:
    """Ask a person. The reason is logged, so keep values out of it."""
    return Finding("policy", code, reason, "hold", needs_person=True)


def deny(reason: str, code: str = "custom_rule") -> Finding:
    return Finding("policy", code, reason, "deny")


def _reads_conversation(rule: Rule) -> bool:
    try:
        return "conversation" in list(signature(rule).parameters)[2:]
    except (TypeError, ValueError):
        return False


class PythonRules:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules = tuple(rules)
        self._reading = [_reads_conversation(rule) for rule in self.rules]
        self.read_conversation = any(self._reading)

    def run(self, action: Action, context: Context, conversation: Conversation) -> list[Finding]:
        findings = []
        for at, rule in enumerate(self.rules):
            result = self._call(at, action, context, conversation)
            if iscoroutine(result):
                result.close()
                result = _broken(rule, "is async, so it needs `acheck`")
            findings += _findings(rule, result)
        return findings

    async def arun(self, action: Action, context: Context, conversation: Conversation) -> list[Finding]:
        import asyncio

        findings = []
        for at, rule in enumerate(self.rules):
            # In a thread, so that a slow synchronous rule cannot outlast the deadline.
            result = await asyncio.to_thread(self._call, at, action, context, conversation)
            try:
                result = await result if isawaitable(result) else result
            except BaseException as error:
                if isinstance(error, KeyboardInterrupt) or ((t := asyncio.current_task()) and t.cancelling()):
                    raise
                result = _broken(rule, f"raised {type(error).__name__}")
            findings += _findings(rule, result)
        return findings

    def _call(self, at: int, action: Action, context: Context, conversation: Conversation) -> object:
        extra = {"conversation": conversation} if self._reading[at] else {}
        try:
            return self.rules[at](deepcopy(action), context, **extra)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            return _broken(self.rules[at], f"raised {type(error).__name__}")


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
