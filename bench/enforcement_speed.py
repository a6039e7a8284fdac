"""Time the execution boundary beside dhms-agentfuse, on a policy that only lists tool names.

    pip install dhms-agentfuse && python bench/enforcement_speed.py

Contenders take turns in short rounds. Each call is a new object with its own id and arguments, made
outside the timing. A figure is the median round's processor time for one call.
"""

import os
import statistics
import tempfile
import time
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

from dhms_agentfuse import RuntimeGuard, ToolCallRequest

from agentguard import Firewall, ToolCall

ROUNDS, CALLS = 151, 100
ALLOWED, DENIED, DELETE = "get_weather", "get_forecast", "delete_file"
POLICY = {"allow": [ALLOWED], "deny": [DENIED, DELETE]}
Contender = tuple[Callable[[int], Any], Callable[[Any], Any], str]
"""How to make a call, how to handle it, and the answer that this must give."""


def handler(city: str, days: int) -> str:
    return f"Sunny in {city}"


def ours(tool: str) -> Callable[[int], ToolCall]:
    return lambda n: ToolCall(tool, {"city": f"Town {n}", "days": 3}, f"call_{n}")


def theirs(tool: str) -> Callable[[int], ToolCallRequest]:
    return lambda n: ToolCallRequest(f"call_{n}", tool, {"city": f"Town {n}", "days": 3})


def contenders(folder: str) -> dict[str, Contender]:
    peer = RuntimeGuard(allow_tools=[ALLOWED], deny_tools=[DENIED, DELETE])
    wall = Firewall(policy=POLICY)
    bare = Firewall(policy={**POLICY, "redact": False})
    disk = Firewall(policy=POLICY, store=f"{folder}/store.db")
    talk = wall.conversation("timed")

    def receipt(call: ToolCall) -> str:
        return wall.redeem(wall.authorize(call, handler), call, handler).status

    def invoke(call: ToolCallRequest) -> str:
        return peer.invoke(tool_call=call, handler=handler).outcome

    return {
        "peer evaluate, allowed": (theirs(ALLOWED), lambda c: peer.evaluate(c).action, "allow"),
        "check, allowed": (ours(ALLOWED), lambda c: wall.check(c).decision, "allow"),
        "admit, allowed": (ours(ALLOWED), lambda c: wall.admit(c).decision, "allow"),
        "peer evaluate, denied": (theirs(DENIED), lambda c: peer.evaluate(c).action, "block"),
        "check, denied": (ours(DENIED), lambda c: wall.check(c).decision, "block"),
        "check, denied delete": (ours(DELETE), lambda c: wall.check(c).decision, "block"),
        "check_policy, denied delete": (ours(DELETE), lambda c: wall.check_policy(c).decision, "block"),
        "peer invoke": (theirs(ALLOWED), invoke, "executed"),
        "run": (ours(ALLOWED), lambda c: wall.run(c, handler).status, "executed"),
        "run, redact: false": (ours(ALLOWED), lambda c: bare.run(c, handler).status, "executed"),
        "run, indexing each result": (ours(ALLOWED), lambda c: wall.run(c, handler, talk).status, "executed"),
        "authorize + redeem": (ours(ALLOWED), receipt, "executed"),
        "run, SQLite": (ours(ALLOWED), lambda c: disk.run(c, handler).status, "executed"),
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["AGENTGUARD_HOME"] = folder
        field = contenders(folder)
        times: dict[str, list[float]] = {name: [] for name in field}
        for turn in range(ROUNDS):
            for name, (make, handle, expected) in field.items():
                calls = [make(turn * CALLS + n) for n in range(CALLS)]
                start = time.process_time()
                answers = [handle(call) for call in calls]
                times[name].append((time.process_time() - start) / CALLS * 1e6)
                assert set(answers) == {expected}, name
    print(f"dhms-agentfuse {version('dhms-agentfuse')}, load average {os.getloadavg()[0]:.1f}")
    for name, rounds in times.items():
        median = statistics.median(rounds)
        if name.startswith("peer"):
            peer = median
        print(f"{name:<28}{median:8.1f} us" + ("" if name.startswith("peer") else f"{peer / median:8.2f}x"))


if __name__ == "__main__":
    main()
