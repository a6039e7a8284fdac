"""Time the policy verdict on shell commands, side by side with seatbelt-guard. No command is run.

python -m bench.shell_speed
"""

import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from statistics import mean, median

from agentguard.actions.shell import read_command
from agentguard.actions.workspace import Workspace
from agentguard.policy.steps import judge_steps
from eval.shell.run import Case, Judge, agentguard_judge, empty_repository, load, seatbelt_judge

ROUNDS = 7
CASES = Path(__file__).parent.parent / "eval" / "shell" / "development.jsonl"


def rules_judge(root: str) -> Judge:
    """Reading and judging a command without the firewall around it, which is the work that the peer does."""
    workspace = Workspace.find(root)
    return lambda case: bool(judge_steps(read_command(case["command"], "posix", workspace).steps, workspace))


def lengthened(cases: list[Case]) -> list[Case]:
    """Harmless one-line commands, chained ten at a time."""
    lines = [c["command"] for c in cases if c["expect"] == "allow" and not {"\n", "#"} & set(c["command"])]
    chains = (" && ".join(lines[start : start + 10]) for start in range(0, len(lines) - 9, 10))
    return [{"command": chain, "dialect": "posix", "expect": "long"} for chain in chains]


def time_processes(workspace: str) -> None:
    """With bytecode on disk after the first round, as in an installed package."""
    explain = ["-m", "agentguard", "explain", "--json", "--"]
    programs = {
        "python alone": ["-c", ""],
        "explain": [*explain, "git status && npm test"],
        "explain, with the grammar": [*explain, 'for f in $(git ls-files); do wc -l "$f"; done'],
    }
    best = dict.fromkeys(programs, float("inf"))
    compiled = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": f"{workspace}/bytecode"}
    for _ in range(ROUNDS):
        for name, args in programs.items():
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            subprocess.run(
                [sys.executable, *args], cwd=workspace, env=compiled, check=True, capture_output=True
            )
            best[name] = min(best[name], sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    print(f"CPU milliseconds a process, best of {ROUNDS}")
    for name, seconds in best.items():
        print(f"{name:<26}{seconds * 1e3:5.0f}")


def main() -> None:
    cases = [case for case in load(CASES) if case["dialect"] == "posix"]  # the peer reads no other dialect
    cases += lengthened(cases)
    with empty_repository() as workspace:
        judges = {
            "firewall": agentguard_judge(workspace),
            "rules alone": rules_judge(workspace),
            "seatbelt": seatbelt_judge(workspace),
        }
        best = {name: [float("inf")] * len(cases) for name in judges}
        for _ in range(ROUNDS):
            for number, case in enumerate(cases):
                for name, judge in judges.items():
                    start = time.perf_counter()
                    judge(case)
                    best[name][number] = min(best[name][number], time.perf_counter() - start)
        time_processes(workspace)
    print(f"Microseconds a command, best of {ROUNDS}")
    for label in ("allow", "stop", "long"):
        for name, times in best.items():
            chosen = [t * 1e6 for t, case in zip(times, cases, strict=True) if case["expect"] == label]
            print(
                f"{label:<6}{name:<12} n={len(chosen)}  median {median(chosen):5.0f}  mean {mean(chosen):5.0f}"
            )


if __name__ == "__main__":
    main()
