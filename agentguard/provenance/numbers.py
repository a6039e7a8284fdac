"""Read the numbers in text, in digits of any script or in words."""

import re
import unicodedata
from typing import NamedTuple

from agentguard.actions.vocabulary import table

_LANGUAGES = ("en", "es", "fr", "de", "pt", "it", "nl")
_SCALES = table(
    {
        1e2: "百",
        1e3: "k grand thousand mil 千 тыс 천",
        1e4: "万 萬 만",
        1e5: "lakh lakhs",
        1e7: "crore",
        1e6: "m mm million",
        1e8: "亿 億",
        1e9: "bn billion",
    }
)
CURRENCIES = table(
    {
        "usd": "$ usd dollar dollars dólares buck bucks 美元 usdc usdt dai cad aud nzd sgd hkd mxn pesos brl reais",
        "eur": "€ eur euro euros евро 欧元",
        "gbp": "£ gbp pound pounds quid libras pfund",
        "chf": "chf franc francs franken",
        "jpy": "¥ jpy yen 円 cny yuan 元 块",
        "inr": "₹ inr rupees रुपये",
        "krw": "₩ krw won 원",
        "rub": "₽ rub руб рублей",
        "eth": "eth weth ether",
        "btc": "btc wbtc bitcoin",
    }
)
"""Each sign, code or word, with one code for all that a person could mean by it."""
_NUMBER = re.compile(
    r"(?P<before>[$€£¥₹₩₽]|\b[a-z]{3}(?= ?\d))? ?(?<![\d.])(?<!\d,)(?<![a-z_#-](?<!eur|usd|gbp|chf))"
    r"(?P<digits>\d{1,3}(?:[ '’\u00a0\u202f]\d{3}(?!\d))+(?:[.,]\d+)?|\d{1,80}+(?:[.,]\d{1,20}+){0,8}+|\.\d+)"
    rf"(?: ?(?P<scale>{'|'.join(_SCALES)})(?![a-z]))?(?![a-z_]+\d)"
    r"(?= ?(?P<after>[%$€£¥₹₩₽円元块원]|[美欧]元|[^\W\d]{1,8}))?"
)
_HAN = re.compile("[零一二两三四五六七八九十百千][零一二两三四五六七八九十百千万]*")
_FIGURE = re.compile(r"[-+]?[^\d\s]{0,3} ?\d[\d,. ]{0,40}(?:%|[^\d]{0,16})")


class Number(NamedTuple):
    value: float
    unit: str
    """A code from `CURRENCIES`, "%" or nothing."""
    start: int
    end: int


def read_numbers(folded: str) -> list[Number]:
    """An ambiguous spelling, as 1.200 is, gives one number for each reading."""
    numbers = []
    for match in _NUMBER.finditer(folded):
        after, scale = match["after"] or "", _SCALES.get(match["scale"], 1)
        unit = CURRENCIES.get(after) or CURRENCIES.get(match["before"]) or ""
        if after in ("%", "percent", "prozent"):
            unit = "%"
        elif after in ("cent", "cents"):
            scale /= 100
        numbers += [Number(tidy(n * scale), unit, *match.span("digits")) for n in _readings(match["digits"])]
    return numbers


def in_digits(folded: str, languages: tuple[str, ...] = _LANGUAGES) -> list[str]:
    """The text with its number words as digits, once for each language that changes it."""
    from text_to_num import alpha2digit  # type: ignore[import-untyped]

    folded = folded.encode(errors="replace").decode().replace(" a grand", " 1000")
    spelled = [alpha2digit(folded, language, 0).replace(" and a half", ".5") for language in languages]
    spelled.append(_HAN.sub(lambda match: f" {_han(match[0][:24]):.0f}", folded))
    return [text for text in dict.fromkeys(spelled) if text != folded] or [folded]


def figures(value: object) -> list[float]:
    """The sizes of a field or an argument that is one number, with or without a unit."""
    if isinstance(value, str):
        return [n.value for n in read_numbers(value.lower().lstrip("+-"))] if _FIGURE.fullmatch(value) else []
    return [tidy(min(abs(value), 1e300))] if isinstance(value, int | float) else []


def tidy(number: float) -> float:
    """Drop floating-point noise, so that equal amounts compare equal."""
    return float(number) if number < 1e12 and number == int(number) else float(f"{number:.12g}")


def _readings(text: str) -> set[float]:
    head, *groups = re.split("[.,]", re.sub(r"[^\d.,]", "", text))
    readings = set()
    if not groups or (head not in ("", "0") and len(groups[-1]) == 3):
        readings.add(float(head + "".join(groups)))
    if groups and not (readings and "," in text and "." not in text):  # 1,200 is never 1.2
        readings.add(float(f"{head}{''.join(groups[:-1])}.{groups[-1]}"))
    return readings


def _han(text: str) -> float:
    total = digit = 0.0
    if text[-2:-1] in ("百", "千", "万") and text[-1] not in "十百千万":  # 两千五 is 2,500
        return _han(text[:-1]) + _han(text[-1]) * unicodedata.numeric(text[-2]) / 10
    for value in (2 if character == "两" else unicodedata.numeric(character) for character in text):
        if value == 10_000:
            total, digit = (total + digit) * value, 0
        elif value >= 10:
            total, digit = total + (digit or 1) * value, 0
        else:
            digit = value
    return total + digit
