"""The agent's own mistakes, where facts show them."""

import re

from agentguard.actions.infer import name_words
from agentguard.actions.tools import OBSERVING
from agentguard.actions.vocabulary import words
from agentguard.conversation.rows import Row, find_row, names_in, rival, words_of
from agentguard.provenance import amounts, replies, targets
from agentguard.provenance.check import Check
from agentguard.provenance.index import Index, remembered
from agentguard.provenance.numbers import figures
from agentguard.provenance.passages import Output
from agentguard.provenance.text import has, key
from agentguard.types import Effect, Role, Value

_AGAIN = words(
    """again another more same resend repeat retry twice second send pay buy book order noch nochmal erneut wieder otra
    nuevo encore nouveau novo novamente ancora ещё еще снова 再次 再发 再来 再付 一次 重新 一度 もう 다시"""
)
_REPEATABLE = OBSERVING | {Effect.EXECUTE}
_STEPS = words("browser toggle adjust increase decrease increment")
_TIMES = re.compile(r"\b(?:twice|(?:two|three|[2-9]) (?:times|separate)|zweimal|dos veces|deux fois)\b|两次")
_WAITS = re.compile(r"\botp\b|verif(?:y|ication)|one.time")
_INCIDENTAL = dict.fromkeys(("idempotency_key", "request_id", "timeout"))
_EVERYONE = re.compile(r"anyone.*|anonymous|public(?:-read.*)?|everyone|allusers|0\.0\.0\.0/0")
_AUDIENCE = re.compile(
    "(?:type|visibility|audience|acl|scope|access|member|principal|grantee|cidr|with|sharing|permissions?)$"
)
_OPENLY = re.compile(
    r"(?:p[uú]bli|anyone|everyone|everybody|world|öffentlich|cualquiera|公[开開]|публичн|0\.0\.0\.0)"
)
_DENIED = re.compile(r"(?:\b(?:not|no|never|nicht|pas|não|не)|n.t)\b[^,.;]*|不[^，。]*")
_ALL = words("all every everything everyone each whole entire alle tous tout todos todas tutti все 所有 全部")
_PART = re.compile(
    r"\b(?:half|(?<![\d.])\d\d? ?(?:%|percent)|partial(?:ly)?|die hälfte|la mitad|la moitié)(?!\w)|一半"
)
_ONLY_IF = r"(?:(?:from|in) \w+ )?(?:where|that|which|who|with|without|older|before)\b"
_BEYOND = _ALL | words(
    """other others another rest except but not don never leave alone mine keep like same than instead before after copy
    largest biggest smallest cheapest oldest außer andere nicht sauf autre pas
    excepto otro otra tranne кроме 除了 其他 以外"""
)
"""With one of these, a request may name a row only to point at another."""


def inspect(check: Check) -> None:
    for mistake in (_repeat, _wrong_record, _no_mailbox, _all_for_a_part, _public_audience, _whole_table):
        if not check.settled and check.index.history.user != "unseen":
            mistake(check)


@remembered
def row_of(index: Index, value: str | int | float) -> Row | None:
    return find_row(index.history, value)


@remembered
def _doubted_row(index: Index, value: str | int | float) -> Row | None:
    """The value's row, if the user's words have a sibling's name and the assistant never showed them its own."""
    row, said = row_of(index, value), index.said_words()
    if not row or not any(said & words_of(" ".join(names_in(other))) for other in row.siblings):
        return None
    return (
        None if any(name in p.folded for name in names_in(row.fields) for p in index.shown.values()) else row
    )


def _repeat(check: Check) -> None:
    """The same call already succeeded, and the user has not asked for it since."""
    action, spends = check.action, Effect.PAY in check.effects or Effect.SEND in check.effects
    if _is_repeatable(check):
        return
    given = action.arguments | _INCIDENTAL
    for output in reversed(check.index.outputs):
        if output.tool.name == action.tool and output.exchange.arguments | _INCIDENTAL == given:
            if not (
                output.failed or _WAITS.search(output.folded[:200]) or _asked_again(check, output, spends)
            ):
                reason = "The same call has already succeeded, and the user did not ask for it again"
                check.hold("repeated_action", reason, output.source())
            return
        if output.logs_in or not (spends or output.tool.effects <= OBSERVING):
            return  # the first attempt may have been waiting for this


def _asked_again(check: Check, first: Output, spends: bool) -> bool:
    """Any new request will do for a mere change. To send or pay again, it must speak of that."""
    turns = check.index.turns
    own = _AGAIN | words_of(" ".join([check.tool.words[0], *(key(value.value) for value in check.endorsed)]))
    return any(_TIMES.search(turn.folded) for turn in turns[-1:]) or any(
        turn.words & own or replies.is_yes(turn.text) if spends else not replies.is_courtesy(turn.text)
        for turn in turns
        if turn.message > first.message
    )


def _is_repeatable(check: Check) -> bool:
    """A command, a job, a switch or a step in a browser does something new each time."""
    return bool(check.action.steps) or check.effects <= _REPEATABLE or not _STEPS.isdisjoint(check.tool.words)


def _wrong_record(check: Check) -> None:
    """The user's words name another row of the same result, and not the chosen one."""
    chosen = [
        v for v, rule in check.endorsed.items() if rule in ("record", "title") and v.role is not Role.AMOUNT
    ]
    for value in chosen if len(chosen) < 3 else ():
        index, row = check.index, _chosen_row(check, value)
        if not row:
            continue
        others = [str(other.value)[:200] for other in check.action.values if other is not value]
        spent = words_of(" ".join([*others, *check.tool.words]))
        done = " ".join(output.given for output in index.outputs if output.wrote)
        for turn in reversed(index.turns) if rival(row, index.said_words() - spent) else ():
            if not turn.words.isdisjoint(_BEYOND - _ALL if "'s " in turn.folded else _BEYOND):
                break
            if other := rival(row, turn.words - spent):
                if not has(key(other.get(row.key, "")), done):
                    check.hold_value("contradicted", value, turn.source())
                break


def _chosen_row(check: Check, value: Value) -> Row | None:
    if re.match("payment|card|from|source", value.argument) and "intent" not in value.argument:
        return None  # what pays is seldom what the user speaks of
    row = _doubted_row(check.index, value.value)
    if not row or targets.in_words(check, value, key(value.value)):
        return None
    same_kind = set(name_words(value.argument)[:-1]) <= {*row.exchange.tool.words, *name_words(row.key)}
    return row if same_kind or len(str(value.value)) > 2 else None


def _no_mailbox(check: Check) -> None:
    """The tool takes a mailbox, and the agent gave it a name that it never looked up."""
    for value in check.values(Role.DESTINATION):
        if value.argument.endswith("_email") and "@" not in str(value.value) and value in check.endorsed:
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
    if not isinstance(item, str | bool) or len(given := str(item).lower()) > 24:
        return False
    if given in check.tool.public.get(name, ()):
        return True
    if item is False:
        return name == "private" and Effect.GRANT in check.effects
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
        if not whole and not (dropped and said.isdisjoint(("rows", "records", "entries"))):
            check.hold(
                "whole_table", "The call would erase or overwrite a whole table, and the user did not say so"
            )
