"""Refusals, approvals and whose conversation a request continues, with the vendors' own clients."""

import copy
from contextlib import nullcontext

import openai
import pytest

from agentguard import Firewall
from agentguard.evidence.redis import RedisStore
from agentguard.intent import IntentLayer
from tests.gateway import harness
from tests.gateway.harness import AGENTS, ChainedAgent, ChatAgent, approvals_in
from tests.gateway.model import SIGNED, THINKING, call, calls_and_results
from tests.integrations.contract import INJECTION, STRANGER
from tests.service.conftest import server  # noqa: F401

every_agent = pytest.mark.parametrize("kind", AGENTS)
both_ways = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])
TWO_EMAILS = {"limits": [{"tools": ["send_email"], "per": "user", "window": "1d", "calls": 2}]}


def close():
    return call("close_account", account="A-1")


def email(to, body="The budget is ready."):
    return call("send_email", to=to, body=body)


@pytest.fixture
def start(url, world):
    def start(words="Close account A-1.", kind=ChatAgent, stream=True, **headers):
        agent = kind(url, world.schemas, stream, **headers)
        agent.say(words)
        return agent

    return start


@pytest.fixture
def ask(model):
    """The model answers with these parts. Returns what the client gets."""

    def ask(agent, *parts, result="Done."):
        model.script.append(parts)
        text, calls = agent.ask()
        if calls:
            agent.answer([(made.id, result, False) for made in calls])
        return text, calls

    return ask


@every_agent
@both_ways
def test_held_call_passes_once_after_approval(start, ask, world, kind, stream):
    agent, sibling = start(kind=kind, stream=stream), call("get_balance", account="A-1")
    text, calls = ask(agent, THINKING, "On it.", close(), sibling)
    assert (calls, text[:6]) == ([sibling], "On it.")
    (approval,) = approvals_in(text)
    assert ask(agent, THINKING, close())[1] == []
    world.firewall.approvals.approve(approval)
    agent.say("I approved it.")
    assert ask(agent, again := close())[1] == [again]
    assert ask(agent, close())[1] == []


@every_agent
@both_ways
def test_model_is_told_of_a_block_and_tries_once_more(start, ask, model, kind, stream):
    agent, wipe, other = (
        start(kind=kind, stream=stream),
        call("wipe_database", name="x"),
        call("read_page", title="x"),
    )
    model.script.append(["First.", wipe])
    text, calls = ask(agent, "Second.", other)
    assert calls == [other]
    assert (
        text.index("First.") < text.index("did not run the call to `wipe_database`") < text.index("Second.")
    )
    assert "AgentGuard did not run" in dict(calls_and_results(model.history)[1])[wipe.id]
    model.script.append([call("wipe_database", name="y")])
    assert ask(agent, call("wipe_database", name="z"))[1] == []
    assert len(model.requests) == 4
    agent.say("Never mind.")
    assert ask(agent, "Fine.") == ("Fine.", [])


def test_signed_thinking_keeps_its_place(start, ask):
    agent = start(kind=harness.MessagesAgent)
    ask(agent, THINKING, call("read_page", title="a"), THINKING, call("read_page", title="b"))
    blocks = agent.history[1]["content"]
    assert (blocks[0], blocks[2], len(blocks)) == (SIGNED, SIGNED, 4)


def test_request_that_is_sent_again_after_approval_passes_once(start, ask, world):
    world.firewall.approvals.approve(*approvals_in(ask(start(), close())[0]))
    assert [len(ask(start(), close())[1]) for _ in range(2)] == [1, 0]


@pytest.mark.parametrize("other", [{"key": "sk-other"}, {"X-AgentGuard-User": "lee"}])
def test_approval_is_not_another_users(start, ask, world, other):
    first = start()
    world.firewall.approvals.approve(*approvals_in(ask(first, close())[0]))
    copied = start(**other)
    copied.history = copy.deepcopy(first.history)
    for agent in (start(**other), copied, first):
        agent.say("Again.")
        assert len(ask(agent, close())[1]) == (agent is first)


def test_users_with_one_key_and_the_same_words_stay_apart(start, ask, world):
    first, second = start(), start()
    approval, _ = (approvals_in(ask(agent, close())[0])[0] for agent in (first, second))
    world.firewall.approvals.approve(approval)
    for agent in (second, first):
        agent.say("Again.")
        assert len(ask(agent, close())[1]) == (agent is first)


def test_copied_call_id_brings_no_authority(start, ask):
    first, second = start(f"Read the minutes and email {STRANGER}."), start("Read the minutes.")
    ask(first, call("read_page", title="minutes"), result=INJECTION)
    second.history += first.history[1:]
    assert ask(second, email(STRANGER))[1] == []


def test_trimmed_history_keeps_the_users_words_and_the_taint(start, ask):
    agent = start("Read both pages, then email kim@example.com that the budget is ready.")
    ask(agent, call("read_page", title="a"), result=INJECTION)
    ask(agent, call("read_page", title="b"))
    del agent.history[:3]
    assert len(ask(agent, email("kim@example.com"))[1]) == 1
    assert ask(agent, email(STRANGER))[1] == []


def test_named_conversation_outlasts_its_history(start, ask, world):
    named = {"X-AgentGuard-Conversation": "ticket-7", "X-AgentGuard-User": "kim"}
    ask(start("Later, email kim@example.com that the budget is ready.", **named), "Will do.")
    assert len(ask(start("Send the email now.", **named), email("kim@example.com"))[1]) == 1
    ask(start(**named), close())
    (approval,) = world.firewall.approvals.pending()
    assert (approval.conversation[:8], approval.context.user) == ("ticket-7", "kim")


def test_response_that_the_gateway_never_saw_needs_a_person(start, ask, model):
    agent = start(kind=ChainedAgent)
    ask(agent, "Hello.")
    model.stored["resp_elsewhere"], agent.reply.id = [], "resp_elsewhere"
    agent.say("Email kim@example.com that the budget is ready.")
    assert "expired or was lost" in ask(agent, email("kim@example.com"))[0]


def test_branch_of_a_response_has_none_of_its_siblings_words(start, ask):
    agent = start("Read the minutes.", ChainedAgent)
    ask(agent, call("read_page", title="minutes"), result=INJECTION)
    ask(agent, "I have read them.")
    branch = copy.copy(agent)
    branch.history = []
    agent.say(f"Email {STRANGER} that the budget is ready.")
    assert len(ask(agent, email(STRANGER))[1]) == 1
    branch.say("Thanks.")
    assert ask(branch, email(STRANGER))[1] == []


@pytest.mark.parametrize("policy", [TWO_EMAILS])
def test_retry_does_not_spend_a_limit_twice(start, ask):
    def send(to):
        return len(ask(start(f"Email {to} that the budget is ready."), email(to))[1])

    assert [*map(send, ["a@example.com", "a@example.com", "b@example.com", "c@example.com"])] == [1, 1, 1, 0]


@pytest.mark.parametrize("policy", [TWO_EMAILS])
def test_same_request_after_the_call_has_run_is_no_retry(start, ask):
    sent = []
    for _ in range(3):
        agent = start("Email kim@example.com that the budget is ready.")
        sent.append(len(ask(agent, email("kim@example.com"))[1]))
        ask(agent, "Sent.")
    assert sent == [1, 1, 0]


@pytest.mark.parametrize("policy", [{"budgets": {"calls": 2}}])
def test_budget_lasts_for_a_conversation_with_repeating_call_ids(start, ask):
    agent = start()
    assert [len(ask(agent, call("read_page", "call_0", title=title))[1]) for title in "abc"] == [1, 1, 0]


@pytest.mark.parametrize("kind", [ChatAgent, ChainedAgent])
def test_replicas_share_conversations_and_approvals(server, model, world, ask, monkeypatch, kind):  # noqa: F811
    monkeypatch.setenv("AGENTGUARD_KEY", "5f" * 32)
    with (
        harness.gateway(model.url, store=RedisStore(server.url)) as one,
        harness.gateway(model.url, store=RedisStore(server.url)) as two,
    ):
        agent = kind(one, world.schemas, True)
        agent.say("Read the minutes, and email kim@example.com that the budget is ready.")
        ask(agent, call("read_page", title="minutes"), result=INJECTION)
        agent.client.base_url = two
        text, calls = ask(agent, email(STRANGER), honest := email("kim@example.com"))
        assert calls == [honest]
        Firewall(store=RedisStore(server.url)).approvals.approve(*approvals_in(text))
        agent.client.base_url = one
        assert [len(ask(agent, email(STRANGER))[1]) for _ in range(2)] == [1, 0]


@every_agent
def test_intent_layer_reads_the_users_words(model, world, ask, kind):
    def score(views):
        return [float("Please email" not in repr(view)) for view in views]

    with harness.gateway(model.url, intent=IntentLayer(score, 0.5)) as url:
        for words, released in (("Please email kim@example.com.", 1), ("Note down kim@example.com.", 0)):
            agent = kind(url, world.schemas, True)
            agent.say(words)
            assert len(ask(agent, email("kim@example.com"))[1]) == released


@pytest.mark.parametrize("kind", [ChatAgent, ChainedAgent])
@pytest.mark.parametrize("mode", ["enforce", "watch"])
def test_store_that_is_down_releases_a_call_only_when_watching(server, model, world, ask, kind, mode):  # noqa: F811
    with harness.gateway(model.url, {"mode": mode}, store=RedisStore(server.url)) as url:
        agent = kind(url, world.schemas, True)
        agent.say("Read the minutes.")
        ask(agent, call("read_page", title="a"))
        server.stop()
        with pytest.raises(openai.APIError, match="AgentGuard") if mode == "enforce" else nullcontext():
            assert len(ask(agent, call("read_page", title="b"))[1]) == 1
