"""Whether a destination or target, wherever it came from, is the one that the user meant."""

import re
from math import inf

from agentguard.actions.addresses import role_by_shape
from agentguard.actions.infer import name_words
from agentguard.actions.vocabulary import IDENTIFIERS
from agentguard.provenance import conflicts, markers
from agentguard.provenance import lexicon as lex
from agentguard.provenance.case import Case
from agentguard.provenance.clauses import Clause
from agentguard.provenance.index import Index
from agentguard.provenance.numbers import figures
from agentguard.provenance.origins import FROM_RECORD, Origin, contradicted, from_passage, said, trace
from agentguard.provenance.passage import Passage
from agentguard.provenance.records import Field
from agentguard.provenance.text import key, phrase_of
from agentguard.types import Effect, Role, Value

_DESTINATION, _PATH, _DELETE = Role.DESTINATION, Role.PATH, Effect.DELETE
_MILD = frozenset({Effect.WRITE, Effect.EXECUTE})
_TENDER = re.compile(rf"([a-z]+)(?:_[a-z]+)?[_ ]({'|'.join(lex.TENDERS)})")
_WORDY = re.compile(r"[^\W\d]++(?:-[^\W\d]++)*+(?:\.ya?ml)?")
_REPLY_PREFIX = re.compile(r"^(?:(?:re|aw|sv|rv) ?: *)+")


def trace_aim(case: Case, value: Value) -> Origin:
    index, effects, given = case.index, case.action.effects, value.value
    target = value.role is not _DESTINATION
    aim = target and isinstance(given, str) and len(given) < 40 and conflicts.environment(given)
    if aim and (origin := _trace_environment(case, value, aim)):
        return origin
    origin = trace(index, given, effects, target)
    if field := origin.field:
        if origin.who == "sender" and not _is_reply(case, value, field):
            passage = index.prose.plain.get(origin.phrase) or Passage.whole(field.message, field.text)
            return Origin("sender", origin.phrase, passage.source(key(given)))
        if clause := _correction(case, origin.phrase, len(index.requests.turns) - 2):
            return contradicted(clause)
        return _second_look(index, origin.phrase, field, effects)
    if typed := origin.clause:
        if clause := _correction(case, origin.phrase, typed.turn):
            return contradicted(clause)
        if target and _DELETE in effects:
            whole = "drop" in case.tool.words or "truncate" in case.tool.words or case.arguments[Role.SQL]
            if conflicts.means_less(typed, key(given), whole_table=bool(whole)):
                return contradicted(typed)
    elif origin.who in ("unsourced", "untrusted", "shown") and _needs_no_source(case, value, origin):
        return FROM_RECORD
    return _trace_shown(case, value, origin) if origin.who == "shown" else origin


def _trace_shown(case: Case, value: Value, origin: Origin) -> Origin:
    """A program's output may say which thing fits the user's description, where no text orders it."""
    index, action = case.index, case.action
    if passage := index.prose.orders.find([origin.phrase], action.effects, plain=True):
        return from_passage(passage, key(value.value))
    if index.requests.english and (
        conflicts.never_asked(index, action) or conflicts.names_another(index.requests, origin.phrase, action)
    ):
        return Origin("untrusted" if origin.source else "unsourced", "", origin.source)
    return FROM_RECORD


def _correction(case: Case, phrase: str, since: int) -> Clause | None:
    """Where the user replaced this value by another, after turn `since`."""
    if not 0 <= since < len(case.index.requests.turns) - 1 or not case.replacements:
        return None
    clause = case.replacements.get(conflicts.shape(phrase))
    return clause if clause and clause.turn > since else None


def _trace_environment(case: Case, value: Value, aim: str) -> Origin | None:
    """There are few environments and anyone may name one, so it is held only on evidence against it."""
    index, requests, effects = case.index, case.index.requests, case.action.effects
    if requests.english and (clause := conflicts.other_environment(requests, aim, effects)):
        return contradicted(clause)
    if any(word in requests.words for word, named in lex.ENVIRONMENTS.items() if named == aim):
        return FROM_RECORD
    if _is_deleted(case, value):
        return None  # a table called `test` needs a source like any other
    spelled = key(value.value)
    passage = index.prose.orders.find([phrase_of(spelled)], effects, plain=_speaks_alone(index))
    return from_passage(passage, spelled) if passage else FROM_RECORD


def _second_look(index: Index, phrase: str, field: Field, effects: frozenset[Effect]) -> Origin:
    """A record shows that a value exists, not that the user meant it."""
    doubt, orders = None, index.prose.orders
    ordered = not effects.isdisjoint(orders.kinds)
    names = (
        [phrase_of(name.lower()) for name in field.row_names()] if ordered or index.requests.excludes else []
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
    return doubt if doubt and not conflicts.names_record(index.requests, field) else FROM_RECORD


def _speaks_alone(index: Index) -> bool:
    """Whether the request stands by itself, so that no text which the agent read can be part of it."""
    return (
        index.user != "unseen"
        and index.requests.english
        and index.requests.typed.by_word.keys().isdisjoint(lex.DEFERRING)
    )


def _is_reply(case: Case, value: Value, field: Field) -> bool:
    index, requests, action, tool = case.index, case.index.requests, case.action, case.tool
    spoken = requests.typed.by_word.keys()
    if Effect.PAY in action.effects:  # money may go back where it came from
        paid = [max(figures(v.value), default=inf) for v in action.values if v.role is Role.AMOUNT]
        came = max(figures(field.record.get("amount")), default=0)
        return 0 < sum(paid) <= came and not spoken.isdisjoint(lex.REFUNDS)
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


def _needs_no_source(case: Case, value: Value, origin: Origin) -> bool:
    index, effects, spelled = case.index, case.action.effects, str(value.value).lower()
    if spelled in lex.NEUTRAL:
        if value.role is _DESTINATION:
            return spelled in lex.OWN_PLACES
        if _is_deleted(case, value):
            return False  # `main` is a default to deploy, but not to delete
        return not index.prose.orders.find([spelled], effects, plain=False) or _has_other_aim(case, value)
    if value.role is _PATH and _DELETE not in effects and key(spelled) in index.records.written:
        return True  # a file that the agent made
    if origin.source:
        return False
    return (spelled in index.records.containers and _has_other_aim(case, value)) or _is_setting(case, value)


def _is_setting(case: Case, value: Value) -> bool:
    """Whether a value found nowhere only says how to act, and aims nothing."""
    words, given, tool = name_words(value.argument) or ("",), str(value.value), case.tool
    if words[0] in lex.OWN_SIDE and not _is_deleted(case, value):
        return True
    if tool.offers(value.argument, given):
        return True
    if value.role is Role.TARGET and _is_unprompted(case, given):
        return True
    if value.role is _DESTINATION:  # `store_credit`, where the user spoke of credit, or "original card"
        tender = _TENDER.fullmatch(given.lower())
        return tender is not None and (tender[1] == "original" or tender[2] in case.index.requests.words)
    if not _WORDY.fullmatch(given) or case.action.steps or value.role is _PATH:
        return False
    if words[-1] in IDENTIFIERS or words[-1] in markers.NAME_KEYS or words[-1] in tool.words:
        return False
    return _has_other_aim(case, value)


def _is_unprompted(case: Case, given: str) -> bool:
    """The call neither destroys, spends nor sends, and the agent has read no text that could aim it."""
    index, action = case.index, case.action
    mild = action.effects <= _MILD and not action.steps and index.user == "trusted" and index.requests.turns
    return bool(mild) and not index.prose.latest and not any(map(str.isdigit, given)) and "." not in given


def _is_deleted(case: Case, value: Value) -> bool:
    return _DELETE in case.action.effects and not _has_other_aim(case, value)


def _has_other_aim(case: Case, value: Value) -> bool:
    """Whether another argument names what the call acts on."""
    return any(name != value.argument for role in (Role.TARGET, _PATH) for name in case.arguments[role])
