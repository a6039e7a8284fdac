"""Announces held calls to a URL. Only the environment or the application sets it, never a policy."""

import base64
import os
from collections.abc import Collection
from functools import cache
from urllib.parse import urlsplit

from agentguard.actuation.held import HeldCall
from agentguard.actuation.webhook.delivery import Announcement, Outbox, Receiver
from agentguard.actuation.webhook.messages import EVENTS, FORMATS, announcement, event_of
from agentguard.errors import InputError, warn_once
from agentguard.evidence.record import Record

URL, CONSOLE = "AGENTGUARD_WEBHOOK_URL", "AGENTGUARD_CONSOLE_URL"
_LOCAL_CONSOLE = "http://127.0.0.1:8479"
_SHORTEST_KEY = 16


class Webhook:
    """A listener for `firewall.listeners`. Each argument has an AGENTGUARD_ variable: see docs/rollout.md."""

    def __init__(
        self,
        url: str,
        secret: str = "",
        *,
        format: str = "",
        events: Collection[str] = ("held",),
        console: str = "",
    ) -> None:
        self._format = format or ("slack" if _host(url) == "hooks.slack.com" else "json")
        if not _host(url):
            raise InputError("The webhook's URL must be a plain http:// or https:// one, with no password.")
        if self._format not in FORMATS:
            raise InputError(f"The webhook's format is {' or '.join(FORMATS)}.")
        if not events or not set(events) <= set(EVENTS):
            raise InputError(f"The webhook's events are any of {', '.join(EVENTS)}.")
        self._events, self._console = frozenset(events), console
        self.receiver = Receiver(url, _key(secret).hex() if secret or self._format == "json" else "")
        self._outbox = Outbox(self.receiver)

    def __call__(self, record: Record, held: HeldCall | None) -> None:
        if held and not held.again and event_of(held) in self._events:
            self._outbox.add(self.message(record, held))

    def message(self, record: Record, held: HeldCall) -> Announcement:
        console = self._console or os.environ.get(CONSOLE) or _LOCAL_CONSOLE
        body = FORMATS[self._format](announcement(record, held, console))
        return Announcement(f"msg_{held.id}", body, held.time)


def configured() -> Webhook | None:
    """The one that the environment describes. Raises `InputError` if that is wrong."""
    if not (url := os.environ.get(URL, "").strip()):
        return None
    names = ("SECRET", "FORMAT", "EVENTS")
    return _shared(url, *(os.environ.get(f"AGENTGUARD_WEBHOOK_{name}", "").strip() for name in names))


def listeners() -> list[Webhook]:
    """A wrong setting is logged, so that it changes no verdict."""
    try:
        return [webhook] if (webhook := configured()) else []
    except InputError as error:
        warn_once(f"Held calls are not announced. {error} Test it with `agentguard webhook`.")
        return []


@cache
def _shared(url: str, secret: str, format: str, events: str) -> Webhook:
    return Webhook(url, secret, format=format, events=events.replace(",", " ").split() or ("held",))


def _host(url: str) -> str | None:
    try:
        parts = urlsplit(url)
        plain = url.isascii() and url.isprintable() and " " not in url and "@" not in parts.netloc
        return parts.hostname if plain and parts.scheme in ("http", "https") and parts.port != 0 else None
    except ValueError:
        return None


def _key(secret: str) -> bytes:
    """As Standard Webhooks writes a secret, so that its libraries verify with the same text."""
    try:
        key = base64.b64decode(secret.removeprefix("whsec_").rstrip("=") + "==")
    except ValueError:
        key = b""
    if len(key) < _SHORTEST_KEY:
        raise InputError(
            "The webhook's secret must be 16 bytes or more, in base64. Make one with `openssl rand -base64 32`."
        )
    return key
