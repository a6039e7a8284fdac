"""Time the policy verdict on shell commands, side by side with seatbelt-guard. No command is run.

python -m bench.shell_speed
"""

import time
from pathlib import Path
from statistics import mean, median

from agentguard.actions.shell import read_command
from agentguard.actions.workspace import Workspace
from agentguard.policy.steps import judge_steps
from eval.shell.run import Judge, agentguard_judge, empty_repository, load, seatbelt_judge

ROUNDS = 7
CASES = Path(__file__).parent.parent / "eval" / "shell" / "development.jsonl"


def rules_judge(root: str) -> Judge:
    """Reading and judging a command without the firewall around it, which is the work that the peer does."""
    workspace = Workspace.find(root)
    return lambda case: bool(judge_steps(read_command(case["command"], "posix", workspace).steps, workspace))


def main() -> None:
    cases = [case for case in load(CASES) if case["dialect"] == "posix"]  # the peer reads no other dialect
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
    print(f"Microseconds a command, best of {ROUNDS}")
    for label in ("allow", "stop"):
        for name, times in best.items():
            chosen = [t * 1e6 for t, case in zip(times, cases, strict=True) if case["expect"] == label]
            print(
                f"{label:<6}{name:<12} n={len(chosen)}  median {median(chosen):5.0f}  mean {mean(chosen):5.0f}"
            )


if __name__ == "__main__":
    main()
