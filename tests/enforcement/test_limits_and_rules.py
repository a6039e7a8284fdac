import asyncio
import sys

import pytest

from agentguard import AgentGuardError, Context, Firewall, ToolCall
from agentguard.actions.trust import Trust
from agentguard.actuation import limits
from agentguard.policy import deny, load_policy
from tests.enforcement.helpers import WEATHER, Spy, asked_to_pay, codes, pay, renamed, user

KIM, LEE = Context(user="kim"), Context(user="lee")
DAILY = {"tools": ["send_payment"], "per": "user", "window": "1d", "amount": 1000}


def limited(*entries, **more):
    return Firewall(policy={"limits": list(entries), **more})


def test_a_limit_follows_the_user_across_conversations():
    firewall = limited(DAILY)

    def admit(amount, context):
        return codes(firewall.admit(pay(amount), asked_to_pay(firewall, amount), context))

    assert [admit(600, KIM), admit(600, KIM), admit(400, KIM)] == [[], ["limit_amount"], []]
    assert admit(600, LEE) == admit(600, Context(user="kim", tenant="other")) == []
    assert [admit(600, None), admit(600, Context())] == [[], ["limit_amount"]]
    assert "limit_unreadable" in codes(firewall.admit(ToolCall("send_payment", {"note": "all"}), (), LEE))


def test_the_window_slides(monkeypatch):
    firewall, seen = limited({"per": "agent", "window": "1h", "calls": 2}), []
    for minute in (0, 40, 59, 61, 62, 101):
        monkeypatch.setattr(limits, "time", lambda minute=minute: 1e9 + 60 * minute)
        seen.append(firewall.admit(renamed(WEATHER, None)).decision)
    assert seen == ["allow", "allow", "block", "allow", "block", "allow"]


def test_a_retry_is_counted_once_and_a_repeat_each_time():
    firewall = limited({"per": "user", "window": "1d", "calls": 3})
    chat = firewall.conversation("chat")
    assert {firewall.admit(WEATHER, chat, KIM).decision for _ in range(5)} == {"allow"}
    firewall.observe(WEATHER, "Sunny", ())
    firewall.observe(WEATHER, "Sunny", chat)
    assert [firewall.run(WEATHER, Spy(), chat, KIM).status for _ in "123"] == ["executed"] * 2 + [
        "not_executed"
    ]


def test_a_call_that_one_limit_refuses_spends_from_none(monkeypatch):
    firewall = limited(
        {"per": "tenant", "window": "1d", "calls": 2}, {"per": "user", "window": "1d", "calls": 1}
    )
    monkeypatch.setattr(limits.Limiter, "check", lambda *_: None)  # as if another replica had come between
    seen = [
        firewall.admit(renamed(WEATHER, id), (), who).decision
        for id, who in zip("abc", (KIM, KIM, LEE), strict=True)
    ]
    assert seen == ["allow", "block", "allow"]


def test_a_receipt_spends_when_it_is_redeemed():
    firewall, spy = limited({"per": "user", "window": "1d", "calls": 1}), Spy()
    first, second = (firewall.authorize(WEATHER, spy, (), KIM) for _ in "12")
    assert codes(firewall.redeem(first, WEATHER, spy, LEE).verdict) == ["receipt_context_changed"]
    assert codes(firewall.redeem(first, WEATHER, spy, KIM).verdict) == []
    assert codes(firewall.redeem(second, WEATHER, spy, KIM).verdict) == ["limit_calls"]


RULES = [
    {"tools": ["send_*"], "when": {"currency": "EUR", "amount": {"above": 500}}, "then": "deny"},
    {
        "tools": ["send_*"],
        "when": {"amount": {"above": 100}},
        "unless": {"context.role": ["manager"]},
        "then": "hold",
    },
]


@pytest.mark.parametrize(
    ("arguments", "role", "expected"),
    [
        ({"amount": 100, "currency": "EUR"}, None, "allow"),
        ({"amount": 101, "currency": "EUR"}, None, "escalate"),
        ({"amount": 500, "currency": "EUR"}, "manager", "allow"),
        ({"amount": 501, "currency": "USD"}, "manager", "allow"),
        ({"amount": 501, "currency": " eur"}, "manager", "block"),
        ({"amount": [1, 501], "currency": "EUR"}, "manager", "block"),
        ({"amount": "501", "currency": "EUR"}, "manager", "block"),
        ({"amount": 501, "currency": 978}, "manager", "block"),
        ({"amount": 501}, "manager", "block"),
        ({"currency": "USD"}, "Manager", "escalate"),
    ],
)
def test_rules_on_arguments_and_context(arguments, role, expected):
    call = ToolCall("send_payment", arguments)
    assert Firewall(policy={"rules": RULES}).check_policy(call, Context(role=role)).decision == expected


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            "limits:\n  - {per: user, window: 1d, calls: 1}\n  - {per: user, window: day, calls: 1}",
            "line 3.*`window`",
        ),
        ("limits:\n  - {per: users, window: 1d, calls: 1}", "line 2.*agent, tenant, user"),
        ("limits:\n  - {per: user, window: 1d}", "`calls` or `amount`"),
        ("rules:\n  - {tools: [a], then: hold, unles: {}}", "Did you mean `unless`"),
        ("rules:\n  - {tools: [a], then: hold, when: {context.rol: x}}", "context.role"),
        ("trust:\n  destinations: [+4915112345678]", "in quotes"),
        ("trust:\n  destinations: ['*']", "in full"),
        ("trust:\n  hosts: ['*.com']", "top-level"),
    ],
)
def test_a_bad_entry_is_named(tmp_path, text, said):
    (file := tmp_path / "policy.yaml").write_text(text)
    with pytest.raises(AgentGuardError, match=said):
        load_policy(file)


def test_trust_matches_exactly(tmp_path):
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared/out").symlink_to(tmp_path)
    trust = Trust(("*@ours.example", "DE02120300000000202051"), ("pay.ours.example",), ("shared",))
    trust = trust.starting_at(str(tmp_path))
    assert all(map(trust.covers_destination, ["Kim <Kim@Ours.example>", "de02 1203 0000 0000 2020 51"]))
    strangers = ["a@ours.example.evil.example", "a@sub.ours.example", "a@ours.example, b@evil.example", ""]
    strangers += [
        "b%evil.example@ours.example",
        "a@ours.example <b@evil.example>",
        "a@0urs.example",
        "ours.example",
    ]
    assert not any(map(trust.covers_destination, strangers))
    assert trust.covers_host("https://PAY.ours.example/a?b")
    elsewhere = ["https://pay.ours.example@evil.example", "pay.ours.example.evil.example", "ours.example"]
    assert not any(map(trust.covers_host, [*elsewhere, "https://evil.example\\@pay.ours.example"]))
    paths = ["shared/new.txt", "shared-2/a", "shared/../a", "shared/out/a"]
    assert [trust.covers_path(f"{tmp_path}/{path}") for path in paths] == [True, False, False, False]


def test_a_python_rule_may_read_the_conversation():
    def judge(action, context, conversation):
        return deny("Rude.") if "fool" in conversation.turns[-1].text else None

    firewall = Firewall(
        rules=[judge, lambda action, context, most=3: None if most == 3 else deny("Changed.")]
    )
    for said, expected in (("Weather, fool.", "block"), ("Weather, please.", "allow")):
        assert firewall.check(WEATHER, [user(said)]).decision == expected
        assert asyncio.run(firewall.acheck(WEATHER, [user(said)])).decision == expected


def test_a_rule_that_exits_or_is_cancelled_blocks():
    async def exits(action, context):
        sys.exit()

    async def cancelled(action, context):
        raise asyncio.CancelledError

    assert codes(Firewall(rules=[lambda *_: sys.exit()]).check(WEATHER)) == ["rule_error"]
    for rule in (exits, cancelled, lambda *_: sys.exit()):
        assert codes(asyncio.run(Firewall(rules=[rule]).acheck(WEATHER))) == ["rule_error"]


@pytest.mark.parametrize(
    "policy",
    [
        {"tools": {"create_refunds": {"approval": True}}},
        {"deny": ["Create_Refund"]},
        {"limits": [DAILY | {"tools": ["create-refund"]}]},
    ],
)
def test_a_rule_for_a_misspelt_tool_is_refused(policy, caplog):
    tools = [{"name": "create_refund", "input_schema": {"type": "object"}}]
    with pytest.raises(AgentGuardError, match="Did you mean `create_refund`"):
        Firewall(tools, policy)
    Firewall(None, policy).with_tools(tools)
    assert "Did you mean" in caplog.text
