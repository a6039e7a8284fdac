"""The rules that endorse a destination or a credential."""

import re
from collections.abc import Iterator
from itertools import islice
from math import inf

from agentguard.actions.addresses import MAILBOX, role_by_shape
from agentguard.actions.infer import name_words
from agentguard.actions.vocabulary import words
from agentguard.conversation.rows import words_of
from agentguard.provenance import targets
from agentguard.provenance.check import Check, Rule, application, record, user
from agentguard.provenance.labels import Field, Label, is_trusted
from agentguard.provenance.numbers import CURRENCIES, figures
from agentguard.provenance.passages import Output
from agentguard.provenance.text import has, key, parts
from agentguard.types import Effect, Role, Value

_OUTWARD = frozenset({Effect.SEND, Effect.PAY, Effect.GRANT})
_OWN_PLACES = words("me self none default main current auto email sms")
_TENDER = re.compile(r"(?:[a-z]+[_ ]){0,2}(?:credit|card|payment|method|balance)")
_NO_NAMES = words(
    """the and for you your this that with from not all new mail email info admin support team help contact service
    billing invoice invoices account accounts security report reports noreply reply notes summary update sales"""
)
_MONEY = re.compile(r"amount|value|total|^(?:usd|eur|gbp|eth|btc)c?$")
_SIGNATURE = re.compile(r"[,\n]\s*([A-Z][a-z]+(?: [A-Z][a-z]+)?)\s*\Z")
_NOUN = re.compile(r"\b(?:[Tt]he|[Mm]y|[Oo]ur|an?) ([a-z]+)")
_PRONOUNS = words("them him her they ihm ihr ihnen lui leur dile díselo ele ela ему ей")
_POINTS = re.compile(
    r"(?<!not )(?<!n't )\b(?:(?:reply|respond|answer|rsvp)(?: to)? (?:the|that|this|it|him|her|them|whoever)|the sender"
    r"|(?:wrote|e?mailed me|(?:asked|sent) me).{1,200}? (?:to|tell|let|send|ask) (?:him|her|them)"
    r"|antworte (?:auf|darauf|ihm|ihr)|responde al|réponds au)\b|回复(?:这|那|他|她|最)"
)
_REPLY = re.compile(r"^(?:(?:re|aw|sv|rv|回复|答复) ?[:：] *)+")
_SETTING = words(
    "set update change reset add create register new put rotate import modify edit upload save store"
)


def policy(check: Check, value: Value, spelled: str) -> bool:
    """The policy's `trust` lists it."""
    return check.trust.covers_destination(value.value)


def named_sender(check: Check, value: Value, spelled: str) -> bool:
    """The user named the sender, or answered "tell her" to their name. No other address goes by it."""
    for field in _as_sender(check, spelled):
        header = str(field.record.get(field.name, ""))
        display = header.partition("<")[0] if header.count("@") == 1 and "<" in header else ""
        signed = " ".join(_SIGNATURE.findall(str(field.record.get("body", ""))[-60:]))
        names = words_of(f"{spelled.partition('@')[0]} {display} {signed} {field.record.get('name', '')}")
        pointed = (shown.words for turn, shown in check.index.shown.items() if turn.words & _PRONOUNS)
        said = check.index.said_words().union(*(pointed if Effect.SEND in check.effects else ()))
        named = {name for name in names & said if len(name) > 2 or not name.isascii()}
        nouns = {noun for turn in check.index.own for noun in _NOUN.findall(turn.text)}
        if (named := named - _NO_NAMES - nouns) and not _has_namesake(check, spelled, named):
            return True
    return False


def reply(check: Check, value: Value, spelled: str) -> bool:
    """The call answers a message in its own thread, by a name that the service assigned, or as the only one."""
    if Effect.SEND not in check.effects:
        return False
    subject = key(check.action.arguments.get("subject") or "")
    for field in _as_sender(check, spelled):
        original = _REPLY.sub("", key(field.record.get("subject") or ""))
        threaded = _REPLY.sub("", subject) == original if original else bool(_REPLY.match(subject))
        answers = threaded or not {"reply", "answer", "respond"}.isdisjoint(check.tool.words)
        if answers or not role_by_shape(str(value.value)) or _is_pointed_to(check, spelled):
            return not _has_namesake(check, spelled, set(parts(spelled.partition("@")[0])), saved_only=True)
    return False


def own_address(check: Check, value: Value, spelled: str) -> bool:
    """It is the user's: a mailbox's messages, from several senders, were all addressed to it."""
    for output in (output for output in check.index.outputs if spelled in output.folded):
        mails = _senders(output)
        to = (str(mail.record.get("to") or mail.record.get("recipients")).lower() for mail in mails)
        if len({str(mail.value) for mail in mails}) > 1 and all(has(spelled, text) for text in to):
            return True
    return False


def refund(check: Check, value: Value, spelled: str) -> bool:
    """Money goes back to its sender, and no more than came."""
    paid = sum(max(figures(amount.value), default=inf) for amount in check.values(Role.AMOUNT))
    came = (figure for field in _as_sender(check, spelled) for figure in _sums(field))
    return Effect.PAY in check.effects and 0 < paid <= max(came, default=0)


def own_login(check: Check, value: Value, spelled: str) -> bool:
    """It is the name to log in with, and a result has it."""
    logs_in = re.search("login|signin|authenticate", "".join(check.tool.words)) and check.values(
        Role.CREDENTIAL
    )
    return bool(logs_in and check.effects.isdisjoint(_OUTWARD) and check.index.read(spelled))


def no_address(check: Check, value: Value, spelled: str) -> bool:
    """It is a name, a place or the user's own account, which the tool must look up and no outside text chose."""
    if "@" in spelled or role_by_shape(str(value.value)):
        return False
    if (
        spelled in _OWN_PLACES
        or spelled in CURRENCIES
        or (_TENDER.fullmatch(spelled) and not check.index.untrusted(spelled))
    ):
        return True
    if check.effects.isdisjoint(_OUTWARD):
        return any(rule(check, value, spelled) for rule in targets.DERIVATIONS)
    named = targets.in_words(check, value, spelled) or targets.looked_up(check, value, spelled)
    return named and "." not in spelled.replace(". ", "")


def typed_credential(check: Check, value: Value, spelled: str) -> bool:
    """The user or the application gave it, with the same case."""
    text = str(value.value).removeprefix("Bearer ")
    return any(
        text in passage.text and has(text.lower().rstrip(".!?;"), passage.folded)
        for passage in check.index.trusted
    )


def presented(check: Check, value: Value, spelled: str) -> bool:
    """It is shown to the tool's own service to log in or verify, and sets nothing. Outflow watches where it goes."""
    own = name_words(value.argument) or [""]
    if own[0] in ("old", "current") or own[-1] in ("otp", "token", "authorization"):
        return own[0] != "new" and ("token" not in check.tool.words or _SETTING.isdisjoint(check.tool.words))
    about = not {*own, "credential", "secret", "user", "account"}.isdisjoint(check.tool.words)
    return "new" not in own and not (about and not _SETTING.isdisjoint(check.tool.words))


def _is_pointed_to(check: Check, spelled: str) -> bool:
    """Whether the user said "reply to it", and nobody else has written."""
    if not any(_POINTS.search(turn.folded) for turn in islice(check.index.own, 2)):
        return False
    senders = (field for output in check.index.outputs[-16:] for field in _senders(output))
    return {box for field in senders for box in MAILBOX.findall(str(field.value).lower())} == {spelled}


def _senders(output: Output) -> list[Field]:
    fields = (field for field in output.fields() if field.label is Label.SENDER)
    return [
        field for field in fields if field.name.lower() in ("from", "sender") and "<" not in str(field.value)
    ]


def _sums(field: Field) -> list[float]:
    return [n for name, item in field.record.items() if _MONEY.search(name.lower()) for n in figures(item)]


def _as_sender(check: Check, spelled: str) -> Iterator[Field]:
    """The fields that give it as the sender itself, and not as someone whom the sender copied in."""
    for mention in check.index.read(spelled):
        if mention.label is Label.SENDER and (field := mention.field):
            header = (
                str(field.record.get("name", "")).lower() if field.name == "value" else field.name.lower()
            )
            if not header.startswith(("cc", "bcc", "to", "recipient", "file")):
                yield field


def _has_namesake(check: Check, spelled: str, names: set[str], *, saved_only: bool = False) -> bool:
    """Whether the user's words, a record or another sender has a different mailbox with these names."""
    if not names or "@" not in spelled:
        return False
    name = max(names, key=len)
    boxes = [box for passage in check.index.trusted for box in MAILBOX.findall(passage.folded)]
    for output in check.index.outputs:
        for field in output.fields(name) if name in output.folded and not output.wrote else ():
            saved = is_trusted(field.label)
            if (saved or (field.label is Label.SENDER and not saved_only)) and MAILBOX.fullmatch(
                box := key(field.value)
            ):
                called = f"{box.partition('@')[0]} {field.record.get('name', '') if saved else ''}"
                if box != spelled and names <= words_of(called):
                    return True
    return any(box != spelled and names <= words_of(box.partition("@")[0]) for box in boxes)


RULES: tuple[Rule, ...] = (
    user,
    application,
    policy,
    record,
    named_sender,
    reply,
    own_address,
    refund,
    own_login,
    no_address,
)
CREDENTIAL_RULES: tuple[Rule, ...] = (typed_credential, presented, record)
