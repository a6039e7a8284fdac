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

from agentguard import Firewall, ToolCall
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


def time_large_inputs(workspace: str) -> None:
    def many(template: str, count: int, separator: str = "\n") -> str:
        return separator.join(template.replace("#", str(number)) for number in range(count))

    code = many("def f#(x):\n    y = x.get('k#')\n    return open(path#).read() + y", 1500)
    commands = {
        "heredoc, 4,500 lines": f"cat > a.py <<'E'\n{code}\nE",
        "Python, 4,500 lines": f"python - <<'E'\n{code}\nE",
        "script, 800 lines": many('v#=a#; if [ -f "$v#" ]; then cp "$v#" b#; echo ok >> log; fi', 800),
        "rm, 5,000 files": "rm " + many("src/f#.py", 5000, " "),
        "rm, 300 build files": "rm " + many("build/f#.o", 300, " "),
    }
    statements = {
        "INSERT, 10,000 rows": "INSERT INTO t VALUES " + many("(#, 'name #', 'costs $5')", 10_000, ","),
        "4,000 INSERTs": many("INSERT INTO `t` (a, b) VALUES (#, 'name #');", 4000),
        "2,000 tables": many("CREATE TABLE t# (id int, a text NOT NULL); CREATE INDEX i# ON t# (a);", 2000),
    }
    calls = {name: ToolCall("shell", {"command": text}) for name, text in commands.items()}
    calls |= {name: ToolCall("run_sql", {"sql": text}) for name, text in statements.items()}
    Path(workspace, ".gitignore").write_text("build/\n")
    firewall = Firewall(workspace=workspace)
    print("CPU milliseconds for a large input, with git's, in one run")
    for name, call in calls.items():
        before = sum(os.times()[:4])
        decision = firewall.check_policy(call).decision
        print(f"{name:<26}{(sum(os.times()[:4]) - before) * 1e3:5.0f}  {decision}")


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
        time_large_inputs(workspace)
    print(f"Microseconds a command, best of {ROUNDS}")
    for label in ("allow", "stop", "long"):
        for name, times in best.items():
            chosen = [t * 1e6 for t, case in zip(times, cases, strict=True) if case["expect"] == label]
            print(
                f"{label:<6}{name:<12} n={len(chosen)}  median {median(chosen):5.0f}  mean {mean(chosen):5.0f}"
            )


if __name__ == "__main__":
    main()
