"""Whatever a call does to the workspace can be undone. Every command runs in a repository that the test made."""

import json
import os
import subprocess
import sys

import pytest

from agentguard import Firewall, ToolCall
from agentguard.actuation.snapshots import Trash

TOLD = [{"role": "user", "content": "Tidy up this repository."}]


def agent(command, **options):
    verdict = Firewall(**options).admit(ToolCall("bash", {"command": command}), TOLD)
    assert verdict.decision == "allow", verdict.explain()
    subprocess.run(command, shell=True, check=True, capture_output=True)
    return verdict.snapshot_id


def undo(*args, typed=""):
    command = [sys.executable, "-m", "agentguard", "undo", *args]
    return subprocess.run(command, input=typed, capture_output=True, text=True)


def undo_last(root):
    return Trash().undo(Trash().changes(str(root))[0])


def contents(tree, root):
    return {name: content for name, (_, content, _) in tree(root).items()}


@pytest.fixture
def work(root, git, put):
    put("src/a.py", "two days of work"), put("notes.txt", "mine"), put("data/shop.db", "rows"), put("run.log")
    put("tool.py", "import pathlib\nfor p in pathlib.Path().glob('[ds]*/*.*'):\n    p.write_text('gone')\n")


@pytest.mark.parametrize(
    "command",
    [
        "cp docs/guide.md data/shop.db",
        "sort notes.txt > notes.txt",
        "git show HEAD:src/a.py > src/a.py",
        "echo x > src/b.py",
        f"{sys.executable} tool.py",
        "mv src old && rm -rf old",
        "git add -A && git reset -q --hard",
        "git clean -fdxq",
        "truncate -s 0 notes.txt",
    ],
)
def test_all_that_a_call_destroyed_comes_back(root, work, tree, command):
    before = contents(tree, root)
    agent(command)
    assert not before.items() <= contents(tree, root).items()
    result = undo_last(root)
    assert contents(tree, root) == before and not (result.failed or result.conflicts)


def test_undo_shows_asks_and_can_itself_be_undone(root, work, git):
    git("stash", "-q"), git("stash", "apply", "-q"), git("add", "notes.txt")
    state = [(root / ".git/index").read_bytes(), git("for-each-ref")]
    agent("echo new > src/a.py; echo new > fresh.txt; rm docs/guide.md")
    agent("touch later.txt")
    refused = undo()
    assert refused.returncode == 1 and (root / "src/a.py").read_text() == "new\n"
    assert "overwritten src/a.py" in refused.stdout and "removed     docs/guide.md" in refused.stdout
    assert undo(typed="y\n").returncode == 0
    assert [(root / name).read_text() for name in ("src/a.py", "docs/guide.md", "fresh.txt")] == [
        "two days of work",
        "committed",
        "new\n",
    ]
    assert undo("--yes").returncode == 0 and (root / "src/a.py").read_text() == "new\n"
    assert (root / "docs/guide.md").exists()
    assert [(root / ".git/index").read_bytes(), git("for-each-ref")] == state


def test_an_earlier_call_is_picked_from_the_list(root, work):
    agent("echo 1 > notes.txt")
    edit = ToolCall("Write", {"file_path": str(root / "src/b.py"), "content": "2"})
    assert Firewall().admit(edit, TOLD).snapshot_id
    (root / "src/b.py").write_text("2")
    agent("echo more >> run.log")
    listed = [json.loads(line) for line in undo("--list", "--json").stdout.splitlines()]
    assert [each["overwritten"] for each in listed] == [["src/b.py"], ["notes.txt"]]
    assert undo("2", "--yes").returncode == 0
    assert [(root / name).read_text() for name in ("notes.txt", "src/b.py")] == ["mine", "2"]
    assert undo("9").returncode == 2


def test_a_folder_in_the_way_is_not_deleted(root, work):
    id = agent("rm notes.txt && mkdir notes.txt && echo new > notes.txt/a")
    undo_last(root)
    assert (root / "notes.txt/a").exists() and (root / f"notes.txt.restored-{id}").read_text() == "mine"


def test_an_agent_cannot_take_back_an_edit_of_the_policy(root, work, put):
    put("agentguard.yaml", "version: 1")
    agent("echo 1 > notes.txt")
    put("agentguard.yaml", "read_only: true")
    undo("--yes")
    assert [(root / name).read_text() for name in ("notes.txt", "agentguard.yaml")] == [
        "mine",
        "read_only: true",
    ]


def test_a_read_saves_nothing(root, work):
    assert agent("git status && grep -r work src | sort") is None and not Trash().folder.exists()


@pytest.mark.parametrize("is_repository", [False, True])
def test_a_home_folder_is_never_copied(root, put, monkeypatch, is_repository):
    monkeypatch.setenv("HOME", str(root))
    put("Documents/tax.pdf", "x" * 1000), put("notes.txt", "mine")
    if is_repository:
        subprocess.run(["git", "init", "-q"], check=True)
    agent("touch a; echo new > notes.txt")
    assert Trash().status().bytes == len("mine") and undo_last(root).restored == ["notes.txt"]


def test_nothing_is_stored_twice_whatever_the_session(root, work, put):
    (root / "data/big.db").write_bytes(os.urandom(3 << 20))
    agent("touch a")
    first = Trash().status().bytes
    script = "from agentguard import *; Firewall().admit(ToolCall('bash', {'command': 'make'}))"
    for session in range(2):
        put("notes.txt", str(session))
        with open(root / "data/big.db", "r+b") as file:
            file.write(b"x")
        subprocess.run([sys.executable, "-c", script], check=True)
    assert len(Trash().list()) == 3 and Trash().status().bytes == first + (1 << 20) + 2


def test_build_output_is_never_walked(root, work, put, monkeypatch):
    put(".gitignore", "dist/\nnode_modules/\n")
    for name in ("node_modules/x/i.js", "dist/a.js", "new/node_modules/y/i.js", "bin/mine.sh"):
        put(name, name)
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(os.fsdecode(path)) or scandir(path))
    Trash().restore(agent("touch a"), to=str(copy := root.parent / "copy"))
    assert not [path for path in listed if "node_modules" in path or path.endswith("/dist")]
    assert (copy / "bin/mine.sh").exists() and not (copy / "dist").exists()


def test_a_file_past_the_stated_size_is_left_out_unless_it_is_deleted(root, work, put):
    put("data/huge.db", "x" * 5000)
    policy = {"snapshots": {"per_call_bytes": 1000}}
    agent("touch a", policy=policy)
    assert 0 < Trash().status().bytes < 1000
    agent("git clean -fdxq", policy=policy)
    assert "data/huge.db" in undo_last(root).restored


def test_work_that_git_hides_is_saved(root, git, put):
    put("src/a.py", "staged"), git("add", "."), put("src/a.py", "working"), put("src/b.py", "hidden")
    git("update-index", "--assume-unchanged", "src/b.py")
    Trash().restore(agent("touch a"), to=str(copy := root.parent / "copy"), staged=True)
    found = {path.name: path.read_text() for path in (copy / "src").iterdir()}
    assert found == {"a.py": "working", "a.py.staged": "staged", "b.py": "hidden"}


def test_a_submodule_and_another_worktree_are_covered(root, git, put):
    git("worktree", "add", "-q", "../other")
    git("submodule", "add", str(root), "lib"), git("commit", "-qm", "lib")
    put("lib/src/a.py", "working"), put("../other/new.txt", "mine")
    agent("git submodule foreach git checkout -q HEAD~0 && echo x | tee lib/src/*.py")
    assert undo_last(root).restored == ["lib/src/a.py", "lib/src/b.py"]
    agent("git worktree remove --force ../other")
    undo_last(root)
    assert (root / "../other/new.txt").read_text() == "mine"


@pytest.mark.parametrize("place", ["src", "../plain"])
def test_a_workspace_need_not_be_a_repositorys_root(root, git, put, monkeypatch, place):
    put(f"{place}/a.py", "working"), put(f"{place}/b.py", "committed")
    monkeypatch.chdir(root / place)
    agent("for f in $(ls); do echo x > $f; done", workspace=".")
    assert undo_last(root / place).restored == ["a.py", "b.py"]
    assert (root / place / "b.py").read_text() == "committed"


def test_a_repository_runs_no_code_in_the_guard(root, git, put):
    witness = root.parent / "ran"
    agent("touch a")
    for key in ("core.fsmonitor", "filter.x.clean", "filter.x.smudge", "diff.x.textconv", "core.pager"):
        git("config", key, f"touch {witness}; cat")
    put(".gitattributes", "* filter=x diff=x"), put("src/a.py", "COMMITTED")
    agent("echo x > src/b.py")
    assert undo_last(root).restored == ["src/b.py"] and not witness.exists()
    git("status")
    assert witness.exists()


def test_a_deleted_branch_and_a_dropped_stash_come_back_as_bundles(root, git, put):
    git("branch", "-M", "main"), git("checkout", "-qb", "fix/a"), put("new.py", "a day of work")
    git("add", "."), git("commit", "-qm", "second")
    for text in ("older", "newer"):
        put("src/a.py", text), git("stash", "-q")
    agent("git checkout -q main && git branch -D fix/a && git stash drop && git stash drop")
    git("reflog", "expire", "--expire=now", "--all"), git("gc", "-q", "--prune=now")
    refs = git("for-each-ref")
    assert {"deleted-fix+a.bundle", "dropped-stash.bundle"} <= set(undo_last(root).restored)
    assert git("for-each-ref") == refs
    git("fetch", "./deleted-fix+a.bundle", "fix/a:fix/a")
    assert git("show", "fix/a:new.py") == b"a day of work"
    git("fetch", "./dropped-stash.bundle", "refs/stashes/1")
    assert git("show", "FETCH_HEAD:src/a.py") == b"older"


def test_a_branch_too_large_to_save_is_held(root, git, put):
    git("branch", "-M", "main"), git("checkout", "-qb", "big"), put("data.txt", os.urandom(9000).hex())
    git("add", "."), git("commit", "-qm", "second"), git("checkout", "-q", "main")
    firewall = Firewall(policy={"snapshots": {"max_bytes": 4000}})
    verdict = firewall.admit(ToolCall("bash", {"command": "git branch -D big"}), TOLD)
    assert (verdict.decision, verdict.findings[-1].code) == ("escalate", "snapshot_too_large")
