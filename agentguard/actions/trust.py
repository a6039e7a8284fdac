"""What the policy says is ours: destinations, hosts and folders, each matched exactly."""

import os
import posixpath
import re
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple
from urllib.parse import unquote

from msgspec import Struct

from agentguard.actions.addresses import recipients, split_url

_PORTS = {"http": "80", "https": "443"}
_SCHEME = re.compile(r" *+([A-Za-z][A-Za-z0-9+.-]*+):(?!\d+(?:[/?#]|\Z))")  # not a host and its port
_PORT = re.compile(r"(?:[^/?#]*+//)?[^/?#]*:(\d++)(?:[/?#]|\Z)")
_DOMAIN = r"[a-z0-9-]++(?:\.[a-z0-9-]++)++"
_ANY_MAILBOX = re.compile(rf"\*@((?:\*\.)?{_DOMAIN})")
_PLAIN_MAILBOX = re.compile(rf"[a-z0-9._+'-]++@({_DOMAIN})")  # `%` and `!` can route mail onwards
_ACCOUNT = re.compile(r"[A-Za-z]{2}\d\d(?: ?[A-Za-z0-9]){11,30}|\+\d[\d ().-]{7,20}", re.ASCII)


class Trust(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """`Trust()` trusts nothing. It answers only where a value came from, never what a call does."""

    destinations: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for entry in self.destinations:
            if not entry.strip() or ("*" in entry and not _ANY_MAILBOX.fullmatch(entry.lower())):
                raise ValueError(f"bad destination {entry!r}. Write it in full, or as *@example.org")
        for entry in self.hosts:
            host = host_rule(entry).host
            if host.startswith("*.") and "." not in host[2:]:
                raise ValueError(f"{entry!r} covers a whole top-level domain. Write *.example.org")
        for entry in self.folders:
            if not entry.strip() or "*" in entry or "\0" in entry:
                raise ValueError(f"bad folder {entry!r}. Write its path, which covers all that is under it")

    def covers_destination(self, value: str | int | float) -> bool:
        """Whether an address, account or id is listed. Of several recipients, each must be."""
        if not self.destinations:
            return False
        exact, domains = _destinations(self.destinations)
        return all(
            one in exact
            or bool((box := _PLAIN_MAILBOX.fullmatch(one)) and any(d.admits_host(box[1]) for d in domains))
            for one in map(normalise, recipients(str(value).strip()))
        )

    def covers_host(self, url: str) -> bool:
        """Whether a web address, or a bare host name, is on a listed host."""
        return any(host_rule(entry).admits(url) for entry in self.hosts)

    def covers_path(self, path: str) -> bool:
        """Whether an absolute path lies in a listed folder, once links are followed."""
        if not self.folders or not os.path.isabs(path):
            return False
        real = os.path.realpath(path)
        return any(os.path.commonpath([real, root]) == root for root in map(os.path.realpath, self.folders))

    def starting_at(self, folder: str) -> "Trust":
        """The same, with relative folders counted from `folder`."""
        folders = (os.path.normpath(os.path.join(folder, os.path.expanduser(f))) for f in self.folders)
        return Trust(self.destinations, self.hosts, tuple(folders)) if self.folders else self


def normalise(destination: str) -> str:
    """One spelling of a mailbox, an IBAN or a phone number. Anything else stays as it is."""
    text = destination.strip()
    if _ACCOUNT.fullmatch(text):
        return re.sub(r"[ ().-]", "", text).upper()
    return text.lower() if "@" in text and text.isascii() else text


@cache
def _destinations(entries: tuple[str, ...]) -> tuple[frozenset[str], list["HostRule"]]:
    exact = frozenset(normalise(entry) for entry in entries if "*" not in entry)
    return exact, [host_rule(entry[2:]) for entry in entries if "*" in entry]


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
