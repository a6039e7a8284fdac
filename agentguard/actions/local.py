"""What touching a local path means."""

import re

from agentguard.actions.workspace import Workspace
from agentguard.types import Effect, Reading, Step

_SENSITIVE = re.compile(
    r"(?:^|/)(?:\.git/(?:hooks|config)|\.husky|\.github/workflows|\.gitlab-ci\.yml|\.claude|\.codex|\.cursor"
    r"|\.gemini|\.mcp\.json|\.(?:bash|zsh)rc|\.(?:bash_|z)?profile)(?:/|$)"
)


def is_sensitive(path: str) -> bool:
    return _SENSITIVE.search(path.replace("\\", "/").lower()) is not None


def read_path(path: str, effect: Effect, workspace: Workspace) -> Reading:
    consequential = effect is not Effect.READ and (effect is not Effect.WRITE or is_sensitive(path))
    return Reading(frozenset({effect}), steps=(Step(effect),), consequential=consequential)
