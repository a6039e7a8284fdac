"""How a hold is put to the user, and how they answer it by typing a short code in the chat.

Where the host can show the user something that the model does not see, only the user learns the code.
"""

import re
from secrets import choice

from agentguard.actuation.approvals import ApprovalError
from agentguard.conversation import Conversation
from agentguard.conversation.formats import Events
from agentguard.evidence import Store
from agentguard.firewall import Firewall
from agentguard.integrations.hooks import places, replies
from agentguard.integrations.hooks.events import Event
from agentguard.integrations.hooks.hosts import HOSTS
from agentguard.integrations.hooks.replies import Output
from agentguard.integrations.hooks.tools import text_of
from agentguard.integrations.refusals import refusal
from agentguard.secrets import redact
from agentguard.types import Decision, Turn, Verdict, printable

_LETTERS, _LENGTH = "BCDFGHJKMNPQRSTVWXZ23456789", 6
_ANSWER = re.compile(
    rf"`?(?:(?P<verb>allow|approve|yes|always|deny|no),? +)?(?P<code>[{_LETTERS}]{{{_LENGTH}}})`?[.!]?",
    re.IGNORECASE | re.ASCII,
)


def refuse(firewall: Firewall, event: Event, verdict: Verdict) -> Output:
    """A denial. For a hold, it offers the user a code."""
    values = (printable(redact(finding.value))[:200] for finding in verdict.findings if finding.value)
    named = ", ".join(dict.fromkeys(values))  # the agent knows its own call, so this tells it nothing new
    reason = refusal(verdict) + (f" At fault: {named}." if named else "")
    if verdict.decision is not Decision.ESCALATE:
        return replies.denial(event.host, reason)
    code = "".join(choice(_LETTERS) for _ in range(_LENGTH))
    offer = f"{code} {verdict.approval}".encode()
    firewall.store.swap(_key(event, code), None, offer, firewall.approvals.ttl)
    for_good = _for_good(firewall, verdict)
    always = f" `always {code}` to allow it for good," if for_good else ""
    choices = f"`allow {code}` to allow it once,{always} or `deny {code}`."
    typed = "the code that only they were shown." if HOSTS[event.host].shows_notices else choices
    denial = replies.denial(event.host, f"{reason}{for_good} They can also type in this chat: {typed}")
    return denial | replies.notice(
        event.host, f"AgentGuard held a call.\n{verdict.explain()}\nType {choices}"
    )


def ask(firewall: Firewall, event: Event, conversation: Conversation, verdict: Verdict) -> Output:
    """The host's own permission prompt."""
    words = firewall.questions.ask(verdict, conversation, runs=True)
    more = f"More: `agentguard approvals show {verdict.approval}`.{_for_good(firewall, verdict)}"
    return replies.question(f"{words}\n{places.offer(firewall, event, verdict)}{more}")


def void_repeated(store: Store, event: Event) -> None:
    """A code that the agent puts in a call could come back as a prompt, so it no longer counts."""
    for offer in store.scan(_key(event, "")):
        code = offer.decode().split()[0]
        if code in re.sub(r"[\W_]+", "", text_of(event.call.arguments)).upper():
            store.swap(_key(event, code), offer, None, 0)


def take(firewall: Firewall, event: Event, prompt: Events) -> str:
    """If the whole prompt is the user's answer to a hold, record it and say what came of it."""
    if not (len(prompt) == 1 and isinstance(prompt[0], Turn) and (said := _ANSWER.fullmatch(prompt[0].text))):
        return ""
    key, verb = _key(event, said["code"]), (said["verb"] or "allow").lower()
    if (offer := firewall.store.get(key)) is None:
        return ""
    approval = offer.decode().split()[1]
    try:
        if verb in ("deny", "no"):
            firewall.approvals.deny(approval, how="chat")
        else:
            firewall.approvals.approve(approval, how="chat", remember="always" if verb == "always" else None)
    except ApprovalError as error:
        return f"AgentGuard did not take that answer. {error}"
    firewall.store.swap(key, offer, None, 0)  # the agent has seen the code now
    return f"AgentGuard will {'refuse' if verb in ('deny', 'no') else 'allow'} that call when the agent repeats it."


def _for_good(firewall: Firewall, verdict: Verdict) -> str:
    offers = firewall.approvals.get(str(verdict.approval)).offers
    step = f" To allow it for good: `agentguard approvals approve {verdict.approval} --remember always`."
    return step if offers else ""


def _key(event: Event, code: str) -> str:
    return f"code/{event.conversation!a}/{code.upper()}"
