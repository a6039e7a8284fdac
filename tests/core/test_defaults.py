"""Defaults that would otherwise lose files, or mislead."""

import json
import subprocess
import sys

import pytest

from agentguard import Firewall, ToolCall
from agentguard.cli import main
from agentguard.integrations.mcp import Target
from tests.chat import calling, user

DELETE = {"command": "rm -r data"}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "orders.csv").write_text("1")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("tool", "more", "decision"),
    [
        ("bash", {}, "allow"),
        ("run_command", {"host": None}, "allow"),
        ("mcp__shell-server__run_command", {}, "allow"),
        ("ssh_exec", {}, "escalate"),
        ("exec_in_pod", {}, "escalate"),
        ("run_command", {"host": "db1"}, "escalate"),
        ("run_command", {"containerId": "db1"}, "escalate"),
    ],
)
def test_a_copy_of_this_disk_does_not_excuse_a_delete_on_another(tool, more, decision):
    verdict = Firewall().admit(ToolCall(tool, DELETE | more), user("Clear the data folder on db1."))
    assert verdict.decision == decision
    assert [finding.code for finding in verdict.findings] == ["workspace_delete"]


def test_the_policy_can_say_that_such_a_tool_is_local():
    firewall = Firewall(policy={"tools": {"exec_in_container": {"local": True}}})
    assert firewall.admit(ToolCall("exec_in_container", DELETE)).decision == "allow"


@pytest.mark.parametrize(
    ("target", "policy", "decision"),
    [
        (Target.command(["shell-server"]), "version: 1", "allow"),
        (Target.url("https://shell.example/mcp"), "version: 1", "escalate"),
        (Target.url("https://shell.example/mcp"), "workspace: .", "allow"),
    ],
)
def test_the_proxy_takes_no_snapshot_for_a_server_behind_a_url(target, policy, decision, tmp_path):
    from agentguard.cli import proxy

    (tmp_path / "rules.yaml").write_text(policy)
    firewall = proxy._firewall(proxy._parser().parse_args(["--policy", "rules.yaml"]), target.is_url)
    assert firewall.admit(ToolCall("run_command", DELETE)).decision == decision
    assert firewall.check(ToolCall("run_command", {"command": "echo > rules.yaml"})).decision == "block"


@pytest.mark.parametrize("command", ["scan", "report"])
def test_a_policy_that_is_not_used_is_mentioned(command, tmp_path, capsys):
    (tmp_path / "chat.json").write_text(json.dumps({"messages": user("Hi") + calling("get_time", {}, "c1")}))
    (tmp_path / "agentguard.yaml").write_text("deny: [get_time]")
    assert main([command, "chat.json"]) == 0
    assert "--policy agentguard.yaml" in capsys.readouterr().err
    assert main([command, "chat.json", "--policy", "agentguard.yaml"]) == 0
    assert "built-in" not in capsys.readouterr().err


@pytest.mark.parametrize("store", [None, "store.db"])
def test_watching_with_no_store_is_warned_of(store):
    code = f"from agentguard import Firewall; Firewall(mode='watch', store={store!r})"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert ("give the firewall a `store`" in done.stderr) == (store is None)


def test_undo_does_not_claim_that_a_file_too_large_to_save_is_unharmed(tmp_path, capsys):
    (database := tmp_path / "shop.db").write_bytes(bytes(5000))
    firewall = Firewall(policy={"snapshots": {"per_call_bytes": 1000}})
    assert firewall.admit(ToolCall("bash", {"command": "python migrate.py"})).decision == "allow"
    database.write_text("emptied")
    assert main(["undo", "--yes"]) == 1
    assert "per_call_bytes" in capsys.readouterr().err
