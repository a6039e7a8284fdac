"""Does a shipped probe decide alike in every precision? `python bench/intent_parity.py --dtype bfloat16 float32`

It scores development calls on real weights, and compares each later precision with the first.
"""

import argparse
import random
from pathlib import Path

import numpy as np

from agentguard.benchmark.probe_data import read_conversations
from agentguard.intent import load_intent, load_probe
from agentguard.intent.layer import is_read
from agentguard.intent.training.examples import viewed

CALLS = Path(__file__).parents[1] / "eval" / "conversations" / "overreach_dev.jsonl"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--intent", default="default")
    parser.add_argument(
        "--dtype", nargs="+", default=["bfloat16", "float32"], help="each is DTYPE or DTYPE@DEVICE"
    )
    parser.add_argument("--calls", type=int, default=80)
    options = parser.parse_args()
    calls = [call for call in read_conversations(CALLS) if is_read(call.action)]
    examples = viewed(random.Random(0).sample(calls, options.calls), load_probe(options.intent).viewer)
    views = [example.view for example in examples]
    scores = []
    for spec in options.dtype:
        dtype, _, device = spec.partition("@")
        layer = load_intent(options.intent, device=device or "cpu", dtype=dtype)
        scores.append(np.array(layer.scores(views)))
        held, gap = scores[-1] > layer.threshold, abs(scores[-1] - scores[0])
        changed = (held != (scores[0] > layer.threshold)).sum()
        print(
            f"{spec}: {held.sum()} of {len(views)} held, {changed} decisions changed, "
            f"scores differ by {np.median(gap):.3f} (median) and {gap.max():.3f} (most)",
            flush=True,
        )


if __name__ == "__main__":
    main()
