"""AgentGuard as a Pydantic AI capability."""

from agentguard.errors import MissingExtra

try:
    import pydantic_ai.capabilities  # noqa: F401
except ImportError as error:
    raise MissingExtra("pydantic-ai") from error

from agentguard.integrations.pydantic_ai.capability import AgentGuard

__all__ = ["AgentGuard"]
