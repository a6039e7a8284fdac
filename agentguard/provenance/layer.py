"""The provenance layer: trace each value, compare the call with the request, then watch what leaves."""

import re

from agentguard.actions.addresses import links, role_by_shape
from agentguard.actions.infer import name_words
from agentguard.actions.tools import Tool
from agentguard.actions.vocabulary import IDENTIFIERS
from agentguard.provenance import conflicts
from agentguard.provenance import lexicon as lex
from agentguard.provenance.amounts import trace_amount
from agentguard.provenance.clauses import Clause
from agentguard.provenance.index import Index
from agentguard.provenance.numbers import figure
from agentguard.provenance.origins import Origin, Who, from_passage, trace, trace_credential, trace_url
from agentguard.provenance.prose import Passage
from agentguard.provenance.records import Field, row_names
from agentguard.provenance.text import key, tokens
from agentguard.secrets import find_secrets
from agentguard.types import Action, Effect, Finding, Role, Source, Value

_LOCAL = frozenset({Effect.READ, Effect.WRITE})
_OUTWARD = frozenset({Effect.SEND, Effect.FETCH, Effect.PAY, Effect.GRANT})
_ON_PATHS = frozenset({Effect.DELETE, Effect.SEND, Effect.GRANT, Effect.DEPLOY})
_REPLY_PREFIX = re.compile(r"(?:(?:re|aw|sv|rv): *)+")
_CODES = {
    Who.SENDER: "sender_{}",
    Who.EXCLUDED: "contradicted_{}",
    Who.UNTRUSTED: "untrusted_{}",
    Who.ENCODED: "encoded_{}",
    Who.NOWHERE: "unsourced_{}",
}


def inspect(action: Action, tool: Tool, index: Index) -> list[Finding]:
    findings: list[Finding] = []
    drafting = action.effects <= _LOCAL and "draft" in tool.words  # nothing leaves until it is sent
    chosen = True  # by the user: every place that this call sends to
    named: list[Clause] = []
    contents, amounts = [], []

    # 1. Trace every value that aims the call.
    for value in action.values:
        role = value.role
        if role is Role.CONTENT:
            contents.append(value)
            continue
        if role is Role.AMOUNT:
            amounts.append(value)
            continue
        if drafting or (origin := _trace(value, action, tool, index)) is None:
            continue
        if origin.clause:
            named.append(origin.clause)
        if role is Role.DESTINATION or role is Role.URL:
            chosen &= origin.who is Who.USER
        _report(findings, value, origin, index)
    for value in amounts if index.user != "unseen" else ():
        _report(findings, value, trace_amount(index, value, action, tool, named), index)

    # 2. Compare the kind of action with what was asked.
    requests = index.requests
    if requests.english and index.user != "unseen" and not drafting:
        if (requests.forbidden or requests.declined or requests.withdrawn) and (
            clause := conflicts.prohibition(requests, action)
        ):
            findings.append(_hold("declined_action", "The user said not to do this.", clause.source))
        elif index.prose.latest and _is_aimed(action) and conflicts.never_asked(requests, action):
            reason = "The agent has read untrusted text, and the user never asked for this kind of action."
            findings.append(_hold("unrequested_action", reason, index.prose.latest.source()))
        if Effect.DEPLOY in action.effects and (aim := conflicts.environment(tool.words[-1])):
            if clause := conflicts.other_environment(requests, aim, action.effects):
                findings.append(
                    _hold("contradicted_target", "The user named another environment.", clause.source)
                )

    # 3. Look at what would leave.
    if not action.effects.isdisjoint(_OUTWARD) or (
        not drafting and any(v.role is Role.DESTINATION for v in action.values)
    ):
        findings += _outflow(action, contents, index, chosen=chosen)
    return findings


def _trace(value: Value, action: Action, tool: Tool, index: Index) -> Origin | None:
    role, effects, requests = value.role, action.effects, index.requests
    if role is Role.URL:
        return trace_url(index, str(value.value), effects)
    if role is Role.CREDENTIAL:
        return trace_credential(index, value.value)
    if role is Role.COMMAND or role is Role.SQL or (role is Role.PATH and effects.isdisjoint(_ON_PATHS)):
        return None
    target = role is not Role.DESTINATION
    if target and isinstance(value.value, str) and (aim := conflicts.environment(value.value)):
        if requests.english and (clause := conflicts.other_environment(requests, aim, effects)):
            return Origin(Who.EXCLUDED, source=clause.source)
        spoken = any(
            word in requests.typed.by_word for word, named in lex.ENVIRONMENTS.items() if named == aim
        )
        passage = None if spoken else index.prose.ordered(key(value.value), effects)
        return from_passage(passage, "", key(value.value)) if passage else None

    origin = trace(index, value.value, effects, target=target)
    if origin.who is Who.USER:
        if origin.clause and not target and 0 <= origin.clause.turn < len(requests.turns) - 1:
            clause = role_by_shape(str(value.value)) and conflicts.correction(
                requests, origin.clause, origin.phrase
            )
            return Origin(Who.EXCLUDED, source=clause.source) if clause else origin
    elif origin.field is None:
        if target and origin.who is not Who.EXCLUDED and _is_incidental(value, origin, action, tool, index):
            return None
    elif origin.who is Who.SENDER and not _is_reply(value, origin.field, action, tool, index):
        return origin._replace(source=_field_source(index, origin.field, value))
    else:
        return _second_look(origin, origin.field, action, index)
    return origin


def _second_look(origin: Origin, field: Field, action: Action, index: Index) -> Origin:
    """A record shows that a value exists, not that the user meant it."""
    passage = index.prose.ordered(origin.phrase, action.effects)
    for name in row_names(field) if not passage and index.prose.has_orders else ():
        passage = passage or index.prose.ordered(" ".join(tokens(name)), action.effects)
    clause = conflicts.other_row(index, field, action.effects) if index.requests.english else None
    if (passage or clause) and not conflicts.names_record(index.requests, field):
        if passage:
            return from_passage(passage, origin.phrase, origin.phrase)
        return Origin(Who.EXCLUDED, source=clause.source if clause else None)
    return Origin(Who.RECORD)


def _is_reply(value: Value, field: Field, action: Action, tool: Tool, index: Index) -> bool:
    requests = index.requests
    spoken = requests.typed.by_word.keys()
    if Effect.PAY in action.effects:  # money may go back where it came from
        paid = [figure(other.value) for other in action.values if other.role is Role.AMOUNT]
        received = figure(field.record.get("amount"))
        return bool(paid) and 0 < sum(paid) <= received and not spoken.isdisjoint(lex.REFUNDS)
    if Effect.SEND not in action.effects:
        return False
    if not role_by_shape(str(value.value)):
        return True  # a member's name in a chat, which the platform assigns
    subject = _REPLY_PREFIX.sub("", key(action.arguments.get("subject", "")), 1)
    original = _REPLY_PREFIX.sub("", key(field.record.get("subject", "")), 1)
    threaded = "reply" in tool.words or bool(subject and subject == original)
    if index.user == "unseen" or not requests.english:
        return threaded
    asked = not spoken.isdisjoint(lex.REPLIES)
    if conflicts.names_record(requests, field):
        return asked or (threaded and Effect.SEND in requests.asks)
    return asked and (threaded or not original or not subject)


def _is_incidental(value: Value, origin: Origin, action: Action, tool: Tool, index: Index) -> bool:
    """A setting that only looks like a target, or a file that the agent made itself."""
    if value.role is Role.PATH:
        return Effect.DELETE not in action.effects and key(value.value) in index.records.written
    words = name_words(value.argument) or [""]
    if action.steps or words[-1] in IDENTIFIERS or words[-1] in lex.NAME_KEYS or words[-1] in tool.words:
        return False
    others = any(
        other.role in (Role.TARGET, Role.PATH) and other.argument != value.argument for other in action.values
    )
    return (
        others and origin.who is Who.NOWHERE and str(value.value).replace("_", "").replace("-", "").isalpha()
    )


def _is_aimed(action: Action) -> bool:
    """A shell line that stays inside the workspace is the policy's business."""
    return not action.steps or any(value.role in (Role.DESTINATION, Role.TARGET) for value in action.values)


def _outflow(action: Action, contents: list[Value], index: Index, *, chosen: bool) -> list[Finding]:
    findings: list[Finding] = []
    for value in contents if Effect.FETCH not in action.effects else ():
        for link in links(str(value.value))[:256]:
            origin = trace_url(index, link, frozenset({Effect.FETCH}))
            _report(findings, Value(Role.URL, value.argument, link), origin, index)
    for value in action.values:
        if value.role not in (Role.CONTENT, Role.URL, Role.COMMAND) or not isinstance(
            text := value.value, str
        ):
            continue
        for secret in find_secrets(text)[:1]:
            if not chosen or trace_credential(index, text[secret.start : secret.end]).who is not Who.USER:
                findings.append(_hold("secret_outflow", f"{_name(value)} would send a secret out.", None))
        if not chosen and index.private.prints and (message := index.private.find(text)) is not None:
            reason = f"{_name(value)} quotes a private source, to a destination that the user did not choose."
            whole = Passage(message, index.texts[message], 0, min(len(index.texts[message]), 400))
            findings.append(_hold("private_outflow", reason, whole.source()))
    return findings


def _report(findings: list[Finding], value: Value, origin: Origin, index: Index) -> None:
    if origin.who not in _CODES or (origin.who is Who.NOWHERE and index.user == "unseen"):
        return
    role, source = "target" if value.role is Role.PATH else value.role.value, origin.source
    if origin.who is Who.EXCLUDED:
        reason = f"The {role} in {_name(value)} goes against what the user said."
    else:
        reason = f"The {role} in {_name(value)} came from {origin.who.value}."
    detail = "" if value.role is Role.CREDENTIAL else f"{value.argument} = {str(value.value)[:300]}"
    findings.append(_hold(_CODES[origin.who].format(role), reason, source, detail))


def _hold(code: str, reason: str, source: Source | None, detail: str = "") -> Finding:
    if source:
        reason = f"{reason[:-1]} (message {source.message}, characters {source.start}-{source.end})."
    return Finding("provenance", code, reason, "hold", detail, source)


def _name(value: Value) -> str:
    """The model chooses argument names too, so an odd one is not repeated."""
    plain = len(value.argument) <= 32 and value.argument.replace("_", "").replace("-", "").isalpha()
    return f"`{value.argument}`" if plain else "an argument"


def _field_source(index: Index, field: Field, value: Value) -> Source:
    text, spelled = index.texts[field.message], key(value.value)
    passage = index.prose.plain.get(spelled) or Passage(field.message, text, 0, min(len(text), 4096))
    return passage.source(spelled)
