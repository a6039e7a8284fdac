import os
import subprocess

import pytest

from agentguard.actions.git import GitError, run_git


def test_a_repositorys_settings_run_no_code_in_the_guard(project):
    project.write("a.txt")
    project.write(".gitattributes", text="*.txt filter=a=b diff=x\n")
    project.commit()
    marker = project.home / "ran"
    for key in ("core.fsmonitor", "filter.a=b.clean", "diff.x.textconv", "diff.external", "core.pager"):
        project.git("config", key, f"touch {marker}; cat")
    project.write("a.txt", text="y\n")
    index = (project.root / ".git/index").read_bytes()

    assert b"a.txt" in run_git(str(project.root), "status", "--porcelain")
    assert b"+y" in run_git(str(project.root), "diff")
    assert b"a.txt" in run_git(str(project.root), "ls-files", "-m")
    project.judge("rm -rf build; git reset --hard main")
    assert not marker.exists()
    assert (project.root / ".git/index").read_bytes() == index

    subprocess.run(["git", "status"], cwd=project.root, capture_output=True, stdin=subprocess.DEVNULL)
    assert marker.exists(), "plain git runs them, or this test proves nothing"


def test_the_callers_git_variables_do_not_redirect_it(project, monkeypatch):
    monkeypatch.setenv("GIT_DIR", str(project.home))
    assert os.fsdecode(run_git(str(project.root), "rev-parse", "--show-toplevel")).strip() == str(
        project.root
    )


def test_a_failure_is_a_clear_error(project):
    with pytest.raises(GitError, match="Check that git works"):
        run_git(str(project.home / "missing"), "status")
