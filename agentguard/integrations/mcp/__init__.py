"""A proxy that puts the firewall in front of MCP servers."""

from agentguard.errors import MissingExtra

try:
    import httptools  # noqa: F401
    import mcp.server.lowlevel  # noqa: F401
    import uvloop  # noqa: F401
except ImportError:
    raise MissingExtra("mcp") from None

from agentguard.integrations.mcp.proxy import Proxy
from agentguard.integrations.mcp.serving import serve_http, serve_stdio
from agentguard.integrations.mcp.targets import Target, read_targets

__all__ = ["Proxy", "Target", "read_targets", "serve_http", "serve_stdio"]
