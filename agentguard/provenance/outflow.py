"""What a call would carry out: links, secrets and private text."""

from agentguard.actions.addresses import links
from agentguard.provenance.findings import argument_name, hold, report
from agentguard.provenance.index import Index
from agentguard.provenance.origins import trace_credential
from agentguard.provenance.urls import FETCHING, trace_url
from agentguard.secrets import find_secrets
from agentguard.types import Action, Effect, Finding, Role, Value

_CARRIERS = frozenset({Role.CONTENT, Role.URL, Role.COMMAND})
_CONTENT, _URL = Role.CONTENT, Role.URL
_RUNNING = frozenset({Effect.EXECUTE})
_MOST_FINDINGS = 64


def inspect_outflow(findings: list[Finding], action: Action, index: Index, *, chosen: bool) -> None:
    """`chosen`: the user named every place that the call sends to."""
    runs = action.effects == _RUNNING
    for value in action.values:
        text = value.value
        if value.role not in _CARRIERS or not isinstance(text, str):
            continue
        if "." in text and value.role is _CONTENT and not action.steps:
            for link in dict.fromkeys(links(text)):
                origin = trace_url(index, link, FETCHING)
                # Code names hosts from the model's own knowledge all the time.
                if len(findings) < _MOST_FINDINGS and not (runs and origin.who == "unsourced"):
                    report(findings, Value(_URL, value.argument, link), origin, index)
        for secret in find_secrets(text) if len(text) > 9 and not (runs and action.steps) else ():
            if not chosen or trace_credential(index, text[secret.start : secret.end]).who != "user":
                findings.append(
                    hold("secret_outflow", f"A secret would leave in {argument_name(value.argument)}", None)
                )
                break
        if not chosen and index.private.prints and not runs and (source := index.private.find(text)):
            reason = "The call quotes a private source, to a destination that the user did not choose"
            findings.append(hold("private_outflow", reason, source))
