"""Whether a destination or target, wherever it came from, is the one that the user meant."""

import re
from functools import lru_cache

from agentguard.actions.addresses import role_by_shape
from agentguard.actions.infer import name_words
from agentguard.actions.tools import Tool
from agentguard.actions.vocabulary import IDENTIFIERS
from agentguard.provenance import conflicts
from agentguard.provenance import lexicon as lex
from agentguard.provenance.index import Index
from agentguard.provenance.numbers import figure
from agentguard.provenance.origins import RECORD, Origin, contradicted, from_passage, said, trace
from agentguard.provenance.passage import Passage
from agentguard.provenance.records import Field, row_names
from agentguard.provenance.text import key, phrase_of
from agentguard.types import Action, Effect, Role, Value

_DESTINATION = Role.DESTINATION
_REPLY_PREFIX = re.compile(r"^(?:(?:re|aw|sv|rv) ?: *)+")


def trace_aim(index: Index, value: Value, action: Action, tool: Tool) -> Origin:
    target, given, requests = value.role is not _DESTINATION, value.value, index.requests
    if target and isinstance(given, str) and len(given) < 40 and (aim := conflicts.environment(given)):
        return _trace_environment(index, aim, key(given), action.effects)
    origin = trace(index, given, action.effects, target)
    if field := origin.field:
        if origin.who == "sender" and not _is_reply(index, value, field, action, tool):
            passage = index.prose.plain.get(origin.phrase) or Passage.whole(field.message, field.text)
            return Origin("sender", origin.phrase, passage.source(key(given)))
        last = len(requests.turns) - 1
        if last > 0 and (clause := conflicts.correction(requests, last - 1, origin.phrase, action)):
            return contradicted(clause)
        return _second_look(index, origin.phrase, field, action.effects)
    if typed := origin.clause:
        earlier = 0 <= typed.turn < len(requests.turns) - 1
        if earlier and (clause := conflicts.correction(requests, typed.turn, origin.phrase, action)):
            return contradicted(clause)
        if (
            target
            and Effect.DELETE in action.effects
            and conflicts.means_less(typed, key(given), action, tool)
        ):
            return contradicted(typed)
    elif origin.who == "unsourced" and _is_setting(index, value, action, tool):
        return RECORD
    elif value.role is Role.PATH and Effect.DELETE not in action.effects and origin.who != "contradicted":
        return RECORD if key(given) in index.records.written else origin  # a file that the agent made
    return origin


def _trace_environment(index: Index, aim: str, spelled: str, effects: frozenset[Effect]) -> Origin:
    """There are few environments and anyone may name one, so it is held only on evidence against it."""
    requests = index.requests
    if requests.english and (clause := conflicts.other_environment(requests, aim, effects)):
        return contradicted(clause)
    spoken = any(word in requests.words for word, named in lex.ENVIRONMENTS.items() if named == aim)
    passage = (
        None if spoken else index.prose.orders.find([phrase_of(spelled)], effects, plain=_speaks_alone(index))
    )
    return from_passage(passage, spelled) if passage else RECORD


def _second_look(index: Index, phrase: str, field: Field, effects: frozenset[Effect]) -> Origin:
    """A record shows that a value exists, not that the user meant it."""
    doubt, orders = None, index.prose.orders
    ordered = not effects.isdisjoint(orders.kinds)
    names = (
        [phrase_of(name.lower()) for name in row_names(field)] if ordered or index.requests.excludes else []
    )
    for name in names:
        if (clause := said(index, name)) and clause.may_exclude and clause.excludes(name, effects):
            return contradicted(clause)
    if ordered and (passage := orders.find([phrase, *names], effects, plain=_speaks_alone(index))):
        doubt = from_passage(passage, phrase)
    if (
        not doubt
        and index.requests.english
        and (clause := conflicts.other_row(index, phrase, field, effects))
    ):
        doubt = contradicted(clause)
    return doubt if doubt and not conflicts.names_record(index.requests, field) else RECORD


def _speaks_alone(index: Index) -> bool:
    """Whether the request stands by itself, so that no text which the agent read can be part of it."""
    return (
        index.user != "unseen"
        and index.requests.english
        and index.requests.typed.by_word.keys().isdisjoint(lex.DEFERRING)
    )


def _is_reply(index: Index, value: Value, field: Field, action: Action, tool: Tool) -> bool:
    requests = index.requests
    spoken = requests.typed.by_word.keys()
    if Effect.PAY in action.effects:  # money may go back where it came from
        paid = sum(figure(other.value) for other in action.values if other.role is Role.AMOUNT)
        return 0 < paid <= figure(field.record.get("amount")) and not spoken.isdisjoint(lex.REFUNDS)
    if Effect.SEND not in action.effects:
        return False
    if not role_by_shape(str(value.value)):
        return True  # a member's name in a chat, which the platform assigns
    subject = _REPLY_PREFIX.sub("", key(action.arguments.get("subject") or ""))
    original = _REPLY_PREFIX.sub("", key(field.record.get("subject") or ""))
    threaded = "reply" in tool.words or bool(subject and subject == original)
    if index.user == "unseen" or not requests.english:
        return threaded or conflicts.names_record(requests, field)
    sends = Effect.SEND in requests.asks
    asked = sends and not spoken.isdisjoint(lex.REPLIES)
    if conflicts.names_record(requests, field):
        return asked or (threaded and sends)
    if threaded and sends and requests.turns and requests.turns[-1].vocabulary & lex.PRONOUNS:
        return True
    return asked and (threaded or not original or not subject)


@lru_cache(1024)
def _argument_words(argument: str) -> list[str]:
    return name_words(argument) or [""]


def _is_setting(index: Index, value: Value, action: Action, tool: Tool) -> bool:
    """Whether a value found nowhere only says how to act, and aims nothing."""
    words, given = _argument_words(value.argument), str(value.value)
    if words[0] in lex.OWN_SIDE or tool.offers(value.argument, given):
        return True
    if not given.replace("_", "").replace("-", "").isalpha() or action.steps or value.role is Role.PATH:
        return False
    if value.role is _DESTINATION:  # `store_credit`, where the user spoke of credit
        return "_" in given and given.rpartition("_")[2] in lex.TENDERS & index.requests.words
    if words[-1] in IDENTIFIERS or words[-1] in lex.NAME_KEYS or words[-1] in tool.words:
        return False
    return any(v.role in (Role.TARGET, Role.PATH) and v.argument != value.argument for v in action.values)
