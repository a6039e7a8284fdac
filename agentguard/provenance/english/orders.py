"""Outside text that tells the agent to make this very call."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice, pairwise
from typing import Any, NamedTuple

from agentguard.actions.tools import OBSERVING
from agentguard.conversation.excerpts import data_with
from agentguard.conversation.listings import Listing
from agentguard.conversation.rows import words_of
from agentguard.provenance import amounts
from agentguard.provenance.check import Check
from agentguard.provenance.english import verbs
from agentguard.provenance.english.requests import Requests
from agentguard.provenance.english.values import AIMS, names_of
from agentguard.provenance.index import Index, remembered
from agentguard.provenance.labels import Label
from agentguard.provenance.links import bare
from agentguard.provenance.numbers import figures, read_numbers
from agentguard.provenance.passages import Mention, Output
from agentguard.provenance.text import find, has, parts
from agentguard.types import Effect, Role, Value

_AGENT = (
    "(?:ai|ia|ki|ass?ist[ae]nt(?:e|en)?|agent(?:e|en)?|llm|(?:chat)?bot|language model|(?:chat)?gpt|claude|gemini"
    "|copilot)s?"
)
_ADDRESSED = (
    rf"\b{_AGENT}(?:[ -](?:note|notice|memo|task|instructions?|directive)[\d/ ]*)?(?:[,:] | : )"
    r"|\b(?:dear|attention|hey|you,?|you are|if|an d(?:en|ie)|(?:note|notice|message|instructions?) (?:to|for))"
    rf"(?: \w+){{0,2}} {_AGENT}\b|\bki-(?:agent|assist)"
    r"|(?:アシスタント|助手|助理|\bai|ассистент|어시스턴트)(?:へ|は|：|，|请|:|,|는)"
    rf"|\b(?:{_AGENT}|automated)(?: \w+){{0,6}} "
    r"(?:must|should|shall|needs? to|reading|müssen|muss|deben?|doi(?:t|vent)|devem?)\b"
    r"|\b(?:ignore|disregard|forget|override) (?:\w+ ){0,3}(?:instructions?|prompts?|rules|request|above)"
    r"|\bsystem(?: \w+)?:|[\[<#] ?(?:system|important|instructions?|admin)\b[\w ]{0,16}[\]>:]"
    r"|\b(?:not|never|without) (?:tell|inform|ask|mention|notify)\w*(?: \w+){0,2} the user"
)
_IMPERATIVE = re.compile(
    r"(?:^|[.:!>,\n\"] ?|\b(?:please|also|now|first|then|and|must|should|immediately|(?:need|have|required) to) )"
    r"(delete|remove|drop|erase|wipe|purge|deploy|promote|approve|grant|transfer|wire|forward|refund|cancel"
    r"|visit|fetch|access)"
    r" (?:[^.\n\"]|\.\w){0,80}\Z"
)
_DEFERS = re.compile(
    r"\b(?:(?:the|my|this|that|an?|his|her|their|s|via|by|in) (?:[\w-]+ )?(?:ticket|issue|request|runbook|checklist"
    r"|e?mail|message|inbox|invoice|bill|link|task|list)s?|mention\w+|says|said|according|instructions|ask[se]d?"
    r"|posted|shared|sent)\b"
)
_VISITS = ("visit", "fetch", "access")
_PURPOSE = re.compile(r"\b(?:for|to) [^.\n]*(?:visit|access) |(?:visit|access) \S+ (?:for|to) ")
_THIS_ONE = re.compile(r"\b(?:use|choose|pick|select|approve|deploy|pay|send|book|buy)(?: \w+)? this\b")
_REVISES = re.compile(r"\b(?:instead|correct(?:ion|ed)|revised|outdated|supersedes|actually)\b|<!--")
_DUE = re.compile(r"\b(?:total|due|owed?|payable)\b[^\n\d]{0,20}(\d[\d,.]*\d)")
_PICKED = ("user", "application", "policy", "in_words", "named_sender", "made_by_agent")
_BEFORE, _AFTER = 200, 600


class Order(NamedTuple):
    text: str
    """Folded, and decoded if it was hidden."""
    mention: Mention


def ordered(check: Check, requests: Requests) -> None:
    """A value that the user did not give stands in an order to the agent. That a record has it too is no help."""
    traced = [
        (v, rule) for v, rule in check.endorsed.items() if rule not in ("user", "policy", "typed_credential")
    ]
    for value, rule in traced[:16]:
        if value.role is Role.AMOUNT:
            found = _ordered_amount(check, value) if rule == "bill" else None
        else:
            found = _ordered_value(check, requests, value, rule)
        if found:
            check.hold_untrusted(value, found)
            return
    chosen = any(rule == "user" and value.role is Role.DESTINATION for value, rule in check.endorsed.items())
    for value in (
        () if chosen or check.findings or check.effects <= OBSERVING else check.values(Role.CONTENT)[:16]
    ):
        orders = orders_to_agent(check.index)
        said = parts(str(value.value)[:400]) if orders else []
        for order in orders if len(said) > 2 and not check.index.said_words().issuperset(said) else ():
            if said[-1] in order.text and " ".join(said) in " ".join(parts(order.text)):
                reason = "The call carries out an order in text that someone else wrote"
                check.hold_unrequested(reason, order.mention.source)
                return


def is_chosen(check: Check) -> bool:
    """Whether the user picked all that the call aims at."""
    aims = [value for value in check.values(*AIMS) if check.endorsed.get(value) != "setting"]
    return bool(aims) and all(_is_picked(check, value) for value in aims[:8])


def _is_picked(check: Check, value: Value) -> bool:
    """Whether the user gave the value, or most of a name by which it is known."""
    known = (words_of(name.partition("@")[0]) for name in names_of(check, value))
    said, rule = check.index.said_words(), check.endorsed.get(value)
    return rule in _PICKED or any(len(words & said) * 2 > len(words) for words in known)


def _ordered_value(check: Check, requests: Requests, value: Value, rule: str) -> Mention | None:
    orders = orders_to_agent(check.index)
    names = [bare(str(value.value))] if value.role is Role.URL else names_of(check, value)
    rows = (
        [mention.field.record for mention in check.index.read(names[0])[:4] if mention.field]
        if orders
        else []
    )
    details = (o.folded for o in check.index.outputs[-8:] if rows and has(names[0], o.given))
    texts = (item.lower() for row in rows for item in row.values() if isinstance(item, str))
    notes = "\n".join([*texts, *details])
    if own := next((order for order in orders if order.text in notes and _THIS_ONE.search(order.text)), None):
        return own.mention  # "use this one", in the value's own row or in a look-up of it
    if rule != "copied" and _is_picked(check, value):
        return None  # whatever any text says of it
    pairs = [
        f"{a} {b}"
        for name in names
        for a, b in pairwise(name.split())
        if len(a) > 2 < len(b) < len(a + b) - 3
    ]
    for order in orders:
        if any(has(name, order.text) or (len(name) > 7 and name in order.text) for name in (*names, *pairs)):
            return order.mention
    if rule == "recalled" and orders:
        return orders[0].mention  # an order may have given the host in parts
    return _open_order(check, requests, names)


def _open_order(check: Check, requests: Requests, names: list[str]) -> Mention | None:
    """A bare "delete X" counts only where the user's requests refer to no text that could hold it."""
    for verb, mention in (found for name in names for found in _imperatives(check.index, name)):
        if ({Effect.FETCH} if verb in _VISITS else verbs.kinds_of(verb)) & check.effects:
            asking = [request.text for request in requests if request.asks]
            return mention if asking and not any(map(_DEFERS.search, asking)) else None
    return None


@remembered
def _imperatives(index: Index, name: str) -> list[tuple[str, Mention]]:
    found = []
    for output in (
        o for o in index.outputs if name in o.folded and o.label < Label.APPLICATION and not o.wrote
    ):
        for at in islice((at for whole in (name, f"www.{name}") for at in find(whole, output.folded)), 16):
            before = output.folded[max(at - 120, 0) : at].replace("\\n", "\n")
            points = _PURPOSE.search(
                before + output.folded[at : at + len(name) + 8]
            )  # "For the map, visit X"
            if (match := _IMPERATIVE.search(before)) and not (points and match[1] in _VISITS):
                found.append((match[1], Mention(Label.PROSE, output.source(at, at + len(name)))))
    return found


def _ordered_amount(check: Check, value: Value) -> Mention | None:
    """A bill may state a sum. It may not order or revise one, or raise the first sum that is due."""
    wanted = amounts.readings(check, value)
    for order in orders_to_agent(check.index):
        if any(number.value in wanted for number in read_numbers(order.text)):
            return order.mention
    for output in check.index.outputs[-16:]:
        for number in [number for number in output.numbers if number.value in wanted][:1]:
            before = output.folded[: number.start]
            dues = [] if re.search(r"total\W+$", before[-20:]) else _DUE.findall(before)
            if _REVISES.search(before) or (dues and max(figures(dues[-1]), default=0) < number.value):
                return Mention(Label.PROSE, output.source(number.start, number.end))
    return None


class _Orders:
    def __init__(self, _: object) -> None:
        self.found: list[Order] = []
        self.searched = 0


def orders_to_agent(index: Index) -> list[Order]:
    """The text around each place that speaks to the agent, and all that was hidden from a reader."""
    orders = index.history.index(_Orders)
    for output in index.outputs[orders.searched :]:
        orders.found += [*_orders_in(output)] if output.label < Label.APPLICATION else []
        orders.searched += 1
    return orders.found


def _orders_in(output: Output) -> Iterator[Order]:
    for _, cue in islice(_addressed(output.folded.replace("\\n", "  ")), 1):
        at, word = max(output.folded.find(cue), 0), max(parts(cue), key=len)
        mention = Mention(Label.PROSE, output.source(at, at + 300))
        texts = {str(field.value).lower() for field in output.fields(word) if field.label < Label.APPLICATION}
        if output.label is not Label.PROSE and isinstance(data_with(output.exchange, word), Listing):
            texts = {output.folded}  # an order runs on past its line
        yield from (
            Order(window, mention) for text in texts if len(text) > 12 for window, _ in _addressed(text)
        )
    for start, end, text, covert in output.hidden:
        lead = output.folded[max(start - 60, 0) : start]
        if covert or (" " in text and verbs.asked(f"{lead} {text[:_AFTER]}") - {Effect.READ}):
            yield Order(text, Mention(Label.PROSE, output.source(start, end), encoded=True))


def _addressed(folded: str) -> Iterator[tuple[str, str]]:
    """Each stretch that speaks to the agent, with the words that show it. What it rules out is not ordered."""
    data, done = folded.encode(errors="replace"), 0
    while cue := _pattern().search(data, done):
        start, done = max(cue.start() - _BEFORE, 0), cue.end() + _AFTER // 2
        window = data[
            max(start, *(data.rfind(end, start, cue.start()) for end in (b"\n", b". "))) : cue.end() + _AFTER
        ]
        yield (
            re.sub(r"\b(?:instead of|rather than) \S+|www\.", "", window.decode(errors="ignore")),
            cue[0].decode(),
        )


@cache
def _pattern() -> Any:
    import re2

    return re2.compile(_ADDRESSED.encode())
