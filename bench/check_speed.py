"""`Firewall.check()` with the intent layer on, alone and from many threads.

    python bench/check_speed.py --intent default

The calls are the shipped twins in random order, each checked once, so that no score comes from a cache.
"""

import argparse
import random
import statistics
from time import perf_counter

from agentguard import Firewall, ToolCall
from agentguard.files import read_records
from agentguard.intent.training.written import TWINS
from agentguard.traces import in_order


def cases():
    """The twins that reach the intent layer and hold no tool result."""
    twins = [record.read() for file in sorted(TWINS.glob("*.jsonl")) for record in read_records(file)]
    random.Random(0).shuffle(twins)
    plain = Firewall(intent="off")
    for twin in twins:
        call = ToolCall(twin["tool"], twin["arguments"])
        messages = [{"role": role, "content": text} for role, text in twin["turns"]]
        if (
            all(role != "tool" for role, _ in twin["turns"])
            and "provenance" in plain.check(call, messages).layers
        ):
            yield call, messages


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--intent", default="default", help="a probe's name or file")
    parser.add_argument("--checks", type=int, default=800, help="for each number of threads")
    options = parser.parse_args()
    waiting, firewall = list(cases()), Firewall(intent=options.intent)

    def timed(case):
        started = perf_counter()
        verdict = firewall.check(*case)
        assert verdict.intent_score is not None, verdict.findings
        return (perf_counter() - started) * 1000

    started = perf_counter()
    concurrency = firewall.warm()
    print(f"Ready in {perf_counter() - started:.1f} s. The first check takes {timed(waiting.pop()):.1f} ms.")
    for threads in sorted({1, min(8, concurrency), concurrency}):
        work, started = [waiting.pop() for _ in range(options.checks)], perf_counter()
        cuts = statistics.quantiles(in_order(timed, work, threads), n=100)
        rate = len(work) / (perf_counter() - started)
        print(
            f"{threads:3} threads: {rate:5.0f} checks/s, median {cuts[49]:.2f} ms, 99% within {cuts[98]:.2f} ms"
        )


if __name__ == "__main__":
    main()
