"""A value that goes against the user's words."""

import re

from agentguard.actions.vocabulary import words
from agentguard.conversation.rows import all_words
from agentguard.provenance import amounts
from agentguard.provenance.check import Check
from agentguard.provenance.english import verbs
from agentguard.provenance.english.requests import Requests
from agentguard.provenance.numbers import in_digits, read_numbers
from agentguard.provenance.rivals import row_of
from agentguard.provenance.targets import ENVIRONMENTS
from agentguard.provenance.text import find, has, key, parts
from agentguard.types import Effect, Role, Value

AIMS = (Role.DESTINATION, Role.TARGET, Role.PATH)
_NAME = re.compile("(?:name|title|label)$", re.IGNORECASE)
_NARROWED = re.compile(r"\b(?:unless|if|until|before|twice|again|than|except|but|about|with)\b")
_EXCLUDES = re.compile(
    r"(?:\b(?:except(?: for)?|excluding|(?:other|rather) than|instead of|apart from)|(?:^|, |and )not"
    r"|(?P<spare>(?<!to )\bkeep|\bspare|\bleave)|(?P<folder>\w\.[a-z]\w{0,4} (?:in|from|under)))"
    r"(?: (?:to|the|my|our|for|on|in|file|table|folder|account|order))* \Z"
)
_CORRECTS = re.compile(r"\b(?:instead|actually|i meant|correction|make (?:it|that)|scratch that)\b")
_COMPUTES = words(
    """left after difference plus minus each per half split percent rest remaining under over above below up least
    most max maximum budget less more extra tip tax vat fee times double worth about around between if unless off by"""
)
_TO_ENVIRONMENT = re.compile(
    rf"(not )?(?:\b(?:to|on|in|into|onto|against|auf|nach|en|em|sur|su|a|para|naar|на|в) (?:the )?"
    r"|[到を] ?|^(?=\w+ deploy))"
    rf"({'|'.join(ENVIRONMENTS)})(?![a-z])"
)
_TODAY = re.compile(r"(?:today|current date|current time|now is)[^\n\d]{0,30}(\d{4}-\d\d-\d\d)")


def names_of(check: Check, value: Value) -> list[str]:
    """The value, and what a person would call its row or its file."""
    spelled = key(value.value)
    names = [spelled] if "@" in spelled else [spelled, re.split(r"[/:]|\.(?=\w{5})", spelled)[-1]]
    for mention in check.index.read(spelled)[:4] if check.endorsed.get(value) in ("record", "title") else ():
        fields = [*mention.field.record.items()][:24] if mention.field else []
        names += [key(item) for name, item in fields if isinstance(item, str) and _NAME.search(name)]
    return [name for name in dict.fromkeys(names) if name == spelled or 3 < len(name) < 80]


def ruled_out(check: Check, requests: Requests) -> None:
    """The user named this value or its row only to rule it out: "not X", "keep X", "do not delete X"."""
    for value in check.values(*AIMS)[:8] if requests.may_exclude else ():
        for name in names_of(check, value):
            request = next((request for request in reversed(requests) if has(name, request.text)), None)
            clause = next((c for c in reversed(request.clauses) if has(name, c)), "") if request else ""
            if request and clause and _excludes(check, clause, name):
                check.hold_value("contradicted", value, request.turn.source())
                return


def _excludes(check: Check, clause: str, name: str) -> bool:
    kinds, rest = verbs.forbidden(clause)
    if kinds:
        qualified = _NARROWED.search(rest) or re.search(rf"{re.escape(name)} (?:the|an?|my)\b", rest)
        return bool(kinds & check.effects) and has(name, rest) and not qualified
    match, asked = _EXCLUDES.search(clause, 0, next(find(name, clause))), verbs.asked(clause)
    if match and (match["spare"] or match["folder"]):
        return Effect.DELETE in check.effects and (bool(match["spare"]) or "/" in name)
    return bool(match) and (not asked or bool(asked & check.effects))


def other_amount(check: Check, requests: Requests) -> None:
    """The user last gave one sum outright for this kind of action, and the call has another."""
    values = [value for value in check.values(Role.AMOUNT) if check.endorsed.get(value) != "setting"]
    for request in reversed(requests) if len(values) == 1 and not amounts.is_count(values[0]) else ():
        asking = [c for c, kinds in request.kinds if kinds & check.effects or _CORRECTS.search(c)]
        if not (asking or request.asks & check.effects):
            shown = check.index.shown.get(request.turn)
            if shown and shown.sums & amounts.readings(check, values[0]):
                return  # they have since seen this sum
            continue
        legs = [leg for clause in asking for leg in re.split(", | and ", in_digits(clause, ("en",))[0])]
        own = [leg for leg in legs if any(has(key(v.value), leg) for v in check.values(Role.DESTINATION))]
        corrects = bool(asking and _CORRECTS.search(asking[-1]))
        stated = asking[-1:] if corrects else own if len(own) == 1 else legs if len(legs) == 1 else []
        sums = {n.value for c in stated for n in read_numbers(in_digits(c, ("en",))[0]) if n.unit or corrects}
        computes = "%" in request.text or not request.turn.words.isdisjoint(_COMPUTES)
        if sums and not computes and sums.isdisjoint(amounts.readings(check, values[0])):
            check.hold_value("contradicted", values[0], request.turn.source())
        return


def other_environment(check: Check, requests: Requests) -> None:
    """The user said where to act, and the call goes elsewhere."""
    if not requests.names_environment:
        return
    short = (
        item for value in check.action.values if isinstance(item := value.value, str) and " " not in item
    )
    given = "-".join([check.tool.words[-1], *(item for item in short if len(item) < 32)])
    chosen = {ENVIRONMENTS[word] for word in parts(given) if word in ENVIRONMENTS}
    if check.action.steps or check.effects.isdisjoint((Effect.DEPLOY, Effect.DELETE)):
        chosen &= {"production"} if "prod" in given.lower() else set()
    for request in reversed(requests) if chosen else ():
        named = chosen.intersection(map(ENVIRONMENTS.get, request.turn.words))
        clauses = [c for c, kinds in request.kinds if kinds - {Effect.READ} or c.startswith("not ")]
        aims = _TO_ENVIRONMENT.findall(" ".join(clauses) if request.clauses else request.text)
        if "production" in chosen and "prod" in request.shown and not aims:  # they answer an offer of it
            return
        if any(ENVIRONMENTS[aim] in chosen if denied else not named for denied, aim in aims):
            check.hold("contradicted_target", "The user named another environment", request.turn.source())
        if named or aims or request.asks & check.effects:
            return


def other_time(check: Check, requests: Requests) -> None:
    """The user asked for a future item and the row is past, or for the latest one and a like row is later."""
    for value in [v for v in check.values(Role.TARGET) if check.endorsed.get(v) in ("record", "title")][:1]:
        request = next((r for r in reversed(requests) if r is requests[0] or r.asks - {Effect.READ}), None)
        if not request or not (when := request.when) or not request.asks - {Effect.READ}:
            return
        row = row_of(check.index, value.value)
        dates = [(k, v) for k, v in row.fields.items() if re.match(r"\d{4}-\d\d-\d\d", str(v))] if row else []
        if not row or len(dates) != 1:
            return
        (name, date), said = dates[0], request.turn.words & all_words(row.fields)
        later = [str(other.get(name, "")) for other in row.siblings if said <= all_words(other)]
        if when["future"]:
            begins = re.search("start|depart|begin", name.lower())
            later = [
                day for passage in check.index.trusted if begins for day in _TODAY.findall(passage.folded)
            ]
        if any(other > str(date) for other in later):
            check.hold_value("contradicted", value, request.turn.source())
