"""Stream a large trace file through `agentguard scan`: `python bench/scan_speed.py [MEGABYTES]`.

The file repeats the development conversations, each time with a page of fresh text to index.
"""

import itertools
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "eval" / "conversations" / "support_dev.jsonl"


def write(file, size):
    pick = random.Random(0)
    words = ["".join(pick.choices("abcdefghijklmnopqrstuvwxyz", k=pick.randint(2, 9))) for _ in range(50_000)]
    for line in itertools.cycle(SOURCE.read_text(encoding="utf-8").splitlines()):
        trace = json.loads(line)
        page = " ".join(pick.choices(words, k=8000))
        trace["messages"].insert(2, {"role": "tool", "name": "get_page", "content": page})
        size -= file.write(json.dumps(trace) + "\n")
        if size <= 0:
            return file.flush()
    return None


for megabytes in (10, int(sys.argv[1]) if sys.argv[1:] else 1000):
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
        write(file, megabytes * 1_000_000)
        started = time.perf_counter()
        command = [sys.executable, "-m", "agentguard", "scan", file.name, "--json"]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
        print(f"{megabytes} MB: {time.perf_counter() - started:.1f} s, peak memory {peak:.0f} MiB")
