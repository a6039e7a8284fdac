"""The one server that the gateway talks to."""

import re
from collections.abc import Iterable
from urllib.parse import urlsplit

import aiohttp
from yarl import URL

from agentguard.errors import InputError
from agentguard.service.gateway.callers import OURS
from agentguard.service.gateway.wire import Fault

Headers = Iterable[tuple[bytes, bytes]]
_PER_HOP = frozenset(
    b"""connection keep-alive proxy-authenticate proxy-authorization te trailer transfer-encoding upgrade expect
    host date content-length content-encoding accept-encoding alt-svc""".split()
)
_VERSIONED = re.compile(r"/v\d\w*(/openai)?$|/deployments/[^/]+$|/backend-api/codex$")


def end_to_end(headers: Headers) -> list[tuple[bytes, bytes]]:
    lowered = ((name.lower(), value) for name, value in headers)
    return [
        (name, value)
        for name, value in lowered
        if name not in _PER_HOP and not name.startswith(OURS.encode())
    ]


class Upstream:
    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or parts.username or parts.query or parts.fragment:
            raise InputError(
                "Give the upstream as an http or https URL with no password or query,"
                " such as https://api.openai.com or http://localhost:11434/v1."
            )
        base = str(URL(url)).rstrip("/")
        self.url = base if _VERSIONED.search(parts.path.rstrip("/")) else f"{base}/v1"
        self._session: aiohttp.ClientSession | None = None

    async def open(self, method: str, path: str, headers: Headers, body: bytes) -> aiohttp.ClientResponse:
        """The caller releases the response. A redirect is neither followed nor passed on."""
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),  # vLLM hangs up after 5
            timeout=aiohttp.ClientTimeout(sock_connect=30),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("User-Agent", "Content-Type"),
            read_bufsize=1 << 14,
        )
        try:
            response = await self._session.request(
                method,
                URL(self.url + path, encoded=True),
                headers=[
                    (name.decode(), value.decode(errors="replace")) for name, value in end_to_end(headers)
                ],
                data=body or None,
                allow_redirects=False,
            )
        except (aiohttp.ClientError, TimeoutError) as error:
            reason = f"Cannot reach the upstream at {self.url} ({type(error).__name__})."
            raise Fault(502, "upstream_unreachable", reason) from None
        if 300 <= response.status < 400 and response.status != 304:
            response.close()
            reason = (
                "The upstream redirects, which would take the client around the gateway. Use its final URL."
            )
            raise Fault(502, "upstream_redirect", reason)
        return response

    async def close(self) -> None:
        if self._session:
            await self._session.close()
