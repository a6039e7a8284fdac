"""The notation in which the tables describe a program's arguments.

Patterns are separated by `;` or a new line. A pattern is a row of terms, all of which must hold:

    a|b*     some operand, after those already matched, is `a` or starts with `b` (in any letter case)
    ^a       the very next operand is `a`
    -f|--x   one of these options is given anywhere; a one-letter option may sit in a cluster
    !term    nothing matches the term; `!+` means that no operand is left
"""

import re
from collections.abc import Callable, Mapping, Sequence
from fnmatch import translate
from functools import cache
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")
_LITERAL = re.compile(r"\^?[\w/][\w/|:.-]*").fullmatch


class PatternRule(NamedTuple, Generic[T]):
    outcome: T
    terms: tuple[str, ...]
    needs: frozenset[str]
    """If there are any, the rule can match only where one of these words is an operand."""


def table(patterns: Mapping[T, str]) -> list[PatternRule[T]]:
    rows = ((outcome, row.split()) for outcome, text in patterns.items() for row in re.split(r"[;\n]", text))
    return [PatternRule(outcome, tuple(terms), _needs(terms)) for outcome, terms in rows if terms]


def _needs(terms: list[str]) -> frozenset[str]:
    literal = next(filter(_LITERAL, terms), None)
    return frozenset(literal.lstrip("^").lower().split("|") if literal else ())


def first_match(rules: Sequence[PatternRule[T]], args: Sequence[str]) -> PatternRule[T] | None:
    options: list[str] = []
    operands: list[str] = []
    for word in args:
        (options if word[:1] == "-" else operands).append(word)
    given = " ".join(operands).lower().split(" ")
    for rule in rules:
        if rule.needs and rule.needs.isdisjoint(given):
            continue
        position = 0
        for term in rule.terms:
            kind, matches = _compiled(term)
            if kind == "-":
                found = any(map(matches, options))
            elif kind == "^":
                found = position < len(operands) and bool(matches(operands[position]))
                position += 1
            elif kind == "+":
                found = position < len(operands)
            elif term[0] == "!":
                found = any(map(matches, operands))
            else:
                operand = next(filter(matches, operands[position:]), None)
                found = operand is not None
                position = 0 if operand is None else operands.index(operand, position) + 1
            if found == (term[0] == "!"):
                break
        else:
            return rule
    return None


@cache
def _compiled(term: str) -> tuple[str, Callable[[str], object]]:
    """The term's first character after any `!`, and a test for one word."""

    def one(choice: str) -> str:
        if re.fullmatch(r"-[a-zA-Z]", choice):
            return f"-[a-zA-Z]{{0,3}}{choice[1]}[a-zA-Z]{{0,3}}"
        return f"(?i:{translate(choice)})" + (f"|{re.escape(choice)}=(?!false).*" if choice[0] == "-" else "")

    return term.lstrip("!")[0], re.compile("|".join(map(one, term.lstrip("!^").split("|")))).fullmatch
