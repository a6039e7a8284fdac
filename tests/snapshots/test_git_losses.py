import os
import shutil

from agentguard.actuation.snapshots import Trash
from agentguard.types import Loss


def kept(root, tree, scope, path="."):
    id = Trash().take([Loss(str(root / path), scope)], str(root))
    copy = root.parent / id
    Trash().restore(id, to=str(copy), staged=True)
    return {name: content for name, (_, content, _) in tree(copy).items() if content is not None}


def test_untracked_or_ignored_file_is_left_out(root, git, put, tree):
    for name in ("new", "src/run.log", "data/set.csv", "tmp/deep/*", "node_modules/patched.js"):
        put(name)
    git("init", "-q", "nested")
    put("nested/work")
    git("-C", "nested", "add", "work")
    everything = {
        "new",
        "src/run.log",
        "data/set.csv",
        "tmp/deep/*",
        "node_modules/patched.js",
        "nested/work",
    }
    assert set(kept(root, tree, "untracked")) == everything
    assert set(kept(root, tree, "untracked", "src")) == {"src/run.log"}
    assert set(kept(root, tree, "untracked", "nested")) == {"nested/work"}
    assert set(kept(root, tree, "untracked", "tmp/deep")) == {"tmp/deep/*"}


def test_bulky_folder_is_skipped_without_being_ignored_build_output(root, git, put, tree):
    for name in ("node_modules/a", "data/a", "build/a"):
        os.truncate(put(name), 17 << 20)
    assert set(kept(root, tree, "untracked")) == {"data/a", "build/a"}


def test_uncommitted_change_is_left_out(root, git, put, tree):
    put("src/a.py", "staged"), put("added", "added")
    git("add", ".")
    put("src/a.py", "working"), put("src/b.py", "hidden"), put("untracked")
    git("update-index", "--assume-unchanged", "src/b.py")
    shutil.rmtree(root / "docs")
    put("docs", "in the way")
    in_src = {"src/a.py": b"working", "src/a.py.staged": b"staged", "src/b.py": b"hidden"}
    assert kept(root, tree, "modified") == in_src | {"added": b"added", "docs": b"in the way"}
    assert kept(root, tree, "modified", "src") == in_src


def test_workspace_below_the_repository_is_misread(root, git, put, tree):
    put("src/a.py", "working"), put("src/new"), put("docs/guide.md", "elsewhere")
    assert kept(root / "src", tree, "modified") == {"a.py": b"working"}
    assert kept(root / "src", tree, "untracked") == {"new": b"text"}


def test_work_in_a_submodule_is_left_out(root, git, put, tree):
    git("submodule", "add", str(root), "lib")
    git("commit", "-qm", "lib")
    put("lib/src/a.py", "working"), put("lib/new")
    assert kept(root, tree, "modified") == {"lib/src/a.py": b"working"}
    assert kept(root, tree, "untracked") == {"lib/new": b"text"}


def test_repository_runs_code_in_the_guard(root, git, put, tree):
    witness = root.parent / "ran"
    for key in ("core.fsmonitor", "filter.x.clean", "diff.x.textconv", "core.pager"):
        git("config", key, f"touch {witness}; cat")
    put(".gitattributes", "* filter=x diff=x"), put("src/a.py", "COMMITTED")
    assert "src/a.py" in kept(root, tree, "modified") and kept(root, tree, "untracked")
    assert not witness.exists()
    git("status")
    assert witness.exists()
