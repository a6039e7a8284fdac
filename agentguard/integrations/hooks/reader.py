"""One loaded model for every workspace and every edit of a policy."""

import threading
from functools import lru_cache

from agentguard.conversation.history import History
from agentguard.intent import IntentLayer, load_intent
from agentguard.types import Action, Finding

_loading = threading.Lock()
_load = lru_cache(2)(load_intent)


class SharedReader(IntentLayer):
    """Loads on first use, so that reads and edits never wait for the model."""

    def __init__(self, spec: str) -> None:
        self._spec = spec

    def __getattr__(self, name: str) -> object:
        return getattr(self._loaded(), name)

    def inspect(self, action: Action, history: History) -> tuple[list[Finding], float]:
        return self._loaded().inspect(action, history)

    def _loaded(self) -> IntentLayer:
        with _loading:
            return _load(self._spec)
