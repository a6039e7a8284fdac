"""Goes once the hook has moved to `firewall.questions`."""

from agentguard.actuation.limits import _amount_of as amount_of  # noqa: F401
