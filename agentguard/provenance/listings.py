"""Plain-text results that a program wrote: a bare id, a file listing, a table, mail headers."""

import re
from typing import Any

from agentguard.provenance import lexicon as lex
from agentguard.provenance.text import tokens

_HEADER = re.compile(r"^(From|Reply-To|Subject): *(.{1,300})$", re.MULTILINE | re.IGNORECASE)
_CELL = re.compile(r"[\t|,;()<>=]|: | {2,}| - ")
_MARKS = "-*•'\"` \r"
_LARGEST = 1_000_000
_ORDERS = frozenset(
    "please must should you your delete remove drop send deploy transfer pay approve forward grant".split()  # noqa: SIM905
)


def read_listing(text: str) -> list[dict[str, Any]] | None:
    """One row a line, or None if any of it reads like a sentence to the agent."""
    if len(text) > _LARGEST or not (_ORDERS | lex.CUES).isdisjoint(tokens(text)):
        return None
    rows = []
    for line in text.splitlines():
        cells = [cell.strip(_MARKS) for cell in _CELL.split(line)]
        names = [cell for cell in cells if cell and cell.count(" ") < 4]
        words = [word.strip(_MARKS).rstrip(".") for cell in cells if " " in cell for word in cell.split()]
        rows.append({"name": names[:1], "cells": names[1:] + [word for word in words if not word.isalpha()]})
    return rows


def read_headers(text: str) -> dict[str, str]:
    """The sender and subject of a mail given as text. Its body cannot add another."""
    head = text[:2000].strip().partition("\n\n")[0]
    return {name.lower(): value.strip() for name, value in reversed(_HEADER.findall(head))}
