"""The regular expressions that a policy may write."""

from functools import cache
from typing import Any


@cache
def compile_pattern(pattern: str) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        cause = error.args[0].decode()
        raise ValueError(f"bad `pattern` ({cause}). Use RE2 syntax, with no look-around") from None
