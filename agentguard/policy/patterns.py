"""The patterns that a policy may write: regular expressions and hosts."""

import posixpath
import re
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import unquote

from agentguard.actions.addresses import split_url

_PORTS = {"http": "80", "https": "443"}
_SCHEME = re.compile(r" *+([A-Za-z][A-Za-z0-9+.-]*+):(?!\d+(?:[/?#]|\Z))")  # not a host and its port
_PORT = re.compile(r"(?:[^/?#]*+//)?[^/?#]*:(\d++)(?:[/?#]|\Z)")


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
    port: str
    path: str

    def admits_host(self, host: str) -> bool:
        return host.endswith(self.host[1:]) if self.host.startswith("*.") else host == self.host

    def admits(self, url: str) -> bool:
        asked = _split(url)
        scheme = asked.scheme or "https"
        if scheme not in ((self.scheme,) if self.scheme else _PORTS) or not self.admits_host(asked.host):
            return False
        if self.port and self.port != (asked.port or _PORTS.get(scheme)):
            return False
        path = posixpath.normpath(unquote(asked.path) or "/")
        return not self.path or fnmatchcase(path, self.path) or fnmatchcase(f"{path}/", self.path)


@cache
def host_rule(text: str) -> HostRule:
    """`example.org`, `*.example.org`, `localhost:3000` or `https://example.org/docs/*`."""
    rule = _split(text.removeprefix("@"))
    if not rule.host or "*" in rule.host.removeprefix("*.") or " " in rule.host:
        raise ValueError(f"bad host {text!r}. Write example.org, *.example.org or https://example.org/docs/*")
    return rule._replace(path="") if rule.path == "/" else rule


def _split(url: str) -> HostRule:
    host, path, _ = split_url(url)
    scheme, port = _SCHEME.match(url), _PORT.match(url)
    return HostRule(scheme[1].lower() if scheme else "", host, port[1] if port else "", path)
