"""AgentGuard for the OpenAI Agents SDK."""

from agentguard.errors import MissingExtra

try:
    import agents._public_agent  # noqa: F401
except ImportError as error:
    raise MissingExtra("openai-agents") from error

from agentguard.integrations.openai_agents.agent import held_verdict, protect

__all__ = ["held_verdict", "protect"]
