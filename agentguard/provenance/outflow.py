"""What a call would carry out: links, secrets and private text."""

from agentguard.actions.addresses import MAY_LINK, links
from agentguard.provenance.case import MOST, Case
from agentguard.provenance.encodings import undisguised
from agentguard.provenance.origins import trace_credential
from agentguard.provenance.urls import FETCHING, trace_url
from agentguard.secrets import find_secrets
from agentguard.types import Effect, Role, Value

_CARRIERS = frozenset({Role.CONTENT, Role.URL, Role.COMMAND})
_CONTENT, _URL = Role.CONTENT, Role.URL
_RUNNING = frozenset({Effect.EXECUTE})


def inspect_outflow(case: Case, chosen: bool) -> None:
    """`chosen`: the user named every place that the call sends to."""
    action, index = case.action, case.index
    text, runs = "", action.effects == _RUNNING
    for value in action.values:
        if value.role in _CARRIERS:
            text += f"{value.value}\n"
    if not text or (runs and action.steps):
        return
    if not action.steps and MAY_LINK.search(text):
        _trace_links(case, runs)
    private = index.private
    secrets = [text[secret.start : secret.end] for secret in found] if (found := find_secrets(text)) else []
    decoded = undisguised(text) if private.secrets or private.prints else ""
    if private.secrets:
        secrets += private.disguised_secrets(text, decoded)
    if secrets and not (chosen and all(trace_credential(index, secret).who == "user" for secret in secrets)):
        case.hold("secret_outflow", "The call would send a secret out", None)
    if private.prints and not chosen and not runs and (source := private.find(f"{text}{decoded}")):
        reason = "The call quotes a private source, to a destination that the user did not choose"
        case.hold("private_outflow", reason, source)


def _trace_links(case: Case, runs: bool) -> None:
    contents = (value for value in case.action.values if value.role is _CONTENT)
    for argument, link in dict.fromkeys((v.argument, link) for v in contents for link in links(str(v.value))):
        if len(case.findings) >= MOST:
            return
        origin = trace_url(case.index, link, FETCHING)
        # Code names hosts from the model's own knowledge all the time, and "Socket.io" is a name.
        if origin.who != "unsourced" or not (runs or (link[0].isupper() and "/" not in link)):
            case.report(Value(_URL, argument, link), origin)
