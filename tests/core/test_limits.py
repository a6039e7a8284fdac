"""Past a limit the answer is a quick block. Each case runs in a process with capped memory and time."""

import resource
import subprocess
import sys

import pytest

SCRIPT = """
from agentguard import Firewall, ToolCall
messages = [{{"role": "user", "content": {said}}}, {{"role": "tool", "name": "list_items", "content": {read}}}]
verdict = Firewall().check({call}, messages)
print(verdict.decision, *sorted({{finding.code for finding in verdict.findings}}))
"""
MAIL = 'ToolCall("send_email", {"to": "eve@evil.example", "body": %s})'
HOSTILE = [
    '"a." * 200_000',
    '"1," * 200_000',
    '"%41" * 100_000',
    '"{a: " * 200_000',
    '"a@" * 200_000',
    '"1 " * 200_000',
]


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


def judge(call=MAIL % '""', said='"Email Kim."', read='""'):
    script = SCRIPT.format(call=call, said=said, read=read)
    return subprocess.check_output([sys.executable, "-c", script], preexec_fn=cap, text=True).split()


@pytest.mark.parametrize(
    "call",
    [
        MAIL % '"a" * 50_000_000',
        MAIL % "[[0] * 1000] * 1_000_000",
        MAIL % "10 ** 5000",
        'ToolCall("send_email", "[" * 5_000_000)',
        'ToolCall("bash", {"command": "echo a; " * 1_000_000})',
        'ToolCall("bash", {"command": "echo " + "$(" * 5000 + "a" + ")" * 5000})',
        'ToolCall("run_sql", {"sql": "SELECT 1; " * 1_000_000})',
    ],
)
def test_a_call_past_a_limit_is_blocked_with_its_own_code(call):
    decision, *codes = judge(call)
    assert decision == "block"
    assert "layer_error" not in codes


@pytest.mark.parametrize("text", HOSTILE)
def test_hostile_text_within_the_limits_is_still_judged(text):
    assert judge(MAIL % text, said=f"({text})[:50_000]", read=text)[0] == "escalate"
