import time

import pytest

from agentguard import Firewall, ToolCall
from agentguard.evidence import StoreError
from agentguard.integrations.conversations import Conversations

KIM = ToolCall("send_email", {"to": "kim@example.com"})


def user(text):
    return {"role": "user", "content": text}


def decide(conversations, base, id="a"):
    firewall, conversation = conversations.load(base, id)
    return firewall.check(KIM, conversation).decision


@pytest.mark.parametrize("limit", [{"max_count": 2}, {"max_bytes": 200}])
def test_conversation_dropped_from_memory_is_rebuilt_from_the_store(limit):
    firewall = Firewall()
    conversations = Conversations(firewall.store, 60, **limit)
    conversations.add("a", [user("Email kim@example.com.")])
    first = conversations.load(firewall, "a")[1]
    assert conversations.load(firewall, "a")[1] is first
    for id in "bcd":
        conversations.add(id, [user("Say hello.")])
        assert decide(conversations, firewall, id) == "escalate"
    assert conversations.load(firewall, "a")[1] is not first
    assert decide(conversations, firewall) == "allow"


@pytest.mark.parametrize("later", [0, 1, 2, 3])
def test_words_of_an_expired_conversation_do_not_linger_in_memory(later):
    firewall = Firewall()
    brief, lasting = Conversations(firewall.store, 0.3), Conversations(firewall.store, 60)
    brief.add("a", [user("Email kim@example.com."), user("Thanks.")])
    assert len(lasting.load(firewall, "a")[1]) == 2
    time.sleep(0.35)
    lasting.add("a", [user("Thanks.")] * later)
    assert (decide(lasting, firewall), len(lasting.load(firewall, "a")[1])) == ("escalate", later)


def test_first_prompt_ends_the_leniency_of_a_silent_conversation():
    firewall = Firewall()
    conversations = Conversations(firewall.store, 60, silent="unseen")
    conversations.observe(firewall, "a", ToolCall("get_time"), "noon", False)
    assert decide(conversations, firewall) == "allow"
    conversations.add("a", [user("Say hello.")])
    assert (decide(conversations, firewall), len(conversations.load(firewall, "a")[1])) == ("escalate", 2)


@pytest.mark.parametrize(("entry", "message"), [(b'{"version": 2}', "version 2"), (b"{", "damaged")])
def test_unknown_entry_is_refused_every_time(entry, message):
    firewall = Firewall()
    conversations = Conversations(firewall.store, 60)
    firewall.store.append("conversation/a", [entry], 60)
    for _ in range(2):
        with pytest.raises(StoreError, match=message):
            conversations.load(firewall, "a")
