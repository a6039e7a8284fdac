"""A request's body, within limits on its size and its pace."""

import asyncio

from starlette.exceptions import HTTPException
from starlette.types import Message, Receive

PATIENCE = 30.0
"""Seconds for which a body may stall."""


async def read_body(receive: Receive, most: int) -> bytes:
    parts: list[bytes] = []
    size, more = 0, True
    while more:
        try:
            async with asyncio.timeout(PATIENCE):
                message = await receive()
        except TimeoutError:
            raise HTTPException(408, "The body did not arrive in time.", {"Connection": "close"}) from None
        if message["type"] == "http.disconnect":
            raise HTTPException(400, "The client left before its request was whole.")
        parts.append(message.get("body", b""))
        size, more = size + len(parts[-1]), message.get("more_body", False)
        if size > most:
            raise HTTPException(413, f"A body may have at most {most} bytes.")
    return b"".join(parts)


async def whole_body(receive: Receive, most: int) -> Receive:
    """Read the body now, and return a `receive` that gives it again."""
    waiting: list[Message] = [{"type": "http.request", "body": await read_body(receive, most)}]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay
