import subprocess
from pathlib import Path

import pytest

from agentguard.actions.shell import read_command
from agentguard.actions.workspace import Workspace
from agentguard.policy.steps import judge_steps


class Project:
    """A git repository beside a home folder. Commands are classified in it, and never run."""

    def __init__(self, top: Path):
        self.root, self.home, self.state = top / "w" / "app", top / "home", top / "state"
        for folder in (self.root, self.home, self.state):
            folder.mkdir(parents=True)
        self.git("init", "-q", "-b", "main")
        self.workspace = Workspace.find(str(self.root), (str(self.state), str(self.root / "rules.yaml")))

    def git(self, *args):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *identity, *args], cwd=self.root, check=True, capture_output=True)

    def write(self, *names, text="x\n"):
        for name in names:
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-qm", "x")

    def read(self, command, dialect="posix"):
        return read_command(command, dialect, self.workspace)

    def judge(self, command, dialect="posix", **rules):
        return judge_steps(self.read(command, dialect).steps, self.workspace, **rules)

    def codes(self, command, dialect="posix", **rules):
        return {finding.code for finding in self.judge(command, dialect, **rules)}

    def losses(self, command, dialect="posix"):
        """What a snapshot must keep, relative to the root. None where a snapshot would not lift the hold."""
        findings = self.judge(command, dialect)
        assert findings
        if not all(finding.losses for finding in findings):
            return None
        losses = (loss for finding in findings for loss in finding.losses)
        return {(str(Path(loss.path).relative_to(self.root)), loss.scope) for loss in losses}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path.resolve() / "home"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return Project(tmp_path.resolve())
