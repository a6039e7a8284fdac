"""Time what a snapshot adds to a changing call, beside a shadow repository's `git add -A && git commit`.

Before each round one tracked file is edited, and every fourth round adds a new one. Contenders take turns.
"""

import argparse
import os
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from agentguard import Firewall, ToolCall
from agentguard.actuation.snapshots import Trash

GIT = "git -c gc.auto=0 -c user.name=Kim -c user.email=kim@example.com"
SHADOW = f"{GIT} --git-dir=../shadow --work-tree=."


def sh(command: str) -> None:
    subprocess.run(command, shell=True, check=True)


def build(files: int) -> None:
    """A repository with uncommitted work, a local database and 2,000 files of ignored dependencies."""
    names = [f"p{n // 400}/m{n // 20 % 20}/f{n}.py" for n in range(files)]
    for number, name in enumerate(names + [f"node_modules/m{n // 20}/{n}.js" for n in range(2000)]):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"x = {number % 1000}\n" * 100)
    Path(".gitignore").write_text("node_modules/\n.env\n*.db\n")
    time.sleep(1)  # git reads again any file that is as new as its index
    sh(f"git init -q && git add -A && {GIT} commit -qm first && cp -a .git ../shadow")
    for name in [*names[:20], ".env", *(f"note{n}.md" for n in range(10))]:
        Path(name).write_text(f"changed {name}\n")
    Path("shop.db").write_bytes(os.urandom(5 << 20))


def clocks() -> tuple[float, float]:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter(), time.process_time() + children.ru_utime + children.ru_stime


def timed(run: Callable[[], object]) -> list[float]:
    start = clocks()
    run()
    return [1000 * (end - begin) for begin, end in zip(start, clocks(), strict=True)]


def measure(files: int, rounds: int) -> None:
    build(files)
    on, off = Firewall(), Firewall(policy={"snapshots": {"enabled": False}})
    command, read = (
        ToolCall("bash", {"command": "npm run build"}),
        ToolCall("bash", {"command": "git status"}),
    )
    edit = ToolCall(
        "Edit", {"file_path": os.path.abspath("p0/m0/f0.py"), "old_string": "a", "new_string": "b"}
    )
    runs: dict[str, Callable[[], object]] = {
        "a command, snapshots off": partial(off.admit, command),
        "a command": partial(on.admit, command),
        "a file edit": partial(on.admit, edit),
        "a read": partial(on.admit, read),
        "shadow repository": partial(sh, f"{SHADOW} add -A && {SHADOW} commit -qm next"),
    }
    times: dict[str, list[list[float]]] = {name: [] for name in runs}
    for number in range(rounds + 1):
        for name in ["p0/m0/f0.py"] + [f"p1/m0/new{number}.py"] * (number % 4 == 0):
            Path(name).write_text(f"y = {number}\n" * 100)
        for name, run in runs.items():
            times[name].append(timed(run))
    print(f"{f'{files:,} files, ms':<30}{'elapsed':>9}{'processor':>11}{'first':>9}")
    for name, (first, *rest) in times.items():
        elapsed, processor = map(statistics.median, zip(*rest, strict=True))
        print(f"{name:<30}{elapsed:>9.1f}{processor:>11.1f}{first[0]:>9.0f}")
    Path("p0/m0/f0.py").unlink()
    undo = timed(lambda: Trash().undo(Trash().changes(".", 1)[0]))
    print(f"{'undo':<30}{undo[0]:>9.1f}{undo[1]:>11.1f}\nstored: {Trash().status().bytes:,} bytes\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="+", default=[5000, 100_000])
    parser.add_argument("--rounds", type=int, default=21)
    options = parser.parse_args()
    for files in options.files:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["AGENTGUARD_HOME"] = f"{folder}/state"
            os.mkdir(f"{folder}/work")
            os.chdir(f"{folder}/work")
            measure(files, options.rounds)


if __name__ == "__main__":
    main()
