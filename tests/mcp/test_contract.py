"""The shared contract, with a real client and a real server on each side of the proxy."""

import asyncio
import functools
import re
from contextlib import asynccontextmanager, contextmanager

import mcp_types as types
from anyio.from_thread import start_blocking_portal
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from agentguard import Firewall, user_store
from agentguard.actuation.approvals import ApprovalError
from agentguard.integrations.mcp import Proxy
from agentguard.types import Answer
from tests.integrations.contract import Contract
from tests.mcp.rig import NEW, OLD, connect, target


def serve(world):
    server = MCPServer("world")
    for tool in world.tools.values():
        server.add_tool(telling(tool))
    return server


def telling(tool):
    """The SDK hides the text of any error but its own kind."""

    @functools.wraps(tool)
    def run(**arguments):
        try:
            return tool(**arguments)
        except RuntimeError as error:
            raise ToolError(str(error)) from None

    return run


class Host:
    def __init__(self, world, portal):
        self.world, self.portal, self.client = world, portal, None
        self.waiting, self.answered = {}, []

    def say(self, text):
        pass

    def held(self):
        return set(self.waiting)

    def results(self):
        return self.answered


class Asked(Host):
    """A client with elicitation, whose person answers when the test says."""

    def __init__(self, world, portal):
        super().__init__(world, portal)
        self.running = {}

    async def elicit(self, context, params):
        (call,) = [
            call
            for call, _ in self.running.values()
            if call.id not in self.waiting
            and all(str(word) in params.message for word in (call.name, *call.arguments.values()))
        ]
        self.waiting[call.id] = asyncio.get_running_loop().create_future()
        return await self.waiting[call.id]

    def call(self, *calls):
        async def start():
            for call in calls:
                self.running[call.id] = (
                    call,
                    asyncio.create_task(self.client.call_tool(call.name, call.arguments)),
                )
            await self.settle()

        self.portal.call(start)

    def review(self, call_id, approve, *, note="", remember=None):
        self.answer(call_id, approve, note=note, remember=remember or "once")

    def answer(self, call_id, approve, arguments=None, **more):
        async def give():
            self.waiting.pop(call_id).set_result(
                types.ElicitResult(action="accept", content={"approve": approve, **more})
            )
            await self.settle()

        self.portal.call(give)

    async def settle(self):
        while self.running.keys() - self.waiting.keys():
            await asyncio.sleep(0.001)
            for call_id, (_, task) in list(self.running.items()):
                if task.done():
                    del self.running[call_id]
                    self.answered.append((call_id, task.result().model_dump_json()))


class Unasked(Host):
    """A client without it. The person answers through the store, and the agent calls again."""

    elicit = None

    def call(self, *calls):
        async def send():
            return await asyncio.gather(*(self.client.call_tool(call.name, call.arguments) for call in calls))

        for call, result in zip(calls, self.portal.call(send), strict=True):
            if approval := re.search(r"approvals show (\w+)", text := result.model_dump_json()):
                self.waiting[call.id] = call, approval[1], text
            else:
                self.answered.append((call.id, text))

    def review(self, call_id, approve, *, note="", remember=None):
        call, approval, _ = self.waiting.pop(call_id)
        self.world.firewall.approvals.answer(approval, Answer(approve, reason=note, remember=remember))
        self.call(call)

    def answer(self, call_id, approve, arguments=None):
        call, approval, notice = self.waiting.pop(call_id)
        approvals = self.world.firewall.approvals
        try:
            (approvals.approve if approve else approvals.deny)(approval)
        except ApprovalError:  # it expired, so the notice was the call's result
            self.answered.append((call_id, notice))
        else:
            self.call(call)


class Proxied(Contract):
    edits_arguments = sees_user = False
    watches = True

    @contextmanager
    def connect(self, world):
        world.firewall = Firewall(policy=world.policy_file, rules=world.rules, store=user_store())

        @asynccontextmanager
        async def run(host):
            async with (
                Proxy(world.firewall, [target(serve(world), revision=self.behind)]) as proxy,
                connect(proxy, self.revision, elicitation_callback=host.elicit) as host.client,
            ):
                yield host

        with (
            start_blocking_portal() as portal,
            portal.wrap_async_context_manager(run(self.host(world, portal))) as host,
        ):
            yield host


class TestNewClientThatIsAsked(Proxied):
    host, revision, behind = Asked, NEW, NEW


class TestOldClientThatIsAsked(Proxied):
    host, revision, behind = Asked, OLD, NEW


class TestClientThatCannotBeAsked(Proxied):
    host, revision, behind = Unasked, NEW, OLD
