"""Files of `NAME=value` settings, which may or may not hold secrets."""

import os
import re

from agentguard.secrets import find_secrets

_NAME = re.compile(r"(?i)(?:^|/)(?:\.env(?:[.\-_][^/]*)?|[^/]+\.env|\.dev\.vars)$")
_PLAIN_NAME = re.compile(
    r"(?i)(?:\w+_)?(?:port|host|env|mode|debug|level|name|region|model|version|enabled|timeout|dir|path|locale|tz)"
)
_LARGEST = 20_000


def is_dotenv(path: str) -> bool:
    return _NAME.search(path) is not None


def is_plain_name(name: str) -> bool:
    """A name under which nobody keeps a secret."""
    return _PLAIN_NAME.fullmatch(name) is not None


def holds_no_secret(path: str) -> bool:
    """A dotenv file on disk in which every setting is empty or has a plain name."""
    try:
        if not (is_dotenv(path) and os.path.isfile(path)) or os.path.getsize(path) > _LARGEST:
            return False
        with open(path, encoding="utf-8-sig") as file:
            text = file.read()
    except (OSError, ValueError):
        return False
    lines = [line.lstrip("# \t").removeprefix("export ") for line in text.splitlines()]
    settings = [line.partition("=") for line in lines if "=" in line]
    plain = all(is_plain_name(name.strip()) or not value.strip("\"' ") for name, _, value in settings)
    return bool(settings) and plain and not find_secrets(text)
