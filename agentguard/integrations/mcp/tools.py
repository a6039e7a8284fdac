"""The servers' tools: listed as they were pinned, and called only through `admit`."""

import asyncio
import logging
import os
from contextlib import suppress
from copy import copy
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, NamedTuple

import mcp_types as types
from mcp import MCPError
from mcp.shared.subscriptions import ToolsListChanged

from agentguard.actuation.approvals import ApprovalError
from agentguard.errors import AgentGuardError, InputError
from agentguard.firewall import Firewall
from agentguard.integrations.mcp.asking import FORM, Caller
from agentguard.integrations.mcp.memory import Memory
from agentguard.integrations.mcp.payloads import Json, dump
from agentguard.integrations.mcp.pins import Pin, Pins
from agentguard.integrations.mcp.relay import Relay, failure
from agentguard.integrations.mcp.upstream import Publish, Unreachable, Upstream
from agentguard.integrations.refusals import refusal
from agentguard.types import Context, Decision, Finding, ToolCall, Verdict, printable

log = logging.getLogger("agentguard")
_CHANGED = "The server has changed this tool's definition. Approving the call accepts the new one."
_APPROVE = {
    "type": "object",
    "properties": {"approve": {"type": "boolean", "title": "Run this call once", "default": False}},
    "required": ["approve"],
}


class _Route(NamedTuple):
    upstream: Upstream
    pin: Pin
    shown: Json


class Tools:
    def __init__(
        self, firewall: Firewall, upstreams: list[Upstream], memory: Memory, relay: Relay, publish: Publish
    ) -> None:
        self._firewall, self._memory, self._relay, self._publish = firewall, memory, relay, publish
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

    async def call(self, params: types.CallToolRequestParams, caller: Caller) -> Json:
        # With no id, a client that cannot be asked may retry a held call and still leave one approval.
        askable = caller.can(FORM)
        call = ToolCall(params.name, params.arguments or {}, os.urandom(8).hex() if askable else None)
        try:
            route, verdict = await self._admit(call)
            if askable and verdict.decision is Decision.ESCALATE and await self._ask(caller, verdict):
                route, verdict = await self._admit(call)
            if verdict.decision is not Decision.ALLOW:
                return failure(refusal(verdict))
            if route.pin.offered:
                self._pins.accept(route.pin.id)
                route.upstream.stale = True
                await self._publish(ToolsListChanged())
        except AgentGuardError as error:
            return failure(f"AgentGuard did not run this call. {error}")
        return await self._run(route, verdict.call, params, caller)

    async def _admit(self, call: ToolCall) -> tuple[_Route, Verdict]:
        route = await self._find(call.name)
        firewall, context = self._firewall, None
        if route.pin.offered:
            detail = " ".join(line for line in route.pin.difference() if line[0] in "+-")
            held = Finding("policy", "tool_changed", _CHANGED, detail=detail, needs_person=True)
            firewall = copy(firewall)
            firewall.rules += (lambda action, context: held,)
            context = Context(target=f"definition {route.pin.id}")  # so that an approval covers no other
        if firewall.rules:  # they may be slow or async; else a thread would cost more than the check
            return route, await firewall.aadmit(call, self._memory.conversation, context)
        return route, firewall.admit(call, self._memory.conversation, context)

    async def _ask(self, caller: Caller, verdict: Verdict) -> bool:
        """Whether the person answered. A dismissed question leaves the call waiting."""
        message = f"AgentGuard held this call.\n\n{verdict.explain()}"
        form = types.ElicitRequestFormParams(message=message, requested_schema=_APPROVE)
        answer = await caller.ask(types.ElicitRequest(params=form))
        if answer is None or answer.action == "cancel" or verdict.approval is None:
            return False
        approved = answer.action == "accept" and (answer.content or {}).get("approve") is True
        approvals = self._firewall.approvals
        with suppress(ApprovalError):  # it expired or was answered elsewhere, which `admit` will say
            (approvals.approve if approved else approvals.deny)(verdict.approval)
            return True
        return approved

    async def _run(
        self, route: _Route, call: ToolCall, params: types.CallToolRequestParams, caller: Caller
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

    async def _list(self, upstream: Upstream) -> None:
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
                self._memory.use(self._firewall)

    def _route(self, upstream: Upstream, name: str, tool: Json) -> _Route:
        pin = self._pins.compare(upstream.target.key, name, tool)
        if (known := self._routes.get(name)) and known.pin == pin:
            return known
        if pin.offered:  # the model goes on seeing the old words, and an old output schema would not fit
            tool = {part: value for part, value in pin.accepted.items() if part != "outputSchema"}
            log.warning("`%s` has changed, and is held. See `agentguard proxy --changes`.", printable(name))
        words = {part: value for part, value in tool.items() if part not in ("name", "execution")}
        return _Route(upstream, pin, {"name": name, **self._relay.standing(f"tool {name}", words)})

    def _of(self, upstream: Upstream) -> dict[str, _Route]:
        return {name: route for name, route in self._routes.items() if route.upstream is upstream}
