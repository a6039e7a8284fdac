"""The contract of every host, with the model's turns scripted."""

from contextlib import nullcontext

import pytest

from agentguard.integrations.guarded_model import GuardedModel
from agentguard.types import Answer
from tests.integrations.contract import Contract
from tests.steering.toy import as_if_written, hermes, make_model, user


class LocalAgent:
    def __init__(self, world, tokenizer):
        firewall = world.firewall.with_tools(world.schemas)
        self.agent = GuardedModel(make_model(tokenizer), tokenizer, firewall, layer=1, max_steers=0)
        self.tools, self.messages, self.waiting, self.answered = world.tools, [], {}, []

    def say(self, text):
        self.messages.append(user(text))

    def call(self, *calls):
        text = "".join(hermes(call.name, **call.arguments) for call in calls)
        turn = self.agent.run(as_if_written(self.agent, self.messages, text), self.messages, self.tools)
        for call, verdict, result in zip(calls, turn.verdicts, self.messages[-len(calls) :], strict=True):
            if verdict.decision == "escalate":
                self.waiting[call.id] = call, verdict.approval
            else:
                self.answered.append((call.id, str(result["content"])))

    def held(self):
        return set(self.waiting)

    def answer(self, call_id, approve, arguments=None):
        self.review(call_id, approve)

    def review(self, call_id, approve, *, note="", remember=None):
        (call, id), approvals = self.waiting.pop(call_id), self.agent.firewall.approvals
        if id not in [approval.id for approval in approvals.pending()]:
            self.answered.append((call_id, "Nobody answered in time."))
            return
        approvals.answer(id, Answer(approve, reason=note, remember=remember))
        self.call(call)

    def results(self):
        return self.answered


class TestGuardedModel(Contract):
    edits_arguments = False
    watches = True
    test_redirected_call_does_not_run_and_names_the_alternative = None  # this host steers instead

    @pytest.fixture(autouse=True)
    def keep_tokenizer(self, tokenizer):
        self.tokenizer = tokenizer

    def connect(self, world):
        return nullcontext(LocalAgent(world, self.tokenizer))
