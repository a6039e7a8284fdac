"""The connection to one client."""

from time import monotonic

from starlette.exceptions import HTTPException
from starlette.types import Receive, Send

from agentguard.conversation.log import to_json
from agentguard.service.gateway.upstream import Headers, end_to_end
from agentguard.service.gateway.wire import Fault
from agentguard.service.receiving import read_body

MAX_REQUEST = 64 << 20


class Client:
    def __init__(self, receive: Receive, send: Send) -> None:
        self._receive, self._send = receive, send
        self.started = False
        self.last_sent = monotonic()

    async def body(self) -> bytes:
        try:
            return await read_body(self._receive, MAX_REQUEST)
        except HTTPException as error:
            raise Fault(error.status_code, "unreadable", error.detail) from None

    async def left(self) -> None:
        """Returns once the client has gone."""
        while (await self._receive())["type"] != "http.disconnect":
            pass

    async def start(self, status: int, headers: Headers, length: int | None = None) -> None:
        sized = [] if length is None else [(b"content-length", b"%d" % length)]
        self.started = True
        await self._send(
            {"type": "http.response.start", "status": status, "headers": end_to_end(headers) + sized}
        )

    async def write(self, data: bytes, *, last: bool = False) -> None:
        if data or last:
            self.last_sent = monotonic()
            await self._send({"type": "http.response.body", "body": data, "more_body": not last})

    async def refuse(self, fault: Fault) -> None:
        body = to_json(fault.body())
        await self.start(fault.status, [(b"content-type", b"application/json")], len(body))
        await self.write(body, last=True)
