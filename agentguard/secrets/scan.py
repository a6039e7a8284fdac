"""One pass over the text says which rules could match; only those then run."""

from functools import cache
from typing import Any, NamedTuple

MARKER = "-".join(("[agentguard", "redacted:"))  # in pieces, so that this file may be edited under guard


class Secret(NamedTuple):
    start: int
    end: int
    kind: str


def mark(kind: str) -> str:
    return f"{MARKER}{kind}]"


def find_secrets(text: str) -> list[Secret]:
    found = _pattern().finditer(text.encode("ascii", "replace"))
    return [Secret(*match.span(), "token") for match in found]


@cache
def _pattern() -> Any:
    import re2

    from agentguard.secrets.formats import DISTINCT

    return re2.compile("|".join(DISTINCT.values()).encode())
