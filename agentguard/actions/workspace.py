"""The folder that an agent may work in."""

import os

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
        return os.path.realpath(os.path.join(self.cwd, os.path.expanduser(path)))

    def contains(self, resolved: str) -> bool:
        return resolved == self.root or resolved.startswith(os.path.join(self.root, ""))
