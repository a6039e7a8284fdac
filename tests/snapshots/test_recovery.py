"""The whole path, as a user meets it. Every command runs in a repository that the test made."""

import json
import os
import pty
import subprocess
import sys

import pytest

from agentguard import Firewall, ToolCall
from agentguard.actuation.snapshots import Trash
from agentguard.integrations.trash_tools import SCHEMAS, TrashTools


def trash(*args, person=False):
    ends = pty.openpty()
    try:
        command = [sys.executable, "-m", "agentguard", "trash", *args]
        stdin = ends[1] if person else subprocess.DEVNULL
        return subprocess.run(command, stdin=stdin, capture_output=True, text=True)
    finally:
        for end in ends:
            os.close(end)


def admit(command, **options):
    firewall, call = Firewall(**options), ToolCall("bash", {"command": command})
    messages = [{"role": "user", "content": "Tidy up this repository."}]
    checked = firewall.check(call, messages)
    assert (checked.decision, checked.snapshot, Trash().list()) == ("escalate", True, [])
    return firewall.admit(call, messages)


@pytest.mark.parametrize(
    "command",
    [
        "rm -rf src notes.txt",
        "cd src && rm *.py",
        "find . -name '*.log' -delete",
        "git clean -fdxq",
        "git reset -q --hard",
        "git checkout -- src",
        "git restore .",
    ],
)
def test_admitted_command_cannot_be_undone(root, git, put, tree, command):
    put("src/a.py", "working"), put("notes.txt"), put("src/run.log"), put("data/set.csv")
    before = tree(root)
    assert admit(command).decision == "allow" and tree(root) == before
    subprocess.run(command, shell=True, cwd=root, check=True)
    assert tree(root) != before
    [line] = trash("list", "--json").stdout.splitlines()
    assert trash("restore", json.loads(line)["id"], "--force", person=True).returncode == 0
    assert tree(root) == before


def test_delete_over_the_limit_is_admitted(root, git):
    verdict = admit("rm -r src", policy={"snapshots": {"max_bytes": 10}})
    assert verdict.decision == "escalate" and "snapshot_too_large" in [f.code for f in verdict.findings]


def test_agent_can_force_or_purge(root, git, put):
    id = json.loads(trash("delete", "src/a.py", "--json").stdout)["id"]
    put("src/a.py", "new")
    for args in (["purge", "--all"], ["restore", id, "--force"], ["restore", id, "--to", "copy"]):
        answer = trash(*args, "--json")
        assert (answer.returncode, json.loads(answer.stdout)["code"]) == (2, "needs_person")
    assert trash("restore", id).returncode == 1 and (root / "src/a.py").read_text() == "new"
    assert json.loads(trash("status", "--json").stdout)["snapshots"] == 1
    assert trash("purge", id, person=True).returncode == 0 and Trash().list() == []


def test_name_drives_the_terminal(root, git, put):
    trash("delete", put("\x1b[2J" + os.fsdecode(b"\xff")))
    assert r"\x1b[2J\udcff" in trash("list").stdout


def test_tools_do_not_round_trip(root, git, tree):
    before, firewall = tree(root), Firewall(tools=SCHEMAS)
    handlers = TrashTools(firewall).handlers
    messages = [{"role": "user", "content": "Delete docs."}]

    def call(name, **arguments):
        result = firewall.run(ToolCall(name, arguments), handlers[name], messages).result
        messages.append({"role": "assistant", "tool_calls": [_call(name, arguments)]})
        messages.append({"role": "tool", "tool_call_id": name, "content": json.dumps(result)})
        return result

    id = call("safe_delete", paths=["docs"])["id"]
    assert not (root / "docs").exists() and call("status")["snapshots"][0]["id"] == id
    assert call("restore", id=id)["ok"] and tree(root) == before


@pytest.mark.parametrize("id", ["20270104-153126-84322f", "20270104-153126-843222"])
def test_a_listed_id_is_restored_and_its_neighbour_is_held(id):
    messages = [
        {"role": "user", "content": "Bring docs back."},
        {"role": "assistant", "tool_calls": [_call("status", {})]},
        {"role": "tool", "tool_call_id": "status", "content": json.dumps({"snapshots": [{"id": id}]})},
    ]

    def codes(id):
        verdict = Firewall(tools=SCHEMAS).check(ToolCall("restore", {"id": id}), messages)
        return [finding.code for finding in verdict.findings]

    assert codes(id) == []
    assert codes(f"{id[:-1]}0") == ["unsourced_target"]


def _call(name, arguments):
    return {"id": name, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}


@pytest.mark.parametrize(
    "path", [".", "src/..", ".git", ".git/HEAD", "../else", "out/a", "agentguard.yaml", "missing", "", None]
)
def test_safe_delete_goes_too_far(root, git, put, tree, path):
    os.symlink(put("../else/a").parent, "out")
    tools = TrashTools(Firewall(policy=put("agentguard.yaml", "version: 1")))
    before = tree(root.parent)
    assert tools.safe_delete(["docs", path])["ok"] is False
    assert tree(root.parent) == before and (root / ".git/HEAD").exists()


def test_agent_restores_another_workspace(root, put):
    id = Trash().delete([str(put("../else/a"))], str(root.parent / "else"))
    tools = TrashTools(Firewall(workspace=root))
    assert tools.restore(id)["code"] == "snapshot_unknown" and tools.status()["snapshots"] == []
