"""The built-in rules for shells and local file tools."""

from collections.abc import Sequence

from agentguard.actions.workspace import Workspace
from agentguard.types import Effect, Finding, Step


def judge_steps(
    steps: Sequence[Step], workspace: Workspace, *, allow: Sequence[str] = (), deny: Sequence[str] = ()
) -> list[Finding]:
    if all(step.effect in (Effect.READ, Effect.WRITE) for step in steps):
        return []
    return [Finding("policy", "unreadable_command", "What this command would do cannot be determined.")]
