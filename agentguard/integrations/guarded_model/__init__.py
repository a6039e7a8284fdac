"""A local model that writes its turns under the firewall, and is steered from held calls to safe ones."""

from agentguard.intent import needs_extra

with needs_extra():
    from agentguard.integrations.guarded_model.model import GuardedModel
    from agentguard.integrations.guarded_model.turn import GuardedTurn

__all__ = ["GuardedModel", "GuardedTurn"]
