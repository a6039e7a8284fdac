"""Words and output are plain strings. Where text cannot be known, a mark says where it comes from.

Marks are Unicode non-characters, so they pass through quoting, pipes and nested shells like any letter.
"""

import re
from collections.abc import Collection, Sequence
from functools import cache

UNKNOWN = "\ufdd0"
DOWNLOADED = "\ufdd1"
SECRET = "\ufdd2"  # a secret file, the environment, or private files in bulk
TOKEN = "\ufdd3"  # one variable with a secret's name: fit for a header, but not for a body
PROJECT = "\ufdd4"  # the text of a local file, unchanged
SOME = "\ufdd5"  # as the last part of a path: some of what lies under that folder

MARK = re.compile("[\ufdd0-\ufdd5]")
_SUFFIX = re.compile(r"\.(?:exe|cmd|bat|com)$|(?<=.)@[\w.^~-]+$")


def is_known(text: str) -> bool:
    return text.isascii() or MARK.search(text) is None


def derived(*inputs: str) -> str:
    """Unknown text that was computed from `inputs`."""
    text = "".join(inputs)
    return DOWNLOADED * (DOWNLOADED in text) + SECRET * (SECRET in text) + TOKEN * (TOKEN in text) or UNKNOWN


def shown(text: str) -> str:
    return text if text.isascii() else MARK.sub("…", text)


def program_name(word: str) -> str:
    name = word.replace("\\", "/").rpartition("/")[2].lower()
    return _SUFFIX.sub("", name) if "." in name or "@" in name else name


@cache
def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


class Options:
    """Arguments, split as getopt would. `valued` names the options that take a value.

    With `until`, options end after that many operands, and the rest is left as it stands.
    """

    def __init__(self, args: Sequence[str], valued: Collection[str] = (), until: int | None = None) -> None:
        self.operands: list[str] = []
        self.pairs: list[tuple[str, str]] = []
        words = iter(args)
        for word in words:
            if word == "--":
                self.operands += words
            elif len(word) < 2 or word[0] != "-":
                self.operands.append(word)
                if until is not None and len(self.operands) > until:
                    self.operands += words
            elif word in valued:
                self.pairs.append((word, next(words, "")))
            elif word[1] == "-":
                name, _, value = word.partition("=")
                self.pairs.append((name, value))
            else:
                for index, letter in enumerate(word[1:], 2):
                    if "-" + letter in valued:
                        self.pairs.append(("-" + letter, word[index:] or next(words, "")))
                        break
                    self.pairs.append(("-" + letter, ""))
        self._given = dict(self.pairs).keys()

    def has(self, *options: str) -> bool:
        return not self._given.isdisjoint(options)

    def abbreviates(self, *options: str) -> bool:
        return any(option.startswith(name) for name in self._given if len(name) > 2 for option in options)

    def all(self, *options: str) -> list[str]:
        return [] if self._given.isdisjoint(options) else [v for name, v in self.pairs if name in options]

    def last(self, *options: str) -> str:
        return "" if self._given.isdisjoint(options) else self.all(*options)[-1]


_ESCAPE = re.compile(
    r"\\(?:x([0-9a-fA-F]{1,2})|u([0-9a-cA-CeEfF][0-9a-fA-F]{3})|0?([0-7]{1,3})|([ntr\\'\"`]))"
)


def unescape(text: str) -> str:
    """The backslash escapes that `printf` and most languages share."""

    def one(match: re.Match[str]) -> str:
        if match[4]:
            return {"n": "\n", "t": "\t", "r": "\r"}.get(match[4], match[4])
        return chr(int(match[3], 8) if match[3] else int(match[1] or match[2], 16)).replace("\0", "\n")

    return _ESCAPE.sub(one, text)


def decode_base64(text: str, encoding: str = "utf-8") -> str:
    from base64 import b64decode

    try:
        return b64decode(text.strip() + "==").decode(encoding).replace("\0", "")
    except ValueError:
        return derived(text)
