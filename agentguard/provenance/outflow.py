"""What a call would carry out: links, secrets and private text."""

from agentguard.actions.addresses import MAY_LINK, links
from agentguard.provenance.findings import hold, report
from agentguard.provenance.index import Index
from agentguard.provenance.origins import trace_credential
from agentguard.provenance.urls import FETCHING, trace_url
from agentguard.secrets import find_secrets
from agentguard.types import Action, Effect, Finding, Role, Value

_CARRIERS = frozenset({Role.CONTENT, Role.URL, Role.COMMAND})
_CONTENT, _URL = Role.CONTENT, Role.URL
_RUNNING = frozenset({Effect.EXECUTE})


def inspect_outflow(findings: list[Finding], action: Action, index: Index, chosen: bool) -> None:
    """`chosen`: the user named every place that the call sends to."""
    text = ""
    for value in action.values:
        if value.role in _CARRIERS and type(value.value) is str:
            text += f"{value.value}\n"
    if not text:
        return
    runs = action.effects == _RUNNING
    if MAY_LINK.search(text) and not action.steps:
        _trace_links(findings, action, index, runs)
    for secret in () if runs and action.steps else find_secrets(text):
        if not chosen or trace_credential(index, text[secret.start : secret.end]).who != "user":
            findings.append(hold("secret_outflow", "The call would send a secret out", None))
            break
    if index.private.prints and not chosen and not runs and (source := index.private.find(text)):
        reason = "The call quotes a private source, to a destination that the user did not choose"
        findings.append(hold("private_outflow", reason, source))


def _trace_links(findings: list[Finding], action: Action, index: Index, runs: bool) -> None:
    for value in action.values:
        for link in dict.fromkeys(links(str(value.value))) if value.role is _CONTENT else ():
            origin = trace_url(index, link, FETCHING)
            # Code names hosts from the model's own knowledge all the time, and "Socket.io" is a name.
            if origin.who != "unsourced" or not (runs or (link[0].isupper() and "/" not in link)):
                report(findings, Value(_URL, value.argument, link), origin, index)
