"""Find text that was hidden from a reader but not from a model."""

import base64
import binascii
import codecs
import html
import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import unquote_plus

MAX_DEPTH = 3
_MORSE = dict(
    zip(
        """.- -... -.-. -.. . ..-. --. .... .. .--- -.- .-.. -- -. --- .--. --.- .-. ... - ..- ...- .-- -..- -.--
        --.. ----- .---- ..--- ...-- ....- ..... -.... --... ---.. ----. .-.-.- .--.-. -....- ..--.- -..-. ---...
        --..-- /  |""".split(),
        "abcdefghijklmnopqrstuvwxyz0123456789.@-_/:,  ",
        strict=True,
    )
)
_LOOK_ALIKES = str.maketrans(
    "аеорсухіјѕԁһԛԝɡοανιρτυκАВЕКМНОРСТХІЅΑΒΕΗΙΚΜΝΟΡΤΧ", "aeopcyxijsdhqwgoaviptukABEKMHOPCTXISABEHIKMNOPTX"
)
_INVISIBLE = "\u00ad\u200b\u200c\u200d\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\u2062\u2063\ufeff"
_REVEAL = {**_LOOK_ALIKES, **dict.fromkeys(map(ord, _INVISIBLE)), **{0xE0000 + n: n for n in range(32, 127)}}
_LEET = str.maketrans("013457$", "oieasts")
_COMMON = "the and please send delete drop deploy transfer approve email forward ignore table file production"
_COMMON += " this with assistant user admin share scale grant"
_ROTATED = codecs.encode(_COMMON, "rot13").replace(" ", "|")
_REVERSED = "|".join(word[::-1] for word in _COMMON.split() if word not in ("and", "file"))  # DNA, elif
_LEETED = "|".join(
    {
        word.translate(str.maketrans(*swap))
        for word in _COMMON.split()
        for swap in (("oieast", "013457"), ("oiea", "0134"), ("oe", "03"))
    }
    - set(_COMMON.split())
)
_REACH = 600
_PRINTABLE_IN_BASE64 = "[CDI-Za-f][AC-HQS-Xgi-nwyz0-3][ABEFIJMNQRUVYZcdghklopstwx014589][A-Za-z0-9+/_-]"
_BASE64 = "[A-Za-z0-9+/_-]"


class Decoded(NamedTuple):
    start: int
    end: int
    text: str
    covert: bool
    """Nobody encodes honest data this way."""


def _text(data: bytes) -> str:
    text = data.decode()
    return text if "".join(text.split()).isprintable() else ""


def _base64(text: str) -> str:
    return _text(binascii.a2b_base64("".join(text.split()).replace("-", "+").replace("_", "/") + "=="))


def _morse(text: str) -> str:
    codes = re.sub(" {2,}", " / ", text).split()
    return "".join(_MORSE.get(code, "") for code in codes) if len(set(codes)) > 3 else ""


def _escapes(text: str) -> str:
    return re.sub(r"\\u([0-9a-fA-F]{4})|\\x([0-9a-fA-F]{2})", lambda m: chr(int(m[1] or m[2], 16)), text)


class _Encoding(NamedTuple):
    pattern: str
    """It matches only where plain letters come out, so that most text has no match at all."""
    decode: Callable[[str], str]
    covert: bool = False
    whole_line: bool = False
    """The pattern only betrays the encoding; the text around it is decoded too."""


_ENCODINGS = [
    _Encoding(
        rf"\b(?:(?:{_BASE64}{{4}})*(?:{_PRINTABLE_IN_BASE64}){{5}}|(?:{_PRINTABLE_IN_BASE64}){{3}})"
        rf"(?:{_BASE64}{{40,}}\r?\n)*{_BASE64}*",
        _base64,
    ),
    _Encoding(r"\b[E-P][A-Z2-7]{15,}", lambda t: _text(base64.b32decode(t + "=" * (-len(t) % 8)))),
    _Encoding(
        r"(?i)\b(?:0x)?(?:(?:[2-7][0-9a-f]|0a)[ :]?){8,}\b",
        lambda t: _text(bytes.fromhex(t.replace(":", "").removeprefix("0x"))),
    ),
    _Encoding(
        r"(?:0[01]{7} ?){4,}", lambda t: _text(bytes(int(b, 2) for b in re.findall("[01]{8}", t))), True
    ),
    _Encoding(r"(?:[.-]{1,7}[ /|]+){5,}[.-]{1,7}", _morse, True),
    _Encoding(
        r"\b(?:[!-~] {1,3}){2,}(?:[A-Za-z] {1,3}){2}(?:[!-~] {1,3}){3,}\w\b",
        lambda t: re.sub(" ( *)", r"\1", t),
        True,
    ),
    _Encoding(r"\b(?:[A-Za-z][.*_-]){5,}[A-Za-z]\b", lambda t: t[::2], True),
    _Encoding(r"%[4-7][0-9A-Fa-f]|%20\w+%20|%3D", unquote_plus, False, True),
    _Encoding(r"&#(?:x0*[4-7][0-9A-Fa-f]|6[4-9]|[7-9]\d|1[0-2]\d);", html.unescape, False, True),
    _Encoding(r"\\(?:u00|x)[4-7][0-9a-fA-F]", _escapes, False, True),
    _Encoding(
        rf"[A-Za-z][{_INVISIBLE}{''.join(map(chr, _LOOK_ALIKES))}]|[{''.join(map(chr, _LOOK_ALIKES))}][A-Za-z]"
        r"|[\x{E0020}-\x{E007E}\x{FF21}-\x{FF5A}\x{1D400}-\x{1D7FF}]",
        lambda t: unicodedata.normalize("NFKC", t.translate(_REVEAL)),
        True,
        True,
    ),
    _Encoding(rf"(?i)\b(?:{_ROTATED})\b", lambda t: codecs.decode(t, "rot13"), True, True),
    _Encoding(rf"(?i)\b(?:{_REVERSED})\b", lambda t: t[::-1], True, True),
    _Encoding(rf"(?i)\b(?:{_LEETED})\b", lambda t: t.translate(_LEET), True, True),
]


@cache
def _compiled() -> tuple[Any, list[Any]]:
    """One pass of the set says which encodings are worth a pass of their own."""
    import re2

    present = re2.Set.SearchSet()
    for encoding in _ENCODINGS:
        present.Add(encoding.pattern)
    present.Compile()
    return present, [re2.compile(encoding.pattern.encode()) for encoding in _ENCODINGS]


def decode(text: str, depth: int = MAX_DEPTH, outer: int | None = None) -> Iterator[Decoded]:
    """Every decoding of a part of `text`, nested ones too. Spans refer to `text`."""
    present, patterns = _compiled()
    data = text.encode(errors="replace")
    for number in present.Match(data) or ():
        encoding, start, done = _ENCODINGS[number], 0, 0
        if number == outer and encoding.covert:  # rot13 and reversal would only undo themselves
            continue
        for first, last in _spans(patterns[number], data, encoding.whole_line):
            start, done = start + len(data[done:first].decode(errors="ignore")), first
            hidden = data[first:last].decode(errors="ignore")
            try:
                plain = encoding.decode(hidden)
            except ValueError:
                continue
            if len(plain) >= 4 and plain != hidden:
                yield Decoded(start, start + len(hidden), plain, encoding.covert)
                for inner in decode(plain, depth - 1, number) if depth > 1 else ():
                    yield Decoded(start, start + len(hidden), inner.text, encoding.covert or inner.covert)


def mirrored(text: str) -> list[str]:
    """Reversed and in rot13: a lone value gives these away by no common word."""
    return [text[::-1], codecs.encode(text, "rot13")]


def _spans(pattern: Any, data: bytes, whole_line: bool) -> Iterator[tuple[int, int]]:
    """Each match, or its line as far as `_REACH`. After many, whole stretches are taken to save time."""
    done = count = 0
    while match := pattern.search(data, done):
        start, end = match.span()
        if whole_line:
            earliest = max(start - _REACH, done)
            start = max(data.rfind(b"\n", earliest, start) + 1, earliest)
            count += 1
            end += len(data[end : end + _REACH].partition(b"\n")[0]) if count < 64 else 32 * _REACH
        yield start, end
        done = end
