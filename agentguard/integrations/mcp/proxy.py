"""One MCP server, made of several and a firewall."""

import asyncio
import logging
import os
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import mcp_types as types
from mcp import MCPError
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler
from mcp.shared.subscriptions import ServerEvent, event_to_notification
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from agentguard import __version__
from agentguard.conversation.window import Saved, Window
from agentguard.errors import AgentGuardError, InputError
from agentguard.evidence import MemoryStore
from agentguard.firewall import Firewall
from agentguard.integrations.mcp.asking import Expired, RequestingClient, Rounds
from agentguard.integrations.mcp.documents import Documents
from agentguard.integrations.mcp.payloads import Json
from agentguard.integrations.mcp.relay import ROOTS, Relay, failure
from agentguard.integrations.mcp.targets import Target
from agentguard.integrations.mcp.tools import ProxiedTools
from agentguard.integrations.mcp.upstream import UpstreamServer
from agentguard.integrations.telemetry import under
from agentguard.types import Context

log = logging.getLogger("agentguard")
Request = ServerRequestContext[Any]
_LISTINGS: dict[str, tuple[str, type[types.Result]]] = {
    "prompts/list": ("prompts", types.ListPromptsResult),
    "resources/list": ("resources", types.ListResourcesResult),
    "resources/templates/list": ("resource_templates", types.ListResourceTemplatesResult),
}


class _Server(Server[Any]):
    def get_capabilities(self, _: Any = None, *rest: Any, **named: Any) -> types.ServerCapabilities:  # type: ignore[override]
        capabilities = super().get_capabilities(NotificationOptions(True, True, True), *rest, **named)
        if capabilities.resources:
            capabilities.resources.subscribe = False
        return capabilities


class Proxy:
    """`async with` connects to the servers. `server` is then what clients talk to."""

    def __init__(
        self,
        firewall: Firewall,
        targets: Sequence[Target],
        *,
        conversation: str | None = None,
        resume: str | None = None,
        context: Context | None = None,
    ) -> None:
        """Taint, approvals and budgets belong to `conversation`, which is otherwise new for each proxy.

        Without it, `resume` names what was read before, so that taint alone outlasts a restart.
        `context` says whose proxy this is.
        """
        names = {target.name for target in targets}
        if not targets or len(names) < len(targets) or ("" in names and len(names) > 1):
            raise InputError("Pass one server, or several that each have a name of their own.")
        self._bus, self._rounds = InMemorySubscriptionBus(), Rounds()
        name = f"named/{conversation}" if conversation else resume and f"resumed/{resume}"
        saved = Saved(firewall.store, name) if name and not isinstance(firewall.store, MemoryStore) else None
        window = Window(firewall, conversation or f"mcp-{os.urandom(6).hex()}", saved)
        window.lost &= bool(conversation)  # only a name says that a conversation goes on after weeks
        self._relay = Relay(window, firewall.redacts)
        self._upstreams = [
            UpstreamServer(target, self._bus.publish, self._relay.question) for target in targets
        ]
        self.tools = ProxiedTools(
            firewall, self._upstreams, window, self._relay, self._bus.publish, context or Context()
        )
        self._documents = Documents(self._upstreams, self._relay)
        self.server = _Server(
            "agentguard",
            version=__version__,
            get_tool_input_schema=self.tools.schema,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_subscriptions_listen=ListenHandler(self._bus),
        )
        self.server.middleware.clear()  # its tracing would record errors' text
        for name, handler in (("initialized", self._notify), ("roots/list_changed", self._share_roots)):
            self.server.add_notification_handler(f"notifications/{name}", types.NotificationParams, handler)

    async def __aenter__(self) -> Self:
        try:
            failures = await self.tools.refresh()
            if len(failures) == len(self._upstreams):
                raise failures[0]
            for error in failures:
                log.warning("%s", error)
            for tool in self.tools.definitions:
                self.tools.check_name(tool["name"])
        except BaseException:
            await self.__aexit__()
            raise
        told = "\n\n".join(upstream.instructions for upstream in self._upstreams if upstream.instructions)
        self.server.instructions = self._relay.keep("instructions", told) or None
        self._offer_documents()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._rounds.close()
        await asyncio.gather(*(upstream.close() for upstream in self._upstreams))

    def _offer_documents(self) -> None:
        offers, add = [upstream.offers for upstream in self._upstreams], self.server.add_request_handler
        documents, serve = self._documents, self._rounds.serve
        for method in _LISTINGS:
            if any(getattr(offer, method.partition("/")[0]) for offer in offers):
                add(method, types.PaginatedRequestParams, self._list_documents)
        add(
            "resources/read",
            types.ReadResourceRequestParams,
            lambda c, p: serve(c, p, partial(documents.read, p)),
        )
        add(
            "prompts/get",
            types.GetPromptRequestParams,
            lambda c, p: serve(c, p, partial(documents.prompt, p)),
        )
        if any(offer.completions for offer in offers):
            add("completion/complete", types.CompleteRequestParams, lambda _, p: documents.complete(p))

    async def _list_documents(self, request: Request, _: object) -> types.Result:
        kind, result = _LISTINGS[request.method]
        return result.model_validate(await self._documents.listing(kind))

    async def _list_tools(self, request: Request, _: object) -> types.ListToolsResult:
        try:
            for failed in await self.tools.refresh():
                log.warning("%s", failed)
        except AgentGuardError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from None
        tools = [types.Tool.model_validate(tool) for tool in self.tools.definitions]
        for tool in () if request.protocol_version in MODERN_PROTOCOL_VERSIONS else tools:
            if tool.output_schema and tool.output_schema.get("type") != "object":
                tool.output_schema = None  # before 2026-07-28, only an object can be structured
        return types.ListToolsResult(tools=tools)

    async def _call_tool(self, request: Request, params: types.CallToolRequestParams) -> Any:
        try:
            with under((params.meta or {}).get("traceparent")):
                result: Json = await self._rounds.serve(request, params, partial(self.tools.call, params))
        except Expired as error:
            return failure(error.message)
        older = request.protocol_version not in MODERN_PROTOCOL_VERSIONS
        if older and not isinstance(result.get("structuredContent"), dict):
            result.pop("structuredContent", None)
        return result

    async def _share_roots(self, request: Request, _: object = None) -> None:
        if (caller := RequestingClient(request)).can(ROOTS):
            self._relay.rooted = caller
            await asyncio.gather(*(upstream.announce_roots() for upstream in self._upstreams))

    async def _notify(self, request: Request, _: object) -> None:
        """Tells a 2025-11-25 client of changes, until its connection ends and cancels this."""
        events: asyncio.Queue[ServerEvent] = asyncio.Queue(16)
        leave = self._bus.subscribe(lambda event: None if events.full() else events.put_nowait(event))
        try:
            await self._share_roots(request)
            while True:
                await request.session.send_notification(event_to_notification(await events.get(), {}))
        finally:
            leave()
