"""The words by which two texts are seen to be about the same thing, in any script."""

import re
from functools import lru_cache

from agentguard.intent.words import spell, stems

_UNSPACED = re.compile(r"(?=([\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]{2}))")
_OPAQUE = re.compile(r"(?=\S*\d)[\w#:=+/-]{5,}", re.ASCII)
_READABLE = re.compile(
    r"\d{4}-\d\d-\d\d.*|\d\d?:\d\d.*|[1-9]\d{0,6}|.*[a-zA-Z]{5}.{0,12}|[a-z_-]+[_-](?:20\d\d|[vq]\d)"
)
_MARKS = str.maketrans("[]", "()")


def terms(text: str) -> set[str]:
    """Stems, and pairs of characters where a script has no spaces."""
    if text.isascii():
        return stems(text)
    return stems(re.sub(r"[\u3040-\u9fff]+", " ", text)).union(_UNSPACED.findall(text))


def is_opaque(text: str) -> bool:
    """Whether it is an id that tells a reader nothing."""
    return bool(_OPAQUE.fullmatch(text)) and (len(text) > 32 or not _READABLE.fullmatch(text))


def unmarked(text: str) -> str:
    """Square brackets hold the view's own notes, so nobody else's text may have them."""
    return text.translate(_MARKS)


@lru_cache(4096)
def tool_name(name: str) -> str:
    return unmarked(spell(name[-80:].removeprefix("mcp__")))
