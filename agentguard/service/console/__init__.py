"""The web page on which people answer held calls, and the routes behind it."""

from agentguard.service.console.app import create_console, mount, standalone
from agentguard.service.console.sessions import Sessions

__all__ = ["Sessions", "create_console", "mount", "standalone"]
