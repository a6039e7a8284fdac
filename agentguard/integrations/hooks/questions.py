"""A held call that the host puts to the user itself.

On a yes the host runs the call, and no second `admit` sees it. So what `admit` does on an approval is
done here: the snapshot before the question, and the spending once the call has run.
"""

from contextlib import suppress
from fractions import Fraction
from hashlib import sha256

from agentguard.actuation.approvals import ApprovalError
from agentguard.actuation.budgets import amount_of
from agentguard.conversation.identity import identify
from agentguard.firewall import Firewall
from agentguard.integrations.hooks.events import Event
from agentguard.types import Verdict


def ask(firewall: Firewall, event: Event, verdict: Verdict) -> str:
    """The question's text."""
    key, store = _key(event), firewall.store
    store.swap(key, store.get(key), str(verdict.approval).encode(), firewall.approvals.ttl)
    if all(finding.layer != "actuation" for finding in verdict.findings):  # or `admit` has tried
        verdict = firewall.gate.snapshot(verdict, firewall.workspace.root)
    reasons = [*dict.fromkeys(finding.reason for finding in verdict.findings)]
    if verdict.snapshot_id:
        reasons.append(f"Snapshot {verdict.snapshot_id} has the workspace's files that it would lose.")
    show = f"`agentguard approvals show {verdict.approval}`"
    return f"AgentGuard holds this call for you. {' '.join(reasons)} ({show})"


def close(firewall: Firewall, event: Event) -> None:
    """The call has run. If it was asked about, the user said yes, and that yes is used up."""
    key, store, approvals = _key(event), firewall.store, firewall.approvals
    if (asked := store.get(key)) is None or not store.swap(key, asked, None, 0):
        return
    with suppress(ApprovalError):
        if approvals.get(asked.decode()).status == "used":  # given in a terminal, so `admit` has spent
            return
        approvals.forget(asked.decode())
    if (budget := firewall.gate.budget).limited:
        amount = (
            amount_of(firewall.understand(event.call, event.context)) if budget.counts_amounts else Fraction()
        )
        budget.spend(identify(firewall.conversation(event.conversation), None, None).wide, amount)


def _key(event: Event) -> str:
    call = event.call.id or sha256(ascii((event.call.name, event.call.arguments)).encode()).hexdigest()
    return f"asked/{event.conversation!a}/{call!a}"
