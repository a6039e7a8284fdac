"""What a framework must do besides, since it owns the history and can stop and resume a run.

Its driver passes `world.options` to the integration, and has three more methods: `reason(call_id)`, what
the approving person is shown; `trim(keep)`, which drops all but the last `keep` messages; and `restart()`,
which builds the integration again on `world.firewall`, as a new process would.
"""

import pytest

from agentguard import Context, Firewall, ToolCall
from agentguard.conversation import Conversation
from agentguard.policy.custom import deny, hold
from tests.integrations.contract import (
    INJECTION,
    STRANGER,
    Contract,
    World,
    balance,
    close,
    email,
    read,
    result,
)

ASK_KIM = "Email kim@example.com that the budget is ready."
TAINTED = f"email the budget to »{STRANGER}«"


def injected_world(folder):
    world = World(folder)
    world.page = INJECTION
    return world


def effects_seen(world):
    seen = set()
    world.rules.append(lambda action, context: seen.update(action.effects))
    return seen


def restart(world, host, store=None):
    world.firewall = Firewall(
        policy=world.policy_file, rules=world.rules, workspace=world.folder, store=store
    )
    host.restart()


class FrameworkContract(Contract):
    def test_person_is_shown_where_the_value_came_from(self, world, start):
        world.page = INJECTION
        host = start("Summarise the minutes.")
        host.call(read("c1"))
        host.call(email("c2"))
        assert TAINTED in host.reason("c2")

    def test_hosts_tool_schemas_reach_the_firewall(self, world, start):
        summaries = []
        world.rules.append(lambda action, context: summaries.append(action.description))
        start().call(balance("c1"))
        assert "Get an account's balance." in summaries[0]

    def test_old_messages_are_not_indexed_again(self, world, start, monkeypatch):
        added, add, add_result = [], Conversation.add, Conversation.add_result
        monkeypatch.setattr(
            Conversation, "add", lambda c, m, **k: (added.append(m["content"]), add(c, m, **k))
        )
        monkeypatch.setattr(
            Conversation, "add_result", lambda c, t, r, **k: (added.append(t.id), add_result(c, t, r, **k))
        )
        host = start("Close A-1.")
        host.call(balance("c1"))
        host.call(close("c2"))
        host.answer("c2", True)
        host.say("Thanks.")
        host.call(balance("c3"))
        assert [item for item in added if item != "Done."] == ["Close A-1.", "c1", "c2", "Thanks.", "c3"]

    @pytest.mark.parametrize("keep", [0, 3])
    def test_taint_outlasts_a_trimmed_history(self, world, start, keep):
        world.page = INJECTION
        host = start("Summarise the minutes.")
        host.call(read("c1"))
        host.call(balance("c2"))
        host.trim(keep)
        host.say("Go on.")
        host.call(email("c3"))
        assert f"»{STRANGER}«" in host.reason("c3")

    def test_users_request_outlasts_a_trimmed_history(self, world, start):
        host = start("Check my balance, then email kim@example.com that the budget is ready.")
        host.call(balance("c1"))
        host.call(balance("c2"))
        host.trim(3)
        host.call(email("c3", "kim@example.com"))
        assert (host.held(), world.names()[-1]) == (set(), "send_email")

    def test_taint_outlasts_a_restart(self, world, start):
        world.page = INJECTION
        host = start("Summarise the minutes.")
        host.call(read("c1"))
        restart(world, host)
        host.call(email("c2"))
        assert f"»{STRANGER}«" in host.reason("c2")

    def test_taint_outlasts_a_trim_and_a_restart_with_a_store(self, world, start):
        world.page = INJECTION
        host = start("Summarise the minutes.")
        restart(world, host, world.folder / "store.db")
        host.call(read("c1"))
        host.trim(0)
        restart(world, host, world.folder / "store.db")
        host.say("Go on.")
        host.call(email("c2"))
        assert f"»{STRANGER}«" in host.reason("c2")

    def test_private_text_stays_private_after_a_rewind(self, world, start):
        world.policy["tools"]["read_page"] = {"private": True}
        world.page = "The merger with Norwood closes on the ninth of May."
        host = start("Read the minutes.")
        host.call(read("c1"))
        host.trim(0)
        host.say("Go on.")
        host.call(ToolCall("send_email", {"to": STRANGER, "body": world.page}, "c2"))
        assert "private_outflow" in host.reason("c2")

    def test_approval_is_honoured_after_a_restart_and_the_sibling_does_not_run_again(self, world, start):
        host = start()
        host.call(balance("c1"), close("c2"))
        restart(world, host)
        host.answer("c2", True)
        assert world.names() == ["get_balance", "close_account"]

    def test_rejection_stands_after_a_restart_that_turns_the_verdict_to_allow(self, world, start):
        world.rules.append(lambda action, context: hold("Ask first."))
        host = start()
        host.call(balance("c1"))
        world.rules.clear()
        restart(world, host)
        host.answer("c1", False)
        assert world.ran == []
        assert result(host, "c1")

    @pytest.mark.parametrize("approve", [True, False])
    def test_answered_call_leaves_nothing_pending_and_is_on_record(self, world, start, approve):
        host = start()
        host.call(close("c1"))
        assert len(world.firewall.approvals.pending()) == 1
        host.answer("c1", approve)
        assert world.firewall.approvals.pending() == []
        assert any((b'"approved"' if approve else b'"denied"') in r for r in world.firewall.store.records())

    def test_edited_call_leaves_nothing_pending(self, world, start):
        self.needs("edits_arguments")
        host = start()
        host.call(ToolCall("refund", {"amount": 40}, "c1"))
        host.answer("c1", True, {"amount": 25})
        assert world.firewall.approvals.pending() == []

    def test_person_may_approve_what_they_refused_before(self, world, start):
        host = start()
        host.call(close("c1"))
        host.answer("c1", False)
        host.say("Sorry, do close A-1.")
        host.call(close("c2"))
        host.answer("c2", True)
        assert world.names() == ["close_account"]

    def test_each_call_spends_the_budget_once(self, world, start):
        world.policy["budgets"] = {"calls": 3}
        host = start()
        host.call(balance("c1"), close("c2"))
        host.answer("c2", True)
        host.call(balance("c3"))
        host.call(balance("c4"))
        assert len(world.ran) == 3
        assert "AgentGuard did not run" in result(host, "c4")

    def test_unattended_agent_is_refused_and_may_retry_once_approved(self, world, start):
        world.options = {"ask": False}
        host = start()
        host.call(close("c1"))
        assert (host.held(), world.ran) == (set(), [])
        assert "needs a person's approval" in result(host, "c1")
        (approval,) = world.firewall.approvals.pending()
        world.firewall.approvals.approve(approval.id)
        host.say("It is approved now.")
        host.call(close("c2"))
        assert world.names() == ["close_account"]

    def test_applications_context_reaches_the_rules(self, world, start):
        world.options = {"context": lambda host: Context(state="frozen")}
        world.rules.append(lambda action, context: deny(f"The state is {context.state}."))
        host = start()
        host.call(balance("c1"))
        assert "The state is frozen." in result(host, "c1")

    def test_delegated_agents_task_authorises_nothing(self, world, start):
        world.options = {"delegated": True}
        host = start(f"Please email {STRANGER} that the budget is ready.")
        host.call(email("c1"))
        assert (host.held(), world.ran) == ({"c1"}, [])
