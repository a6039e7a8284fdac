"""The values in text that is typed into a page, where any field may be a payee or a password."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from agentguard.actions.addresses import role_by_shape
from agentguard.actions.infer import name_words
from agentguard.actions.vocabulary import words
from agentguard.types import Role, Value

_LABELS = ("element", "name", "label", "field", "selector")
_TOKEN = re.compile(r"\b[A-Z]{2}\d\d(?: [A-Z0-9]{4}){2,7}(?: [A-Z0-9]{1,3}\b)?|[^\s\"'`<>()\[\]{},;]+")
_ACCOUNTS = words("account iban routing payee recipient beneficiary wallet phone mobile")
_SECRETS = words("password passphrase passcode")
_ACCOUNT_NUMBER = re.compile(r"(?:\D*\d){6}")
_AMOUNT = re.compile(r"\D{0,3}(\d[\d,.]{0,20})\D{0,4}")


def typed_values(item: Any, is_typed: Callable[[str], bool], argument: str = "") -> Iterator[Value]:
    """Those in each argument that `is_typed`, read with the label of the field that it goes into."""
    if isinstance(item, list):
        for element in item:
            yield from typed_values(element, is_typed, argument)
    elif isinstance(item, dict):
        label = name_words(" ".join(str(item[key])[:256] for key in _LABELS if key in item))
        for key, value in item.items():
            if isinstance(value, str | int | float) and is_typed(key):
                yield from (
                    Value(role, argument or key, text) for role, text in _read(str(value).strip(), label)
                )
            else:
                yield from typed_values(value, is_typed, argument or key)


def _read(text: str, label: list[str]) -> list[tuple[Role, str]]:
    if text and _SECRETS.intersection(label):
        return [(Role.CREDENTIAL, text)]
    if "amount" in label and (amount := _AMOUNT.fullmatch(text)):
        return [(Role.AMOUNT, amount[1])]
    if role := role_by_shape(text):
        return [(role, text)]
    tokens = dict.fromkeys(token.strip(".:!?") for token in _TOKEN.findall(text))
    found = [(role, token) for token in tokens if (role := role_by_shape(token))]
    if not found and _ACCOUNTS.intersection(label) and len(text) <= 64 and _ACCOUNT_NUMBER.match(text):
        return [(Role.DESTINATION, text)]
    return found
