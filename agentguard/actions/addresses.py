"""Recognise mailboxes, accounts and URLs by their shape. Every pattern runs in linear time."""

import re
from urllib.parse import urlsplit

from agentguard.types import Role

_TLDS = "com|net|org|io|co|ai|app|dev|info|biz|xyz|top|site|online|me|ly|ru|cn|uk|de|fr|eu|us|example|test"
_SHAPE = re.compile(
    r"(?P<url>(?i:(?:https?|ftps?|wss?)://|www\.)\S++)"
    r"|[^\s@]{1,64}+@[^\s@]{1,255}\.\w{2,63}"
    r"|0x[0-9a-fA-F]{40}"
    r"|[A-Z]{2}\d\d(?: ?[A-Z0-9]){11,30}"
    r"|\+\d[\d ().-]{7,20}"
    r"|bc1[a-z0-9]{20,80}"
)
_LINK = re.compile(
    rf"(?:(?:https?|ftps?)://|(?<=[\"'=(])//|\bwww\.|(?<![\w@./-])(?=(?:[\w-]{{1,63}}+\.){{1,6}}(?:{_TLDS})(?![\w@(-]|\.\w)))"
    r"[^\s<>\"'`)\]]++",
    re.IGNORECASE,
)
_OPAQUE_ID = re.compile(
    r"[a-z]{2,8}_(?=\w*\d)(?=\w*[A-Za-z])[A-Za-z0-9]{10,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|[0-9a-f]{24}"
)
_SEPARATOR = re.compile(r"[\s,;<:]")
_SIMPLE_URL = re.compile(r"(?:https?://)?([a-z0-9-]++(?:\.[a-z0-9-]++)*+)(/[\w./-]*+)?", re.ASCII)
LOOPBACK = ("localhost", "127.0.0.1")
MAY_LINK = re.compile(r"\.\w\w|://")
MAILBOX = re.compile(r"(?<![\w.+%'-])[\w.+%'-]{1,64}+@[\w-]{1,63}+(?:\.[\w-]{1,63}+)++")


def role_by_shape(text: str) -> Role | None:
    if len(text) < 6 or not (match := _SHAPE.fullmatch(text)):
        return None
    return Role.URL if match["url"] else Role.DESTINATION


def is_opaque_id(text: str) -> bool:
    """Whether it is an id that only a program could have issued: `pi_3PmN2eLkdIwH`, or a UUID."""
    return len(text) > 12 and _OPAQUE_ID.fullmatch(text) is not None


def links(text: str) -> list[str]:
    """The URLs in running text, with or without a scheme."""
    if not MAY_LINK.search(text):
        return []
    dotted = " ".join([word for word in text.split() if "." in word[:-1]])
    return [link.rstrip(".,;:!?*") for link in _LINK.findall(dotted)]


def split_url(url: str) -> tuple[str, str, str]:
    """Host, path, and all that could carry data besides. The host is empty if clients could disagree on it."""
    if simple := _SIMPLE_URL.fullmatch(url):
        return simple[1], simple[2] or "", ""
    if "\\" in url or not url.isprintable():
        return "", "", ""
    try:
        parts = urlsplit(url if "//" in url[:12] else f"//{url}")
    except ValueError:
        return "", "", ""
    return (parts.hostname or "").rstrip("."), parts.path, parts.query + parts.netloc.rpartition("@")[0]


def recipients(text: str) -> list[str]:
    """`Kim <kim@a.example>; lee@b.example` gives both mailboxes. What cannot be split stays whole."""
    if "@" not in text or not _SEPARATOR.search(text):
        return [text]
    found = MAILBOX.findall(text)
    names = [] if "<" in text else [name.strip() for name in re.split("[,;]", text) if "@" not in name]
    return found + [name for name in names if name] if len(found) == text.count("@") else [text]
