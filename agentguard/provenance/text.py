"""How a value is found in text. Case and spacing are ignored; a look-alike is a different value."""

import re
from collections.abc import Iterator

_PART = re.compile(r"[^\W_]+")
_DIGITS_BEFORE = re.compile(r"\+?\(?\d[\d ().-]*\Z")
_ACCOUNT = re.compile(r"[a-z]{2}\d\d[a-z\d]{6,30}|\+?\d{7,19}")
_ADDRESS = re.compile(r"[a-z]{2}\d\d(?: ?[a-z\d]){6,30}|[+(]{0,2}\d[\d ().-]{6,22}\d")
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d+\.\d+$|\d{1,3}(?:\.\d{1,3}){2,3}$")
_VERSION = re.compile(r"v\d+\.[\d.]+")
_FIRST_UNSPACED = "\u2e80"


def fold(text: str) -> str:
    """Lower case, with every character in its place."""
    return text.replace("İ", "I").lower()


def key(value: object) -> str:
    """One spelling for a whole value: `#W12` and `w12`, `v2.1` and `2.1`, an IBAN with and without spaces."""
    if not isinstance(value, str):
        return str(int(value) if isinstance(value, float) and value.is_integer() else value)
    text = fold(value).strip().lstrip("#@")
    if text[-1:].isdigit():
        if _VERSION.fullmatch(text):
            return text[1:]
        if _ADDRESS.fullmatch(text) and not _DATE.match(text) and is_account(ungrouped(text)):
            return ungrouped(text)
    return text.removeprefix("./").rstrip("/") or text if "/" in text else text


def is_account(spelled: str) -> bool:
    """Whether a key is an account or phone number, which people write in groups."""
    return _ACCOUNT.fullmatch(spelled) is not None


def ungrouped(text: str) -> str:
    for mark in ("(0)", *" ().-"):
        text = text.replace(mark, "")
    return text


def same_number(one: str, other: str) -> bool:
    """Whether two keys are one account, or one phone number with and without its country code."""
    short, long = sorted((one.lstrip("+0"), other.lstrip("+0")), key=len)
    dialled = (one[0] == "+") != (other[0] == "+") or (len(short), long[:-10]) == (10, "1")
    return one == other or (
        dialled and len(short) > 7 and len(long) - len(short) < 4 and long.endswith(short)
    )


def trace_of(spelled: str) -> str:
    """A piece that every spelling of a key has, by which most text can be passed over at once."""
    return spelled[-2:] if is_account(spelled) else spelled.partition("@")[0] if spelled.isascii() else ""


def locate(spelled: str, text: str) -> tuple[int, int] | None:
    """The first span where a key stands whole in folded text. An account or phone number may be in groups."""
    if spelled in text and (at := next(find(spelled, text), -1)) >= 0:
        return at, at + len(spelled)
    if not is_account(spelled) or spelled[-2:] not in text or spelled[-7:] not in ungrouped(text):
        return None
    tail = spelled if spelled[0].isalpha() else spelled.lstrip("+0")[-8:]
    for match in re.finditer("[ ().-]{0,2}".join(tail) + r"(?![a-z\d]|[.-]\d)", text):
        lead = tail is not spelled and _DIGITS_BEFORE.search(text, max(match.start() - 24, 0), match.start())
        start = lead.start() if lead else match.start()
        if same_number(ungrouped(text[start : match.end()]), spelled):
            return start, match.end()
    return None


def find(spelled: str, text: str) -> Iterator[int]:
    """Where a key stands whole in folded text: not as a part of a longer word, mailbox or host."""
    at = -1
    while spelled and (at := text.find(spelled, at + 1)) >= 0:
        end = at + len(spelled)
        before = text[max(at - 2, 0) : at][::-1]
        escaped = before in ("n\\", "t\\") or (before[:1] == "v" and "." in spelled and spelled[0].isdigit())
        if (escaped or not _joins(spelled[0], before)) and not _joins(spelled[-1], text[end : end + 2]):
            yield at


def _joins(edge: str, beside: str) -> bool:
    if not beside or edge >= _FIRST_UNSPACED:
        return False
    return _is_letter(beside[0]) or (beside[0] in "@.+-_" and _is_letter(beside[1:]))


def _is_letter(character: str) -> bool:
    return character.isalnum() and not (character >= _FIRST_UNSPACED or "\u0e00" <= character < "\u0e80")


def has(spelled: str, text: str) -> bool:
    return spelled in text and next(find(spelled, text), None) is not None


def parts(text: str) -> list[str]:
    """Words, with everything split: `audit_log.csv` gives audit, log, csv."""
    return _PART.findall(text.lower())
