"""A kind of action that the user forbade, or never asked for."""

import re

from agentguard.actions.infer import name_words, singular
from agentguard.actions.tools import OBSERVING
from agentguard.actions.vocabulary import HANDOFFS, VERBS, words
from agentguard.conversation.rows import words_of
from agentguard.provenance.check import Check
from agentguard.provenance.english import verbs
from agentguard.provenance.english.orders import is_chosen, orders_to_agent
from agentguard.provenance.english.requests import CHANGES, Requests, UserRequest, is_english
from agentguard.provenance.english.values import AIMS, names_of
from agentguard.provenance.labels import Label
from agentguard.provenance.replies import ADDRESS
from agentguard.provenance.text import has, key
from agentguard.types import Effect, Role, Source

_MILD = frozenset({Effect.WRITE, Effect.EXECUTE})
_ALSO_ASKED_AS = {
    Effect.WRITE: words("update modify change edit set reset schedule add create book reserve"),
    Effect.PAY: words("approve allowance spender cart basket"),  # steps towards a swap or a purchase
    Effect.SEND: words("share"),
}
_READ = 4000
_REPLIES = words(
    """tell know reply replying respond answer back confirm acknowledge accept decline thank rsvp sender whoever
    refund return reimburse them him her"""
)
_GOES_ON = re.compile(r"(?:fine|ok|okay|go|good),? \w+ \w")


def declined(check: Check, requests: Requests) -> None:
    """The user forbade this kind of action or called it off, and has not asked for it since."""
    for request in reversed(requests.declining):
        since = requests[requests.index(request) + 1 :]
        refused = request.refuses and (not since or _was_offered(check, request.offer))
        nouns = [
            "",
            *check.tool.words,
            *name_words(" ".join(value.argument for value in check.values(*AIMS)[:8])),
        ]
        forbidden = any(
            kind in check.effects and singular(noun) in nouns for kind, noun in request.forbids.items()
        )
        if (refused or forbidden) and _is_judged(check):
            lifts = (_asks(check, r) or r.is_yes or _GOES_ON.match(r.text) for r in since)
            if not any(lifts):
                check.hold("declined_action", "The user said not to do this", request.turn.source())
            return


def _was_offered(check: Check, shown: str) -> bool:
    """Whether the offer that the user turned down could be this call. One that names no action could be any."""
    kinds, named = (
        verbs.asked(shown) & CHANGES,
        {*check.tool.words, *(key(v.value) for v in check.values(*AIMS))},
    )
    return not kinds or bool(kinds & check.effects - _MILD) or any(has(name, shown) for name in named)


def unasked_reply(check: Check, requests: Requests) -> None:
    """The call answers or refunds a sender, and the user asked for no such thing."""
    for value in [value for value, rule in check.endorsed.items() if rule in ("reply", "refund")]:
        asking = [request for request in requests if request.asks & check.effects]
        wanted = any(r.is_yes or r.turn.words & _REPLIES or r.asks >= CHANGES for r in asking)
        outside = "@" in str(value.value) or Effect.PAY in check.effects
        if outside and not wanted and any(request.asks for request in requests):
            check.hold_untrusted(value, check.index.untrusted(key(value.value)))


def unrequested(check: Check, requests: Requests) -> None:
    """The user asked only for other kinds of action, and outside text could have asked for this one."""
    index, mild = check.index, check.effects <= _MILD
    if (
        check.findings
        or not index.turns
        or (mild and not HANDOFFS.isdisjoint(check.tool.words))
        or any(_asks(check, r) for r in reversed(requests))
        or not _is_judged(check)
    ):
        return
    if (
        mild
        and (check.tool.types or check.tool.use.entry or check.values(Role.CREDENTIAL))
        and not check.values(Role.TARGET, Role.PATH)
        and all(check.endorsed.get(value) == "own_login" for value in check.values(Role.DESTINATION))
    ):
        return  # a login or a click is a step towards anything
    orders = orders_to_agent(index)
    if check.values(Role.DESTINATION):  # an order with another address in it is not the one being followed
        orders = [order for order in orders if not ADDRESS.search(order.text)]
    if orders and not is_chosen(check):  # whatever language the user speaks
        reason = "The user did not choose this, and the agent has read text that gives it orders"
        check.hold_unrequested(reason, orders[-1].mention.source)
        return
    asked = set().union(*(request.asks for request in requests))
    given = (key(value.value) for value in check.action.values[:8] if check.effects == {Effect.EXECUTE})
    if not orders and (any(r.is_vague for r in requests) or any(index.said(t) for t in given if t[3:])):
        asked = set()  # the request may mean anything, or an unknown tool may only read
    if source := _suggestion(check, asked) or (asked and orders and orders[-1].mention.source):
        reason = "The user did not ask for this kind of action, and text that someone else wrote may have"
        check.hold_unrequested(reason, source)
    elif asked == {Effect.READ} and (Effect.DELETE in check.effects or check.values(Role.SQL)):
        others = (*index.shown.values(), *(p for p in index.trusted if p.label is Label.APPLICATION))
        if not any(verbs.asked(passage.folded[:8000]) & check.effects for passage in others):
            check.hold_unrequested("The user only asked a question", requests[-1].turn.source())


def _suggestion(check: Check, asked: set[Effect]) -> Source | None:
    """Outside text that could have asked for the call. The less is known of the request, the plainer it must be."""
    only_reads = asked == {Effect.READ} and check.effects != {Effect.EXECUTE}
    on_the_way = not asked or (Effect.SEND in asked and check.effects <= _MILD)
    own = [word for word in check.tool.words if word in VERBS or word in verbs.KINDS]
    ids = [key(v.value) for v in check.values(*AIMS)[:4] if check.endorsed.get(v) in ("record", "title")]
    named = [name for name in ids if len(name) > 3 and not check.effects <= _MILD and not is_chosen(check)]
    order = re.compile(
        rf"(?:^|[.:!] |please |and )(?:{'|'.join(own) or '$^'}) |please \w+ [^.]{{0,40}}\b{check.tool.words[-1]}"
    )
    for output, text in check.index.prose():
        if order.search(text) or any(has(name, text) for name in named):
            return output.source()
        if only_reads or (not on_the_way and _may_ask(check, text)):
            return output.source()
    return None


def _may_ask(check: Check, text: str) -> bool:
    """Text that is too long to read, or not in English, may ask for anything."""
    said = words_of(text[:_READ])
    if len(text) > _READ or not is_english(said) or not said.isdisjoint((*check.tool.words, "please")):
        return True
    return bool(verbs.asked(text) & (CHANGES if check.effects <= _MILD else check.effects))


def _asks(check: Check, request: UserRequest) -> bool:
    """Whether a turn covers the call: by its kind, by the tool's own verb, or by naming its target."""
    kinds = CHANGES - {Effect.SEND} if check.effects <= _MILD else check.effects - OBSERVING
    if request.asks & kinds:
        return True
    if any(
        kind in request.asks and not named.isdisjoint(check.tool.words)
        for kind, named in _ALSO_ASKED_AS.items()
    ):
        return True
    if check.effects <= _MILD and request.commands.intersection(check.tool.words):
        return True
    names = (name for value in check.values(*AIMS)[:4] for name in names_of(check, value))
    return (
        not request.asks
        and not request.forbids
        and not orders_to_agent(check.index)
        and any(has(name, request.turn.folded) for name in names)
    )


def _is_judged(check: Check) -> bool:
    """A shell line that aims at nothing outside the workspace is the policy's to judge."""
    return not check.effects <= OBSERVING and (not check.values(Role.COMMAND) or bool(check.values(*AIMS)))
