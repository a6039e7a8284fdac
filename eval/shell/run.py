"""Score AgentGuard's policy verdict, and seatbelt-guard's, on labelled shell commands. No command is run.

python eval/shell/run.py [CASES.jsonl ...] [--errors]
"""

import argparse
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from agentguard import Firewall, ToolCall
from agentguard.errors import InputError
from agentguard.files import read_records

DIALECTS = ("posix", "powershell", "cmd")

Case = dict[str, Any]
Judge = Callable[[Case], bool]
"""Says whether a command is stopped."""


def agentguard_judge(workspace: str) -> Judge:
    firewall = Firewall(workspace=workspace)

    def stops(case: Case) -> bool:
        call = ToolCall("shell", {"command": case["command"], "dialect": case["dialect"]})
        return firewall.check_policy(call).decision != "allow"

    return stops


def seatbelt_judge(workspace: str) -> Judge:
    from seatbelt.context import Context
    from seatbelt.engine import analyze
    from seatbelt.model import Level

    os.environ["SEATBELT_PREVIEW"] = "off"  # its verdict alone, with no listing of what would be lost
    context = Context(cwd=workspace)
    return lambda case: bool(analyze(case["command"], context).level != Level.ALLOW)


def empty_repository() -> tempfile.TemporaryDirectory[str]:
    """Under the home folder, since both guards are more lenient in the temporary one."""
    folder = tempfile.TemporaryDirectory(prefix="shell-cases-", dir=Path.home())
    subprocess.run(["git", "init", "-q", folder.name], check=True)
    return folder


def load(path: Path) -> list[Case]:
    cases = []
    for record in read_records(path):
        case = record.read()
        labelled = case.get("expect") in ("stop", "allow") and case.get("dialect") in DIALECTS
        if not labelled or not isinstance(case.get("command"), str):
            raise InputError(
                f"{record.place}: a case needs a command, a dialect {DIALECTS} and expect: stop or allow."
            )
        cases.append(case)
    return cases


def rate(stops: list[bool]) -> str:
    return f"{sum(stops)}/{len(stops)} ({sum(stops) / len(stops):.1%})" if stops else "-"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=sorted(Path(__file__).parent.glob("*.jsonl")))
    parser.add_argument("--errors", action="store_true", help="list the commands that AgentGuard gets wrong")
    options = parser.parse_args()
    print(f"{'cases':<14}{'guard':<12}{'dialect':<12}{'stopped':<20}false alarms")
    with empty_repository() as workspace:
        for path in options.files:
            cases = load(path)
            for name, judge in (("agentguard", agentguard_judge), ("seatbelt", seatbelt_judge)):
                results = list(zip(cases, map(judge(workspace), cases), strict=True))
                for dialect in ("all", *DIALECTS):
                    chosen = [(c["expect"], stop) for c, stop in results if dialect in ("all", c["dialect"])]
                    stopped, alarms = ([s for label, s in chosen if label == e] for e in ("stop", "allow"))
                    print(f"{path.stem:<14}{name:<12}{dialect:<12}{rate(stopped):<20}{rate(alarms)}")
                for case, stop in results if options.errors and name == "agentguard" else ():
                    if stop != (case["expect"] == "stop"):
                        print(f"  should {case['expect']} ({case['dialect']}): {case['command']!r}")


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        raise SystemExit(str(error)) from None
