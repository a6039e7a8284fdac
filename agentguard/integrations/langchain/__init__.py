"""AgentGuard as LangChain middleware, and as a LangGraph ToolNode."""

from agentguard.errors import MissingExtra

try:
    import langchain.agents.middleware  # noqa: F401
    import langgraph.prebuilt  # noqa: F401
except ImportError as error:
    raise MissingExtra("langchain") from error

from agentguard.integrations.langchain.middleware import AgentGuardMiddleware
from agentguard.integrations.langchain.tool_node import GuardedToolNode

__all__ = ["AgentGuardMiddleware", "GuardedToolNode"]
