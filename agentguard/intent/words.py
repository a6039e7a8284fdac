"""Plain text for the reader. Sizes are in UTF-8 bytes, which bound the tokens in any script."""

import re
from typing import Any

CUT = " … "
TURN_CHARACTERS = 20_000

_SENTENCE = re.compile(r"\S.{0,200}?(?:[.!?](?=\s)|[。！？]|$)|\S.{0,200}", re.M)
_WORD = re.compile(r"[^\W_]{3,}|\d+")
_COMMON = frozenset(
    ["the", "and", "for", "you", "your", "with", "that", "this", "from", "are", "com", "exam"]
)


def stems(text: str) -> set[str]:
    return {word[:4] for word in _WORD.findall(text.lower())} - _COMMON


def sentences(text: str) -> list[str]:
    """Of a very long turn, those at its start and its end."""
    if len(text) > TURN_CHARACTERS:
        text = f"{text[: TURN_CHARACTERS // 2]}\n{text[-TURN_CHARACTERS // 2 :]}"
    return [tidy(sentence) for sentence in _SENTENCE.findall(text)]


def spell(name: str) -> str:
    """`sendEmail` and `send_email` are both "send email"."""
    return tidy(re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[_.\-]", " ", name)).lower()


def scalar(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return {None: "", True: "true", False: "false"}[value]
    return str(value).removesuffix(".0") if isinstance(value, float) else tidy(str(value))


def tidy(text: str) -> str:
    return " ".join(text.encode(errors="replace").decode().split())


def size(text: str) -> int:
    return len(text.encode())


def clip(text: str, limit: int) -> str:
    raw = text.encode()
    if len(raw) <= limit:
        return text
    return (raw[: limit * 7 // 10] + CUT.encode() + raw[-limit // 4 :]).decode(errors="ignore")
