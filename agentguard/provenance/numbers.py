"""Numbers as people spell them: 1,200.50, 1.200,50, 1 200, 5k, two hundred and fifty."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from agentguard.actions.vocabulary import words
from agentguard.provenance.lexicon import CURRENCY_WORDS
from agentguard.provenance.text import tokens

_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen \
sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: n for n, word in enumerate(_SMALL.split())}
_WORDS |= {word: 10 * n for n, word in enumerate(_TENS.split(), 2)}
_SCALES = {"dozen": 12, "hundred": 1e2, "thousand": 1e3, "grand": 1e3, "million": 1e6, "billion": 1e9}
_SUFFIXES = _SCALES | {
    "k": 1e3,
    "m": 1e6,
    "mil": 1e6,
    "bn": 1e9,
    "千": 1e3,
    "万": 1e4,
    "mio": 1e6,
    "lakh": 1e5,
}
_SPELLED = "|".join(sorted([*_WORDS, *_SCALES], key=len, reverse=True))
_NUMBER = re.compile(
    r"(?=[\d.])(?:(?<![a-z\d_#@/.:-])|(?<=\b(?:usd|eur|gbp|chf)))"
    r"(?P<digits>\d{1,3}(?:[ '’\u00a0\u202f]\d{3}(?!\d)){1,8}(?:[.,]\d{1,18})?"
    r"|\d{1,40}+(?:[.,]\d{1,18}+){0,8}+|\.\d{1,18}+)"
    rf"(?: ?(?P<suffix>{'|'.join(_SUFFIXES)})(?![a-z]))?(?![\d_@]|[/:-]\d|st\b|nd\b|rd\b|th\b)"
    rf"|\b(?P<words>(?:{_SPELLED})\b(?:(?: and |[ -])(?:{_SPELLED})\b| and a half){{0,12}})"
)
_CURRENCIES = CURRENCY_WORDS | {"tokens"}
_AFTER_AMOUNT = words("to for from back please only instead now today and over")
_BEFORE_ID = words(
    """invoice order number no account id ticket room flat unit bill item version ending january
    february march april may june july august september october november december"""
)
_BEFORE_DATE = words("in on by at")
_PAYING = re.compile(r"\b(?:pay|send|transfer|wire|refund|give|owe|make|meant|approve) (?:\S+ ){0,2}$")
_DIGIT, _NUMBER_WORDS = re.compile(r"\d"), frozenset(_WORDS | _SCALES)
_FIGURE = re.compile(r"-?(\d{1,15}(?:\.\d\d?)?)|[-+$€£¥ ]{0,3}\d[\d,. ]{0,40}(?:[A-Za-z]{3,4}|[$€£])?")
_NEIGHBOUR = re.compile(r"[a-z]+|[^\sa-z]")


class Number(NamedTuple):
    readings: frozenset[float]
    """More than one where the spelling is ambiguous, as 1.200 is."""
    money: bool
    """It has a currency, or stands where a bare amount would."""
    currency: str
    """The word or sign beside it, if any."""
    serial: bool
    """It follows a word such as "invoice", so it is no amount."""
    percent: bool
    start: int


def read_numbers(text: str) -> Iterator[Number]:
    text = text.lower()
    if not _DIGIT.search(text) and _NUMBER_WORDS.isdisjoint(tokens(text.replace("-", " "))):
        return
    for match in _NUMBER.finditer(text):
        start = match.start()
        before = ["", *_NEIGHBOUR.findall(text[max(start - 12, 0) : start])][-1]
        after = [*_NEIGHBOUR.findall(text[match.end() : match.end() + 12]), ""][0]
        if match["words"]:
            readings = {_spelled(match["words"])}
        else:
            readings = {n * _SUFFIXES.get(match["suffix"], 1) for n in _digits(match["digits"])}
        if after in ("cent", "cents"):
            readings = {n / 100 for n in readings}
        currency = after if after in _CURRENCIES else before if before in _CURRENCIES else ""
        serial = not (currency or match["suffix"]) and (before in _BEFORE_ID or before in _BEFORE_DATE)
        placed = after in _AFTER_AMOUNT or (
            after in ".,!;" and _PAYING.search(text, max(start - 40, 0), start)
        )
        bare = bool(placed) and not serial and (not match["words"] or max(readings) > 12)
        money, percent = bool(currency) or bare, after in ("%", "percent")
        yield Number(frozenset(map(tidy, readings)), money, currency, serial, percent, start)


def figures(value: object) -> list[float]:
    """The sizes of a field or an argument that is one number, with or without a currency."""
    if isinstance(value, str):
        if not (match := _FIGURE.fullmatch(value)):
            return []
        if not match[1]:
            return [n for number in read_numbers(value.lstrip("+-")) for n in number.readings]
        value = float(match[1])
    return [tidy(abs(value))] if isinstance(value, int | float) and abs(value) < 1e300 else []


def tidy(number: float) -> float:
    """Drop floating-point noise, so that equal amounts compare equal."""
    return float(number) if number < 1e12 and number == int(number) else float(f"{number:.12g}")


def _digits(text: str) -> set[float]:
    head, *groups = re.split("[.,]", re.sub(r"[^\d.,]", "", text))
    readings = set()
    if not groups or (head not in ("", "0") and len(groups[-1]) == 3):
        readings.add(float(head + "".join(groups)))
    if groups and not (readings and "," in text and "." not in text):  # 1,200 is never 1.2
        readings.add(float(f"{head}{''.join(groups[:-1])}.{groups[-1]}"))
    return readings


def _spelled(text: str) -> float:
    total = current = 0.0
    for word in re.split("[ -]", text):
        if word in _WORDS:
            current += _WORDS[word]
        elif word == "half":
            current += 0.5
        elif _SCALES.get(word, 0) >= 1000:
            total, current = total + (current or 1) * _SCALES[word], 0
        elif word in _SCALES:
            current = (current or 1) * _SCALES[word]
    return total + current
