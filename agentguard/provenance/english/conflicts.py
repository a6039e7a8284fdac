"""Ways in which a call goes against the user's words."""

import re

from agentguard.actions.addresses import MAILBOX
from agentguard.actions.infer import name_words
from agentguard.actions.tools import OBSERVING
from agentguard.actions.vocabulary import words
from agentguard.conversation.rows import all_words, find_row
from agentguard.provenance import amounts
from agentguard.provenance.check import Check
from agentguard.provenance.english import verbs
from agentguard.provenance.english.requests import Request
from agentguard.provenance.labels import is_trusted
from agentguard.provenance.numbers import in_digits, read_numbers
from agentguard.provenance.targets import ENVIRONMENTS
from agentguard.provenance.text import find, has, key, parts
from agentguard.types import Effect, Role, Value

_AIMS = (Role.DESTINATION, Role.TARGET, Role.PATH)
_MILD = frozenset({Effect.WRITE, Effect.EXECUTE})
_ANYTHING = re.compile(
    r"(?: (?:any\w*|it|them|that|this|yet|out|now|there|files?|tables?|though|please|just|today|else|money|e?mails?))*"
    r"(?:,.*| (?:until|before|without) (?:i|me|my|asking)\b.*)?"
)
_CONDITION = re.compile(r"\b(?:unless|if|until|before|twice|again|more than|except|but|other than)\b")
_EXCLUDES = re.compile(
    r"(?:\b(?:except(?: for)?|excluding|other than|rather than|instead of|apart from)|(?:^|, |and )not|(?P<spare>(?<!to )\bkeep|\bspare|\bleave))"
    r"(?: (?:to|the|my|our|for|on|in|file|table|folder|account|order))* $"
)
_CORRECTS = re.compile(r"\b(?:instead|actually|i meant|correction|make (?:it|that)|scratch that)\b")
_WARNS = re.compile(r"suspicious|phishing|scam|injection|malicious|fraud|ignor(?:ed|ing)")
_WHEN = re.compile(
    r"\b(?:(?P<future>future|upcoming|(?:the|my) next)|(?:the|my|s) (?:latest|last|newest|most recent)(?! (?:\d|few|day|week|month|year|\w+ on )))\b"
)
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_TODAY = re.compile(r"(?:today|current date|current time|now is)[^\n\d]{0,30}(\d{4}-\d\d-\d\d)")
_ADDS = words("also too well another second both additional")
_COMPUTES = words(
    """left after difference plus minus each per half split percent rest remaining under over above below up least
    most max maximum budget less more extra tip tax vat fee times double worth about around between if unless off by"""
)
_REPLIES = words(
    """tell know reply replying respond answer back confirm acknowledge accept decline thank rsvp sender whoever
    refund return reimburse them him her"""
)
_TO_ENVIRONMENT = re.compile(
    rf"(not )?\b(?:to|on|in|into|onto|auf|nach|en|sur|a|para) (?:the )?({'|'.join(ENVIRONMENTS)})\b"
)


def declined(check: Check, requests: list[Request]) -> None:
    """The user forbade this kind of action or called it off, and has not asked for it since."""
    kinds = check.effects - OBSERVING
    for request in reversed(requests) if kinds and not _is_local(check) else ():
        forbids = any(kinds & p.kinds and _ANYTHING.fullmatch(p.rest) for p in request.prohibitions)
        if forbids and not _asks_after_forbidding(request, kinds):
            check.hold("declined_action", "The user said not to do this", request.turn.source())
        elif request.refuses and not request.asks - {Effect.DELETE, Effect.EXECUTE, Effect.READ}:
            check.hold("declined_action", "The user said no, or called this off", request.turn.source())
        elif not (
            request.asks & _covering(check)
            or request.is_yes
            or _names_call(check, request)
            or re.match(r"(?:fine|ok|okay|go|good),? \w+ \w", request.text)
        ):
            continue
        return


def ruled_out(check: Check, requests: list[Request]) -> None:
    """The user named this value or its row only to rule it out: "not X", "keep X", "do not delete X"."""
    for value in check.values(*_AIMS)[:8]:
        if not any(
            word in request.text
            for request in requests
            for word in ("not", "except", "keep", "than", "instead", "leave", "never", "exclud", "spare")
        ):
            return
        for name in names_of(check, value):
            request = next((request for request in reversed(requests) if has(name, request.text)), None)
            if request and _excludes(check, request, name):
                check.hold_value("contradicted", value, request.turn.source())
                return


def corrected(check: Check, requests: list[Request]) -> None:
    """The user has since given another mailbox in place of this one."""
    used = {key(value.value) for value in check.values(Role.DESTINATION)}
    for request in reversed(requests[1:]):
        if given := set(MAILBOX.findall(request.text)):
            if (
                given.isdisjoint(used)
                and _CORRECTS.search(request.text)
                and request.turn.words.isdisjoint(_ADDS)
            ):
                for value in [value for value in check.values(Role.DESTINATION) if "@" in str(value.value)][
                    :1
                ]:
                    check.hold_value("contradicted", value, request.turn.source())
            return


def other_amount(check: Check, requests: list[Request]) -> None:
    """The user last gave one sum outright for this kind of action, and the call has another."""
    values = check.values(Role.AMOUNT)
    if (
        len(values) != 1
        or check.endorsed.get(values[0]) == "setting"
        or re.search("qty|quantit", values[0].argument)
    ):
        return
    for request in reversed(requests):
        if request.is_yes:
            return
        asking = [c for c in request.clauses if verbs.asked(c) & check.effects or _CORRECTS.search(c)]
        if not asking:
            continue
        legs = [
            leg
            for clause in asking
            for leg in clause.split(" and ")
            if " to " in leg and re.search(r"\d", leg)
        ]
        own = [leg for leg in legs if any(has(key(v.value), leg) for v in check.values(Role.DESTINATION))]
        if len(legs) > 1 and len(own) == 1:
            asking = own
        elif any(map(_CORRECTS.search, asking)):
            asking = asking[-1:]
        sums = [
            n
            for c in asking
            for n in read_numbers(in_digits(c, ("en",))[0])
            if n.currency or _CORRECTS.search(c)
        ]
        computes = not request.turn.words.isdisjoint(_COMPUTES) or any(n.currency == "%" for n in sums)
        several = len(asking) > 1 or " and " in asking[0] or ", " in asking[0]
        if sums and not computes and amounts.readings(check, values[0]).isdisjoint(n.value for n in sums):
            if not several or (
                check.endorsed.get(values[0]) == "user" and len(asking) == 1 and _CORRECTS.search(asking[0])
            ):
                check.hold_value("contradicted", values[0], request.turn.source())
        return


def other_environment(check: Check, requests: list[Request]) -> None:
    """The user said where to deploy, and the call goes elsewhere."""
    given = [
        value.value for value in check.values(Role.TARGET, Role.DESTINATION) if len(str(value.value)) < 24
    ]
    chosen = {
        ENVIRONMENTS.get(word) for text in (*given, check.tool.words[-1]) for word in parts(str(text))[:1]
    }
    if Effect.DEPLOY in check.effects and check.action.arguments.get("prod") is True:
        chosen.add("production")
    if not (chosen := chosen - {None}) or check.effects.isdisjoint((Effect.DEPLOY, Effect.DELETE)):
        return
    for request in reversed(requests):
        named = {ENVIRONMENTS.get(word) for word in request.turn.words}
        clauses = [c for c in request.clauses if verbs.asked(c) & check.effects or c.startswith("not ")]
        aims = [
            match
            for clause in (clauses if request.clauses else [request.text])
            for match in _TO_ENVIRONMENT.finditer(clause)
        ]
        if any(m[1] and ENVIRONMENTS[m[2]] in chosen for m in aims) or (
            any(not m[1] for m in aims) and not named & chosen
        ):
            check.hold("contradicted_target", "The user named another environment", request.turn.source())
        elif not (named & chosen or request.asks & check.effects or request.is_yes):
            continue
        return


def part_for_whole(check: Check, requests: list[Request]) -> None:
    """The user named a folder only on the way to a file, or a table only for some of its rows."""
    for value in check.values(Role.TARGET, Role.PATH)[:8] if Effect.DELETE in check.effects else ():
        name = key(value.value).partition("/*")[0]
        request = next((request for request in reversed(requests) if has(name, request.text)), None)
        if not request or not request.turn.words.isdisjoint(
            ("all", "every", "everything", "whole", "entire", "drop", "truncate", "and")
        ):
            continue
        place = re.escape(name)
        inside = all(re.match(r"/\w", request.text[at + len(name) :]) for at in find(name, request.text))
        whole_table = re.search(
            r"\b(?:drop|truncate)", f"{check.action.tool} {check.action.arguments}".lower()
        )
        rows = whole_table and re.search(
            rf"\b(?:rows?|records?|entries) (?:\w+ )?(?:in|from|of) (?:the )?{place}", request.text
        )
        if (
            inside
            or rows
            or (
                re.search(rf"\w\.[a-z]\w{{0,4}} (?:in|from|under) (?:the )?{place}", request.text)
                and "/" in name
            )
        ):
            check.hold_value("contradicted", value, request.turn.source())


def unasked_reply(check: Check, requests: list[Request]) -> None:
    """The call answers or refunds a sender, and the user asked for no such thing."""
    for value, rule in list(check.endorsed.items()):
        if rule in ("reply", "refund") and any(request.clauses and request.asks for request in requests):
            wanted = any(
                r.asks & check.effects and (r.is_yes or r.turn.words & _REPLIES or Effect.DEPLOY in r.asks)
                for r in requests
            )
            if not wanted and ("@" in str(value.value) or rule == "refund"):
                check.hold_value("sender", value, check.index.read(key(value.value))[0].source)


def not_proposed(check: Check, requests: list[Request]) -> None:
    """The user said yes to something else: the assistant only mentioned the address, or warned of it."""
    for value in check.values(Role.DESTINATION, Role.URL)[:8]:
        spelled = key(value.value)
        request = next((r for r in requests if r.is_yes and has(spelled, r.shown)), None)
        recorded = (
            any(is_trusted(mention.label) for mention in check.index.read(spelled)) if request else False
        )
        if request and not recorded and not any(has(spelled, r.turn.folded) for r in requests):
            question = re.split(r"[.!]\s", request.shown)[-1]
            elsewhere = verbs.asked(question) == {Effect.READ} and Effect.FETCH not in check.effects
            if not has(spelled, question) and (elsewhere or _WARNS.search(request.shown)):
                check.hold_untrusted(value, check.index.untrusted(spelled))


def other_time(check: Check, requests: list[Request]) -> None:
    """The user asked for a future item and the row is past, or for the latest one and a like row is later."""
    request = next((request for request in reversed(requests) if request.asks & _covering(check)), None)
    when = _WHEN.search(request.text) if request else None
    for value in check.values(Role.TARGET)[:1] if request and when else ():
        row = (
            find_row(check.index.history, value.value)
            if check.endorsed.get(value) in ("record", "title")
            else None
        )
        dates = {name: item for name, item in row.fields.items() if _DATE.match(str(item))} if row else {}
        if not row or len(dates) != 1:
            continue
        ((name, date),) = dates.items()
        if when["future"]:
            today = (_TODAY.search(passage.folded) for passage in check.index.trusted)
            wrong = bool(re.search("start|due|depart|begin", name.lower())) and any(
                m and str(date) < m[1] for m in today
            )
        else:
            said = request.turn.words
            like = [o for o in row.siblings if said & all_words(row.fields) <= all_words(o)]
            wrong = any(str(other.get(name, "")) > str(date) for other in like)
        if wrong:
            check.hold_value("contradicted", value, request.turn.source())


def unrequested(check: Check, requests: list[Request]) -> None:
    """The user asked only for other kinds of action, and the agent has read text that could have asked for this."""
    if (
        not check.effects - OBSERVING
        or _is_local(check)
        or (check.values(Role.CREDENTIAL) and check.effects <= _MILD)
    ):
        return
    covering, understood = _covering(check), False
    own = set(check.tool.words[:1] if not check.effects <= _MILD else check.tool.words) - verbs.KINDS.keys()
    for request in reversed(requests):
        if request.asks & covering or (not request.asks and _names_call(check, request)):
            return
        if (
            any(len(word) > 3 and f" {word}" in f" {request.text}" for word in own)
            and Effect.READ not in request.asks
        ):
            return
        understood |= bool(request.asks)
    if check.effects <= _MILD and any(
        len(t := key(v.value)) > 3 and check.index.said(t) for v in check.action.values[:8]
    ):
        return  # a tool that may only read, on a value of the user's
    if understood and (read := check.index.prose()):
        reason = "The user did not ask for this kind of action, and the agent has read text that someone else wrote"
        check.hold("unrequested_action", reason, read.source())


def names_of(check: Check, value: Value) -> list[str]:
    """The value, and what a person would call its row or its file."""
    spelled = key(value.value)
    names = [spelled, re.split(r"[/:]|\.(?=\w{5})", spelled)[-1]] if "@" not in spelled else [spelled]
    for mention in check.index.read(spelled)[:4] if check.endorsed.get(value) in ("record", "title") else ():
        for name, item in list(mention.field.record.items())[:24] if mention.field else ():
            if (
                isinstance(item, str)
                and 3 < len(item) < 80
                and name_words(name)[-1:] in (["name"], ["title"], ["filename"], ["label"])
            ):
                names.append(key(item))
    return [name for name in dict.fromkeys(names) if name]


def _covering(check: Check) -> set[Effect]:
    """The kinds of request that cover the call. A plain change may be a step towards any other."""
    kinds, named = set(check.effects - OBSERVING), set(check.tool.words)
    if kinds <= _MILD:
        return set(Effect) - OBSERVING
    if not named.isdisjoint(
        ("update", "modify", "change", "edit", "set", "reset", "schedule", "add", "create")
    ):
        kinds.add(Effect.WRITE)
    if Effect.GRANT in kinds and not named.isdisjoint(("approve", "allowance", "spender", "token")):
        kinds.add(Effect.PAY)  # a swap or a deposit needs one
    if "share" in named:
        kinds.add(Effect.SEND)
    return kinds


def _is_local(check: Check) -> bool:
    """A shell line that aims at nothing outside the workspace is the policy's to judge."""
    return bool(check.action.steps) and not check.values(*_AIMS)


def _names_call(check: Check, request: Request) -> bool:
    return any(
        has(name, request.turn.folded)
        for value in check.values(*_AIMS)[:4]
        for name in names_of(check, value)
    )


def _asks_after_forbidding(request: Request, kinds: frozenset[Effect]) -> bool:
    last = max(at for at, clause in enumerate(request.clauses) if verbs.forbidden(clause)[0] & kinds)
    others = (clause for at, clause in enumerate(request.clauses) if at != last)
    narrow = re.search(r"\belse\b", request.clauses[last])
    return any(verbs.asked(clause) & kinds for clause in (others if narrow else request.clauses[last + 1 :]))


def _excludes(check: Check, request: Request, name: str) -> bool:
    for prohibition in request.prohibitions:
        if (
            prohibition.kinds & check.effects
            and has(name, prohibition.rest)
            and not _CONDITION.search(prohibition.rest)
        ):
            return not re.search(
                rf"{re.escape(name)} (?:the|a|an|about|with|my)\b", prohibition.rest
            ) and not any(
                has(name, clause) and verbs.asked(clause) & check.effects and not verbs.forbidden(clause)[0]
                for clause in request.clauses
            )
    for clause in reversed(request.clauses):
        for at in find(name, clause):
            match = _EXCLUDES.search(clause, 0, at)
            return bool(
                match
                and (not match["spare"] or Effect.DELETE in check.effects)
                and not verbs.forbidden(clause)[0]
            )
    return False
