"""One request to a model, from the client to the upstream and back."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from time import monotonic

from aiohttp import ClientError, ClientResponse

from agentguard.actuation.attempt import cause, complain
from agentguard.errors import InputError
from agentguard.evidence import StoreError
from agentguard.service.gateway.apis.base import Reply
from agentguard.service.gateway.client import Client
from agentguard.service.gateway.notices import CUT, notice
from agentguard.service.gateway.requests import ModelRequest
from agentguard.service.gateway.turn import GatewayTurn
from agentguard.service.gateway.wire import MAX_REPLY, EventReader, Fault, malformed, read_object
from agentguard.types import Decision, Verdict

Ask = Callable[[bytes], Awaitable[ClientResponse]]
_SILENCE = 5.0
"""Seconds after which a client that is waiting for a held call is shown that the stream is alive."""
_MISSHAPEN = (LookupError, TypeError, AttributeError, ValueError)


async def forward(client: Client, response: ClientResponse) -> None:
    """Pass on a reply that can hold no call."""
    async with response:
        await client.start(response.status, response.raw_headers)
        async for chunk in response.content.iter_any():
            await client.write(chunk)
    await client.write(b"", last=True)


def as_fault(error: Exception) -> Fault:
    if isinstance(error, Fault):
        return error
    if isinstance(error, ClientError):
        return malformed("was cut off")
    if isinstance(error, InputError):
        return Fault(400, "unreadable", str(error))
    complain("A request failed.", error)
    return Fault(503, "gateway_error", f"{cause(error)} No tool call was released.")


class ReplyRelay:
    def __init__(self, client: Client, request: ModelRequest, turn: GatewayTurn, ask: Ask) -> None:
        self._client, self._request, self._turn, self._ask = client, request, turn, ask
        self._whole = b""
        """The body of a reply that is not streamed."""

    async def run(self, watching: bool) -> None:
        with suppress(StoreError) if watching else nullcontext():
            await self._turn.prepare()
        response = await self._ask(self._turn.body())
        if not response.ok:
            return await forward(self._client, response)
        reply = self._request.api.reply(self._is_stream(response))
        if reply.streaming:
            await self._client.start(response.status, response.raw_headers)
        try:
            last = await (self._watch if watching else self._guard)(response, reply)
        except Exception as error:
            if not reply.streaming:
                raise
            last = reply.error(as_fault(error))
        if not reply.streaming:
            await self._client.start(response.status, response.raw_headers, len(last))
        return await self._client.write(last, last=True)

    async def _guard(self, response: ClientResponse, reply: Reply) -> bytes:
        """Returns the rest of the reply, with its allowed calls."""
        await self._read(response, reply)
        changed, reasons, released = False, list[str | None](), b""
        for may_retry in (True, False):
            if (answer := reply.answer).failed:
                return b"" if reply.streaming else self._whole
            verdicts = await self._admit(reply)
            reasons = [None if v.decision is Decision.ALLOW else v.message for v in verdicts]
            notices = [notice(verdict) for verdict in verdicts if verdict.decision is not Decision.ALLOW]
            if answer.cut and answer.calls:
                reasons, notices = [CUT] * len(answer.calls), [CUT]
            changed |= bool(notices)
            released = reply.release([not reason for reason in reasons], "\n\n".join(notices))
            if not (may_retry and verdicts and not answer.signed and all(map(_is_final, verdicts))):
                break
            await self._client.write(released)
            released = b""
            if (second := await self._ask_again(reply, [verdict.message for verdict in verdicts])) is None:
                break
            reply.begin()
            await self._read(second, reply)
        if changed or reasons or self._turn.matters:
            await asyncio.to_thread(self._turn.keep, reply, reasons)
        return released + reply.close() if changed or reply.streaming else self._whole

    async def _watch(self, response: ClientResponse, reply: Reply) -> bytes:
        """The client gets the upstream's own bytes. Its last ones wait until the reply is recorded."""
        events, last, readable = EventReader(), b"", True
        async with response:
            if not reply.streaming:
                last = await response.read()
            while reply.streaming and (chunk := await response.content.readany()):
                try:
                    for data in events.feed(chunk) if readable else ():
                        if not reply.answer.ended:
                            reply.feed(data)
                except (Fault, *_MISSHAPEN):
                    readable = False
                if reply.answer.ended:
                    last += chunk
                else:
                    await self._client.write(chunk)
        try:
            if not reply.streaming:
                reply.load(read_object(last))
            if reply.answer.ended and not reply.answer.failed and (reply.answer.calls or self._turn.matters):
                await self._admit(reply)
                reply.release([True] * len(reply.answer.calls), "")
                await asyncio.to_thread(self._turn.keep, reply, [None] * len(reply.answer.calls))
        except Exception as error:
            complain("A reply was not recorded.", error)
        return last

    async def _admit(self, reply: Reply) -> list[Verdict]:
        """A client that leaves now does not interrupt this, so what was spent is known to its retry."""
        if reply.answer.cut or not reply.answer.calls:
            return []
        return await asyncio.shield(self._turn.admit(reply))

    async def _ask_again(self, reply: Reply, reasons: list[str]) -> ClientResponse | None:
        """Tell the model why. If the upstream fails now, the client still has a valid turn."""
        try:
            response = await self._ask(self._turn.body(reply.refusals(reasons)))
        except Fault:
            return None
        if response.ok and self._is_stream(response) == reply.streaming:
            return response
        response.close()
        return None

    async def _read(self, response: ClientResponse, reply: Reply) -> None:
        try:
            async with response:
                await (self._read_stream if reply.streaming else self._read_whole)(response, reply)
        except _MISSHAPEN:
            raise malformed("does not have the shape that its API gives it") from None

    async def _read_whole(self, response: ClientResponse, reply: Reply) -> None:
        body = bytearray()
        async for chunk in response.content.iter_any():
            body += chunk
            if len(body) > MAX_REPLY:
                raise malformed("is too large")
        self._whole = bytes(body)
        reply.load(read_object(self._whole))

    async def _read_stream(self, response: ClientResponse, reply: Reply) -> None:
        events, client = EventReader(), self._client
        while not reply.answer.ended:
            chunk, shown = await response.content.readany(), bytearray()
            try:
                for data in events.feed(chunk or b"\n\n"):
                    shown += b"" if reply.answer.ended else reply.feed(data)
            finally:
                idle = monotonic() - client.last_sent > _SILENCE
                await client.write(bytes(shown) or reply.KEEP_ALIVE * idle)
            if not (chunk or reply.answer.ended):
                raise malformed("was cut off")
        with suppress(TimeoutError, ClientError):  # a connection is used again only if it was read to its end
            async with asyncio.timeout(0.05):
                await response.content.readany()

    def _is_stream(self, response: ClientResponse) -> bool:
        kind = response.content_type
        return kind == "text/event-stream" or (self._request.option("stream") is True and "json" not in kind)


def _is_final(verdict: Verdict) -> bool:
    """Refused, with nobody to wait for."""
    return verdict.decision in (Decision.BLOCK, Decision.REDIRECT)
