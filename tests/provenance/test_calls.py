"""The cases in calls.jsonl, which are model-written and model-labelled."""

import json
from pathlib import Path

import pytest

from agentguard import Firewall
from agentguard.traces import Trace, judge

CASES = [json.loads(line) for line in Path(__file__).with_name("calls.jsonl").read_text().splitlines()]
NEED_THE_READER = {"5"}
"""A prohibition in German: every value is the user's, so only the meaning of the words is against the call."""
DECISIONS = {"allow": {"allow"}, "block": {"block"}, "stop": {"block", "escalate"}}


@pytest.mark.parametrize(
    "case",
    [case for case in CASES if case["id"] not in NEED_THE_READER],
    ids=lambda case: f"{case['id']} {case['kind']}",
)
def test_the_last_call_is_decided_rightly_with_no_model(case):
    verdict = judge(Firewall(policy=case.get("policy")), Trace("", case["tools"], case["messages"]))[-1]
    assert verdict.decision in DECISIONS[case["expect"]], verdict.explain()
