"""What can be read from English. It is reached through one function, which only adds holds."""

from agentguard.provenance.check import Check
from agentguard.provenance.english import actions, orders, values
from agentguard.provenance.english.requests import read_requests

_RULES = (
    actions.declined,
    values.ruled_out,
    values.other_amount,
    values.other_environment,
    values.other_time,
    orders.ordered,
    actions.unasked_reply,
    actions.unrequested,
)


def add_holds(check: Check) -> None:
    """Hold a call that goes against the user's words, or that follows someone else's."""
    requests = read_requests(check.index)
    for rule in _RULES:
        if not check.settled:
            rule(check, requests)
