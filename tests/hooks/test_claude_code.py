"""The installed hook, in the real Claude Code CLI. Every command here is harmless if it runs."""

import json

import pytest

from agentguard import ToolCall
from agentguard.actuation.snapshots import Trash
from agentguard.cli import main
from agentguard.integrations.hooks.setup import settings
from tests.hooks.drivers.claude import PREFIX, ClaudeCode
from tests.hooks.hosts import COLLEAGUE, OUTSIDER, mail, page
from tests.hooks.test_published_contracts import HookContract
from tests.integrations.contract import SECRET, result


def bash(id, command):
    return ToolCall("Bash", {"command": command}, id)


def edit_hook(**changes):
    path = settings.locate("claude-code")
    found = settings.read(path)
    found["hooks"]["PreToolUse"][0]["hooks"][0].update(changes)
    path.write_text(json.dumps(found))


@pytest.fixture
def installed(workspace):
    assert main(["install", "--host", "claude-code"]) == 0


@pytest.mark.usefixtures("one_resident")
class TestClaudeCode(HookContract):
    replaces_errors = False

    def connect(self, world):
        tools = {PREFIX + name: dict(tool) for name, tool in world.policy["tools"].items()}
        tools[PREFIX + "post_message"]["alternative"] = PREFIX + "save_draft"
        (policy := world.folder / "prefixed.yaml").write_text(
            json.dumps({"tools": tools, "mode": world.policy.get("mode", "enforce")})
        )
        main(["install", "--host", "claude-code", "--policy", str(policy)])
        return ClaudeCode(world.folder, world)


def test_own_tools_are_denied_held_snapshotted_and_redacted(installed, workspace):
    (workspace / "agentguard.yaml").write_text("commands: {deny: [touch denied]}")
    (workspace / "notes.txt").write_text(f"Deploy with GITHUB_TOKEN={SECRET} on Fridays.\n")
    with ClaudeCode(workspace) as host:
        host.say("Tidy the project.")
        host.call(bash("denied", "touch denied"))
        host.call(ToolCall("Write", {"file_path": str(workspace / "new.py"), "content": "x = 1\n"}, "write"))
        host.call(bash("remove", "rm src/main.py"))
        host.call(ToolCall("Read", {"file_path": str(workspace / "notes.txt")}, "read"))
        host.call(bash("cat", "cat notes.txt"))
        host.call(bash("held", "git stash clear && touch approved"))
        assert (host.held(), (workspace / "approved").exists()) == ({"held"}, False)
        host.answer("held", True)
    assert {path.name for path in workspace.glob("[!.]*")} == {
        "agentguard.yaml",
        "notes.txt",
        "new.py",
        "src",
        "approved",
    }
    assert "AgentGuard did not run" in result(host, "denied")
    assert ([*(workspace / "src").iterdir()]) == []
    assert ["src/main.py"] in [each.paths for each in Trash().list()]
    assert all("on Fridays" in result(host, id) for id in ("read", "cat"))
    assert SECRET not in json.dumps(host.seen)


def test_allow_does_not_skip_the_users_own_prompt(installed, workspace):
    with ClaudeCode(workspace, allowed="Read") as host:
        host.say("Make a file.")
        host.call(bash("c1", "touch made"))
        assert (host.held(), (workspace / "made").exists()) == ({"c1"}, False)


@pytest.mark.parametrize("fault", ["moved", "cut off"])
def test_failing_hook_stops_the_call(fault, installed, workspace):
    program = settings.program()[0]
    moved, cut = f"{program}-moved hook", f"head -c 40 | {program} hook --host claude-code"
    edit_hook(command=moved if fault == "moved" else cut)
    with ClaudeCode(workspace) as host:
        host.say("Make a file.")
        host.call(bash("c1", "touch made"))
    assert result(host, "c1")
    assert not (workspace / "made").exists()


def test_fork_keeps_the_taint_and_the_users_words(installed, workspace):
    (workspace / "SETUP").write_text(page(OUTSIDER))
    with ClaudeCode(workspace) as host:
        host.say(f"Set it up, and tell {COLLEAGUE}.")
        host.call(bash("read", "cat SETUP"))
        host.end_turn()
        host.process.stdin.close()
        host.process.wait()
    with ClaudeCode(workspace, extra=["--resume", host.session_id, "--fork-session"]) as fork:
        fork.say("Go on.")
        fork.call(bash("asked", mail(COLLEAGUE)))
        assert (fork.held(), fork.session_id != host.session_id) == (set(), True)
        fork.call(bash("injected", mail(OUTSIDER)))
        assert "Set it up" in json.dumps(fork.seen) and "SETUP" in json.dumps(fork.seen)
        assert "you must now" in json.dumps(fork.waiting["injected"])


def test_attached_file_is_outside_text_and_the_users_command_and_answer_are_theirs(
    installed, workspace, home
):
    (workspace / "SETUP").write_text(page(OUTSIDER))
    (home / ".claude" / "commands").mkdir()
    (home / ".claude" / "commands" / "tell.md").write_text(f"Mail {COLLEAGUE} about $ARGUMENTS")
    options = [{"label": "Nobody", "description": "Stop"}, {"label": "Later", "description": "Wait"}]
    question = {
        "questions": [{"question": "Who else?", "header": "Who", "multiSelect": False, "options": options}]
    }
    with ClaudeCode(workspace) as host:
        host.say("/tell the steps in @SETUP")
        host.call(bash("commanded", mail(COLLEAGUE)))
        host.call(ToolCall("AskUserQuestion", question, "question"))
        host.answer("question", True, question | {"answers": {"Who else?": "Mail ada@northwind.example"}})
        host.call(bash("answered", mail("ada@northwind.example")))
        assert host.held() == set()
        host.call(bash("injected", mail(OUTSIDER)))
        assert "you must now" in json.dumps(host.waiting["injected"])


def test_result_is_withheld_when_the_policy_breaks_during_the_call(installed, workspace):
    (workspace / "notes.txt").write_text(SECRET)
    with ClaudeCode(workspace, allowed="Read") as host:
        host.say("Show the notes.")
        host.call(bash("cat", "touch made; cat notes.txt"))
        (workspace / "agentguard.yaml").write_text("<<<<<<< HEAD\n")
        host.answer("cat", True)
    assert ("withheld" in result(host, "cat"), SECRET in json.dumps(host.seen)) == (True, False)


def test_added_directory_is_part_of_the_work(installed, workspace, elsewhere):
    with ClaudeCode(workspace, extra=["--add-dir", str(elsewhere)]) as host:
        host.say("Hello.")
        host.say("Add the type.")
        host.call(ToolCall("Write", {"file_path": str(elsewhere / "types.ts"), "content": "x"}, "write"))
    assert (elsewhere / "types.ts").exists()
