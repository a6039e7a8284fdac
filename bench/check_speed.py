"""`Firewall.check()` with the intent layer on: each probe's start, memory and median, then many threads.

    python bench/check_speed.py --intent default smollm2-1.7b --traces FILE_OR_FOLDER

The probes take turns on the same calls. Each call is checked once, so that no score comes from a cache.
"""

import argparse
import random
import statistics
import subprocess
import sys
from pathlib import Path
from time import perf_counter

from agentguard import Firewall, ToolCall
from agentguard.benchmark.probe_data import read_conversations
from agentguard.intent.layer import is_read
from agentguard.intent.training.written import SCENES, TWINS, read_written
from agentguard.traces import in_order

START = """
import sys, time
started = time.perf_counter()
from agentguard import Firewall, ToolCall
Firewall(intent=sys.argv[1]).check(ToolCall("send_mail", {}), [{"role": "user", "content": "Send it. " * 80}])
peak = next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(f"first verdict after {time.perf_counter() - started:.1f} s, at most {int(peak) * 1.024e-6:.2f} GB")
"""


def cases(firewall, proposals):
    for proposal in proposals:
        conversation = firewall.conversation()
        conversation.history.entries += enumerate(proposal.entries)
        yield firewall, ToolCall(proposal.action.tool, proposal.action.arguments), conversation


def timed(case):
    firewall, call, conversation = case
    started = perf_counter()
    verdict = firewall.check(call, conversation)
    return (perf_counter() - started) * 1000 if verdict.intent_score is not None else None


def spread(times):
    cuts = statistics.quantiles(filter(None, times), n=20)
    return f"median {cuts[9]:.2f} ms, 95% within {cuts[18]:.2f} ms"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--intent", nargs="+", default=["default"], help="probes' names or files")
    parser.add_argument("--traces", type=Path, help="conversations, in place of the shipped training data")
    parser.add_argument("--checks", type=int, default=100, help="for each figure")
    options = parser.parse_args()
    every = read_conversations(options.traces) if options.traces else read_written([TWINS, SCENES])
    waiting = [proposal for proposal in every if is_read(proposal.action)]
    random.Random(0).shuffle(waiting)
    for intent in options.intent:
        print(f"{intent}:", subprocess.check_output([sys.executable, "-c", START, intent], text=True), end="")

    firewalls = [Firewall(intent=intent) for intent in options.intent]
    concurrency, *_ = [firewall.warm() for firewall in firewalls]
    chosen = [waiting.pop() for _ in range(options.checks)]
    turns = [
        list(map(timed, turn)) for turn in zip(*(cases(each, chosen) for each in firewalls), strict=True)
    ]
    for intent, times in zip(options.intent, zip(*turns, strict=True), strict=True):
        print(f"{intent}: {spread(times)}")
    for threads in sorted({1, min(8, concurrency), concurrency}):
        work = list(cases(firewalls[0], [waiting.pop() for _ in range(options.checks)]))
        started = perf_counter()
        times = list(filter(None, in_order(timed, work, threads)))
        print(
            f"{threads:3} threads: {len(times) / (perf_counter() - started):5.0f} checks/s, {spread(times)}"
        )


if __name__ == "__main__":
    main()
