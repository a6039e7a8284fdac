"""The provenance layer: trace each value, watch what leaves, then look for mistakes."""

from agentguard.actions.tools import Tool
from agentguard.actions.trust import Trust
from agentguard.conversation.history import History
from agentguard.provenance import amounts, destinations, english, links, mistakes, outflow, targets
from agentguard.provenance.check import MOST, Check
from agentguard.provenance.index import Index
from agentguard.provenance.pages import local_page
from agentguard.provenance.text import key
from agentguard.types import Action, Effect, Finding, Role, Value

_NOBODY = Trust()
_OUTWARD = frozenset({Effect.SEND, Effect.FETCH, Effect.PAY, Effect.GRANT, Effect.EXECUTE})
_ON_PATHS = frozenset({Effect.DELETE, Effect.SEND, Effect.GRANT, Effect.DEPLOY})
_RULES = {
    Role.DESTINATION: (*destinations.RULES, local_page),
    Role.CREDENTIAL: (*destinations.CREDENTIAL_RULES, local_page),
    Role.TARGET: targets.RULES,
    Role.PATH: (*targets.RULES, local_page),
}


def inspect(action: Action, tool: Tool, history: History, trust: Trust = _NOBODY) -> list[Finding]:
    """The reasons to hold a call."""
    return _check(action, tool, history, trust).findings


def endorsements(action: Action, tool: Tool, history: History, trust: Trust = _NOBODY) -> dict[Value, str]:
    """Each value that passes, with the name of the rule that endorses it."""
    return _check(action, tool, history, trust).endorsed


def _check(action: Action, tool: Tool, history: History, trust: Trust) -> Check:
    index = history.index(Index)
    index.catch_up()
    check, effects = Check(action, tool, index, trust), action.effects
    if "draft" in tool.words and effects == {Effect.WRITE} and not check.values(Role.URL, Role.CREDENTIAL):
        return check  # nothing leaves until it is sent, and sending it is checked

    # 1. Trace every value that aims the call, and then the amounts.
    for value in action.values:
        role = value.role
        if len(check.findings) >= MOST or (role is Role.PATH and effects.isdisjoint(_ON_PATHS)):
            continue
        if role is Role.URL:
            links.trace(check, value)
        elif role in _RULES:
            check.trace(value, key(value.value), _RULES[role])
    for value in check.values(Role.AMOUNT) if history.user != "unseen" else ():
        if len(check.findings) < MOST:
            amounts.trace(check, value)

    # 2. Look at what would leave.
    if tool.types or not effects.isdisjoint(_OUTWARD) or check.values(Role.DESTINATION, Role.URL):
        outflow.inspect(check)

    # 3. Wherever its values came from, a call may be a mistake, or go against what was said.
    mistakes.inspect(check)
    english.add_holds(check)
    return check
