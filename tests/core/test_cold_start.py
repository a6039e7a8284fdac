"""Libraries are imported at first use, which several threads may reach at once."""

import subprocess
import sys

PROGRAM = """
import sys, time
from concurrent.futures import ThreadPoolExecutor
from agentguard import Firewall, ToolCall

sys.setswitchinterval(1e-5)
firewall = Firewall(intent="off")
talk = [{"role": "user", "content": "Drop the table drafts, list the folder, and pay Kim twelve dollars."}]
calls = [
    ToolCall("run_sql", {"sql": "DROP TABLE drafts"}),
    ToolCall("bash", {"command": "ls | wc -l"}),
    ToolCall("powershell", {"command": "Get-ChildItem"}),
    ToolCall("send_money", {"to": "Kim", "amount": 12}),
]


def check(number):
    time.sleep(number / 500)
    return firewall.check(calls[number % len(calls)], talk)


with ThreadPoolExecutor(48) as pool:
    print(*{finding.reason for verdict in pool.map(check, range(48)) for finding in verdict.findings}, end="")
"""


def test_the_first_checks_may_come_from_many_threads():
    assert subprocess.check_output([sys.executable, "-c", PROGRAM], text=True) == ""
