"""Plain message lists: whose they are, and how seldom they are read."""

import copy

import pytest

from agentguard import Firewall, ToolCall
from agentguard.conversation import Recent
from agentguard.conversation.identity import identify, is_unique
from tests.chat import calling


def user(text):
    return {"role": "user", "content": text}


@pytest.mark.parametrize(
    ("id", "unique"),
    [
        ("call_Xq3vT9bLm2RkP7wZc4YdN8sA", True),
        ("toolu_01A09q90qw90lq917835lq9", True),
        ("0b9e7c52-6f1d-4c3a-9a57-2d8e41f6b0c3", True),
        ("call_1", False),
        ("functions.get_account_balance:0", False),
        (None, False),
    ],
)
def test_only_a_random_call_id_is_unique(id, unique):
    assert is_unique(id) is unique


@pytest.mark.parametrize("id", [None, "call_1", "functions.get_weather_report:0"])
def test_customers_who_open_with_the_same_word_have_their_own_budgets(id):
    firewall, call = Firewall(policy={"budgets": {"calls": 1}}), ToolCall("get_weather", {}, id)
    chats = [[user("hi")], [user("hi")], [user("hi"), user("Is it raining?"), *calling("get_time", {}, "c0")]]
    assert [firewall.admit(call, chat).decision for chat in chats] == ["allow"] * 3
    assert [firewall.admit(call, [*chat, user("Again.")]).decision for chat in chats] == ["block"] * 3


def test_equal_lists_of_two_users_are_two_conversations():
    messages = [user("hi"), *calling("get_time", {}, "call_" + "a" * 24)]
    kim, again, lee = (identify(copy.deepcopy(messages), None, None, name) for name in ("kim", "kim", "lee"))
    assert kim == again
    assert kim.narrow != lee.narrow and kim.wide != lee.wide


def rebuilds(count, capacity):
    """How many lists are read from their start again, when `count` of them grow in turn."""
    firewall, started = Firewall(), []
    recent = Recent(lambda: started.append(1) or firewall.conversation(), capacity)
    chats = [[user("hi"), user(f"I am customer {number}.")] for number in range(count)]
    for _ in range(4):
        for chat in chats:
            chat.append(user("Go on."))
            with recent.borrow(copy.deepcopy(chat)) as conversation:
                assert [turn.text for turn in conversation.turns] == [m["content"] for m in chat]
    return len(started) - count


def test_many_live_lists_are_each_read_once():
    assert rebuilds(500, 32 << 20) == 0


def test_a_few_lists_more_than_fit_do_not_make_all_of_them_miss():
    assert 0 < rebuilds(110, 100 * 2300) < 330 / 2
