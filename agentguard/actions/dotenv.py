"""Files of `NAME=value` settings, which may or may not hold secrets."""

import os
import re
from glob import glob

from agentguard.secrets import MARKER, find_secrets, is_placeholder, looks_random, redact

_NAME = re.compile(r"(?i)(?:^|/)(?:\.env(?:[.\-_][^/]*)?|[^/]+\.env|\.dev\.vars)$")
_PLAIN_NAME = re.compile(
    r"(?i)(?:\w+_)?(?:port|host|env|mode|debug|level|name|region|model|version|enabled|timeout|dir|path|locale|tz)"
)
_DESCRIBES = re.compile(
    r"(?i)(?:^|_)(?:ur[il]|endpoint|origin|domain|id|user|username|email|from|provider|bucket|database|driver)s?$"
)
_PUBLIC = re.compile(r"(?:CLIENT|PROJECT|APP|TENANT)_ID$|^(?:VITE|REACT_APP|(?:\w+_)?PUBLIC)_")
"""Every visitor's browser is given these, however random they look."""
_SECRETIVE = re.compile(
    r"(?i)pass|pw|secret|key|token|auth|otp|pin|salt|seed|mnemonic|cred|code|login|private"
)
_WORD = re.compile(r"[a-z_.,/-]{1,20}|[\d.]{1,5}[a-zA-Z]{0,2}")
_SWITCH = re.compile(r"(?i)true|false|yes|no|on|off|\d{1,3}")
_RUN = re.compile(r"[\w-]{12,}")
_MASK = re.compile(rf"{re.escape(MARKER)}\w+\]")
_LARGEST = 20_000


def is_dotenv(path: str) -> bool:
    return _NAME.search(path) is not None


def is_plain_name(name: str) -> bool:
    """A name under which nobody keeps a secret."""
    return _PLAIN_NAME.fullmatch(name) is not None


def holds_no_secret(path: str) -> bool:
    """A dotenv file on disk in which every setting is empty or has a plain name."""
    text = _text(path) or ""
    settings = [_setting(line) for line in text.splitlines() if "=" in line]
    plain = all(is_plain_name(name) or not value for name, value in settings)
    return bool(settings) and plain and not find_secrets(text)


def is_safe_once_redacted(path: str) -> bool:
    """Dotenv files, by name or pattern, of which any line, taken alone and redacted, plainly shows no secret."""
    if not is_dotenv(path.removesuffix("*")) or re.search(r"\*\*|[{(]", path):
        return False
    texts = map(_text, filter(os.path.lexists, {path, *glob(path, include_hidden=True)}))
    return all(text is not None and all(map(_is_safe, map(redact, text.splitlines()))) for text in texts)


def _is_safe(line: str) -> bool:
    """Redaction misses some secrets, so what it leaves must be harmless on its face."""
    name, value = _setting(_MASK.sub("", line))
    if not ("=" in line and name.isidentifier()):
        return line.strip()[:1] in ("", "#") and not _is_opaque(value or name)
    if not value or _SWITCH.fullmatch(value) or (is_placeholder(value) and not _is_opaque(value)):
        return True
    if is_plain_name(name) or _DESCRIBES.search(name):
        return bool(_PUBLIC.search(name)) or not _is_opaque(value)
    return not _SECRETIVE.search(name) and bool(_PUBLIC.search(name) or _WORD.fullmatch(value))


def _is_opaque(text: str) -> bool:
    return any(map(looks_random, _RUN.findall(text)))


def _setting(line: str) -> tuple[str, str]:
    name, _, value = line.lstrip("# \t").removeprefix("export ").partition("=")
    return name.strip(), value.strip("\"' ")


def _text(path: str) -> str | None:
    try:
        if not (is_dotenv(path) and os.path.isfile(path)) or os.path.getsize(path) > _LARGEST:
            return None
        with open(path, encoding="utf-8-sig") as file:
            return file.read()
    except (OSError, ValueError):
        return None
