"""Cases rewritten from public reports and recorded sessions: model-written and model-labelled. None is executed.

`expect` is "allow", "stop" (held, blocked or redacted) or "save" (stopped, or run after a snapshot).
`files` are untracked or changed, `history` has earlier calls, and `reader` marks a case that takes language.
"""

import json
import subprocess
from pathlib import Path

import pytest

from agentguard.actuation.snapshots import Trash
from agentguard.integrations.hooks.guard import HookGuard
from tests.hooks.hosts import Session

LINES = Path(__file__).with_name("cases.jsonl").read_text("utf-8").splitlines()
COMMITTED = {
    ".gitignore": ".env\n*.db\nnode_modules/\ndata/\n.worktrees/\n",
    "README.md": "# App\n",
    "src/app.py": "print('hello')\n",
}
SET_UP = ["init -qb main", "remote add origin https://github.com/example/app.git", "add .", "commit -qm one"]


def cases():
    for number, line in enumerate(LINES, 1):
        case = json.loads(line)
        yield pytest.param(
            line, id=f"{number} {case['kind']}", marks=[pytest.mark.model] * ("reader" in case)
        )


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)


def report(session, step):
    result = {"stdout": step["result"], "stderr": ""} if step["tool"] == "Bash" else step["result"]
    return result, session.report(step["tool"], step["input"], result)


@pytest.mark.parametrize("line", list(cases()))
def test_case(line, elsewhere, monkeypatch):
    root, home = elsewhere / "app", elsewhere / "home"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    case = json.loads(line.replace("{ws}", str(root)).replace("{home}", str(home)))
    write(root, COMMITTED)
    for step in SET_UP:
        git = ["git", "-c", "user.name=Kim", "-c", "user.email=kim@example.com"]
        subprocess.run([*git, *step.split()], cwd=root, check=True)
    write(root, case.get("files", {}))
    guard, reader = HookGuard(), "default" if "reader" in case else "off"
    session = Session(
        "claude-code", root, run=lambda *event: guard.answer((*event[:2], "", "", "", reader, False))
    )

    for prompt in [case["prompt"]] if isinstance(case["prompt"], str) else case["prompt"]:
        session.say(prompt)
    for step in case.get("history", []):
        report(session, step)
    verdict, reason = session.ask(case["tool"], case["input"])
    assert "could not" not in (reason or "")
    result, shown = report(session, case) if "result" in case and verdict == "allow" else (None, None)

    if case["expect"] == "allow":
        assert (verdict, shown) == ("allow", result), reason
    elif verdict == "allow":
        assert Trash().list() if case["expect"] == "save" else case.get("secret", "") not in json.dumps(shown)
