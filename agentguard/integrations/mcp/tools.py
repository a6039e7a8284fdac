"""The servers' tools: listed as they were pinned, and called only through `admit`."""

import asyncio
import logging
import os
from copy import copy
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, NamedTuple

import mcp_types as types
from mcp import MCPError
from mcp.shared.subscriptions import ToolsListChanged
from msgspec.structs import replace

from agentguard.conversation.window import Window
from agentguard.errors import AgentGuardError, InputError
from agentguard.firewall import Firewall
from agentguard.integrations.mcp.approval import ask_person
from agentguard.integrations.mcp.asking import FORM, RequestingClient
from agentguard.integrations.mcp.payloads import Json, dump
from agentguard.integrations.mcp.pins import Pin, Pins
from agentguard.integrations.mcp.relay import Relay, failure
from agentguard.integrations.mcp.upstream import Publish, Unreachable, UpstreamServer
from agentguard.integrations.refusals import refusal
from agentguard.types import Answer, Context, Decision, Finding, ToolCall, Verdict, printable

log = logging.getLogger("agentguard")
_CHANGED = "The server has changed this tool's definition. Approving the call accepts the new one."


class _Route(NamedTuple):
    upstream: UpstreamServer
    pin: Pin
    shown: Json


class ProxiedTools:
    def __init__(
        self,
        firewall: Firewall,
        upstreams: list[UpstreamServer],
        window: Window,
        relay: Relay,
        publish: Publish,
        context: Context,
    ) -> None:
        self._firewall, self._window, self._relay, self._publish = firewall, window, relay, publish
        self._context, self._enforces = context, firewall.policy.mode == "enforce"
        self._pins = Pins(firewall.store)
        self._listings = {upstream: asyncio.Lock() for upstream in upstreams}
        self._routes: dict[str, _Route] = {}

    @property
    def definitions(self) -> list[Json]:
        return [route.shown for upstream in self._listings for route in self._of(upstream).values()]

    def schema(self, name: str) -> Json | None:
        return route.shown["inputSchema"] if (route := self._routes.get(name)) else None

    def check_name(self, name: str) -> None:
        """A rule written without its server's prefix would never apply, and nobody would notice."""
        policy, bare = self._firewall.policy, self._routes[name].pin.accepted["name"]
        if bare == name:
            return
        denied = [any(fnmatchcase(spelling, pattern) for pattern in policy.deny) for spelling in (bare, name)]
        if denied == [True, False] or (bare in policy.tools and name not in policy.tools):
            raise InputError(f"The policy has a rule for `{bare}`, which is called `{name}` here. Rename it.")

    async def refresh(self) -> list[Unreachable]:
        """A server that cannot be listed keeps its tools as they were, and is tried again before any runs."""
        results = await asyncio.gather(*map(self._list, self._listings), return_exceptions=True)
        for result in results:
            if result and not isinstance(result, Unreachable):
                raise result
        return [result for result in results if isinstance(result, Unreachable)]

    async def call(self, params: types.CallToolRequestParams, caller: RequestingClient) -> Json:
        # With no id, a client that cannot be asked may retry a held call and still leave one approval.
        askable = caller.can(FORM)
        call = ToolCall(params.name, params.arguments or {}, os.urandom(8).hex() if askable else None)
        try:
            route, verdict = await self._admit(call)
            if (
                askable
                and verdict.decision is Decision.ESCALATE
                and (answer := await ask_person(caller, self._firewall, verdict, self._window.conversation))
            ):
                route, verdict = await self._admit(call, answer)
            if verdict.decision is not Decision.ALLOW:
                return failure(refusal(verdict))
            if route.pin.offered and self._enforces:
                self._pins.accept(route.pin.id)
                route.upstream.stale = True
                await self._publish(ToolsListChanged())
        except AgentGuardError as error:
            return failure(f"AgentGuard did not run this call. {error}")
        return await self._run(route, verdict.call, params, caller)

    async def _admit(self, call: ToolCall, answer: Answer | None = None) -> tuple[_Route, Verdict]:
        route = await self._find(call.name)
        firewall, context = self._firewall, self._context
        if route.pin.offered:
            detail = " ".join(line for line in route.pin.difference() if line[0] in "+-")
            held = Finding("policy", "tool_changed", _CHANGED, detail=detail, needs_person=True)
            firewall = copy(firewall)
            firewall.rules = (*firewall.rules, lambda action, context: held)
            context = replace(
                context, target=f"definition {route.pin.id}"
            )  # so that an approval covers no other
        if firewall.rules:  # they may be slow or async; else a thread would cost more than the check
            return route, await firewall.aadmit(call, self._window.conversation, context, answer=answer)
        return route, firewall.admit(call, self._window.conversation, context, answer=answer)

    async def _run(
        self, route: _Route, call: ToolCall, params: types.CallToolRequestParams, caller: RequestingClient
    ) -> Json:
        meta: Any = {
            k: v for k, v in (params.meta or {}).items() if not k.startswith("io.modelcontextprotocol/")
        }
        progress = None if meta.pop("progress_token", None) is None else partial(self._relay.progress, caller)
        name = route.pin.accepted["name"]
        try:
            result = dump(
                await route.upstream.send(
                    lambda client: client.call_tool(name, call.arguments, None, progress, meta=meta or None),
                    caller,
                )
            )
        except MCPError as error:
            raise self._relay.error(error, call) from None
        except Unreachable as error:
            result = failure(str(error))
        return self._relay.result(call, result)

    async def _find(self, name: str) -> _Route:
        if (route := self._routes.get(name)) is None:
            await self.refresh()
        elif route.upstream.stale or route.pin.offered or self._listings[route.upstream].locked():
            await self._list(route.upstream)
            if route.pin.offered and not self._routes.get(name, route).pin.offered:
                await self._publish(ToolsListChanged())
        if (route := self._routes.get(name)) is None:
            raise InputError("No server lists a tool of that name.")
        self.check_name(name)
        return route

    async def _list(self, upstream: UpstreamServer) -> None:
        async with self._listings[upstream]:
            try:
                listed = {
                    upstream.target.prefix + tool["name"]: tool for tool in await upstream.list("tools")
                }
                routes = {name: self._route(upstream, name, tool) for name, tool in listed.items()}
            except BaseException:
                upstream.stale = True
                raise
            if routes != (before := self._of(upstream)):
                self._routes = {name: r for name, r in self._routes.items() if name not in before} | routes
                self._firewall = self._firewall.with_tools(self.definitions)
                self._window.use(self._firewall)

    def _route(self, upstream: UpstreamServer, name: str, tool: Json) -> _Route:
        pin = self._pins.compare(upstream.target.key, name, tool)
        if (known := self._routes.get(name)) and known.pin == pin:
            return known
        if (
            pin.offered and self._enforces
        ):  # the model goes on seeing the old words; an old output schema would not fit
            tool = {part: value for part, value in pin.accepted.items() if part != "outputSchema"}
            log.warning("`%s` has changed, and is held. See `agentguard proxy --changes`.", printable(name))
        words = {part: value for part, value in tool.items() if part not in ("name", "execution")}
        return _Route(upstream, pin, {"name": name, **self._relay.keep(f"tool {name}", words)})

    def _of(self, upstream: UpstreamServer) -> dict[str, _Route]:
        return {name: route for name, route in self._routes.items() if route.upstream is upstream}
