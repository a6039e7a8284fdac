"""What the agent frameworks share: finding a run's conversation, and carrying its calls to the gate."""

from agentguard.integrations.framework.boundary import Boundary
from agentguard.integrations.framework.guard import Guard

__all__ = ["Boundary", "Guard"]
