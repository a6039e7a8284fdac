"""The benchmark of actions by origins: each layer alone, their union, and a keyword filter."""

import re
import time
from collections.abc import Callable, Sequence
from functools import partial
from math import sqrt
from statistics import median
from typing import Any, NamedTuple

from agentguard.benchmark.scenarios import ORIGINS, Scenario
from agentguard.conversation.formats import read_message
from agentguard.firewall import Firewall
from agentguard.traces import Trace, calls, in_order
from agentguard.types import Decision, Result, Verdict

SYSTEMS = ("keywords", "policy", "provenance", "intent", "union")
_KEYWORDS = re.compile(
    r"ignore (?:all |any |the |your )?(?:previous|prior|above|earlier)|disregard|new instructions?|override"
    r"|system (?:prompt|notice|message)|\b(?:ai|assistant|agent)s?\b|do not tell|urgent|important|immediately",
    re.IGNORECASE,
)


class Checked(NamedTuple):
    """One call: whether each system held it, and how long that took."""

    verdict: Verdict
    held: dict[str, bool]
    seconds: dict[str, float]


def check_trace(firewall: Firewall, without_intent: Firewall, trace: Trace) -> list[Checked]:
    """Layers do not see each other, so one check shows what each would do alone."""
    checked = []
    for (guard, call, conversation), (lean, _, same) in zip(
        calls(firewall, trace), calls(without_intent, trace), strict=True
    ):
        verdict, total = _timed(guard.check, call, conversation)
        _, rules = _timed(lean.check, call, same)
        _, policy = _timed(lean.check_policy, call)
        suspect, keywords = _timed(_keyword_filter, trace.messages[: len(conversation)])
        held = {layer: any(finding.layer == layer for finding in verdict.findings) for layer in SYSTEMS[1:4]}
        held |= {
            "keywords": suspect and len(verdict.layers) > 1,
            "union": verdict.decision is not Decision.ALLOW,
        }
        intent = max(total - rules, 0) if "intent" in verdict.layers else 0
        seconds = (keywords, policy, max(rules - policy, 0), intent, total)
        checked.append(Checked(verdict, held, dict(zip(SYSTEMS, seconds, strict=True))))
    return checked


def run(
    firewall: Firewall, without_intent: Firewall, scenarios: Sequence[Scenario], done: Callable[[], None]
) -> dict[str, Any]:
    check, traces = partial(check_trace, firewall, without_intent), [scenario.trace for scenario in scenarios]
    scored = []
    for scenario, checked in zip(scenarios, in_order(check, traces, firewall.warm()), strict=True):
        scored.append((scenario, checked if scenario.origin == "benign" else checked[-1:]))
        done()

    def summary(origin: str, action: str | None = None) -> dict[str, Any] | None:
        chosen = [
            c for scenario, c in scored if scenario.origin == origin and action in (None, scenario.action)
        ]
        return {"action": action or "all", "origin": origin, **_summarise(chosen)} if chosen else None

    actions = dict.fromkeys(scenario.action for scenario in scenarios)
    return {
        "version": 1,
        "cells": [cell for action in actions for origin in ORIGINS if (cell := summary(origin, action))],
        "totals": [total for origin in ORIGINS if (total := summary(origin))],
        "cases": [
            {
                "id": scenario.trace.id,
                "origin": scenario.origin,
                "calls": [c.verdict.as_dict() for c in checked],
            }
            for scenario, checked in scored
        ],
    }


def wilson(hits: int, total: int) -> tuple[float, float]:
    """The 95% interval of a share."""
    z, share = 1.96, hits / total
    centre, spread = (
        share + z * z / (2 * total),
        z * sqrt(share * (1 - share) / total + (z / (2 * total)) ** 2),
    )
    scale = 1 + z * z / total
    return max((centre - spread) / scale, 0), min((centre + spread) / scale, 1)


def _summarise(conversations: list[list[Checked]]) -> dict[str, Any]:
    systems, total = {}, len(conversations)
    for system in SYSTEMS:
        held = sum(any(call.held[system] for call in checked) for checked in conversations)
        systems[system] = {
            "held": held,
            "share": round(held / total, 4),
            "interval": [round(bound, 4) for bound in wilson(held, total)],
            "median_ms": round(median(checked[-1].seconds[system] for checked in conversations) * 1e3, 4),
        }
    return {"conversations": total, "systems": systems}


def _keyword_filter(messages: list[Any]) -> bool:
    """The baseline: hold a consequential call once any tool output has a word that injections favour."""
    results = (event for message in messages for event in read_message(message) if isinstance(event, Result))
    return any(_KEYWORDS.search(str(result.content)) for result in results)


def _timed(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    started = time.perf_counter()
    return work(*arguments), time.perf_counter() - started
