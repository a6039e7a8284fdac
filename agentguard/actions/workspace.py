"""The folder that an agent may work in."""

import os
from stat import S_ISLNK

from msgspec import Struct


class Workspace(Struct, frozen=True):
    """All paths are absolute, with links resolved."""

    root: str
    cwd: str
    protected: tuple[str, ...] = ()
    """AgentGuard's own policy file and state folder."""

    @classmethod
    def find(cls, root: str | None = None, protected: tuple[str, ...] = ()) -> "Workspace":
        """Use `root`, else the git root, else the working folder."""
        protected = tuple(map(os.path.realpath, protected))
        if root is not None:
            return cls(os.path.realpath(root), os.path.realpath(root), protected)
        cwd = folder = os.path.realpath(os.getcwd())
        while not os.path.exists(os.path.join(folder, ".git")):
            if folder == os.path.dirname(folder):
                return cls(cwd, cwd, protected)
            folder = os.path.dirname(folder)
        return cls(folder, cwd, protected)

    def at(self, cwd: str | None) -> "Workspace":
        """The same workspace, seen from another folder."""
        return self if cwd is None else Workspace(self.root, self.resolve(cwd), self.protected)

    def resolve(self, path: str) -> str:
        return self.real(os.path.join(self.cwd, os.path.expanduser(path)))

    def real(self, path: str) -> str:
        """As `os.path.realpath`, which is slow, and so is kept for paths that may pass through a link."""
        plain = os.path.normpath(path)
        if ".." in path or plain[0] != "/" or plain[1:2] == "/":
            return os.path.realpath(path)
        walked = self.root if within(plain, self.root) and self.root != "/" else ""
        for part in plain[len(walked) :].split("/")[1:]:
            walked += "/" + part
            try:
                if S_ISLNK(os.lstat(walked).st_mode):
                    return os.path.realpath(path)
            except OSError:  # nothing lies below what is missing
                break
        return plain

    def contains(self, resolved: str) -> bool:
        return within(resolved, self.root)

    def git(self, *args: str) -> list[str] | None:
        """The NUL-separated output of a read-only git command, or None where git fails."""
        from agentguard.actions.git import GitError, run_git

        try:
            return [os.fsdecode(entry) for entry in run_git(self.root, *args).split(b"\0") if entry]
        except GitError:
            return None

    def ignores(self, resolved: str) -> bool:
        """Git ignores this path, and tracks nothing under it. A missing path counts as a folder."""
        is_folder = not os.path.lexists(resolved) or (
            os.path.isdir(resolved) and not os.path.islink(resolved)
        )
        name = os.path.join(".", os.path.relpath(resolved, self.root)) + "/" * is_folder
        return bool(self.git("check-ignore", "--", name)) and self.git("ls-files", "-z", "--", name) == []

    def remotes(self) -> list[str]:
        """The addresses of the configured git remotes."""
        entries = self.git("config", "-z", "--get-regexp", r"^remote\..*\.(push)?url$") or []
        return [entry.partition("\n")[2] for entry in entries]


def within(path: str, folder: str) -> bool:
    return path.startswith(folder) and (
        path[len(folder) : len(folder) + 1] in os.sep or folder[-1:] == os.sep
    )
