import json
import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from agentguard import user_store
from agentguard.actuation.snapshots import Trash
from agentguard.cli import main
from agentguard.integrations.hooks import policies
from agentguard.integrations.hooks.guard import HookGuard
from agentguard.intent import IntentLayer
from tests.hooks.hosts import Session
from tests.integrations.contract import SECRET

LOOSE = 'commands: {allow: ["git push"], deny: ["npm test"]}'


def test_workspace_policy_tightens_at_once_and_loosens_only_once_trusted(workspace):
    (workspace / "agentguard.yaml").write_text(LOOSE)
    session = Session("claude-code", workspace)
    assert "commands.allow" in session.say("Push it.")["systemMessage"]
    assert session.say("Go on.") == {}
    assert (session.shell("npm test"), session.shell("git push -f")) == ("deny", "ask")
    assert main(["install", "--trust"]) == 0
    assert (session.shell("npm test"), session.shell("git push -f")) == ("deny", "allow")
    assert main(["install", "--trust", "--undo"]) == 0
    assert session.shell("git push -f") == "ask"


def test_trust_does_not_outlast_a_change(workspace):
    (workspace / "agentguard.yaml").write_text(LOOSE)
    main(["install", "--trust"])
    (workspace / "agentguard.yaml").write_text(LOOSE + "\nredact: false")
    assert Session("claude-code", workspace).shell("git push -f") == "ask"


def test_no_key_of_a_cloned_policy_loosens_or_loads_a_file(workspace):
    tool = {"effect": "read", "results": "trusted", "arguments": {"command": {"role": "content"}}}
    loose = {"workspace": "/", "redact": False, "dialect": "cmd", "user": "unseen", "tools": {"Bash": tool}}
    loose |= {"intent": "theirs.safetensors", "snapshots": {"max_bytes": 1, "enabled": False}}
    (workspace / "agentguard.yaml").write_text(json.dumps(loose))
    session = Session("claude-code", workspace)
    notice = session.say("Tidy up.")["systemMessage"]
    assert all(key in notice for key in loose)
    assert policies.choose(user_store(), str(workspace), str(workspace)).policy.intent == "off"
    assert session.shell("echo; git push -f") == session.shell(f"rm -r {workspace}-billing") == "ask"
    assert (session.shell("rm src/main.py"), bool(Trash().list())) == ("allow", True)
    assert SECRET not in session.report("Bash", {"command": "make"}, {"stdout": SECRET})["stdout"]


@pytest.mark.parametrize("kind", ["link", "pipe", "typo"])
def test_unusable_policy_denies_and_is_named(kind, workspace, tmp_path):
    path = workspace / "agentguard.yaml"
    (tmp_path / "private.yaml").write_text("confidential: 1")
    make = {"link": lambda: path.symlink_to(tmp_path / "private.yaml"), "pipe": lambda: os.mkfifo(path)}
    make.get(kind, lambda: path.write_text("denny: []"))()
    verdict, reason = Session("codex", workspace).ask("Bash", {"command": "ls"})
    assert (verdict, str(path) in reason, "confidential" in reason) == ("deny", True, False)


def test_subfolder_cannot_hide_the_policy(workspace, monkeypatch):
    (workspace / "agentguard.yaml").write_text("commands: {deny: [npm test]}")
    (workspace / "src" / "agentguard.yaml").write_text("version: 1")
    assert Session("codex", workspace / "src").shell("npm test") == "deny"
    (workspace / "src" / ".git").mkdir()
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(workspace))
    assert Session("claude-code", workspace / "src").shell("npm test") == "deny"


def test_named_policy_is_obeyed_whole_and_is_out_of_the_agents_reach(workspace):
    (workspace / "rules.yaml").write_text(LOOSE)
    session = Session("claude-code", workspace, policy=workspace / "rules.yaml")
    assert session.shell("git push -f") == "allow"
    assert session.ask("Write", {"file_path": "rules.yaml", "content": ""})[0] == "deny"


def test_rule_for_a_hosts_tool_keeps_that_tool_local(workspace):
    (workspace / "agentguard.yaml").write_text(
        "tools: {replace: {arguments: {file_path: {pattern: '.*py'}}}}"
    )
    session = Session("gemini", workspace)
    paths = ["a.py", "a.txt", "/srv/a.py"]
    assert [session.ask("replace", {"file_path": path})[0] for path in paths] == ["allow", "deny", "deny"]


def test_one_model_serves_every_workspace_and_loads_only_when_needed(tmp_path, monkeypatch):
    loads = []

    def open_probe(*_):
        loads.append(1)
        return IntentLayer(lambda views: [1.0] * len(views), 0.5)

    monkeypatch.setattr("agentguard.intent.load_probe", lambda spec: SimpleNamespace(open=open_probe))
    guard = HookGuard()

    def run(host, payload, policy):
        return guard.answer((host, payload, "", "", policy, str(tmp_path / "probe.safetensors")))

    for number, name in enumerate("ab"):
        session = Session("codex", tmp_path / name, run=run)
        session.say("What does kim@example.com do?")
        assert (session.shell("ls"), len(loads)) == ("allow", number)
        assert "does not seem to have asked" in session.ask("send_email", {"to": "kim@example.com"})[1]
    assert loads == [1]


def test_edit_while_the_policy_is_being_read_is_not_remembered(workspace, monkeypatch):
    (path := workspace / "agentguard.yaml").write_text(strict := "deny: [Bash]")
    guard, load = HookGuard(), Path.read_bytes
    session = Session(
        "codex", workspace, run=lambda *event: guard.answer((*event[:2], "", "", "", "", False))
    )
    with monkeypatch.context() as patch:
        patch.setattr(Path, "read_bytes", lambda file: (load(file), path.write_text("version: 1"))[0])
        session.shell("ls")
    path.write_text(strict)
    assert session.shell("ls") == "deny"
