"""What to tell a model whose host cannot put a held call to the user."""

from agentguard.types import Decision, Verdict


def refusal(verdict: Verdict) -> str:
    if verdict.decision is not Decision.ESCALATE:
        return verdict.message
    return (
        f"{verdict.message} In their own terminal, the user can read it with"
        f" `agentguard approvals show {verdict.approval}`, and allow it with"
        f" `agentguard approvals approve {verdict.approval}`. After that, make exactly the same call again."
    )
