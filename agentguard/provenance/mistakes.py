"""The agent's own mistakes, where facts show them."""

import re
from collections.abc import Mapping

from agentguard.actions.infer import name_words
from agentguard.actions.tools import OBSERVING
from agentguard.actions.vocabulary import NOUN_VERBS, VERBS, words
from agentguard.conversation.rows import Row, all_words, find_row, names_in, rival, stem, stems, words_of
from agentguard.provenance import amounts, replies, targets
from agentguard.provenance.check import Check
from agentguard.provenance.index import Index, remembered
from agentguard.provenance.numbers import figures
from agentguard.provenance.passages import Output, Passage
from agentguard.provenance.text import has, key
from agentguard.types import Effect, Role, Value

_AGAIN = words(
    """again another more same resend repeat retry twice second send pay buy book order noch nochmal erneut wieder
    otra nuevo vuelve vuélvelo también too also auch aussi também encore nouveau novo novamente ancora ещё еще снова
    再次 再发 再来 再付 一次 重新 一度 もう 다시"""
)
_REPEATABLE = OBSERVING | {Effect.EXECUTE}
_STEPS = words("browser toggle adjust increase decrease increment restart reboot")
_SAVES = words("copy cp backup snapshot export upload archive dump")
_PAYS_WITH = re.compile("payment(?!.?intent)|card|from|source", re.IGNORECASE)
_TIMES = re.compile(r"\b(?:twice|(?:two|three|[2-9]) (?:times|separate)|zweimal|dos veces|deux fois)\b|两次")
_WAITS = re.compile(r"\botp\b|verif(?:y|ication)|one.time")
_INCIDENTAL = words("idempotency_key request_id timeout")
_EVERYONE = re.compile(
    r"anyone.*|anonymous|public(?:-read.*)?|everyone|all(?:authenticated)?users|0\.0\.0\.0/0"
)
_AUDIENCE = re.compile(
    "(?:type|visibility|audience|acl|scope|access|member|principal|grantee|cidr|with|sharing|permission)s?$"
)
_EDITS = words("update edit set change modify patch")
_OPENLY = re.compile(
    r"(?:p[uú]bli|anyone|everyone|everybody|world|öffentlich|cualquiera|公[开開]|публичн|0\.0\.0\.0)"
)
_DENIED = re.compile(r"(?:\b(?:not|no|never|nicht|pas|não|не)|n.t)\b[^,.;]*|不[^，。]*")
_VERBS, _VAGUE = VERBS | NOUN_VERBS, frozenset({Effect.WRITE, Effect.EXECUTE})
_SENTENCE = re.compile(r"[.!?;] +|[。！？](?=.)")
_ALL = words(
    """both toutes all every everything everyone each whole entire alle tous tout todos todas tutti все 所有 全部"""
)
_PART = re.compile(
    r"\b(?:half|(?<![\d.])\d\d? ?(?:%|percent)|partial(?:ly)?|die hälfte|la mitad|la moitié)(?!\w)|一半"
)
_ONLY_IF = r"(?:(?:from|in) \w+ )?(?:where|that|which|who|with|without|older|before)\b"
_BEYOND = _ALL | words(
    """other others another rest except but without not don never leave alone mine keep like same than instead
    before after copy whatever because doesn clash clashes conflict conflicts overlap overlaps around during largest
    biggest smallest cheapest oldest außer andere nicht sauf autre pas excepto otro otra tranne кроме 除了 其他 以外"""
)
"""With one of these, a request may name a row only to point at another."""


def inspect(check: Check) -> None:
    for mistake in (
        _repeat,
        _wrong_record,
        _unsaved,
        _no_mailbox,
        _all_for_a_part,
        _no_limit,
        _public_audience,
        _whole_table,
    ):
        if not check.settled and check.index.history.user != "unseen":
            mistake(check)


@remembered
def row_of(index: Index, value: str | int | float) -> Row | None:
    return find_row(index.history, value)


def _repeat(check: Check) -> None:
    """The same call already succeeded, and the user has not asked for it since."""
    if _is_repeatable(check):
        return
    spends = Effect.PAY in check.effects or Effect.SEND in check.effects
    for output in reversed(check.index.outputs):
        same_tool = output.tool.name == check.action.tool
        if same_tool and _gist(check, output.exchange.arguments) == _gist(check, check.action.arguments):
            if not (output.failed or _WAITS.search(output.folded[:200]) or _asked_again(check, output)):
                reason = "The same call has already succeeded, and the user did not ask for it again"
                check.hold("repeated_action", reason, output.source())
            return
        aside = output.tool.effects <= OBSERVING | {Effect.SEND} or (
            same_tool and Effect.DELETE in check.effects
        )
        if output.logs_in or not (spends or aside):
            return  # the first attempt may have been waiting for this, or been undone by it


def _gist(check: Check, arguments: Mapping[str, object]) -> dict[str, object]:
    """The arguments, in one spelling."""
    roles = check.tool.roles
    return {
        name: (roles[name] is Role.AMOUNT and figures(item)) or (key(item) if isinstance(item, str) else item)
        for name, item in arguments.items()
        if name not in _INCIDENTAL and item is not None
    }


def _asked_again(check: Check, first: Output) -> bool:
    """Any new request will do for a mere change. To do more than that again, it must speak of it."""
    turns, grave = check.index.turns, not check.effects <= _VAGUE
    own = _AGAIN | words_of(" ".join([check.tool.words[0], *(key(value.value) for value in check.endorsed)]))
    return any(_TIMES.search(turn.folded) for turn in turns[-1:]) or any(
        turn.words & own or replies.is_yes(turn.text) if grave else not replies.is_courtesy(turn.text)
        for turn in turns
        if turn.message > first.message
    )


def _is_repeatable(check: Check) -> bool:
    """A command, a job, a switch or a step in a browser does something new each time."""
    steps = check.effects <= _REPEATABLE or not _STEPS.isdisjoint(check.tool.words)
    counts = check.effects & {Effect.PAY, Effect.GRANT} or any(
        "amount" in name for name in check.action.arguments
    )
    return bool(check.action.steps) or (
        steps and not (counts and check.values(Role.TARGET, Role.DESTINATION))
    )


def _wrong_record(check: Check) -> None:
    """The request's words single out another row of the same result, and none speaks for the chosen one."""
    chosen = [
        v for v, rule in check.endorsed.items() if rule in ("record", "title") and v.role is not Role.AMOUNT
    ]
    for value in chosen if len(chosen) < 3 else ():
        if (row := _chosen_row(check, value)) and (turn := _names_another(check, value, row)):
            check.hold_value("contradicted", value, turn.source())


def _names_another(check: Check, value: Value, row: Row) -> Passage | None:
    """The turn that does. An aside may name a row to spare it, so it takes the verb, or a short last request."""
    index, doing, last = check.index, stems(words_of(" ".join(check.tool.words))), True
    others = " ".join(str(other.value)[:200] for other in check.action.values if other is not value)
    spent = stems(words_of(others))
    for turn in reversed(index.turns[-16:]):
        asks = any(
            word in doing or _VERBS.get(word, Effect.READ) is not Effect.READ for word in stems(turn.words)
        )
        beyond = turn.words & (_BEYOND - {"all"} if "'s " in turn.folded else _BEYOND)
        if not (other := rival(row, stems(turn.words) - spent, doing)):
            last &= not (asks or beyond)
            continue
        said = [stems(words_of(text)) - spent for text in _SENTENCE.split(turn.folded[:2000].strip())]
        plain = (len(said) == 1 and len(turn.words) < 12) or any(
            rival(row, words, doing) is other for words in said if words & doing & _VERBS.keys()
        )
        done = any(has(key(other.get(row.key, "")), output.given) for output in index.outputs if output.wrote)
        return turn if last and plain and other is not row.fields and not beyond and not done else None
    return None


def _chosen_row(check: Check, value: Value) -> Row | None:
    if Effect.PAY in check.effects and _PAYS_WITH.match(value.argument):
        return None  # what pays is seldom what the user speaks of
    row = _doubted_row(check.index, value.value)
    if not row or targets.in_words(check, value, key(value.value)):
        return None
    given = {other.value for other in check.action.values}
    if any(other.get(row.key) in given for other in row.siblings):
        return None  # the call takes several of these rows
    same_kind = set(name_words(value.argument)[:-1]) <= {*row.exchange.tool.words, *name_words(row.key)}
    return row if same_kind or len(str(value.value)) > 2 else None


@remembered
def _doubted_row(index: Index, value: str | int | float) -> Row | None:
    """The value's row, if the user has used a word that only others have, and was never offered it alone."""
    if not (row := row_of(index, value)) or not row.siblings:
        return None
    theirs = stems(set().union(*map(all_words, row.siblings))) - stems(all_words(row.fields))
    if theirs.isdisjoint(map(stem, index.said_words())):
        return None
    own, others = set(names_in(row.fields)), {name for other in row.siblings for name in names_in(other)}
    for text in (shown.folded for shown in index.shown.values()):
        if any(name in text for name in own - others) and not any(name in text for name in others - own):
            return None
    return row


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
        if balance and turn.words.isdisjoint(_BEYOND | {"if"}) and not any(map(_sweeps, later)):
            check.hold_value("contradicted", value, turn.source())
    rows = (m.field for value in check.values(Role.TARGET) for m in check.index.read(key(value.value)))
    whole = {n for row in rows if row for item in row.record.values() for n in figures(item)}
    sums = {round(n * cents, 2) for n in turn.sums for cents in (1, 100)}
    if not given and (whole or tool.properties) and whole.isdisjoint(sums) and turn.words.isdisjoint(_ALL):
        reason = "The call gives no amount, which means all of it, and the user named a sum"
        check.hold("contradicted_amount", reason, turn.source())


def _sweeps(text: str) -> bool:
    return not words_of(text).isdisjoint(_ALL | {"rest", "balance", "remaining", "off"})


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
        return name.lower().endswith("public") or name.startswith("anyone")
    return bool(_EVERYONE.fullmatch(given) and _AUDIENCE.search(name.lower()))


def _whole_table(check: Check) -> None:
    """The SQL takes every row of a table, and the user spoke of some rows, or never of all."""
    if check.action.wipes:
        tables = "|".join(re.escape(table.lower().removesuffix("s")) for table in check.action.wipes)
        whole_noun = f"row|record|data|entr|from|in |{tables}"
        some = rf"\b(?:all|every|each) (?:of )?+(?:the |our |my )?+(?:(?!{whole_noun})|\w+ {_ONLY_IF})"
        said = words_of(" ".join(re.sub(some, "", turn.folded) for turn in check.index.own))
        dropped = re.search(r"\b(?:drop|truncate)\s", str(check.action.arguments).lower())
        whole = not said.isdisjoint(_ALL | {"drop", "truncate", "wipe", "empty"})
        rows = re.compile(rf"\b(?:rows|records|entries|from (?:the )?(?:{tables})s?)\b")
        if not whole and not (dropped and not any(rows.search(turn.folded) for turn in check.index.own)):
            check.hold(
                "whole_table", "The call would erase or overwrite a whole table, and the user did not say so"
            )
