"""The contract, in an agent loop written by hand around `admit` and `observe`."""

from contextlib import nullcontext

from agentguard.types import Answer
from tests.integrations.contract import Contract


class PlainLoop:
    def __init__(self, world):
        self.tools = world.tools
        self.firewall = world.firewall.with_tools(world.schemas)
        self.conversation = self.firewall.conversation()
        self.waiting = {}
        self.answered = []

    def say(self, text):
        self.conversation.add({"role": "user", "content": text})

    def call(self, *calls):
        for call in calls:
            verdict = self.firewall.admit(call, self.conversation)
            if verdict.decision == "escalate":
                self.waiting[call.id] = verdict
            else:
                text = self.run(verdict.call) if verdict.decision == "allow" else verdict.message
                self.answered.append((call.id, str(text)))

    def run(self, call):
        try:
            result = self.tools[call.name](**call.arguments)
        except RuntimeError as error:
            result = error
        return self.firewall.observe(call, result, self.conversation)

    def held(self):
        return set(self.waiting)

    def answer(self, call_id, approve, arguments=None):
        verdict, approvals = self.waiting.pop(call_id), self.firewall.approvals
        if verdict.approval not in [approval.id for approval in approvals.pending()]:
            self.answered.append((call_id, "Nobody answered in time."))
            return
        (approvals.approve if approve else approvals.deny)(verdict.approval)
        self.call(verdict.call)

    def review(self, call_id, approve, *, note="", remember=None):
        verdict = self.waiting.pop(call_id)
        self.firewall.approvals.answer(verdict.approval, Answer(approve, reason=note, remember=remember))
        self.call(verdict.call)

    def results(self):
        return self.answered


class TestPlainLoop(Contract):
    edits_arguments = False
    watches = True

    def connect(self, world):
        return nullcontext(PlainLoop(world))
