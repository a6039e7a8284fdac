"""How values and text are compared. Only case is ignored: a look-alike is a different value."""

import re
from itertools import repeat

_TOKEN = re.compile(r"\w++(?:[@.+-]++\w++)*+")
_JOINERS = "@.+-"
_ASCII_WORDS = bytes(c if re.match(r"[\w@.+-]", chr(c)) else 32 for c in range(256))
_DIGIT = re.compile(r"\d")
_PART = re.compile(r"[^\W_]+")
_UNSPACED = re.compile("([\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af])")
_GROUPED = re.compile(r"\+?\(?(?:\b[a-z]{2} ?)?\d[\da-z]*+(?:[ ().-]{1,2}(?:\d++|[a-z\d]{4})){1,16}+")
_EMPHASISED = re.compile(r"(?<!\w)_{1,2}([^\s_]\S{0,200}?)_{1,2}(?!\w)")
_RANGE = re.compile(r"(?<![\w.-])#?(\d{1,6}) ?(?:-|–|through) ?#?(\d{1,6})(?![\w-])")
_VERSION = re.compile(r"\bv\d+\.[\d.]+")


def tokens(text: str) -> list[str]:
    """Words, with mailboxes, hosts and file names kept whole."""
    text = text.lower().replace("www.", "")
    if not text.isascii():
        return _TOKEN.findall(_UNSPACED.sub(r" \1 ", text))
    words = text.encode().translate(_ASCII_WORDS).decode().split()  # the same, three times as fast
    return list(filter(None, map(str.strip, words, repeat(_JOINERS))))


def phrase_of(lowered: str) -> str:
    """A value's tokens, joined by spaces."""
    if lowered.isascii() and (lowered.isalnum() or (_TOKEN.fullmatch(lowered) and "www." not in lowered)):
        return lowered
    return " ".join(tokens(lowered))


def parts(text: str) -> list[str]:
    """Words, with everything split: `audit_log.csv` gives audit, log, csv."""
    return _PART.findall(text.lower())


def squash(text: str) -> str:
    return "".join(parts(text))


def key(value: object) -> str:
    """One spelling for a whole value: `#W12` and `w12`, `v2.1` and `2.1`, an IBAN with and without spaces."""
    if not isinstance(value, str):
        return str(int(value) if isinstance(value, float) and value.is_integer() else value)
    text = value.lower().strip().lstrip("#@")
    if text[-1:].isdigit():
        if text[0] == "v" and _VERSION.fullmatch(text):
            return text[1:]
        if (" " in text or text[0] in "+(") and len(text) > 9 and _GROUPED.fullmatch(text):
            return squash(text)
    return text.removeprefix("./").rstrip("/") or text if "/" in text else text


def bare_url(url: str) -> str:
    return url.partition("#")[0].split("://", 1)[-1].lower().strip("/")


def national(digits: str) -> str:
    """What a phone number keeps, with or without its country code."""
    return f"tel:{digits[-9:]}"


def respellings(text: str) -> list[str]:
    """The keys of values that `tokens` would miss: grouped numbers, versions, ranges and emphasised words."""
    text = text.lower()
    found: list[str] = _EMPHASISED.findall(text) if "_" in text else []
    if not _DIGIT.search(text):
        return found
    found += [version[1:].rstrip(".") for version in _VERSION.findall(text)]
    for first, last in _RANGE.findall(text):
        found += map(str, range(int(first), int(last) + 1)[:50])
    for grouped in _GROUPED.findall(text):
        groups = parts(grouped)
        while groups[-1].isalpha():  # short words may follow the number
            found.append("".join(groups))
            groups.pop()
        found += ["".join(groups), number := "".join(groups[groups[0].isalpha() :])]  # or come before it
        found += [national(number)] * (number.isdigit() and 9 < len(number) < 16)
    return found
