"""One decided call, whether it comes from a store or from a recording."""

from msgspec import Struct

from agentguard.types import Decision, Verdict

NOT_KEPT = "Its details are no longer kept."
"""The reason of a finding that only the ledger remembers."""


class ReportedCall(Struct, gc=False):
    tool: str
    decision: str
    """What enforcing decided, or would have."""
    place: str
    """Where to find it again."""
    verdict: Verdict | None = None
    """In plain words, for a call that was stopped."""
    state: str | None = None
    time: float | None = None
    watched: bool = False
    answer: str | None = None
    """A person's: "approved" or "denied"."""
    compared: Verdict | None = None
    """What the compared policy would decide."""


def outcome(verdict: Verdict) -> str:
    """A hold that a snapshot lifts stops nobody."""
    return (Decision.ALLOW if verdict.snapshot else verdict.decision).value
