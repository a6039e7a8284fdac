"""Goes once the service and the hook have moved to `Attempt` and `firewall.questions`."""

from typing import Any

from agentguard.actions.workspace import Workspace
from agentguard.actuation.attempt import Attempt


def Entry(verdict: Any, conversation: Any, context: Any, name: Any) -> Attempt:
    return Attempt(verdict, conversation, context, Workspace.find(None), name=name)
