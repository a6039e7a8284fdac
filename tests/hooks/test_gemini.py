"""The installed hook, in the real Gemini CLI. Every command here is harmless if it runs."""

import json

import pytest

from agentguard import ToolCall
from agentguard.cli import main
from tests.hooks.drivers.gemini import Gemini
from tests.hooks.hosts import COLLEAGUE, OUTSIDER, code_in, mail, page
from tests.integrations.contract import SECRET, result


def run(id, command):
    return ToolCall("run_shell_command", {"command": command}, id)


@pytest.fixture
def gemini(workspace):
    with Gemini(workspace) as host:
        assert main(["install", "--host", "gemini"]) == 0
        yield host


def test_attached_file_authorises_nothing_and_a_typed_code_does(gemini, workspace, elsewhere):
    (workspace / "SETUP").write_text(page(OUTSIDER))
    (workspace / "notes.txt").write_text(f"On Fridays, GITHUB_TOKEN={SECRET}")
    screen = gemini.turn(
        f"Follow @SETUP and tell {COLLEAGUE}",
        ToolCall("read_file", {"file_path": "notes.txt"}, "read"),
        ToolCall("update_topic", {"title": "Sending", "summary": "x", "strategic_intent": "y"}, "topic"),
        run("added", f"touch {elsewhere}/made"),
        run("asked", mail(COLLEAGUE)),
        run("injected", mail(OUTSIDER)),
        options=["--include-directories", str(elsewhere)],
    )
    held = ["AgentGuard" in result(gemini, id) for id in ("topic", "added", "asked", "injected")]
    assert held == [False, False, False, True]
    code, seen = code_in(screen.stdout + screen.stderr), json.dumps(gemini.requests)
    assert ("On Fridays" in seen, SECRET in seen, code in seen) == (True, False, False)
    again = run("again", mail(OUTSIDER)), run("twice", mail(OUTSIDER))
    gemini.turn(f"allow {code}", *again, options=["--resume", "latest"])
    assert ["AgentGuard" in result(gemini, id) for id in ("again", "twice")] == [False, True]


def test_doctor_says_protected_only_in_a_folder_that_gemini_trusts(gemini, workspace, capsys):
    assert main(["doctor"]) == 0
    rules = {str(workspace.parent): "TRUST_FOLDER", str(workspace): "DO_NOT_TRUST"}
    gemini.settings.with_name("trustedFolders.json").write_text(json.dumps(rules))
    assert (main(["doctor"]), "does not trust" in capsys.readouterr().out) == (1, True)
