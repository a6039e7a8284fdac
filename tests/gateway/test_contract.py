"""The contract, with the vendors' clients and their short, repeating call ids."""

import json
from contextlib import ExitStack, contextmanager

import pytest

from tests.gateway import harness
from tests.gateway.model import Model, calls_and_results
from tests.integrations.contract import Contract


class Driver:
    def __init__(self, world, model, agent):
        self.world, self.model, self.agent = world, model, agent
        self.waiting, self.told = {}, {}

    def say(self, text):
        self.agent.say(text)

    def call(self, *calls):
        self.model.script.append(calls)
        text, released = self.agent.ask()
        approvals = [*map(self.world.firewall.approvals.get, harness.approvals_in(text))]
        self.waiting |= {approval.verdict.call.id: approval for approval in approvals}
        self.told |= {call.id: text for call in calls if call not in released and call.id not in self.waiting}
        if released:
            self.agent.answer([*map(self.run, released)])
            self.agent.ask()
            self.told |= dict(calls_and_results(self.model.history)[1][-len(released) :])
        self.agent.say("Go on.")

    def run(self, call):
        try:
            result = self.world.tools[call.name](**call.arguments)
        except RuntimeError as error:
            return call.id, str(error), True
        return call.id, result if isinstance(result, str) else json.dumps(result), False

    def held(self):
        return set(self.waiting)

    def answer(self, call_id, approve, arguments=None):
        self.review(call_id, approve)

    def review(self, call_id, approve, *, note="", remember=None):
        approval, approvals = self.waiting.pop(call_id), self.world.firewall.approvals
        if approval.id not in [each.id for each in approvals.pending()]:
            self.told[call_id] = "Nobody answered in time."
            return
        if approve:
            approvals.approve(approval.id, remember=remember)
        else:
            approvals.deny(approval.id, reason=note)
        self.call(approval.verdict.call)

    def results(self):
        return list(self.told.items())


class GatewayContract(Contract):
    edits_arguments = False
    watches = True

    @pytest.fixture(autouse=True)
    def servers(self):
        with ExitStack() as self.stack:
            self.model, self.url = self.stack.enter_context(Model()), None
            yield

    @contextmanager
    def connect(self, world):
        options = {"store": world.firewall.store, "rules": world.rules}
        self.url = self.url or self.stack.enter_context(
            harness.gateway(self.model.url, world.policy, wait=False, **options)
        )
        yield Driver(world, self.model, self.agent(self.url, world.schemas, self.stream))


class TestChat(GatewayContract):
    agent, stream = harness.ChatAgent, True


class TestMessages(GatewayContract):
    agent, stream = harness.MessagesAgent, True


class TestResponses(GatewayContract):
    agent, stream = harness.ChainedAgent, True
