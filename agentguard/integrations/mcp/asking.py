"""Put a question to the client in the middle of its request, on either revision of the protocol.

On 2025-11-25 a question is a request of our own. On 2026-07-28 the client's request ends with the
question, and the client sends it again with the answer. The work is paused in between, never repeated.
"""

import asyncio
import json
import secrets
from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple

import mcp_types as types
from mcp import MCPError
from mcp.server.context import ServerRequestContext
from mcp.shared.message import ServerMessageMetadata
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

PATIENCE = 3600.0
"""Seconds for which a question waits."""
_MOST_PAUSED = 1024
_ANSWERS: dict[str, type[types.Result]] = {
    "elicitation/create": types.ElicitResult,
    "sampling/createMessage": types.CreateMessageResult,
    "roots/list": types.ListRootsResult,
}
FORM = types.ClientCapabilities(
    elicitation=types.ElicitationCapability(form=types.FormElicitationCapability())
)
Work = Callable[["RequestingClient"], Coroutine[Any, Any, Any]]


class Expired(MCPError):
    def __init__(self) -> None:
        message = "This answer came too late, was used already, or belongs to another request. Ask afresh."
        super().__init__(types.INVALID_PARAMS, message)


class RequestingClient:
    """The client, as one of its requests sees it."""

    def __init__(self, context: ServerRequestContext[Any]) -> None:
        self.context = context
        self.modern = context.protocol_version in MODERN_PROTOCOL_VERSIONS
        self.questions: asyncio.Queue[tuple[types.InputRequest, asyncio.Future[Any]] | None] = asyncio.Queue()

    def can(self, needs: types.ClientCapabilities) -> bool:
        return self.context.session.check_client_capability(needs)

    async def ask(self, question: types.InputRequest) -> Any:
        """The answer, or None if none came."""
        kind = _ANSWERS[question.method]
        if self.modern:
            pending = asyncio.get_running_loop().create_future()
            self.questions.put_nowait((question, pending))
            answer = await pending
            return answer if isinstance(answer, kind) else None
        route = ServerMessageMetadata(related_request_id=self.context.request_id)
        try:
            return await self.context.session.send_request(question, kind, PATIENCE, route)
        except (MCPError, ValidationError):
            return None


class _Paused(NamedTuple):
    request: str
    caller: RequestingClient
    task: asyncio.Task[Any]
    answer: asyncio.Future[Any]
    timer: asyncio.TimerHandle


class Rounds:
    """The client's `requestState` is only ever a ticket of ours, good once. No server sees it."""

    def __init__(self) -> None:
        self._paused: dict[str, _Paused] = {}

    async def serve(
        self, context: ServerRequestContext[Any], params: types.InputResponseRequestParams, work: Work
    ) -> Any:
        if params.request_state is not None:
            caller, task = self._resume(context, params, params.request_state)
        else:
            caller = RequestingClient(context)
            if not caller.modern:
                return await work(caller)
            task = asyncio.create_task(work(caller))
            task.add_done_callback(lambda _: caller.questions.put_nowait(None))
        try:
            asked = await caller.questions.get()
        except asyncio.CancelledError:
            task.cancel()
            raise
        if asked is None:
            return task.result()
        if len(self._paused) >= _MOST_PAUSED:
            self._abandon(next(iter(self._paused)))
        ticket = secrets.token_urlsafe()
        timer = asyncio.get_running_loop().call_later(PATIENCE, self._abandon, ticket)
        self._paused[ticket] = _Paused(_spell(context, params), caller, task, asked[1], timer)
        return types.InputRequiredResult(input_requests={"answer": asked[0]}, request_state=ticket)

    def close(self) -> None:
        for ticket in list(self._paused):
            self._abandon(ticket)

    def _resume(
        self, context: ServerRequestContext[Any], params: types.InputResponseRequestParams, ticket: str
    ) -> tuple[RequestingClient, asyncio.Task[Any]]:
        if ticket not in self._paused or self._paused[ticket].request != _spell(context, params):
            raise Expired
        paused = self._paused.pop(ticket)
        paused.timer.cancel()
        paused.caller.context = context
        if not paused.answer.done():  # the server that asked may have given up
            paused.answer.set_result((params.input_responses or {}).get("answer"))
        return paused.caller, paused.task

    def _abandon(self, ticket: str) -> None:
        paused = self._paused.pop(ticket)
        paused.timer.cancel()
        paused.answer.cancel()
        paused.task.cancel()


def _spell(context: ServerRequestContext[Any], params: types.InputResponseRequestParams) -> str:
    return json.dumps(
        [context.method, params.model_dump(include={"name", "uri", "arguments"})], sort_keys=True
    )
