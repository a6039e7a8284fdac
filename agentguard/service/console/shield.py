"""What keeps other sites away from the console: no request from them, no frame, and no script but ours."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agentguard.service.access import refusal
from agentguard.service.receiving import whole_body

_MAX_BODY = 64 << 10
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Shield:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        try:
            if _is_from_elsewhere(scope["method"], Headers(scope=scope)):
                raise HTTPException(403, "Only the console's own page may ask for this.")
            receive = await whole_body(receive, _MAX_BODY)
        except HTTPException as error:
            return await refusal(error)(scope, receive, with_headers)
        return await self._app(scope, receive, with_headers)


def _is_from_elsewhere(method: str, headers: Headers) -> bool:
    """Another site may link to the page. Over plain HTTP on a network, browsers send only `Origin`."""
    if site := headers.get("sec-fetch-site"):
        return site != "same-origin" and (method, headers.get("sec-fetch-dest")) != ("GET", "document")
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != headers.get("host")
