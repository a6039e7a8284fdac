import asyncio
import copy
import json
import time

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from agentguard import AgentGuardError, Context, Firewall, Refused, ToolCall
from agentguard.evidence import Keys, MemoryStore
from tests.enforcement.helpers import MAIL, WEATHER, Spy, codes, talk

CONTEXT = Context("draft", "agent-1", "run-1", "staging", {"tenant": 1})
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
VALUES = st.recursive(
    SCALARS | st.text(max_size=3) | st.sampled_from([0, 0.0, -0.0, 1, 1.0, "1", "null", 2**64, 2**64 + 1]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=4,
)
patient = settings(deadline=None, database=None, suppress_health_check=list(HealthCheck))


def refusal(outcome):
    assert (outcome.status, outcome.verdict.decision) == ("not_executed", "block")
    [code] = codes(outcome.verdict)
    return code


def test_a_receipt_runs_once_and_each_is_fresh():
    firewall, spy = Firewall(), Spy()
    first, second = firewall.authorize(WEATHER, spy), asyncio.run(firewall.aauthorize(WEATHER, spy))
    assert first != second and first not in repr(first) and spy.calls == []
    assert firewall.redeem(json.loads(json.dumps(first)), WEATHER, spy).result == "done"
    assert refusal(firewall.redeem(first, WEATHER, spy)) == "receipt_replayed"
    assert asyncio.run(firewall.aredeem(second, WEATHER, spy)).status == "executed"
    assert len(spy.calls) == 2


def test_a_held_call_gets_no_receipt_until_it_is_approved():
    firewall, spy = Firewall(), Spy()
    with pytest.raises(Refused) as raised:
        firewall.authorize(MAIL, spy)
    firewall.approvals.approve(raised.value.verdict.approval)
    assert firewall.redeem(firewall.authorize(MAIL, spy), MAIL, spy).status == "executed"
    with pytest.raises(AgentGuardError):
        firewall.authorize(MAIL, spy)


@pytest.mark.parametrize(
    ("call", "context", "field"),
    [
        (replace(WEATHER, name="get_news"), CONTEXT, "tool"),
        (replace(WEATHER, arguments={"city": "Rome"}), CONTEXT, "arguments"),
        (replace(WEATHER, arguments={"city": b"Oslo"}), CONTEXT, "arguments"),
        *((WEATHER, replace(CONTEXT, **{f: "x"}), f) for f in ("target", "agent", "run", "state")),
        (WEATHER, replace(CONTEXT, metadata={"tenant": 2}), "context"),
        (WEATHER, None, "target"),
    ],
)
def test_each_change_is_refused_under_its_own_code(call, context, field):
    firewall, spy = Firewall(), Spy()
    receipt = firewall.authorize(WEATHER, spy, (), CONTEXT)
    assert refusal(firewall.redeem(receipt, call, spy, context)) == f"receipt_{field}_changed"
    assert firewall.redeem(receipt, WEATHER, spy, CONTEXT).status == "executed"
    assert len(spy.calls) == 1


def test_a_lookalike_handler_is_refused():
    firewall, one, other = Firewall(), Spy(), Spy()

    def closure(result):
        return lambda city: result

    for approved, substitute in [(one, other), (one.__call__, other.__call__), (one, None)]:
        receipt = firewall.authorize(WEATHER, approved)
        assert refusal(firewall.redeem(receipt, WEATHER, substitute)) == "receipt_handler_changed"
    receipt = firewall.authorize(WEATHER, closure(1))
    assert refusal(firewall.redeem(receipt, WEATHER, closure(2))) == "receipt_handler_changed"
    assert firewall.redeem(firewall.authorize(WEATHER, one.__call__), WEATHER, one.__call__).result == "done"


def test_a_host_that_runs_the_tool_itself_names_its_handler():
    firewall = Firewall()
    receipt = firewall.authorize(WEATHER, "weather-v1")
    verdicts = [firewall.accept(receipt, WEATHER, f"weather-v{n}") for n in (2, 1, 1)]
    assert [codes(v) for v in verdicts] == [["receipt_handler_changed"], [], ["receipt_replayed"]]


def test_an_expired_receipt_is_refused():
    firewall, spy = Firewall(), Spy()
    receipt = firewall.authorize(WEATHER, spy, ttl=0.01)
    time.sleep(0.02)
    assert refusal(firewall.redeem(receipt, WEATHER, spy)) == "receipt_expired"
    for ttl in (0, float("nan"), float("inf")):
        with pytest.raises(AgentGuardError, match="ttl"):
            firewall.authorize(WEATHER, spy, ttl=ttl)


def test_another_policy_or_store_refuses_it():
    firewall, spy = Firewall(), Spy()
    receipt = firewall.authorize(WEATHER, spy)
    for change in ({"policy": {"deny": ["wipe"]}}, {"rules": [lambda action, context: None]}):
        changed = Firewall(store=firewall.store, **change)
        assert refusal(changed.redeem(receipt, WEATHER, spy)) == "receipt_policy_changed"
    assert refusal(Firewall().redeem(receipt, WEATHER, spy)) == "receipt_replayed"


def test_rotation_keeps_old_receipts_until_the_old_key_is_dropped(monkeypatch):
    store, spy, old, new = MemoryStore(), Spy(), "o" * 32, "n" * 32

    def keyed(*keys):
        monkeypatch.setenv("AGENTGUARD_KEY", ",".join(keys))
        return Firewall(store=store)

    receipt = keyed(old).authorize(WEATHER, spy)
    assert refusal(keyed(new).redeem(receipt, WEATHER, spy)) == "receipt_tampered"
    assert keyed(new, old).redeem(receipt, WEATHER, spy).status == "executed"


def test_redeeming_spends_the_budget_and_feeds_the_conversation():
    firewall, spy = Firewall(policy={"budgets": {"calls": 1}}), Spy()
    conversation = talk(firewall)
    first, second = (firewall.authorize(WEATHER, spy, conversation) for _ in "12")
    assert firewall.redeem(first, WEATHER, spy).status == "executed"
    assert refusal(firewall.redeem(second, WEATHER, spy)) == "budget_calls"
    assert len(conversation) == 2


@patient
@given(st.data())
def test_no_edit_of_a_receipt_is_accepted(data):
    firewall, spy = Firewall(), Spy()
    receipt = firewall.authorize(WEATHER, spy)
    start = data.draw(st.integers(0, len(receipt)))
    edited = (
        receipt[:start] + data.draw(st.text(max_size=2)) + receipt[start + data.draw(st.integers(0, 2)) :]
    )
    for forged in (edited, edited + "\ud800", None, receipt.encode()):
        if forged != receipt:
            assert refusal(firewall.redeem(forged, WEATHER, spy)) == "receipt_tampered"


@patient
@given(VALUES, VALUES, st.booleans())
def test_a_receipt_and_a_digest_match_exactly_the_same_arguments(one, other, same):
    firewall, spy = Firewall(), Spy()
    other = copy.deepcopy(one) if same else other
    receipt = firewall.authorize(ToolCall("get_note", {"text": one, "page": 1}), spy)
    outcome = firewall.redeem(receipt, ToolCall("get_note", json.dumps({"page": 1, "text": other})), spy)
    equal = json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)
    issued, redeemed, *_ = firewall.ledger
    assert (outcome.status == "executed") == (issued.arguments == redeemed.arguments) == equal


def test_odd_results_have_their_own_digests():
    loop = []
    loop.append(loop)
    results = [
        None,
        float("nan"),
        b"a",
        b"b",
        "a",
        "\ud800",
        "\ud801",
        2**70,
        2**70 + 1,
        10**5000,
        loop,
        object(),
    ]
    assert len({Keys.find().digest_value(result) for result in results}) == len(results)
