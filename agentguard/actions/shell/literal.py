"""A POSIX line that is one command with nothing to expand, as most are. It needs no grammar."""

import re

_KEYWORDS = """if then elif else fi for select while until do done case esac in function time coproc export declare
    typeset local readonly unset unsetenv"""
_WORD = r"""(?:[\w./:@%+,*^-]|'[^']*+'|"[^"$`\\]*+")(?:[\w./:=@%+,*^-]++|'[^']*+'|"[^"$`\\]*+")*+"""
_LINE = re.compile(rf"(?!(?:{'|'.join(_KEYWORDS.split())})\b)[a-z./][\w./-]*+(?: {_WORD})*+", re.ASCII)
_WORDS = re.compile(_WORD, re.ASCII)
_QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")


def literal_words(text: str) -> list[str] | None:
    if not (text.isascii() and _LINE.fullmatch(text)):
        return None
    if "'" not in text and '"' not in text:
        return text.split()
    return [
        _QUOTED.sub(_inside, word) if "'" in word or '"' in word else word for word in _WORDS.findall(text)
    ]


def _inside(quoted: re.Match[str]) -> str:
    return quoted[0][1:-1]
