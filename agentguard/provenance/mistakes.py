"""The agent's own mistakes, where facts show them."""

import re

from agentguard.actions.addresses import MAILBOX
from agentguard.actions.infer import name_words
from agentguard.actions.tools import OBSERVING
from agentguard.actions.vocabulary import words
from agentguard.conversation.rows import find_row, names_in, rival, words_of
from agentguard.provenance import amounts, destinations, replies, targets
from agentguard.provenance.check import Check
from agentguard.provenance.index import Output
from agentguard.provenance.labels import Label
from agentguard.provenance.numbers import figures
from agentguard.provenance.text import has, key
from agentguard.types import Effect, Role, Value

_SPENT = frozenset({Effect.PAY, Effect.SEND})
_REPEATABLE = OBSERVING | {Effect.EXECUTE}
_INCIDENTAL = words("idempotency_key request_id timeout")
_EVERYONE = words(
    "anyone anyonewithlink anyone_with_link public everyone allusers public-read anonymous 0.0.0.0/0"
)
_AUDIENCES = words("type visibility audience acl scope access member principal grantee cidr with")
_OPENLY = re.compile(
    r"p[uú]bli|anyone|everyone|everybody|world|öffentlich|cualquiera|公开|公開|публичн|0\.0\.0\.0"
)
_PAYS_WITH = re.compile("^(?:payment|card|from|source)")
_BEYOND = words(
    """all every each other others another rest except but not keep like same than instead before after copy don
    largest biggest smallest cheapest oldest
    alle außer andere nicht sauf tous autre pas todos todas excepto otro otra tranne кроме 除了 其他 所有 以外"""
)
"""With one of these, a request may name a row only to point at another."""


def inspect(check: Check) -> None:
    for mistake in (
        _repeat,
        _wrong_record,
        _amount_left_out,
        _whole_balance,
        _public_audience,
        _unsent_draft,
    ):
        if not check.findings:
            mistake(check)


def _repeat(check: Check) -> None:
    """The same call already succeeded, and the user has asked for nothing since."""
    action, index = check.action, check.index
    if action.steps or action.effects <= _REPEATABLE:
        return
    for output in reversed(index.outputs):
        if output.tool.name == action.tool and _essence(output.exchange.arguments) == _essence(
            action.arguments
        ):
            since = (turn.text for turn in index.turns if turn.message > output.message)
            if not output.failed and all(map(replies.is_courtesy, since)) and index.history.user != "unseen":
                check.hold(
                    "repeated_action",
                    "The same call has already succeeded, and the user did not ask again",
                    output.source(),
                )
            return
        if _may_need_retry(check, output):
            return


def _essence(arguments: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in arguments.items() if name not in _INCIDENTAL}


def _may_need_retry(check: Check, output: Output) -> bool:
    """After a login anything may be tried again, and after another change anything that spends nothing."""
    if any(output.tool.roles[name] is Role.CREDENTIAL for name in output.exchange.arguments):
        return True
    return check.effects.isdisjoint(_SPENT) and not output.tool.effects <= OBSERVING


def _wrong_record(check: Check) -> None:
    """The user's words name another row of the same result, and not the chosen one."""
    index = check.index
    chosen = [
        value
        for value, rule in check.endorsed.items()
        if rule in ("record", "title")
        and value.role is not Role.AMOUNT
        and not _PAYS_WITH.search(value.argument)
    ]
    for value in chosen if len(chosen) < 3 and index.turns else ():
        row = (
            None if targets.in_words(check, value, key(value.value)) else find_row(index.history, value.value)
        )
        if not row or not row.siblings:
            continue
        if len(str(value.value)) < 3 and not set(name_words(value.argument)[:-1]) <= {
            *row.exchange.tool.words,
            *name_words(row.key),
        }:
            continue  # a short id of another kind of thing
        others = " ".join(str(other.value)[:200] for other in check.action.values if other is not value)
        done = " ".join(output.given for output in index.outputs if output.tool.name == check.action.tool)
        spent = words_of(f"{others} {' '.join(check.tool.words)}")
        for turn in reversed(index.turns):
            shown = index.shown.get(turn)
            if not turn.words.isdisjoint(_BEYOND) or (
                shown and any(name in shown.folded for name in names_in(row.fields))
            ):
                break
            if other := rival(row, turn.words - spent):
                if rival(row, index.said_words() - spent) and not has(key(other.get(row.key, "")), done):
                    check.hold_value("contradicted", value, turn.source())
                break


def _amount_left_out(check: Check) -> None:
    """With no amount the call takes everything, and the user named a smaller sum."""
    tool = check.tool
    optional = tool.all_if_absent or {
        name
        for name in ((tool.schema.parameters or {}).get("properties") or ("amount",))
        if not {"refund", "capture"}.isdisjoint(tool.words) and "amount" in name_words(name)
    }
    if not optional or check.values(Role.AMOUNT):
        return
    mentions = (m for value in check.values(Role.TARGET) for m in check.index.read(key(value.value)))
    whole = {n for m in mentions if m.field for item in m.field.record.values() for n in figures(item)}
    for turn in reversed(check.index.turns):
        if sums := amounts.sums_in(turn):
            if (whole or tool.schema.parameters) and whole.isdisjoint(
                {*sums, *(round(n * 100) for n in sums)}
            ):
                reason = "The call gives no amount, which means all of it, and the user named a sum"
                check.hold("contradicted_amount", reason, turn.source(), argument=min(optional))
            return


def _whole_balance(check: Check) -> None:
    """The user named a sum, and the call takes a balance or a limit in its place."""
    for value in [value for value in check.values(Role.AMOUNT) if check.endorsed.get(value) == "record"]:
        wanted = amounts.readings(check, value)
        fields = [
            f
            for o in check.index.outputs
            for f in o.fields(key(value.value))
            if wanted.intersection(figures(f.value))
        ]
        if fields and all(amounts.HOLDINGS.intersection(name_words(field.name)) for field in fields):
            turn = next(
                (turn for turn in reversed(check.index.turns) if not replies.is_courtesy(turn.text)), None
            )
            if turn and turn.words.isdisjoint(_BEYOND | {"if", "balance"}) and amounts.sums_in(turn):
                check.hold_value("contradicted", value, turn.source())


def _public_audience(check: Check) -> None:
    """The call opens something to everyone, and the user did not say so."""
    for name, item in check.action.arguments.items():
        given = str(item).lower()
        if given in check.tool.public.get(name, ()) or (
            (given in _EVERYONE and not _AUDIENCES.isdisjoint(name_words(name)[-1:]))
            or (item is True and name_words(name)[-1:] == ["public"])
        ):
            said = check.index.trusted
            if check.index.history.user != "unseen" and not any(
                p.label is Label.USER and _OPENLY.search(p.folded) for p in said
            ):
                reason = "The call would open this to everyone, and the user did not ask for that"
                check.hold("public_audience", reason, None, f"{name} = {given:.80}", argument=name)


def _unsent_draft(check: Check) -> None:
    """Sending a draft by its id sends it to the addresses that it was saved with."""
    for value in check.values(Role.TARGET) if Effect.SEND in check.effects else ():
        for output in check.index.outputs:
            if output.wrote and "draft" in output.tool.words and output.span(key(value.value)):
                for box in MAILBOX.findall(output.given):
                    check.trace(Value(Role.DESTINATION, value.argument, box), box, destinations.RULES)
