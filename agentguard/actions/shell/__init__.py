"""What a shell command would do."""

from agentguard.actions.workspace import Workspace
from agentguard.types import Effect, Reading, Step


def read_command(command: str | list[str], dialect: str, workspace: Workspace) -> Reading:
    return Reading(frozenset({Effect.EXECUTE}), steps=(Step(Effect.EXECUTE),), consequential=True)
