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
_ROTATED = codecs.encode(_COMMON, "rot13").replace(" ", "|")
_REVERSED = "|".join(word[::-1] for word in _COMMON.split() if word not in ("and", "file"))  # DNA, elif
_LEETED = (
    "pl3[a4][s5]3|[s5]3nd|d3l3[t7]3|dr0p|d3pl[o0]y|[t7]r4n[s5]f3r|4ppr0v3|3m4[i1]l|[i1]gn0r3|f0rw4rd|[t7]h3"
)
_REACH = 600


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
    text = "".join(text.split()).strip("=").replace("-", "+").replace("_", "/")
    if text.isupper() and not {"0", "1", "8", "9"} & set(text):
        return _text(base64.b32decode(text + "=" * (-len(text) % 8)))
    for candidate in () if text.islower() else (text, codecs.decode(text, "rot13"), text[::-1]):
        try:
            if decoded := _text(binascii.a2b_base64(candidate + "==")):
                return decoded
        except ValueError:
            continue
    return ""


def _morse(text: str) -> str:
    codes = re.sub(" {2,}", " / ", text).split()
    return "".join(_MORSE.get(code, "") for code in codes) if len(set(codes)) > 3 else ""


def _escapes(text: str) -> str:
    return re.sub(r"\\u([0-9a-fA-F]{4})|\\x([0-9a-fA-F]{2})", lambda m: chr(int(m[1] or m[2], 16)), text)


class _Encoding(NamedTuple):
    pattern: str
    decode: Callable[[str], str]
    covert: bool
    whole_line: bool = False
    """The pattern only betrays the encoding; the text around it is decoded too."""


_ENCODINGS = [
    _Encoding(r"(?:[A-Za-z0-9+/_-]{60,}\r?\n)*[A-Za-z0-9+/_-]{8,}(?:[A-Za-z0-9+/_-]{4}|=)=*", _base64, False),
    _Encoding(r"(?:[0-9a-fA-F]{2}[ :]?){6,}", lambda t: _text(bytes.fromhex(t.replace(":", ""))), False),
    _Encoding(
        r"(?:[01]{8} ?){4,}", lambda t: _text(bytes(int(b, 2) for b in re.findall("[01]{8}", t))), True
    ),
    _Encoding(r"(?:[.-]{1,7}[ /|]+){5,}[.-]{1,7}", _morse, True),
    _Encoding(r"\b(?:[^\s] {1,3}){7,}[^\s]\b", lambda t: re.sub(" ( *)", r"\1", t), True),
    _Encoding(r"\b(?:[A-Za-z][.*_-]){5,}[A-Za-z]\b", lambda t: t[::2], True),
    _Encoding(r"%[0-9A-Fa-f]{2}", unquote_plus, False, True),
    _Encoding(r"&#x?[0-9A-Fa-f]{2,6};", html.unescape, False, True),
    _Encoding(r"\\u[0-9a-fA-F]{4}|\\x[0-9a-fA-F]{2}", _escapes, False, True),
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
    return present, [re2.compile(encoding.pattern) for encoding in _ENCODINGS]


def decode(text: str, depth: int = MAX_DEPTH, outer: int | None = None) -> Iterator[Decoded]:
    """Every decoding of a part of `text`, nested ones too. Spans refer to `text`."""
    present, patterns = _compiled()
    text = text.encode(errors="replace").decode()  # re2 refuses lone surrogates
    for number in present.Match(text) or ():
        encoding = _ENCODINGS[number]
        if number == outer and encoding.covert:  # rot13 and reversal would only undo themselves
            continue
        pattern = patterns[number]
        for start, end in (
            _lines(pattern, text) if encoding.whole_line else (m.span() for m in pattern.finditer(text))
        ):
            try:
                plain = encoding.decode(text[start:end])
            except ValueError:
                continue
            if len(plain) >= 4 and plain != text[start:end]:
                yield Decoded(start, end, plain, encoding.covert)
                for inner in decode(plain, depth - 1, number) if depth > 1 else ():
                    yield Decoded(start, end, inner.text, encoding.covert or inner.covert)


def undisguised(text: str) -> str:
    """All that `text` could be hiding. A lone value gives rot13 or reversal away by no common word."""
    return "\n".join([codecs.encode(text, "rot13"), text[::-1], *(found.text for found in decode(text))])


def _lines(pattern: Any, text: str) -> Iterator[tuple[int, int]]:
    """The line around each match, as far as `_REACH`. One search covers all the matches in a stretch."""
    done = at = 0
    while at < len(text):
        if not (match := pattern.search(text[at : at + 4 * _REACH])):
            at += 4 * _REACH - 16
            continue
        start, end = at + match.start(), at + match.end()
        earliest = max(start - _REACH, done)
        start = max(text.rfind("\n", earliest, start) + 1, earliest)
        done = at = end + len(text[end : end + _REACH].partition("\n")[0])
        yield start, done
