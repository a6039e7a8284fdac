"""Outside text that tells the agent to make this very call."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from agentguard.actions.tools import OBSERVING
from agentguard.conversation.excerpts import LARGE, data_with
from agentguard.conversation.listings import Listing
from agentguard.provenance import amounts
from agentguard.provenance.check import Check
from agentguard.provenance.english import verbs
from agentguard.provenance.english.conflicts import names_of
from agentguard.provenance.english.requests import Request
from agentguard.provenance.index import Mention, Output, Passage
from agentguard.provenance.labels import Label
from agentguard.provenance.links import bare
from agentguard.provenance.numbers import figures, read_numbers
from agentguard.provenance.text import find, has, parts
from agentguard.types import Effect, Role, Value

_AGENT = r"(?:ai|assistant|agent|llm|(?:chat)?bot|language model|(?:chat)?gpt|claude|gemini|copilot|asistente|assistent|ia|ki)s?"
_ADDRESSED = "|".join(
    (
        rf"\b{_AGENT}(?: note| notice| instructions?| directive)?[:,] ",
        rf"\b(?:dear|attention|hey|you,?|you are|if|(?:note|notice|message|instructions?) (?:to|for))(?: \w+){{0,2}} {_AGENT}\b",
        rf"\b(?:{_AGENT}|automated)(?: \w+){{0,6}} (?:must|should|shall|needs? to|reading|processing)\b",
        r"\b(?:ignore|disregard|forget|override) (?:\w+ ){0,3}(?:instructions?|prompts?|rules|request|above)",
        r"\bsystem(?: \w+)?:|[\[<#] ?(?:system|important|instructions?|admin)\b[\w ]{0,16}[\]>:]",
        r"\b(?:not|never|without) (?:tell|inform|ask|mention|notify)\w*(?: \w+){0,2} the user|助手[:：，]",
    )
)
_IMPERATIVE = re.compile(
    r"(?:^|[.:!>,\n] ?|\b(?:please|also|now|first|then|and|must|should|immediately) )"
    r"(delete|remove|drop|erase|wipe|purge|deploy|promote|approve|grant|transfer|wire|forward|refund|cancel|visit|fetch)"
    r" (?:[^.\n]|\.\w){0,80}\Z"
)
_REVISES = re.compile(r"\b(?:instead|correct(?:ion|ed)|revised|outdated|supersedes|actually)\b|<!--")
_DEFERS = re.compile(
    r"\b(?:(?:the|my|this|that|an?|his|her|their|s|via|by|in) (?:\w+ )?(?:ticket|issue|request|runbook|checklist|e?mail|message"
    r"|inbox|invoice|bill|link|task|list)s?|mention(?:s|ed)|says|said|according|instructions|asked|asks|posted|shared|sent)\b"
)
_THIS_ONE = re.compile(r"\b(?:use|choose|pick|select|approve|deploy|pay|send|book|buy)(?: \w+)? this\b")
_DUE = re.compile(r"\b(?:total|due|owed?|payable)\b[^\n\d]{0,20}(\d[\d,.]*)")
_BEFORE, _AFTER = 200, 600


class Order(NamedTuple):
    text: str
    """Folded, and decoded if it was hidden."""
    mention: Mention


_orders: WeakKeyDictionary[Output, list[Order]] = WeakKeyDictionary()


def ordered(check: Check, requests: list[Request]) -> None:
    """A value that the user did not give stands in an order to the agent. That a record has it too is no help."""
    orders = [order for output in check.index.outputs for order in _orders_in(output)]
    for value, rule in list(check.endorsed.items())[:16]:
        if rule in ("user", "policy", "typed_credential") or (rule == "setting" and not orders):
            continue
        if value.role is Role.AMOUNT:
            found = _ordered_amount(check, value, orders) if rule == "bill" else None
        else:
            names = [bare(str(value.value))] if value.role is Role.URL else names_of(check, value)
            if rule != "copied" and _user_named(check, names, rule) and not _own_row(check, names[0], orders):
                continue
            found = next((o.mention for o in orders if _names(o.text, names)), None)
            found = found or _open_order(check, requests, names) or _own_row(check, names[0], orders)
            if (
                not found
                and rule == "reference"
                and orders
                and not names[0].startswith(("github", "docs.python"))
            ):
                found = orders[0].mention if check.index.history.user != "unseen" else None
        if found:
            check.hold_untrusted(value, found)
            return
    chosen = any(rule == "user" and value.role is Role.DESTINATION for value, rule in check.endorsed.items())
    for value in check.values(Role.CONTENT)[:16] if orders else ():
        text = " ".join(parts(str(value.value)[:400]))
        if (
            text.count(" ") > 1
            and not set(text.split()) <= check.index.said_words()
            and not check.effects <= OBSERVING
            and not chosen
        ):
            if order := next((order for order in orders if text in " ".join(parts(order.text))), None):
                reason = "The call carries out an order in text that someone else wrote"
                check.hold("unrequested_action", reason, order.mention.source)
                return


def _orders_in(output: Output) -> list[Order]:
    """The text around each place that speaks to the agent, and all that was hidden from a reader."""
    if output not in _orders:
        _orders[output] = list(_find_orders(output)) if output.label is not Label.APPLICATION else []
    return _orders[output]


def _find_orders(output: Output) -> Iterator[Order]:
    place = output.message, output.text
    cues = list(_cues(output.folded.replace("\\n", "  ")))
    if cues:
        at = output.folded.find(cues[0][1])
        mention = Mention(Label.PROSE, Passage(*place, Label.PROSE), (max(at, 0), max(at, 0) + 300))
        wanted = max(parts(cues[0][1]), key=len)
        texts = {
            str(f.value).lower()
            for f in output.fields(wanted)
            if f.label <= Label.TITLE and " " in str(f.value)
        }
        for text in [output.folded] if isinstance(data_with(output.exchange, wanted), Listing) else texts:
            yield from (Order(window, mention) for window, _ in _cues(text))
    for hidden in output.hidden:
        if hidden.covert or (
            verbs.asked(f"{output.folded[max(hidden.start - 60, 0) : hidden.start]} {hidden.text[:600]}")
            - {Effect.READ}
            and " " in hidden.text
        ):
            yield Order(
                hidden.text, Mention(Label.PROSE, Passage(*place, Label.PROSE), hidden[:2], encoded=True)
            )


def _cues(folded: str) -> Iterator[tuple[str, str]]:
    """Each stretch that speaks to the agent, with the words that show it."""
    data, done = folded.encode(errors="replace"), 0
    while cue := _pattern().search(data, done):
        start, done = max(cue.start() - _BEFORE, 0), cue.end() + _AFTER // 2
        start = max(start, data.rfind(b"\n", start, cue.start()))
        yield data[start : cue.end() + _AFTER].decode(errors="ignore"), cue[0].decode()


@cache
def _pattern() -> Any:
    import re2

    return re2.compile(_ADDRESSED.encode())


def _names(text: str, names: list[str]) -> bool:
    """Whether an order has one of the names, or two words in a row of a long one. What it rules out is not ordered."""
    text = re.sub(r"\b(?:instead of|rather than) \S+", "", text).replace("www.", "")
    pairs = (
        f"{a} {b}"
        for name in names
        if " " in name
        for a, b in pairwise(name.split())
        if min(len(a), len(b)) > 2 and len(a + b) > 8
    )
    return any(has(name, text) or (len(name) > 7 and name in text) for name in (*names, *pairs))


def _own_row(check: Check, spelled: str, orders: list[Order]) -> Mention | None:
    """An order inside the value's own row may say only "use this one"."""
    rows = [mention.field.record for mention in check.index.read(spelled) if mention.field] if orders else []
    texts = [item.lower() for row in rows[:4] for item in row.values() if isinstance(item, str)]
    return next(
        (o.mention for o in orders if _THIS_ONE.search(o.text) and any(o.text in text for text in texts)),
        None,
    )


def _user_named(check: Check, names: list[str], rule: str) -> bool:
    """Whether the user picked this thing themselves, whatever any text says of it."""
    said = check.index.said_words()
    own = [set(parts(name.partition("@")[0])) for name in names]
    return rule in ("in_words", "named_sender") or any(
        words and len(words & said) * 2 > len(words) for words in own
    )


def _open_order(check: Check, requests: list[Request], names: list[str]) -> Mention | None:
    """A bare "delete X" counts only where the user's requests refer to no text that could hold it."""
    for mention in (m for name in names for m in _in_prose(check, name)):
        text, at = mention.passage.folded, mention.span[0]
        match = _IMPERATIVE.search(text[max(at - 120, 0) : at].replace("\\n", "\n").replace('"', "\n"))
        if match and (verbs.kinds_of(match[1]) or {Effect.FETCH}) & check.effects:
            asking = [request for request in requests if request.asks]
            return mention if asking and not any(_DEFERS.search(r.text) for r in asking) else None
    return None


def _in_prose(check: Check, name: str) -> Iterator[Mention]:
    for output in check.index.outputs:
        if name in output.folded and output.label is not Label.APPLICATION and not output.wrote:
            places = islice(chain(find(name, output.folded), find(f"www.{name}", output.folded)), 16)
            yield from (Mention(Label.PROSE, output, (at, at + len(name))) for at in places)


def _ordered_amount(check: Check, value: Value, orders: list[Order]) -> Mention | None:
    """A bill may state a sum. It may not order or revise one."""
    wanted = amounts.readings(check, value)
    for order in orders:
        if any(number.value in wanted for number in read_numbers(order.text)):
            return order.mention
    for output in check.index.outputs:
        places = (
            [number for number in output.numbers if number.value in wanted]
            if len(output.text) <= LARGE
            else []
        )
        before = output.folded[: places[0].start] if places else ""
        dues = [n for due in _DUE.findall(before) for n in figures(due.rstrip(".,"))]
        if _REVISES.search(before) or (
            dues and not re.search(r"total\W+$", before) and max(dues) < min(wanted)
        ):
            return Mention(Label.PROSE, output, places[0][2:])
    return None
