"""Calls whose input or output a host keeps from the hook. They are held, as nothing can be checked later."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from agentguard.integrations.hooks.hosts import Host
from agentguard.integrations.hooks.tools import KINDS
from agentguard.types import Action, Context, Finding
from agentguard.types.steps import Step

_FILTERS = frozenset("awk cut echo egrep grep head jq printf rg sed sort tail tr true uniq wc".split())
"""These end at once, and fail only when they print nothing."""
_TYPED = (
    "This opens a program that reads commands, and the host does not show AgentGuard what is typed into it."
)
_PRINTED = "This would print a secret, and the host would not let AgentGuard redact it."


@dataclass(frozen=True)
class BlindSpotRule:
    host: Host
    redacting: bool

    def __call__(self, action: Action, context: Context) -> Finding | None:
        for step in action.steps:
            if step.interactive and self.host.hides_typing:
                return _hold("unchecked_input", f"{_TYPED} Pass the commands as arguments instead.", step)
            if step.shows_secret and self.redacting:
                in_parts = action.arguments.get("-o")  # a search that prints a value without its name
                if not self.host.replaces_output or KINDS.get(action.tool) == "watch" or in_parts:
                    return _hold("unredacted_output", _PRINTED, step)
                if not self.host.replaces_failures and _goes_on(action.steps, step):
                    return _hold(
                        "unredacted_output", f"{_PRINTED} Run that part as a command of its own.", step
                    )
        return None


def _goes_on(steps: Sequence[Step], printing: Step) -> bool:
    """Whether something that may fail, or last, runs after the secret is printed."""
    commands = [step.command for step in steps]
    later = set(commands[commands.index(printing.command) :]) - {(), printing.command}
    return any(os.path.basename(command[0]) not in _FILTERS for command in later)


def _hold(code: str, reason: str, step: Step) -> Finding:
    return Finding("policy", code, reason, value=shlex.join(step.command) or step.subject or None)
