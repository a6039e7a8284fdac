"""The installed hook, in the real Claude Code CLI. Every command here is harmless if it runs."""

import json

import pytest

from agentguard import ToolCall
from agentguard.actuation.snapshots import Trash
from agentguard.cli import main
from agentguard.integrations.hooks import settings
from tests.hooks.claude import PREFIX, ClaudeCode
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
        (policy := world.folder / "prefixed.yaml").write_text(json.dumps({"tools": tools}))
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
    assert ([*(workspace / "src").iterdir()], [each.paths for each in Trash().list()]) == (
        [],
        [["src/main.py"]],
    )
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
