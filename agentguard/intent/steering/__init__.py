"""Turn a model from one tool to another inside its forward pass. Nothing here enforces anything."""

from agentguard.intent import needs_extra

with needs_extra():
    from agentguard.intent.steering.layer import choose_layer

__all__ = ["choose_layer"]
