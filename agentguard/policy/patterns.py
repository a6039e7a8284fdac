"""The patterns that a policy may write: regular expressions and hosts."""

import posixpath
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import unquote

from agentguard.actions.addresses import split_url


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


class HostRule(NamedTuple):
    scheme: str
    host: str
    path: str

    def admits_host(self, host: str) -> bool:
        return host.endswith(self.host[1:]) if self.host.startswith("*.") else host == self.host

    def admits(self, url: str) -> bool:
        host, path, _ = split_url(url)
        scheme = url.partition("://")[0].lower() if "://" in url[:12] else "https"
        if scheme not in ((self.scheme,) if self.scheme else ("http", "https")) or not self.admits_host(host):
            return False
        path = posixpath.normpath(unquote(path) or "/")
        return not self.path or fnmatchcase(path, self.path) or fnmatchcase(f"{path}/", self.path)


@cache
def host_rule(rule: str) -> HostRule:
    """`example.org`, `*.example.org` or `https://example.org/docs/*`."""
    host, path, _ = split_url(rule.removeprefix("@"))
    if not host or "*" in host.removeprefix("*.") or " " in host:
        raise ValueError(f"bad host {rule!r}. Write example.org, *.example.org or https://example.org/docs/*")
    return HostRule(
        rule.partition("://")[0].lower() if "://" in rule else "", host, path if path != "/" else ""
    )
