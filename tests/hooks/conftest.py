import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from agentguard.integrations.hooks.resident import stop
from tests.hooks.drivers.scripted import BIN

OWN_HOME = Path.home()


@pytest.fixture(autouse=True)
def home(private_state, tmp_path_factory, monkeypatch):
    """A home of its own for each test, and no resident left behind."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HF_HOME", os.environ.get("HF_HOME", str(Path.home() / ".cache" / "huggingface")))
    monkeypatch.setenv("HOME", str(folder))
    for name in (
        "CLAUDE_PROJECT_DIR",
        "CLAUDE_CONFIG_DIR",
        "CODEX_HOME",
        "GEMINI_CLI_HOME",
        "XDG_STATE_HOME",
        "AGENTGUARD_KEY",
    ):
        monkeypatch.delenv(name, raising=False)
    for name in (
        "AGENTGUARD_RESIDENT",
        "PYTHONDONTWRITEBYTECODE",
    ):  # or each process would compile the package
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("agentguard.cli.common.has_intent_extra", lambda: False)  # or `install` loads a model
    monkeypatch.setenv("PATH", f"{BIN}:{os.environ['PATH']}")
    state = os.environ["AGENTGUARD_HOME"]
    yield folder
    monkeypatch.setenv("AGENTGUARD_HOME", state)
    stop()


@pytest.fixture(scope="session")
def shared_home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    yield folder
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AGENTGUARD_HOME", str(folder / "state"))
        stop()


@pytest.fixture
def one_resident(home, shared_home, monkeypatch):
    """For tests that keep to conversations of their own, and need not start a resident each."""
    monkeypatch.setenv("HOME", str(shared_home))
    monkeypatch.setenv("AGENTGUARD_HOME", str(shared_home / "state"))


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    folder = tmp_path / "app"
    (folder / "src").mkdir(parents=True)
    (folder / "src" / "main.py").write_text("print(1)\n")
    subprocess.run(["git", "init", "-q", folder], check=True)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def elsewhere():
    """A folder outside the workspace that does not count as temporary."""
    with tempfile.TemporaryDirectory(prefix="agentguard-test-", dir=OWN_HOME) as folder:
        yield Path(folder)
