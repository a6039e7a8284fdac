"""What the agent frameworks share: following a host's history, and carrying its answers to `admit`."""

from agentguard.integrations.framework.boundary import Boundary
from agentguard.integrations.framework.guard import Guard

__all__ = ["Boundary", "Guard"]
