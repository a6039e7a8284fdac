"""An OpenTelemetry span for each decision, under the caller's current one. It holds no raw value."""

import sys
from functools import lru_cache
from typing import TYPE_CHECKING

from agentguard.actions.understand import MAX_NAME
from agentguard.actuation.attempt import Attempt, complain, name_of
from agentguard.types import Verdict, printable

if TYPE_CHECKING:
    from opentelemetry.trace import Tracer, TracerProvider

OPERATION = "run_guardrail"
_API = "opentelemetry.trace"
_FAILURES = ("layer_error", "store_error", "enforcement_error", "deadline")


def emit(attempt: Attempt, verdict: Verdict, step: str) -> None:
    """Whoever sets a provider has imported the API, so a process without one never loads it here."""
    if (api := sys.modules.get(_API)) is None:
        return
    try:
        if type(provider := api.get_tracer_provider()) is api.ProxyTracerProvider:
            return
        tool = _name(verdict.call.name)
        span = _tracer(provider).start_span(
            f"{OPERATION} {tool}" if tool else OPERATION,
            attributes=_attributes(attempt, verdict, step),
            start_time=attempt.began or None,
        )
        if failure := next((f.code for f in verdict.findings if f.code in _FAILURES), None):
            span.set_attribute("error.type", failure)
            span.set_status(api.StatusCode.ERROR)
        span.end()
    except Exception as error:
        complain("A decision was not traced.", error)


@lru_cache(1)
def _tracer(provider: "TracerProvider") -> "Tracer":
    return provider.get_tracer("agentguard")


def _attributes(attempt: Attempt, verdict: Verdict, step: str) -> dict[str, str | float | list[str]]:
    context = attempt.context
    found: dict[str, str | float | list[str] | None] = {
        "gen_ai.operation.name": OPERATION,
        "gen_ai.tool.name": _name(verdict.call.name),
        "gen_ai.tool.call.id": _name(verdict.call.id),
        "gen_ai.conversation.id": _name(name_of(attempt.conversation)),
        "gen_ai.agent.name": _name(context.agent),
        "user.id": _name(context.user),
        "agentguard.tenant": _name(context.tenant),
        "agentguard.step": step,
        "agentguard.decision": verdict.decision.value,
        "agentguard.would": verdict.would and verdict.would.value,
        "agentguard.findings": [*{printable(f.code): None for f in verdict.findings}] or None,
        "agentguard.layers": list(verdict.layers) or None,
        "agentguard.intent_score": verdict.intent_score,
        "agentguard.approval": attempt.approval,
        "agentguard.record": attempt.number,
    }
    return {name: value for name, value in found.items() if value is not None}


def _name(given: object) -> str | None:
    """A model writes names and ids, so one that is long or unprintable is left out."""
    text = str(given) if isinstance(given, str | int) else ""
    return text if 0 < len(text) <= MAX_NAME and text.isprintable() else None
