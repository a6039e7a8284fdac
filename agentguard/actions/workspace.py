"""The folder that an agent may work in."""

import os
from collections.abc import Collection
from stat import S_ISLNK

from msgspec import Struct, field
from msgspec.structs import replace

_TEMPORARY = ("/tmp/", "/var/tmp/", "/private/tmp/", "/var/folders/", "/private/var/folders/", "/dev/shm/")


def _temporary_folders() -> tuple[str, ...]:
    return (*_TEMPORARY, (os.environ.get("TMPDIR", "").rstrip("/") or "/tmp") + "/")


class Workspace(Struct, frozen=True):
    """All paths are absolute. The first three have their links resolved."""

    root: str
    cwd: str
    protected: tuple[str, ...] = ()
    """AgentGuard's own policy file and state folder."""
    home: str = field(default_factory=lambda: os.path.normpath(os.path.expanduser("~")))
    temporary: tuple[str, ...] = field(default_factory=_temporary_folders)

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
        return self if cwd is None else replace(self, cwd=self.resolve(cwd))

    def resolve(self, path: str) -> str:
        return self.real(os.path.join(self.cwd, os.path.expanduser(path)))

    def real(self, path: str) -> str:
        """As `os.path.realpath`, which is slow, and so is kept for paths that may pass through a link."""
        if path[:1] != "/":
            return os.path.realpath(path)
        walked = self.root.rstrip("/") if within(path, self.root) else ""
        for part in path[len(walked) :].split("/"):
            if part == "..":
                walked = walked.rpartition("/")[0]
            elif part not in ("", "."):
                walked += "/" + part
                try:
                    if S_ISLNK(os.lstat(walked).st_mode):
                        return os.path.realpath(path)
                except OSError:  # nothing lies below what is missing
                    if ".." not in path:
                        return "/" + os.path.normpath(path).lstrip("/")
        return walked or "/"

    def contains(self, resolved: str) -> bool:
        return within(resolved, self.root)

    def git(self, *args: str, stdin: bytes = b"") -> list[str] | None:
        """The NUL-separated output of a read-only git command, or None where git fails."""
        from agentguard.actions.git import GitError, run_git

        try:
            output = run_git(self.root, *args, stdin=stdin)
        except GitError:
            return None
        return [os.fsdecode(entry) for entry in output.split(b"\0") if entry]

    def ignored(self, resolved: Collection[str]) -> set[str]:
        """Those that git ignores, and tracks nothing under. A missing path counts as a folder."""
        asked = {}
        for path in resolved:
            is_file = os.path.islink(path) or os.path.isfile(path)
            asked[os.path.join(".", os.path.relpath(path, self.root)) + "/" * (not is_file)] = path
        names = os.fsencode("\0".join(asked))
        return {asked[name] for name in self.git("check-ignore", "-z", "--stdin", stdin=names) or ()}

    def remotes(self) -> list[str]:
        """The addresses of the configured git remotes."""
        entries = self.git("config", "-z", "--get-regexp", r"^remote\..*\.(push)?url$") or []
        return [entry.partition("\n")[2] for entry in entries]


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder if folder[-1:] == os.sep else folder + os.sep)
