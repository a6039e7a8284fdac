"""Standard input and output for the SDK's stdio transport.

Its own streams visit a worker thread three times for each call, cannot be interrupted while they wait,
and drop a batch without a word.
"""

import asyncio
import os
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, redirect_stdout, suppress
from typing import Any, BinaryIO, cast

from mcp.server.stdio import stdio_server

_NO_BATCHES = (
    '{"jsonrpc":"2.0","id":null,"error":{"code":-32600,"message":"Send messages singly, not in a batch."}}\n'
)


class _Output:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    async def write(self, text: str) -> None:
        with suppress(BrokenPipeError):  # the client has gone, and its end of our input closes too
            self._file.write(text.encode())
            self._file.flush()

    async def flush(self) -> None:
        """Each write has flushed."""


async def _lines(output: _Output) -> AsyncIterator[str]:
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[bytes]()

    def read() -> None:
        with suppress(RuntimeError):  # the loop has closed
            with suppress(OSError), open(os.dup(0), "rb") as file:
                for line in file:
                    loop.call_soon_threadsafe(lines.put_nowait, line)
            loop.call_soon_threadsafe(lines.put_nowait, b"")

    threading.Thread(target=read, daemon=True).start()
    while line := await lines.get():
        if line.lstrip().startswith(b"["):
            await output.write(_NO_BATCHES)
        else:
            yield line.decode(errors="replace")


@asynccontextmanager
async def stdio_streams() -> AsyncIterator[Any]:
    output = _Output(sys.stdout.buffer)
    with redirect_stdout(sys.stderr):
        async with stdio_server(cast(Any, _lines(output)), cast(Any, output)) as streams:
            yield streams
