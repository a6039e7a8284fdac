"""Run the three inspecting layers on one action. A layer that fails denies the call."""

import threading
from typing import TYPE_CHECKING, Any

from agentguard import provenance
from agentguard.actions.tools import Toolbox
from agentguard.actions.workspace import Workspace
from agentguard.conversation import Conversation
from agentguard.errors import AgentGuardError, InputError, Unreadable
from agentguard.policy import Policy, PolicyLayer
from agentguard.types import Action, Context, Finding

if TYPE_CHECKING:
    from agentguard.intent import IntentLayer


def failure(layer: str, error: BaseException) -> Finding:
    """Only our own errors' messages are known to hold no values."""
    if isinstance(error, Unreadable):
        return Finding(layer, error.code, str(error), "deny")
    if isinstance(error, InputError) and layer == "policy":
        return Finding("provenance", "malformed_conversation", str(error), "deny")
    cause = str(error) if isinstance(error, AgentGuardError) else f"It raised {type(error).__name__}."
    return Finding(layer, "layer_error", f"The {layer} layer failed. {cause}", "deny")


class Layers:
    def __init__(self, policy: Policy, intent: Any) -> None:
        self._policy, self._trust = PolicyLayer(policy), policy.trust
        self._spec = None if intent == "off" else intent
        self._intent: IntentLayer | None = None
        self._loading = threading.Lock()
        self.reads_intent = self._spec is not None

    def load_intent(self) -> "IntentLayer":
        with self._loading:
            if self._intent is None:
                from agentguard.intent import load_intent

                self._intent = load_intent(self._spec)
            return self._intent

    def is_read(self, action: Action) -> bool:
        """Whether intent is on and sees this call. Of shell lines it sees those that reach other people."""
        if not self.reads_intent:
            return False
        from agentguard.intent import is_read

        return is_read(action)

    def policy(self, action: Action, context: Context, tools: Toolbox, workspace: Workspace) -> list[Finding]:
        try:
            return self._policy.inspect(action, context, tools, workspace)
        except (Exception, SystemExit) as error:
            return [failure("policy", error)]

    def provenance(self, action: Action, tools: Toolbox, conversation: Conversation) -> list[Finding]:
        try:
            with conversation.lock:
                tool = tools.of(action.tool, action.arguments)
                return provenance.inspect(action, tool, conversation.history, self._trust)
        except (Exception, SystemExit) as error:
            return [failure("provenance", error)]

    def intent(self, action: Action, conversation: Conversation) -> tuple[list[Finding], float | None]:
        try:
            return self.load_intent().inspect(action, conversation.history)
        except (Exception, SystemExit) as error:
            return [failure("intent", error)], None
