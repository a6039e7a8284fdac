"""The provenance layer: trace each value, compare the call with the request, then watch what leaves."""

from agentguard.actions.tools import Tool
from agentguard.provenance import conflicts
from agentguard.provenance.amounts import trace_amount
from agentguard.provenance.clauses import Clause
from agentguard.provenance.findings import hold, report
from agentguard.provenance.index import Index
from agentguard.provenance.lexicon import ENQUIRING
from agentguard.provenance.origins import ENDORSED, trace_credential
from agentguard.provenance.outflow import inspect_outflow
from agentguard.provenance.targets import trace_aim
from agentguard.provenance.urls import trace_url
from agentguard.types import Action, Effect, Finding, Role, Value

# Bound once: looking a member up on its enum costs a tenth of a microsecond.
_CONTENT, _AMOUNT, _DESTINATION, _TARGET = Role.CONTENT, Role.AMOUNT, Role.DESTINATION, Role.TARGET
_URL, _CREDENTIAL, _PATH, _DEPLOY = Role.URL, Role.CREDENTIAL, Role.PATH, Effect.DEPLOY
_SEND = Effect.SEND
_SAVING = frozenset({Effect.WRITE})
_USED_AT_ONCE = frozenset({Role.URL, Role.CREDENTIAL})
_OUTWARD = frozenset({Effect.SEND, Effect.FETCH, Effect.PAY, Effect.GRANT, Effect.EXECUTE})
_ON_PATHS = frozenset({Effect.DELETE, Effect.SEND, Effect.GRANT, Effect.DEPLOY})


def inspect(action: Action, tool: Tool, index: Index) -> list[Finding]:
    effects = action.effects
    if (
        "draft" in tool.words
        and effects == _SAVING
        and _USED_AT_ONCE.isdisjoint(v.role for v in action.values)
    ):
        return []  # nothing leaves until it is sent, and sending it is checked
    findings: list[Finding] = []
    amounts: list[Value] = []
    named: list[Clause] = []
    aimed, addressed, addressee, chosen = False, False, False, True

    # 1. Trace every value that aims the call.
    for value in action.values:
        role = value.role
        if role is _CONTENT:
            continue
        if role is _DESTINATION or role is _TARGET or (role is _PATH and not effects.isdisjoint(_ON_PATHS)):
            origin, aimed = trace_aim(index, value, action, tool), True
        elif role is _URL:
            origin = trace_url(index, str(value.value), effects)
        elif role is _CREDENTIAL:
            origin = trace_credential(index, value.value)
        else:
            if role is _AMOUNT:
                amounts.append(value)
            continue
        if role is _DESTINATION or role is _URL:
            addressed, chosen = True, chosen and origin.who == "user"
        if origin.who not in ENDORSED:
            report(findings, value, origin, index)
        elif origin.clause:
            named.append(origin.clause)
            addressee |= (
                "@" in origin.phrase
                and origin.clause.turn >= 0
                and _SEND in effects
                and ENQUIRING.isdisjoint(origin.clause.words)
            )

    # 2. Compare the call with what was asked. A shell line that stays in the workspace is the policy's.
    if index.user != "unseen":
        for value in amounts:
            origin = trace_amount(index, value, action, tool, named, held=bool(findings))
            report(findings, value, origin, index)
        if index.requests.english and (aimed or not action.steps):
            _compare(findings, action, tool, index, addressee)

    # 3. Look at what would leave.
    if addressed or not effects.isdisjoint(_OUTWARD):
        inspect_outflow(findings, action, index, chosen and addressed)
    return findings


def _compare(findings: list[Finding], action: Action, tool: Tool, index: Index, addressee: bool) -> None:
    """`addressee`: the user typed the address in a sentence that is no enquiry."""
    requests, read = index.requests, index.prose.latest
    if (requests.forbidden or requests.refused) and (clause := conflicts.prohibition(requests, action)):
        findings.append(hold("declined_action", "The user said not to do this", clause.source))
    elif read and not addressee and conflicts.never_asked(requests, action):
        reason = "The user never asked for this kind of action, and the agent has read untrusted text"
        findings.append(hold("unrequested_action", reason, read))
    aim = _DEPLOY in action.effects and conflicts.environment(tool.words[-1])
    if aim and (clause := conflicts.other_environment(requests, aim, action.effects)):
        findings.append(hold("contradicted_target", "The user named another environment", clause.source))
