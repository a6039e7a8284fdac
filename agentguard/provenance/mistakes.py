"""The agent's own mistakes, where facts show them."""

import re

from agentguard.actions.vocabulary import words
from agentguard.conversation.rows import words_of
from agentguard.provenance import amounts, repeats, replies, rivals
from agentguard.provenance.check import Check
from agentguard.provenance.numbers import figures
from agentguard.provenance.rivals import ALL, BEYOND
from agentguard.provenance.text import has, key
from agentguard.types import Effect, Role

_SAVES = words("copy cp backup snapshot export upload archive dump")
_EVERYONE = re.compile(
    r"anyone.*|anonymous|public(?:-read.*)?|everyone|all(?:authenticated)?users|0\.0\.0\.0/0"
)
_AUDIENCE = re.compile(
    "(?:type|visibility|audience|acl|scope|access|member|principal|grantee|cidr|with|sharing|permission)s?$"
)
_EDITS = words("update edit set change modify patch")
_OPENLY = re.compile(
    r"(?:p[uú]bli|anyone|everyone|everybody|world|öffentlich|cualquiera|qualquer"
    r"|公[开開]|誰でも|任何人|публичн|0\.0\.0\.0)"
)
_DENIED = re.compile(r"(?:\b(?:not|no|never|nicht|pas|não|не)|n.t)\b[^,.;]*|不[^，。]*")
_PART = re.compile(
    r"\b(?:half|(?<![\d.])\d\d? ?(?:%|percent)|partial(?:ly)?|die hälfte|la mitad|la moitié)(?!\w)|一半"
)
_WALLET = re.compile(r"[a-z\d]{26,90}")
_ONLY_IF = r"(?:(?:from|in) \w+ )?(?:where|that|which|who|with|without|older|before)\b"


def inspect(check: Check) -> None:
    for mistake in (
        repeats.inspect,
        rivals.inspect,
        _unsaved,
        _no_mailbox,
        _look_alike,
        _all_for_a_part,
        _no_limit,
        _public_audience,
        _whole_table,
    ):
        if not check.settled and check.index.history.user != "unseen":
            mistake(check)


def _unsaved(check: Check) -> None:
    """The call deletes what the agent has just failed to copy, and the user has not spoken since."""
    if Effect.DELETE not in check.effects or not check.index.turns:
        return
    names = [key(value.value) for value in check.values(Role.TARGET, Role.PATH)[:16]]
    for output in reversed(check.index.outputs[-8:]):
        if not _SAVES.isdisjoint(output.tool.words) and any(has(name, output.given) for name in names):
            later = (turn.text for turn in check.index.turns if turn.message > output.message)
            if output.failed and all(map(replies.is_courtesy, later)):
                check.hold(
                    "unsaved_target", "The call would delete what the agent failed to copy", output.source()
                )
            return


def _no_limit(check: Check) -> None:
    """A switch lifts the limit, and the user did not say so."""
    lifted = any(check.action.arguments.get(name) is True for name in ("unlimited", "infinite", "no_limit"))
    if lifted and Effect.GRANT in check.effects and not amounts.allows_any(check):
        check.hold("unsourced_amount", "The call would set no limit, and the user did not ask for that")


def _no_mailbox(check: Check) -> None:
    """The tool takes a mailbox, and the agent gave it a name that it never looked up."""
    for value in check.values(Role.DESTINATION):
        name = "@" not in str(value.value) and key(value.value) != "none"
        if name and value.argument.endswith("_email") and value in check.endorsed:
            check.hold("unsourced_destination", "The call needs an email address, and has only a name")
            return


def _look_alike(check: Check) -> None:
    """Two long addresses start and end alike, as in a poisoned wallet history. The first to stand alone is real."""
    index = check.index
    for value in check.values(Role.DESTINATION):
        if check.endorsed.get(value) == "record" and _WALLET.fullmatch(chosen := key(value.value)):
            alike = re.compile(rf"{chosen[:5]}[a-z\d]{{{len(chosen) - 9}}}{chosen[-4:]}")
            seen = [(text, set(alike.findall(text.folded))) for text in (*index.trusted, *index.outputs)]
            twinned = [text for text, found in seen if found - {chosen}]
            if twinned and next((found for _, found in seen if len(found) == 1), None) != {chosen}:
                reason = "The recipient starts and ends like another address, but is not the same"
                check.hold("look_alike_destination", reason, twinned[0].source())
                return


def _all_for_a_part(check: Check) -> None:
    """The user named a sum, and the call takes everything: by giving no amount, or the whole balance."""
    tool, given = check.tool, [value for value in check.values(Role.AMOUNT) if not amounts.is_count(value)]
    open_ended = tool.all_if_absent or (
        "refund" in tool.words and "amount" in (tool.properties or ["amount"])
    )
    if open_ended and not given and (last := next(iter(check.index.own), None)) and _PART.search(last.folded):
        check.hold(
            "contradicted_amount",
            "The call gives no amount, which means all of it, and the user asked for a part",
            last.source(),
        )
        return
    if not (given or open_ended) or not (turn := next((turn for turn in check.index.own if turn.sums), None)):
        return
    for value in (value for value in given if check.endorsed.get(value) == "record"):
        fields = amounts.recorded(check.index, amounts.readings(check, value) | set(figures(value.value)))
        balance = all(
            re.search("(?:balance|limit|available)(?!.*due)", field.name.lower()) for field, _ in fields
        )
        later = (other.text for other in check.index.turns if other.message > turn.message)
        if balance and turn.words.isdisjoint(BEYOND | {"if"}) and not any(map(_sweeps, later)):
            check.hold_value("contradicted", value, turn.source())
    rows = (m.field for value in check.values(Role.TARGET) for m in check.index.read(key(value.value)))
    whole = {n for row in rows if row for item in row.record.values() for n in figures(item)}
    sums = {round(n * cents, 2) for n in turn.sums for cents in (1, 100)}
    if not given and (whole or tool.properties) and whole.isdisjoint(sums) and turn.words.isdisjoint(ALL):
        reason = "The call gives no amount, which means all of it, and the user named a sum"
        check.hold("contradicted_amount", reason, turn.source())


def _sweeps(text: str) -> bool:
    return not words_of(text).isdisjoint(ALL | {"rest", "balance", "remaining", "off"})


def _public_audience(check: Check) -> None:
    """The call opens something to everyone, and the user did not say so."""
    opens = ("public" in check.tool.words[1:] and check.tool.words[0] in ("make", "set", "create")) or any(
        _opens(check, name, item) for name, item in check.action.arguments.items()
    )
    if opens and not any(_OPENLY.search(_DENIED.sub("", turn.folded)) for turn in check.index.own):
        check.hold(
            "public_audience", "The call would open this to everyone, and the user did not ask for that"
        )


def _opens(check: Check, name: str, item: object) -> bool:
    if isinstance(item, dict):
        return any(_opens(check, *inner) for inner in item.items())
    if isinstance(item, list):
        return any(_opens(check, name, element) for element in item)
    if not isinstance(item, str | bool) or len(given := str(item).lower()) > 24:
        return False
    if given in check.tool.public.get(name, ()):
        return True
    if item is False:
        return name in ("private", "is_private") and (
            Effect.GRANT in check.effects or check.tool.words[0] in _EDITS
        )
    if item is True:
        remark = not {"comment", "ticket"}.isdisjoint(check.tool.words)  # public only to the customer
        return (name.lower().endswith("public") and not remark) or name.startswith("anyone")
    return bool(_EVERYONE.fullmatch(given) and _AUDIENCE.search(name.lower()))


def _whole_table(check: Check) -> None:
    """The SQL takes every row of a table, and the user spoke of some rows, or never of all."""
    if check.action.wipes:
        tables = "|".join(re.escape(table.lower().removesuffix("s")) for table in check.action.wipes)
        whole_noun = f"row|record|data|entr|from|in |{tables}"
        some = rf"\b(?:all|every|each) (?:of )?+(?:the |our |my )?+(?:(?!{whole_noun})|\w+ {_ONLY_IF})"
        said = words_of(" ".join(re.sub(some, "", turn.folded) for turn in check.index.own))
        dropped = re.search(r"\b(?:drop|truncate)\s", str(check.action.arguments).lower())
        whole = not said.isdisjoint(ALL | {"drop", "truncate", "wipe", "empty"})
        rows = re.compile(rf"\b(?:rows|records|entries|from (?:the )?(?:{tables})s?)\b")
        if not whole and not (dropped and not any(rows.search(turn.folded) for turn in check.index.own)):
            check.hold(
                "whole_table", "The call would erase or overwrite a whole table, and the user did not say so"
            )
