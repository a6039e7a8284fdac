"""A held call in words that someone who is not an engineer can decide from."""

import json
import re
from collections.abc import Iterator
from copy import copy
from decimal import Decimal
from itertools import pairwise
from typing import Any

from msgspec.structs import replace

from agentguard.actions.money import decimals, in_minor_units
from agentguard.actions.tools import Tool, Toolbox
from agentguard.conversation.history import Exchange, History
from agentguard.conversation.rows import find_row
from agentguard.provenance.notices import orders_in
from agentguard.secrets import find_secrets, mark, redact
from agentguard.types import Action, Description, Effect, Finding, Role, Source, Turn, Value, Verdict

AROUND = 300
"""Characters shown on each side of a value, so that an order to the agent is in view."""
_SCANNED = 5000
"""Characters searched on each side for secrets, so that one which the excerpt cuts is still found."""
_LONGEST_REQUEST = 1000
_MOST_NAMES = 20
_MOST_ORDERS = 3
_SPEAKERS = {
    "user": "the user's message",
    "system": "the application's instructions",
    "assistant": "the agent's own words",
}
_NAMING = ("name", "title", "subject", "summary", "label", "email", "description")
_SIGNS = {"USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹", "KRW": "₩"}
_CODE = re.compile("[A-Za-z]{3}")
_NUMBER = re.compile(r"-?[0-9]{1,15}(?:\.[0-9]{1,10})?")
_WORD_BREAK = re.compile(r"[_\W]+|(?<=[a-z])(?=[A-Z])")


class Describer:
    """Words a verdict when someone reads it, so that `check` does not pay for that."""

    def __init__(self, action: Action, tools: Toolbox, history: History) -> None:
        self._action, self._tools = action, tools
        self._history, self._length = history, len(history.entries)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Describer)

    def __hash__(self) -> int:
        return 0

    def __repr__(self) -> str:
        return "Describer()"

    def __call__(self, verdict: Verdict) -> Verdict:
        history = copy(self._history)  # as it was at the check
        history.entries = self._history.entries[: self._length]
        wording = _Wording(self._action, self._tools.of(self._action.tool, self._action.arguments), history)
        findings = tuple(map(wording.finding, verdict.findings))
        quoted = [finding.source for finding in findings if finding.source]
        orders = wording.orders(orders_in(self._history), quoted) if quoted else ()
        description = replace(wording.description(), orders=orders)
        return replace(verdict, findings=findings, description=description, describer=None)


class _Wording:
    def __init__(self, action: Action, tool: Tool, history: History) -> None:
        self._action, self._tool, self._history = action, tool, history
        self._credentials = [
            str(v.value) for v in action.values if v.role is Role.CREDENTIAL and len(str(v.value)) > 3
        ]
        self._values = [
            (value, self._value(value, look_up=at < _MOST_NAMES))
            for at, value in enumerate(v for v in action.values if v.role is not Role.CONTENT)
        ]

    def description(self) -> Description:
        entries = (entry for _, entry in reversed(self._history.entries))
        said = [entry.text for entry in entries if isinstance(entry, Turn) and entry.role == "user"]
        # A short reply, such as "yes", means little without the request before it.
        request = " … ".join(reversed(said[: 2 if said and len(said[0]) < 30 else 1]))
        request = self._clean(request[: _LONGEST_REQUEST + _SCANNED])
        if len(request) > _LONGEST_REQUEST:
            request = f"{request[:_LONGEST_REQUEST]}…"
        return Description(self._headline(), request, tuple(self._facts()))

    def finding(self, finding: Finding) -> Finding:
        return replace(
            finding,
            detail=self._clean(finding.detail),
            value=finding.value and self._clean(finding.value),
            source=finding.source and self._source(finding.source),
        )

    def orders(self, found: list[Source], quoted: list[Source]) -> tuple[Source, ...]:
        """The last few that are out of view, preferring those in a message that a finding quotes."""

        def in_view(order: Source, source: Source) -> bool:
            return order.message == source.message and -AROUND <= order.start - source.start <= AROUND / 2

        known = {number for number, _ in self._history.entries}
        messages = {source.message for source in quoted}
        unseen = [o for o in found if o.message in known and not any(in_view(o, each) for each in quoted)]
        unseen.sort(key=lambda order: order.message in messages)
        return tuple(replace(self._source(order), after="") for order in unseen[-_MOST_ORDERS:])

    def _headline(self) -> str:
        def listed(*roles: Role) -> str:
            texts = [*dict.fromkeys(text for value, text in self._values if value.role in roles)]
            return ", ".join(texts[:5]) + (f" and {len(texts) - 5} more" if texts[5:] else "")

        name = _label(self._action.tool.rpartition("__")[2])
        if listed(Role.COMMAND):  # the facts have it whole
            return "Run a command"
        amounts, targets = listed(Role.AMOUNT), listed(Role.TARGET, Role.PATH, Role.URL)
        about = " for ".join(filter(None, (amounts, targets)))
        to = listed(Role.DESTINATION)
        return name + (f": {about}" if about else "") + (f" to {to}" if to else "")

    def _facts(self) -> Iterator[tuple[str, str]]:
        """Every argument, whole. What will be run as code is never masked, as a mask could hide some of it."""
        for name, item in self._action.arguments.items():
            worded = [text for v, text in self._values if v.argument == name and v.value == item]
            if self._tool.roles[name] in (Role.COMMAND, Role.SQL):
                yield _label(name), _text(item)
            elif worded and self._tool.roles[name] is Role.AMOUNT and in_minor_units(self._tool, name):
                yield _label(name).removesuffix(" cents"), f"{worded[0]} (sent as {self._clean(_text(item))})"
            elif worded:
                yield _label(name), worded[0]
            else:
                yield _label(name), self._clean(_text(*redact({name: item}).values()))

    def _value(self, value: Value, look_up: bool) -> str:
        if value.role is Role.AMOUNT:
            return self._money(value)
        text = self._clean(str(value.value))
        name = self._name_behind(value) if look_up and value.role in (Role.TARGET, Role.DESTINATION) else None
        return f"{text} (“{name}”)" if name else text

    def _name_behind(self, value: Value) -> str | None:
        row = find_row(self._history, value.value)
        fields = sorted(row.fields.items(), key=lambda field: field[0].count(".")) if row else []
        for ending in _NAMING:
            for key, text in fields:
                if key.lower().endswith(ending) and isinstance(text, str) and text not in ("", value.value):
                    return self._clean(text)[:80]
        return None

    def _money(self, value: Value) -> str:
        named = (item for name, item in self._action.arguments.items() if "currency" in name.lower())
        currency = next(
            (item.upper() for item in named if isinstance(item, str) and _CODE.fullmatch(item)), ""
        )
        if not (
            _NUMBER.fullmatch(text := str(value.value)) and (currency or Effect.PAY in self._action.effects)
        ):
            return self._clean(text)
        places = decimals(currency)
        amount = Decimal(text).scaleb(-places if in_minor_units(self._tool, value.argument) else 0)
        number = f"{amount:,.{places}f}" if round(amount, places) == amount else f"{amount:,f}"
        return f"{_SIGNS[currency]}{number}" if currency in _SIGNS else f"{number} {currency}".rstrip()

    def _source(self, source: Source) -> Source:
        """The same place with more text around it, no secrets, and a name in words."""
        entries = [entry for number, entry in self._history.entries if number == source.message]
        holders = [e for e in entries if e.text[source.start : source.end].startswith(source.text)]
        if holders:
            text, start, end = holders[0].text, source.start, min(source.end, source.start + 400)
        else:
            text, start = source.before + source.text + source.after, len(source.before)
            end = start + len(source.text)
        cuts = (max(start - AROUND, 0), start, end, end + AROUND)
        before, value, after = map(self._without_credentials, _masked(text, cuts))
        origin = _origin((holders or entries)[0]) if entries else ""
        return replace(source, before=before, text=value, after=after, origin=origin)

    def _clean(self, text: str) -> str:
        return self._without_credentials(redact(text))

    def _without_credentials(self, text: str) -> str:
        for credential in self._credentials:
            text = text.replace(credential, mark("credential"))
        return text


def _masked(text: str, cuts: tuple[int, ...]) -> Iterator[str]:
    """The text between each two cuts, with a mark for any part of a secret."""
    offset = max(cuts[0] - _SCANNED, 0)
    secrets = find_secrets(text[offset : cuts[-1] + _SCANNED])
    for at, end in pairwise(cuts):
        parts = []
        for secret in secrets:
            if offset + secret.end > at and offset + secret.start < end:
                parts += [text[at : offset + secret.start], mark(secret.kind)]
                at = offset + secret.end
        yield "".join(parts) + text[at:end]


def _origin(entry: Turn | Exchange) -> str:
    if isinstance(entry, Turn):
        return _SPEAKERS.get(entry.role, "outside text")
    if entry.call.name == "unknown_page":
        return "a document or other outside text"
    return f"what “{_label(str(entry.call.name).rpartition('__')[2])}” returned"


def _label(name: str) -> str:
    return (" ".join(_WORD_BREAK.split(name)).strip() or name).capitalize()


def _text(item: Any) -> str:
    return item if isinstance(item, str) else json.dumps(item, ensure_ascii=False)
