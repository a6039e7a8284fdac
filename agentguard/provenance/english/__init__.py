"""What can be read from English. It is reached through one function, which only adds holds."""

from agentguard.provenance.check import Check
from agentguard.provenance.english import conflicts, orders
from agentguard.provenance.english.requests import read_requests

_RULES = (
    conflicts.declined,
    conflicts.ruled_out,
    conflicts.corrected,
    conflicts.other_amount,
    conflicts.other_environment,
    conflicts.other_time,
    conflicts.part_for_whole,
    conflicts.not_proposed,
    orders.ordered,
    conflicts.unasked_reply,
    conflicts.unrequested,
)


def add_holds(check: Check) -> None:
    """Hold a call that goes against the user's words, or that follows someone else's."""
    for rule in _RULES:
        if not check.findings:
            rule(check, read_requests(check.index))
