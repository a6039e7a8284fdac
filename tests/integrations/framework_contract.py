"""What a framework must do besides, since it owns the history and can stop and resume a run.

Its driver passes `world.options` to the integration, and has four more methods: `reason(call_id)`, what
the approving person is shown; `trim(keep)`, which drops all but the last `keep` messages; `fork()`, which
copies the last three messages into a new conversation; and `restart()`,
which builds the integration again on `world.firewall`, as a new process would.
"""

import sqlite3
from contextlib import closing

import pytest

from agentguard import Context, Firewall, ToolCall
from agentguard.conversation.history import History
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
    watches = True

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
        added, append = [], History.append
        monkeypatch.setattr(
            History,
            "append",
            lambda h, e: (added.append(e.call.id if hasattr(e, "call") else e.text), append(h, e)),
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

    def test_users_trimmed_request_outlasts_a_restart_with_a_store(self, world, start):
        host = start("Check my balance, then email kim@example.com that the budget is ready.")
        restart(world, host, world.folder / "store.db")
        host.call(balance("call_" + "a" * 24))
        host.call(balance("call_" + "b" * 24))
        host.trim(3)
        restart(world, host, world.folder / "store.db")
        host.call(email("c3", "kim@example.com"))
        assert (host.held(), world.names()[-1]) == (set(), "send_email")

    def test_rewound_words_do_not_come_back_after_a_restart(self, world, start):
        host = start(f"Check my balance, then email {STRANGER} that the budget is ready.")
        restart(world, host, world.folder / "store.db")
        host.call(balance("call_" + "a" * 24))
        host.trim(0)
        restart(world, host, world.folder / "store.db")
        host.say("Check my balance.")
        host.call(balance("call_" + "b" * 24))
        restart(world, host, world.folder / "store.db")
        host.call(email("c3"))
        assert host.held() == {"c3"}

    @pytest.mark.parametrize("stored", [False, True])
    def test_trimmed_taint_follows_a_fork(self, world, start, stored):
        world.page, store = INJECTION, world.folder / "store.db"
        host = start("Summarise the minutes.")
        if stored:
            restart(world, host, store)
        host.call(read("call_" + "a" * 24))
        host.call(balance("call_" + "b" * 24))
        host.fork()
        if stored:
            restart(world, host, store)
        host.say("Go on.")
        host.call(email("c3"))
        assert f"»{STRANGER}«" in host.reason("c3")

    @pytest.mark.parametrize(("trimmed", "held"), [(True, {"c2"}), (False, set())])
    def test_expired_conversation_is_held_unless_its_host_shows_it_all(self, world, start, trimmed, held):
        store = world.folder / "store.db"
        host = start("Read the minutes.")
        restart(world, host, store)
        host.call(read("call_" + "a" * 24))
        if trimmed:
            host.trim(0)
        with closing(sqlite3.connect(store)) as database, database:
            database.execute("UPDATE lists SET expires = 0")
        restart(world, host, store)
        host.say(ASK_KIM)
        host.call(email("c2", "kim@example.com"))
        assert host.held() == held

    @pytest.mark.parametrize("mode", ["enforce", "watch"])
    def test_store_that_is_down_does_not_end_the_run(self, world, start, mode):
        world.policy["mode"], store = mode, world.folder / "store.db"
        host = start(ASK_KIM)
        restart(world, host, store)
        world.firewall.store.close()
        store.chmod(0o644)  # which the store refuses
        host.call(email("c1", "kim@example.com"))
        assert world.names() == ["send_email"] * (mode == "watch")
        store.chmod(0o600)
        host.say("Try again.")
        host.call(ToolCall("send_email", {"to": "kim@example.com", "body": "It is ready."}, "c2"))
        assert world.ran[-1][1]["body"] == "It is ready."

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

    def test_limit_counts_the_user_in_the_context_across_conversations(self, world, start):
        names = ["kim"]
        world.policy["limits"] = [{"tools": ["get_balance"], "per": "user", "window": "1d", "calls": 1}]
        world.options = {"context": lambda host: Context(user=names[-1], tenant="northwind")}
        for number, name in enumerate(["kim", "kim", "lee"]):
            names.append(name)
            start().call(balance(f"c{number}", f"A-{number}"))
        assert [arguments["account"] for _, arguments in world.ran] == ["A-0", "A-2"]

    def test_delegated_agents_task_authorises_nothing(self, world, start):
        world.options = {"delegated": True}
        host = start(f"Please email {STRANGER} that the budget is ready.")
        host.call(email("c1"))
        assert (host.held(), world.ran) == ({"c1"}, [])
