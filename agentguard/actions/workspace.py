"""The folders that an agent may work in."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from agentguard.actions import git

_TEMPORARY = ("/tmp/", "/var/tmp/", "/private/tmp/", "/var/folders/", "/private/var/folders/", "/dev/shm/")


def _temporary_folders() -> tuple[str, ...]:
    return (*_TEMPORARY, (os.environ.get("TMPDIR", "").rstrip("/") or "/tmp") + "/")


class Workspace(Struct, frozen=True):
    """A root, its repository's other worktrees, and any added folders. All paths are absolute."""

    root: str
    cwd: str
    protected: tuple[str, ...] = ()
    """AgentGuard's own policy file and state folder."""
    home: str = field(default_factory=lambda: os.path.normpath(os.path.expanduser("~")))
    temporary: tuple[str, ...] = field(default_factory=_temporary_folders)
    folders: tuple[str, ...] = ()
    """Those that the policy or the host adds to the work."""
    redacted: bool = False
    """What a call prints is sure to be redacted before the model reads it."""
    layout: dict[str, list[str]] | None = None
    """Set by `for_one_call`: what has been read about the repository's worktrees."""

    @classmethod
    def find(
        cls,
        root: str | None = None,
        protected: tuple[str, ...] = (),
        folders: Collection[str] = (),
        *,
        redacted: bool = False,
    ) -> "Workspace":
        """Use `root`, else the git root, else the working folder."""
        cwd = os.path.realpath(os.getcwd() if root is None else root)
        root = cwd if root is not None else repository_of(cwd) or cwd
        added = (os.path.realpath(os.path.join(root, os.path.expanduser(folder))) for folder in folders)
        return cls(
            root, cwd, tuple(map(os.path.realpath, protected)), folders=tuple(added), redacted=redacted
        )

    def at(self, cwd: str | None) -> "Workspace":
        """The same workspace, seen from another folder."""
        return self if cwd is None else replace(self, cwd=self.resolve(cwd))

    def for_one_call(self) -> "Workspace":
        """The same workspace, which lists its worktrees only once."""
        return replace(self, layout={})

    def resolve(self, path: str) -> str:
        return os.path.realpath(os.path.join(self.cwd, os.path.expanduser(path)))

    def contains(self, resolved: str) -> bool:
        return within(resolved, self.root) or self.root_of(resolved) is not None

    def root_of(self, resolved: str) -> str | None:
        """The innermost root, worktree or added folder that holds this path."""
        roots = (self.root, *self.worktrees(), *self.folders)
        return max((root for root in roots if within(resolved, root)), key=len, default=None)

    def git_folder(self) -> str:
        """The `.git` folder that all worktrees of the root's repository share."""
        return self._layout()["shared"][0]

    def worktrees(self) -> list[str]:
        """As git's own records list them, so that no file outside `.git` can claim to be one."""
        return self._layout()["worktrees"]

    def _layout(self) -> dict[str, list[str]]:
        layout = {} if self.layout is None else self.layout
        if not layout:
            shared = _git_folder(self.root)
            layout.update(shared=[shared], worktrees=_worktrees(shared))
        return layout

    def git(self, *args: str, folder: str | None = None) -> list[str] | None:
        """The NUL-separated output of a read-only git command, or None where git fails."""
        try:
            return list(map(os.fsdecode, git.fields(git.run_git(folder or self.root, *args))))
        except git.GitError:
            return None

    def ignored(self, resolved: Collection[str]) -> set[str]:
        """Those that git ignores, and tracks nothing under. A missing path counts as a folder."""
        asked: dict[str, dict[bytes, str]] = {}
        for path in resolved:
            folder = repository_of(os.path.dirname(path)) or self.root
            name = os.path.relpath(path, folder) + "/" * (
                not os.path.islink(path) and not os.path.isfile(path)
            )
            asked.setdefault(folder, {})[os.fsencode(name)] = path
        return {names[name] for folder, names in asked.items() for name in git.ignored(folder, names)}

    def remotes(self) -> list[str]:
        """The addresses of the configured git remotes."""
        entries = self.git("config", "-z", "--get-regexp", r"^remote\..*\.(push)?url$") or []
        return [entry.partition("\n")[2] for entry in entries]


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder if folder[-1:] == os.sep else folder + os.sep)


def repository_of(path: str, top: str = os.sep) -> str | None:
    """The nearest folder with a `.git`, from this path up to `top`."""
    while within(path, top):
        if os.path.exists(os.path.join(path, ".git")):
            return path
        if path == (path := os.path.dirname(path)):
            break
    return None


def _git_folder(root: str) -> str:
    marker = os.path.join(root, ".git")
    if not os.path.isfile(marker):
        return marker
    own = os.path.join(root, _line(marker).removeprefix("gitdir: "))
    return os.path.realpath(os.path.join(own, _line(f"{own}/commondir")))


def _worktrees(shared: str) -> list[str]:
    markers = [shared] if os.path.basename(shared) == ".git" else []
    with suppress(OSError):
        for record in os.scandir(f"{shared}/worktrees"):
            if (marker := _line(f"{record.path}/gitdir")).endswith("/.git"):
                markers.append(os.path.normpath(os.path.join(record.path, marker)))
    return [os.path.dirname(marker) for marker in markers]


def _line(path: str) -> str:
    try:
        return os.fsdecode(Path(path).read_bytes()).strip()
    except (OSError, ValueError):
        return ""
