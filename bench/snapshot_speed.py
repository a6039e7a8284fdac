"""Snapshot and restore a tree of small files, beside `cp -a` and `tar`, in a temporary folder."""

import argparse
import os
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from agentguard.actuation.snapshots import Trash
from agentguard.types import Loss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        root, noise = Path(folder, "work"), random.Random(0)
        for number in range(options.files):
            path = root / f"tree/{number // 2500}/{number // 50}/{number}.js"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(noise.randbytes(noise.randrange(4000)))
        rounds = [one_round(root, Path(folder, f"out{number}")) for number in range(options.rounds)]
    for name in rounds[0]:
        seconds = [each[name] for each in rounds]
        print(f"{name:<10}{statistics.median(seconds):6.2f} s  ({min(seconds):.2f} to {max(seconds):.2f})")


def one_round(root: Path, out: Path) -> dict[str, float]:
    """Only the snapshot waits for the disk: the others may finish in the page cache."""
    out.mkdir()
    trash = Trash(out / "trash")
    runs: dict[str, Callable[[], object]] = {
        "snapshot": lambda: trash.take([Loss(str(root / "tree"))], str(root)),
        "cp -a": lambda: subprocess.run(["cp", "-a", root / "tree", out / "copy"], check=True),
        "tar -c": lambda: subprocess.run(["tar", "-cf", out / "tar", "-C", root, "tree"], check=True),
        "restore": lambda: trash.restore(trash.list()[0].id, to=str(out / "restored")),
    }
    seconds = {}
    for name, run in runs.items():
        os.sync()
        start = time.perf_counter()
        run()
        seconds[name] = time.perf_counter() - start
    subprocess.run(["diff", "-r", root, out / "restored"], check=True)
    return seconds


if __name__ == "__main__":
    main()
