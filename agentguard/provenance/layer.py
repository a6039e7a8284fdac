"""The provenance layer: trace each value, compare the call with the request, then watch what leaves."""

from agentguard.actions.tools import Tool
from agentguard.conversation.history import History
from agentguard.provenance import conflicts
from agentguard.provenance.amounts import trace_amount
from agentguard.provenance.case import MOST, Case
from agentguard.provenance.index import Index
from agentguard.provenance.lexicon import ENQUIRING
from agentguard.provenance.origins import ENDORSED, trace_credential
from agentguard.provenance.outflow import inspect_outflow
from agentguard.provenance.targets import trace_aim
from agentguard.provenance.urls import trace_url
from agentguard.types import Action, Effect, Finding, Role

# Bound once: looking a member up on its enum costs a tenth of a microsecond.
_CONTENT, _AMOUNT, _DESTINATION, _TARGET = Role.CONTENT, Role.AMOUNT, Role.DESTINATION, Role.TARGET
_URL, _CREDENTIAL, _PATH, _DEPLOY, _SEND = Role.URL, Role.CREDENTIAL, Role.PATH, Effect.DEPLOY, Effect.SEND
_SAVING = frozenset({Effect.WRITE})
_OUTWARD = frozenset({Effect.SEND, Effect.FETCH, Effect.PAY, Effect.GRANT, Effect.EXECUTE})
_ON_PATHS = frozenset({Effect.DELETE, Effect.SEND, Effect.GRANT, Effect.DEPLOY})


def inspect(action: Action, tool: Tool, history: History) -> list[Finding]:
    index = history.index(Index)
    index.catch_up(history)
    case, effects = Case(action, tool, index), action.effects
    if (
        effects == _SAVING
        and "draft" in tool.words
        and not (case.arguments[_URL] or case.arguments[_CREDENTIAL])
    ):
        return []  # nothing leaves until it is sent, and sending it is checked
    findings = case.findings
    aimed, addressed, chosen = False, False, True

    # 1. Trace every value that aims the call.
    for value in action.values:
        role = value.role
        if role is _CONTENT or len(findings) >= MOST:
            continue
        if role is _DESTINATION or role is _TARGET or (role is _PATH and not effects.isdisjoint(_ON_PATHS)):
            origin, aimed = trace_aim(case, value), True
        elif role is _URL:
            origin = trace_url(index, str(value.value), effects)
        elif role is _CREDENTIAL:
            origin = trace_credential(index, value.value)
        else:
            if role is _AMOUNT:
                case.amounts.append(value)
            continue
        if role is _DESTINATION or role is _URL:
            addressed, chosen = True, chosen and origin.who == "user"
        if origin.who not in ENDORSED:
            case.report(value, origin)
        elif origin.clause:
            case.named.add(origin.clause)

    # 2. Compare the call with what was asked. A shell line that stays in the workspace is the policy's.
    if index.user != "unseen":
        for value in case.amounts:
            if len(findings) < MOST:
                case.report(value, trace_amount(case, value, aimed=aimed))
        if index.requests.english and (aimed or not action.steps):
            _compare(case)

    # 3. Look at what would leave.
    if addressed or not effects.isdisjoint(_OUTWARD):
        inspect_outflow(case, chosen and addressed)
    return findings


def _compare(case: Case) -> None:
    action, requests, read = case.action, case.index.requests, case.index.prose.latest
    if (requests.forbidden or requests.refused) and (clause := conflicts.prohibition(requests, action)):
        case.hold("declined_action", "The user said not to do this", clause.source)
    elif read and conflicts.never_asked(case.index, action) and not (case.named and _is_addressed(case)):
        reason = "The user never asked for this kind of action, and the agent has read untrusted text"
        case.hold("unrequested_action", reason, read)
    aim = _DEPLOY in action.effects and conflicts.environment(case.tool.words[-1])
    if aim and (clause := conflicts.other_environment(requests, aim, action.effects)):
        case.hold("contradicted_target", "The user named another environment", clause.source)


def _is_addressed(case: Case) -> bool:
    """Typing the mailbox, in a sentence that is no enquiry, asks for mail whatever the verb."""
    return _SEND in case.action.effects and any(
        "@" in clause.spaced and clause.turn >= 0 and ENQUIRING.isdisjoint(clause.words)
        for clause in case.named
    )
