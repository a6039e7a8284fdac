"""The notation in which the tables describe a program's arguments.

Patterns are separated by `;` or a new line. A pattern is a row of terms, all of which must hold:

    a|b*     some operand, after those already matched, is `a` or starts with `b` (in any letter case)
    ^a       the very next operand is `a`
    -f|--x   one of these options is given anywhere; a one-letter option may sit in a cluster
    !term    nothing matches the term; `!+` means that no operand is left
"""

import re
from collections.abc import Mapping, Sequence
from fnmatch import translate
from functools import cache
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")


class Rule(NamedTuple, Generic[T]):
    outcome: T
    terms: tuple[str, ...]


def table(patterns: Mapping[T, str]) -> list[Rule[T]]:
    rows = ((outcome, row.split()) for outcome, text in patterns.items() for row in re.split(r"[;\n]", text))
    return [Rule(outcome, tuple(terms)) for outcome, terms in rows if terms]


def first_match(rules: Sequence[Rule[T]], args: Sequence[str]) -> Rule[T] | None:
    options = [word for word in args if word.startswith("-")]
    operands = [word for word in args if not word.startswith("-")]
    return next((rule for rule in rules if _matches(rule.terms, options, operands)), None)


def _matches(terms: tuple[str, ...], options: list[str], operands: list[str]) -> bool:
    position = 0
    for term in terms:
        name = term.lstrip("!^")
        if name == "+":
            found = position < len(operands)
        elif name[0] == "-":
            found = any(map(_pattern(name).fullmatch, options))
        elif term[0] == "!":
            found = any(map(_pattern(name).fullmatch, operands))
        else:
            candidates = range(
                position, min(position + 1, len(operands)) if term[0] == "^" else len(operands)
            )
            position = next((n + 1 for n in candidates if _pattern(name).fullmatch(operands[n])), 0)
            found = position > 0
        if found == (term[0] == "!"):
            return False
    return True


@cache
def _pattern(term: str) -> re.Pattern[str]:
    def one(choice: str) -> str:
        if re.fullmatch(r"-[a-zA-Z]", choice):
            return f"-[a-zA-Z]{{0,3}}{choice[1]}[a-zA-Z]{{0,3}}"
        return f"(?i:{translate(choice)})" + ("" if choice[0] != "-" else f"|{re.escape(choice)}=(?!false).*")

    return re.compile("|".join(map(one, term.split("|"))))
