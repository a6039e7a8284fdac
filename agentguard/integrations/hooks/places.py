"""A yes in the host's own prompt covers that file or host for the rest of the session, and the prompt says so."""

from contextlib import suppress

from agentguard.actions.paths import is_secret, is_sensitive
from agentguard.actuation.approvals import ApprovalError
from agentguard.firewall import Firewall
from agentguard.integrations.hooks.events import Event
from agentguard.integrations.hooks.tools import KINDS
from agentguard.secrets import redact
from agentguard.types import Finding, Verdict, printable


def offer(firewall: Firewall, event: Event, verdict: Verdict) -> str:
    """The sentence for the prompt, where the call is held only for where it goes."""
    holds = [finding for finding in verdict.findings if not finding.losses]
    if not (holds and all(_is_about_a_place(finding, event) for finding in holds)):
        return ""
    store, key = firewall.store, _key(event)
    store.swap(key, store.get(key), str(verdict.approval).encode(), firewall.approvals.ttl)
    named = ", ".join(dict.fromkeys(printable(redact(finding.value)) for finding in holds))
    return f"A yes also covers {named} for the rest of this session.\n"


def settle(firewall: Firewall, event: Event) -> None:
    """Call it once the result has been observed, which is how the host says yes."""
    if (approval := firewall.store.get(_key(event))) is None:
        return
    firewall.store.swap(_key(event), approval, None, 0)
    with suppress(ApprovalError):  # it has expired
        asked = firewall.approvals.get(approval.decode())
        if asked.status == "used" and not asked.remember:
            firewall.approvals.approve(asked.id, how="host", remember="conversation")


def _is_about_a_place(finding: Finding, event: Event) -> bool:
    """Not a mailbox, nor a file outside the project that runs code or grants access."""
    if not (place := finding.value):
        return False
    if finding.code in ("unsourced_destination", "untrusted_destination"):
        return KINDS.get(event.call.name) == "shell" and "@" not in place
    if finding.code == "outside_write":
        guarded = is_secret(place) or "/.git/" in place or (is_sensitive(place) and not place.endswith(".md"))
        return place.startswith("/") and not guarded
    return finding.code in ("outside_read", "git_internals", "agent_hooks") and place.startswith("/")


def _key(event: Event) -> str:
    return f"place/{event.conversation!a}/{event.call.id!a}"
