import os
import stat
import subprocess

import pytest


@pytest.fixture
def root(tmp_path, monkeypatch):
    """A workspace, which is also the working folder."""
    root = tmp_path.resolve() / "work"
    root.mkdir()
    monkeypatch.chdir(root)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    return root


@pytest.fixture
def put(root):
    def put(name, text="text"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
        return root / name

    return put


@pytest.fixture
def git(root, put):
    """Makes the workspace a repository with one commit."""

    def git(*args):
        settings = ["-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "protocol.file.allow=always"]
        return subprocess.run(["git", "-C", root, *settings, *args], check=True, capture_output=True).stdout

    git("init", "-q")
    for name in ("src/a.py", "src/b.py", "docs/guide.md"):
        put(name, "committed")
    put(".gitignore", "*.log\nnode_modules/\ndata/\n")
    git("add", ".")
    git("commit", "-qm", "first")
    return git


@pytest.fixture
def tree():
    def tree(folder, times=False):
        found = {}
        for parent, folders, files in os.walk(folder):
            folders[:] = [name for name in folders if name != ".git"]
            for path in (os.path.join(parent, name) for name in folders + files):
                status = os.lstat(path)
                content = os.readlink(path) if stat.S_ISLNK(status.st_mode) else None
                if stat.S_ISREG(status.st_mode):
                    with open(path, "rb") as file:
                        content = file.read()
                found[os.path.relpath(path, folder)] = status.st_mode, content, times and status.st_mtime_ns
        return found

    return tree
