"""The connection to one server. A lost one is made again when it is next needed."""

import asyncio
import contextvars
import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import anyio
import httpx2
import mcp_types as types
from mcp import Client, MCPError
from mcp.client.subscriptions import SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp.shared.subscriptions import ServerEvent, ToolsListChanged, event_from_wire
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from agentguard import __version__
from agentguard.errors import AgentGuardError
from agentguard.integrations.mcp.asking import RequestingClient
from agentguard.integrations.mcp.payloads import Json, dump
from agentguard.integrations.mcp.targets import Target

T = TypeVar("T")
Publish = Callable[[ServerEvent], Awaitable[None]]
START, LISTING = 120.0, 60.0
"""Seconds. A launcher such as `npx` may have to download the server first."""
_TRY_ALONE = "Check that it runs by itself."
_CALLER: contextvars.ContextVar[RequestingClient | None] = contextvars.ContextVar("caller", default=None)
_LISTS = {
    "tools": ("tools", Client.list_tools),
    "prompts": ("prompts", Client.list_prompts),
    "resources": ("resources", Client.list_resources),
    "resource_templates": ("resources", Client.list_resource_templates),
}


class Unreachable(AgentGuardError):
    """A server cannot be started, has gone, or does not speak MCP."""


class _Connection:
    def __init__(self) -> None:
        self.ready: asyncio.Future[Client | Unreachable] = asyncio.get_running_loop().create_future()
        self.closing = asyncio.Event()
        self.starting = anyio.CancelScope(deadline=anyio.current_time() + START)


async def _every_page(ask: Callable[..., Awaitable[Any]], kind: str) -> list[Json]:
    """An empty cursor is a cursor. A server that means the end by it repeats itself, or refuses it."""
    page = await ask(cursor=None)
    first = [*map(dump, getattr(page, kind))]
    items, used = list(first), set()
    while (cursor := page.next_cursor) is not None and (cursor or cursor not in used):
        used.add(cursor)
        try:
            page = await ask(cursor=cursor)
        except MCPError as error:
            if cursor or error.code != types.INVALID_PARAMS:
                raise
            break
        if (more := [*map(dump, getattr(page, kind))]) == first and not cursor:
            break
        items += more
    return items


class UpstreamServer:
    def __init__(
        self,
        target: Target,
        publish: Publish,
        relay: Callable[[RequestingClient | None, types.InputRequest], Awaitable[Any]],
    ) -> None:
        self.target = target
        self.stale = True
        """Its tools may have changed since they were listed."""
        self.offers = types.ServerCapabilities()
        self.instructions = ""
        self._publish, self._relay = publish, relay
        self._connection: _Connection | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._callers: list[RequestingClient] = []

    async def connect(self) -> Client:
        if self._connection is None:
            self._connection = _Connection()
            task = asyncio.create_task(self._hold(self._connection))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        ready = self._connection.ready
        client = ready.result() if ready.done() else await asyncio.shield(ready)
        if isinstance(client, Unreachable):
            raise client
        return client

    async def close(self) -> None:
        if self._connection:
            self._drop(self._connection)
        await asyncio.gather(*self._tasks)

    async def send(
        self, request: Callable[[Client], Awaitable[T]], caller: RequestingClient | None = None
    ) -> T:
        """A request is sent twice only if the server says that it turned the first away unread."""
        token = _CALLER.set(caller)
        if caller:
            self._callers.append(caller)
        try:
            with suppress(SessionNotFoundError):
                return await self._send(request)
            return await self._send(request)
        finally:
            _CALLER.reset(token)
            if caller:
                self._callers.remove(caller)

    async def list(self, kind: str) -> list[Json]:
        """Every page of tools, prompts, resources or resource_templates."""
        capability, ask = _LISTS[kind]

        async def pages(client: Client) -> list[Json]:
            if kind == "tools":
                self.stale = False
            offered = getattr(self.offers, capability) is not None
            return await _every_page(partial(ask, client), kind) if offered else []

        try:
            async with asyncio.timeout(LISTING):
                return await self.send(pages)
        except TimeoutError:
            raise Unreachable(f"No list of {capability} came from {self.target} in {LISTING:g} s.") from None
        except MCPError as error:
            if error.code == types.METHOD_NOT_FOUND:
                return []
            raise Unreachable(f"Listing the {capability} of {self.target} gave error {error.code}.") from None

    async def announce_roots(self) -> None:
        """On 2025-11-25 a server asks for the roots as it starts, before any client is there to say."""
        with suppress(Unreachable, MCPError):
            if (client := await self.connect()).protocol_version not in MODERN_PROTOCOL_VERSIONS:
                await client.session.send_notification(types.RootsListChangedNotification())

    async def _send(self, request: Callable[[Client], Awaitable[T]]) -> T:
        client = await self.connect()
        connection = self._connection
        try:
            return await request(client)
        except SessionNotFoundError:
            self._drop(connection)
            raise
        except ConnectionClosedError:
            self._drop(connection)
            lost = f"The connection to {self.target} was lost, so the request may or may not have run."
            raise Unreachable(f"{lost} The next request connects again.") from None
        except ValidationError:
            raise Unreachable(f"The answer from {self.target} was not valid MCP, and was withheld.") from None

    def _drop(self, connection: _Connection | None) -> None:
        if connection is None:
            return
        if connection is self._connection:
            self._connection, self.stale = None, True
        connection.closing.set()
        if not connection.ready.done():
            connection.starting.cancel()

    async def _hold(self, connection: _Connection) -> None:
        _CALLER.set(None)  # this task outlives the request that started it
        cause, advice = f"it did not answer in {START:g} s", _TRY_ALONE
        with connection.starting:
            for mode in ("auto", "legacy"):  # some older servers exit when asked for their revision
                try:
                    await self._converse(connection, mode)
                    break
                except Exception as error:
                    cause, advice = _diagnose(error)
                if connection.ready.done():
                    break
        if not connection.ready.done():
            connection.ready.set_result(Unreachable(f"Cannot connect to {self.target}: {cause}. {advice}"))
        self._drop(connection)

    async def _converse(self, connection: _Connection, mode: str) -> None:
        client = Client(
            self.target.open(),
            mode=mode,
            client_info=types.Implementation(name="agentguard", version=__version__),
            cache=None,
            validate_tool_results=False,  # that is for the real client
            message_handler=self._hear,
            elicitation_callback=lambda context, params: self._ask(types.ElicitRequest(params=params)),
            sampling_callback=lambda context, params: self._ask(types.CreateMessageRequest(params=params)),
            list_roots_callback=lambda context: self._ask(types.ListRootsRequest()),
        )
        async with client, anyio.create_task_group() as group:
            connection.starting.deadline = math.inf
            self.offers, self.instructions = client.server_capabilities, client.instructions or ""
            if client.protocol_version in MODERN_PROTOCOL_VERSIONS:
                group.start_soon(self._listen, client, connection)
            connection.ready.set_result(client)
            await connection.closing.wait()
            group.cancel_scope.cancel()

    async def _listen(self, client: Client, connection: _Connection) -> None:
        """On 2026-07-28 a server tells of changes only when asked to. They arrive in `_hear`."""
        while True:
            try:
                async with client.listen(
                    tools_list_changed=True, prompts_list_changed=True, resources_list_changed=True
                ) as events:
                    self.stale = True
                    async for _ in events:
                        pass
            except ConnectionClosedError:
                return self._drop(connection)
            except SubscriptionLost:
                pass
            except MCPError:
                return None
            self.stale = True
            await asyncio.sleep(1)

    async def _hear(self, message: Any) -> None:
        if event := event_from_wire(getattr(message, "method", ""), None):
            self.stale |= isinstance(event, ToolsListChanged)
            await self._publish(event)

    async def _ask(self, question: types.InputRequest) -> Any:
        """On 2025-11-25 a question does not say which request it is for, so it goes to the latest."""
        return await self._relay(_CALLER.get() or next(reversed(self._callers), None), question)


def _diagnose(error: BaseException) -> tuple[str, str]:
    """The cause and the next step. An error's own text may quote a URL with its token."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, httpx2.HTTPStatusError):
        status = error.response.status_code
        advice = "Give it a valid token in a header." if status in (401, 403) else "Check its URL."
        return f"it answered with HTTP status {status}", advice
    return _cause(error), _TRY_ALONE


def _cause(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    if isinstance(error, ConnectionClosedError):
        return "nothing answers at its URL" if error.__cause__ else "it exited"
    return f"it answered with error {error.code}" if isinstance(error, MCPError) else type(error).__name__
