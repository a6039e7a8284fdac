"""What the client and the model are told about a refused call. It quotes no argument."""

import os

from agentguard.types import Decision, Verdict, printable

CUT = "AgentGuard did not run a tool call, because the model was stopped before it had finished."


def notice(verdict: Verdict) -> str:
    """For the assistant's turn, which both the user and the model read."""
    name = printable(str(verdict.call.name)[:80]).replace("`", "")
    call = f"the call to `{name}`" if name else "a tool call"
    if verdict.decision is not Decision.ESCALATE:
        return verdict.message.replace("this call", call, 1)
    reasons = " ".join(dict.fromkeys(finding.why for finding in verdict.findings))
    console = os.environ.get("AGENTGUARD_CONSOLE_URL", "").rstrip("/")
    where = f"{console}/console/#/call/{verdict.approval}" if console else "`agentguard console`"
    return (
        f"AgentGuard did not run {call}: it is waiting for a person's approval. {reasons}"
        f" Review it with {where}, or run `agentguard approvals approve {verdict.approval}` in your own"
        " terminal. After that, ask for exactly the same call again."
    )
