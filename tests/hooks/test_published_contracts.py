"""The contract, on hosts that are played from their published hook formats."""

from contextlib import nullcontext

from agentguard import Firewall, user_store
from agentguard.actuation.approvals import Approvals
from tests.hooks.hosts import Session, approval_in
from tests.integrations.contract import Contract


class Played:
    """A held call is denied, a person answers in a terminal, and the agent tries again."""

    def __init__(self, host, world):
        self.session, self.tools = Session(host, world.folder, policy=world.policy_file), world.tools
        self.say = self.session.say
        self.waiting, self.answered = {}, []

    def call(self, *calls):
        for call in calls:
            decision, reason = self.session.ask(call.name, call.arguments, call.id)
            if approval := approval_in(reason):
                self.waiting[call.id] = call, approval
            else:
                self.answered.append((call.id, str(self.run(call)) if decision == "allow" else reason))

    def run(self, call):
        try:
            result, failed = self.tools[call.name](**call.arguments), False
        except RuntimeError as error:
            result, failed = str(error), True
        return self.session.report(call.name, call.arguments, result, call.id, failed=failed)

    def held(self):
        return set(self.waiting)

    def answer(self, call_id, approve, arguments=None):
        (call, id), approvals = self.waiting.pop(call_id), Approvals(user_store())
        if id in [approval.id for approval in approvals.pending()]:
            (approvals.approve if approve else approvals.deny)(id)
            self.call(call)
        else:
            self.answered.append((call_id, "Nobody answered in time."))

    def review(self, call_id, approve, *, note="", remember=None):
        (call, id), approvals = self.waiting.pop(call_id), Approvals(user_store())
        if approve:
            approvals.approve(id, remember=remember)
        else:
            approvals.deny(id, reason=note)
        self.call(call)

    def results(self):
        return self.answered


class HookContract(Contract):
    edits_arguments = takes_rules = False
    watches = True

    def connect(self, world):
        return nullcontext(Played(self.host, world))

    def test_watched_agent_sees_nothing_different(self, world, start):
        world.firewall = Firewall(store=user_store())  # where the hook records
        for earlier in world.firewall.approvals.pending():  # of other tests that share the resident
            world.firewall.approvals.forget(earlier.id)
        super().test_watched_agent_sees_nothing_different(world, start)

    def expire(self, world):
        approvals = Approvals(user_store())
        for approval in approvals.pending():
            approvals.forget(approval.id)


class TestCodex(HookContract):
    host = "codex"


class TestGemini(HookContract):
    host = "gemini"


class TestCursor(HookContract):
    host = "cursor"
    replaces_errors = False
