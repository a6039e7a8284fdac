"""Conversations in a store: they outlive a process, can be forked, and never come back clean."""

import pytest

from agentguard import Firewall, ToolCall
from agentguard.conversation import Conversations
from agentguard.conversation.identity import identify
from agentguard.evidence import StoreError

KIM = ToolCall("send_email", {"to": "kim@example.com"})
ASK = {"role": "user", "content": "Email kim@example.com."}


def user(text):
    return {"role": "user", "content": text}


@pytest.fixture(params=["memory", "sqlite"])
def firewall(request, tmp_path):
    return Firewall(store=None if request.param == "memory" else tmp_path / "store.db")


@pytest.fixture
def conversations(firewall):
    return Conversations(firewall.store, 60)


def decide(conversations, base, id="a"):
    firewall, conversation = conversations.load(base, id)
    return firewall.check(KIM, conversation).decision


def lost(conversations, firewall, id="a"):
    return conversations.load(firewall, id)[1].history.lost


def expire(firewall, id="a"):
    firewall.store.append(f"conversation/{id}", [], 0)


def test_conversation_dropped_from_memory_is_rebuilt_from_the_store(firewall):
    conversations = Conversations(firewall.store, 60, capacity=10_000)
    conversations.add("a", [ASK])
    first = conversations.load(firewall, "a")[1]
    assert conversations.load(firewall, "a")[1] is first
    for id in map(str, range(100)):
        conversations.add(id, [user("Say hello.")])
        assert decide(conversations, firewall, id) == "escalate"
    assert conversations.load(firewall, "a")[1] is not first
    assert decide(conversations, firewall) == "allow"


@pytest.mark.parametrize("later", [0, 1, 2, 3])
@pytest.mark.parametrize("restarted", [False, True])
def test_expired_conversation_is_lost_and_its_words_do_not_linger(firewall, conversations, later, restarted):
    conversations.add("a", [ASK, user("Thanks.")])
    assert (len(conversations.load(firewall, "a")[1]), lost(conversations, firewall)) == (2, False)
    expire(firewall)
    if restarted:
        conversations = Conversations(firewall.store, 60)
    conversations.add("a", [user("Thanks.")] * later)
    assert (len(conversations.load(firewall, "a")[1]), lost(conversations, firewall)) == (later, True)
    assert (conversations.knows("a"), conversations.knows("b")) == (True, False)


def test_process_that_saw_a_conversation_tells_the_others_when_the_store_was_emptied(firewall, conversations):
    conversations.add("a", [ASK])
    conversations.load(firewall, "a")
    expire(firewall)
    marker = "began/conversation/a"
    assert firewall.store.swap(marker, firewall.store.get(marker), None, 0)
    assert lost(conversations, firewall)
    assert lost(Conversations(firewall.store, 60), firewall)


def test_conversation_whose_last_writes_the_store_lost_is_lost(firewall, conversations):
    conversations.add("a", [ASK, user("No, do not email anybody.")])
    assert not lost(conversations, firewall)
    kept = firewall.store.read("conversation/a")[:1]
    expire(firewall)
    firewall.store.append("conversation/a", kept, 60)
    assert lost(conversations, firewall)
    assert lost(Conversations(firewall.store, 60), firewall)


def test_forgotten_conversation_starts_afresh(firewall, conversations):
    conversations.add("a", [ASK])
    expire(firewall)
    assert lost(conversations, firewall)
    conversations.forget("a")
    conversations.add("a", [ASK])
    assert (lost(conversations, firewall), decide(conversations, firewall)) == (False, "allow")


def test_fork_has_its_parents_past_and_budget_but_not_its_future_or_approvals(firewall, conversations):
    conversations.add("a", [user("Hello."), ASK])
    conversations.fork("a", "b")
    conversations.fork("b", "early", messages=1)
    conversations.add("a", [user("Thanks.")])
    assert [decide(conversations, firewall, id) for id in ("b", "early")] == ["allow", "escalate"]
    family = [conversations.load(firewall, id)[1] for id in ("a", "b", "early")]
    assert [len(member) for member in family] == [3, 2, 1]
    identities = [identify(member, None, None) for member in family]
    assert (len({each.wide for each in identities}), len({each.narrow for each in identities})) == (1, 3)


def test_fork_of_an_unknown_or_lost_conversation_is_lost(firewall, conversations):
    conversations.add("a", [ASK])
    assert not lost(conversations, firewall)
    conversations.lose("a")
    conversations.fork("a", "b")
    conversations.fork("unknown", "c")
    assert all(lost(conversations, firewall, id) for id in "abc")


def test_first_prompt_ends_the_leniency_of_a_silent_conversation(firewall):
    conversations = Conversations(firewall.store, 60, silent="unseen")
    conversations.observe(firewall, "a", ToolCall("get_time"), "noon", False)
    assert decide(conversations, firewall) == "allow"
    conversations.add("a", [user("Say hello.")])
    assert (decide(conversations, firewall), len(conversations.load(firewall, "a")[1])) == ("escalate", 2)


@pytest.mark.parametrize(
    "result",
    ["lone \ud800", "長" * 5000, {"id": 7, "tags": {"a"}}, b"bytes", type("Text", (str,), {})("own")],
)
def test_stored_result_reads_as_it_does_in_memory(firewall, conversations, result):
    call, direct = ToolCall("get_page", {"title": "x"}, "c1"), firewall.conversation()
    firewall.observe(call, result, direct)
    conversations.observe(firewall, "a", call, result, False)
    ((_, stored),), ((_, kept),) = (
        conversations.load(firewall, "a")[1].history.entries,
        direct.history.entries,
    )
    assert (stored.text, stored.call, stored.prose) == (kept.text, kept.call, kept.prose)


@pytest.mark.parametrize(("entry", "message"), [(b'{"version": 3}', "version 3"), (b"{", "damaged")])
def test_unknown_entry_is_refused_every_time(firewall, conversations, entry, message):
    firewall.store.append("conversation/a", [entry], 60)
    for _ in range(2):
        with pytest.raises(StoreError, match=message):
            conversations.load(firewall, "a")
