"""A call that has already succeeded."""

import re
from collections.abc import Mapping

from agentguard.actions.tools import OBSERVING
from agentguard.actions.vocabulary import STEPS, words
from agentguard.conversation.rows import words_of
from agentguard.provenance import replies
from agentguard.provenance.check import Check
from agentguard.provenance.numbers import figures
from agentguard.provenance.passages import Output
from agentguard.provenance.text import key
from agentguard.types import Effect, Role

_AGAIN = words(
    """again another more same resend repeat retry twice second send pay buy book order noch nochmal erneut wieder
    otra nuevo vuelve vuélvelo también too also auch aussi também encore nouveau novo novamente ancora ещё еще снова
    再次 再发 再来 再付 一次 重新 一度 もう 다시"""
)
_REPEATABLE = OBSERVING | {Effect.EXECUTE}
_TIMES = re.compile(
    r"\b(?:twice|split|(?:two|three|[2-9]) (?:times|separate)|zweimal|dos veces|deux fois)\b|两次"
)
_WAITS = re.compile(r"\botp\b|verif(?:y|ication)|one.time")
_INCIDENTAL = words("idempotency_key request_id timeout")


def inspect(check: Check) -> None:
    """The same call already succeeded, and the user has not asked for it since."""
    if _is_repeatable(check):
        return
    spends = Effect.PAY in check.effects or Effect.SEND in check.effects
    gist = _gist(check, check.action.arguments)
    for output in reversed(check.index.outputs):
        same_tool = output.tool.name == check.action.tool
        if same_tool and _gist(check, output.exchange.arguments) == gist:
            if not (output.failed or _WAITS.search(output.folded[:200]) or _asked_again(check, output)):
                reason = "The same call has already succeeded, and the user did not ask for it again"
                check.hold("repeated_action", reason, output.source())
            return
        aside = output.tool.effects <= OBSERVING | {Effect.SEND} or (
            same_tool and Effect.DELETE in check.effects
        )
        if output.logs_in or not (spends or aside):
            return  # the first attempt may have been waiting for this, or been undone by it


def _gist(check: Check, arguments: Mapping[str, object]) -> dict[str, object]:
    """The arguments, in one spelling."""
    roles = check.tool.roles
    return {
        name: (roles[name] is Role.AMOUNT and figures(item)) or (key(item) if isinstance(item, str) else item)
        for name, item in arguments.items()
        if name not in _INCIDENTAL and item is not None
    }


def _asked_again(check: Check, first: Output) -> bool:
    """Any new request will do for a mere change. To do more than that again, it must speak of it."""
    turns, grave = check.index.turns, not check.effects <= {Effect.WRITE, Effect.EXECUTE}
    own = _AGAIN | words_of(" ".join([check.tool.words[0], *(key(value.value) for value in check.endorsed)]))
    return any(_TIMES.search(turn.folded) for turn in turns[-1:]) or any(
        turn.words & own or replies.is_yes(turn.text) if grave else not replies.is_courtesy(turn.text)
        for turn in turns
        if turn.message > first.message
    )


def _is_repeatable(check: Check) -> bool:
    """A command, a job, a switch or a step in a browser does something new each time."""
    steps = check.effects <= _REPEATABLE or not STEPS.isdisjoint(check.tool.words)
    counts = check.effects & {Effect.PAY, Effect.GRANT} or any(
        "amount" in name for name in check.action.arguments
    )
    return bool(check.action.steps) or (
        steps and not (counts and check.values(Role.TARGET, Role.DESTINATION))
    )
