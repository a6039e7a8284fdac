"""agentguard webhook: send one made-up held call to the webhook, and say what became of it."""

from agentguard.actuation import webhook
from agentguard.cli import common
from agentguard.errors import AgentGuardError, InputError
from agentguard.firewall import Firewall
from agentguard.policy import hold
from agentguard.types import ToolCall


def main(argv: list[str]) -> int:
    common.parser("webhook").parse_args(argv)
    if (configured := webhook.configured()) is None:
        raise InputError(f"No webhook is set. Put its URL in {webhook.URL}.")
    firewall = Firewall(rules=[lambda *_: hold("This is a test. Nothing waits for an answer.", "test")])
    firewall.listeners.clear()
    firewall.admit(ToolCall("webhook_test"))
    message = configured.message(next(iter(firewall.ledger)), firewall.held.all()[0])
    if failure := configured.receiver.post(message):
        raise AgentGuardError(failure.cause)
    print("The webhook took a test message.")
    return 0
