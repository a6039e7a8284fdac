"""The servers' resources and prompts."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import mcp_types as types
from mcp import Client, MCPError
from pydantic import BaseModel

from agentguard.integrations.mcp.asking import RequestingClient
from agentguard.integrations.mcp.payloads import Json, dump
from agentguard.integrations.mcp.relay import Relay
from agentguard.integrations.mcp.upstream import Unreachable, UpstreamServer

log = logging.getLogger("agentguard")


class Documents:
    def __init__(self, upstreams: list[UpstreamServer], relay: Relay) -> None:
        self._upstreams, self._relay = upstreams, relay
        self._uris: dict[tuple[UpstreamServer, str], set[str]] = {}

    async def listing(self, kind: str) -> Json:
        lists = await asyncio.gather(*(self._list(upstream, kind) for upstream in self._upstreams))
        return {kind: [item for items in lists for item in items]}

    async def read(self, params: types.ReadResourceRequestParams, caller: RequestingClient) -> Json:
        *others, last = await self._owners(params.uri)

        async def read_from(upstream: UpstreamServer) -> Json:
            return self._relay.document(
                await self._send(upstream, lambda c: c.read_resource(params.uri), caller)
            )

        for upstream in others:
            with suppress(MCPError):
                return await read_from(upstream)
        return await read_from(last)

    async def prompt(self, params: types.GetPromptRequestParams, caller: RequestingClient) -> Json:
        upstream, name = self._author(params.name)
        prompt = await self._send(upstream, lambda client: client.get_prompt(name, params.arguments), caller)
        return self._relay.document(prompt, params.arguments)

    async def complete(self, params: types.CompleteRequestParams) -> Any:
        """These are offered to the person as they type, so they are redacted but taint nothing."""
        ref, earlier = params.ref, params.context.arguments if params.context else None
        if isinstance(ref, types.PromptReference):
            upstream, ref.name = self._author(ref.name)
        else:
            upstream = (await self._owners(ref.uri))[0]
        if upstream.offers.completions is None:
            return types.CompleteResult(completion=types.Completion(values=[]))
        argument = dump(params.argument)
        return self._relay.clean(await self._send(upstream, lambda c: c.complete(ref, argument, earlier)))

    async def _list(self, upstream: UpstreamServer, kind: str) -> list[Json]:
        try:
            items = await upstream.list(kind)
        except Unreachable as error:
            log.warning("%s", error)
            return []
        items = self._relay.keep(f"{kind} {upstream.target.name}", items)
        if kind == "prompts":
            return [item | {"name": upstream.target.prefix + item["name"]} for item in items]
        self._uris[upstream, kind] = {item.get("uri") or item.get("uriTemplate", "") for item in items}
        return items

    async def _owners(self, uri: str) -> list[UpstreamServer]:
        """Who lists it, else whose template fits it, else all: a tool may link to an unlisted resource."""
        able = [upstream for upstream in self._upstreams if upstream.offers.resources is not None]
        if not able:
            raise MCPError(types.INVALID_PARAMS, "No server offers resources.")
        for kind in ("resources", "resource_templates") if able[1:] else ():
            for upstream in able:
                if (upstream, kind) not in self._uris:
                    await self._list(upstream, kind)
            if owners := [u for u in able if any(_fits(uri, x) for x in self._uris.get((u, kind), ()))]:
                return owners
        return able

    def _author(self, name: str) -> tuple[UpstreamServer, str]:
        for upstream in self._upstreams:
            if name.startswith(upstream.target.prefix):
                return upstream, name.removeprefix(upstream.target.prefix)
        raise MCPError(types.INVALID_PARAMS, "No server lists a prompt of that name.")

    async def _send(
        self,
        upstream: UpstreamServer,
        request: Callable[[Client], Awaitable[BaseModel]],
        caller: RequestingClient | None = None,
    ) -> Json:
        try:
            return dump(await upstream.send(request, caller))
        except MCPError as error:
            raise self._relay.error(error) from None
        except Unreachable as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from None


def _fits(uri: str, listed: str) -> bool:
    start, templated, _ = listed.partition("{")
    return uri.startswith(start) if templated else uri == listed
