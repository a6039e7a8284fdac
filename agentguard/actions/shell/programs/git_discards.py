"""Git commands that discard uncommitted work, and what a snapshot must hold to undo them."""

import os
import re
from collections.abc import Callable
from typing import Literal

from agentguard.actions import paths
from agentguard.actions.shell import disk
from agentguard.actions.shell.state import Shell
from agentguard.actions.shell.words import Options, is_known, names
from agentguard.actions.workspace import within
from agentguard.types import Effect, Loss
from agentguard.types.steps import Risk

Scope = Literal["untracked", "modified"]


def repository(shell: Shell) -> str | None:
    folder = shell.workspace.real(shell.cwd)
    while shell.workspace.contains(folder) and folder != os.path.dirname(folder):
        if os.path.exists(os.path.join(folder, ".git")):
            return folder
        folder = os.path.dirname(folder)
    return None


def _discard(shell: Shell, scope: Scope, pathspecs: list[str], *more: Loss) -> None:
    """With no `pathspecs`, the whole repository. A snapshot covers only the workspace's own repository."""
    places = []
    for word in pathspecs or [shell.workspace.root]:
        place = (
            shell.workspace.root if word.startswith(":") else shell.workspace.real(disk.locate(shell, word))
        )
        places.append(
            os.path.dirname(re.split(r"[*?\[]", place)[0]) if re.search(r"[*?\[]", place) else place
        )
    covered = repository(shell) == shell.workspace.root and is_known("".join(pathspecs))
    covered = covered and all(map(shell.workspace.contains, places))
    scopes: list[Scope] = ["untracked", "modified"] if shell.trace.staged else [scope]
    losses = (*(Loss(place, each) for place in places for each in scopes), *more)
    losses = disk.keepable(shell, losses) if covered and not _reverts_guard(shell, losses) else ()
    for word in pathspecs:
        if paths.is_guard_file(word):
            disk.guard(shell, word)
    shell.note(Effect.DELETE, Risk.GIT_DISCARD, " ".join(pathspecs), losses)


def _reverts_guard(shell: Shell, losses: tuple[Loss, ...]) -> bool:
    """A snapshot would keep a policy or a hook's settings, but the guard would be without them."""
    workspace = shell.workspace
    usual = (os.path.join(workspace.root, name) for name in paths.GUARD_FILES)
    own = [
        path for path in (*workspace.protected, *usual) if workspace.contains(path) and os.path.exists(path)
    ]
    changes = workspace.git("status", "--porcelain", "-z", "--ignored", "-uall", "--", *own) if own else []
    return changes is None or any(
        within(os.path.join(workspace.root, change[3:]).rstrip("/"), loss.path)
        and (change[:2] in ("??", "!!")) == (loss.scope != "modified")
        for change in changes
        for loss in losses
    )


def _overwritten(shell: Shell, revision: str) -> list[Loss]:
    """Untracked files that stand where `revision` has a file."""
    if revision in ("", "HEAD") or not is_known(revision) or shell.machine != "local":
        return []
    listed = shell.workspace.git("ls-tree", "-r", "-z", "--name-only", "--end-of-options", revision) or []
    new = set(listed).difference(shell.workspace.git("ls-files", "-z") or ()) if listed else ()
    found = (os.path.join(shell.workspace.root, name) for name in sorted(new))
    return [Loss(path) for path in found if os.path.lexists(path)]


def _reset(shell: Shell, args: list[str]) -> None:
    options = Options(args)
    if options.abbreviates("--hard") or options.has("--merge"):
        shell.sure &= not options.has("--recurse-submodules")
        _discard(shell, "modified", [], *_overwritten(shell, "".join(options.operands[:1])))
    else:
        shell.note(Effect.WRITE)


def _checkout(shell: Shell, args: list[str], verb: str = "checkout") -> None:
    options = Options(args, names("-b -B -c -C --orphan"))
    operands = options.operands
    if "--" in args:
        pathspecs = args[args.index("--") + 1 :]
    elif verb == "switch" or options.has("-b", "-B", "--orphan"):
        pathspecs = []
    else:
        is_path = operands and (
            _looks_like_file(operands[0]) or os.path.lexists(disk.locate(shell, operands[0]))
        )
        is_branch = is_path and os.path.exists(
            os.path.join(shell.workspace.root, ".git/refs/heads", operands[0])
        )
        pathspecs = operands if is_path and (operands[0] in (".", "..") or not is_branch) else operands[1:]
    revision = operands[0] if len(operands) > len(pathspecs) else ""
    forced = options.has("-f", "--discard-changes", "--pathspec-from-file") or options.abbreviates("--force")
    if (pathspecs and not options.has("--ours", "--theirs")) or forced:
        _discard(shell, "modified", pathspecs, *_overwritten(shell, revision))
    else:
        shell.note(Effect.WRITE)


def _looks_like_file(word: str) -> bool:
    if re.match(
        r"(?:origin|upstream|feat|feature|fix|bugfix|hotfix|chore|release|dependabot|renovate)/", word
    ):
        return False
    return re.search(r"\*|/$|^:|\.(?!x$)[a-z]{1,4}$", word) is not None


def _restore(shell: Shell, args: list[str]) -> None:
    options = Options(args, ("-s", "--source"))
    if options.has("-S", "--staged") and not options.has("-W", "--worktree"):
        shell.note(Effect.WRITE)
    else:
        _discard(shell, "modified", options.operands, *_overwritten(shell, options.last("-s", "--source")))


def _clean(shell: Shell, args: list[str]) -> None:
    options = Options(args, ("-e", "--exclude"))
    if not options.has("-n", "--dry-run"):
        _discard(shell, "untracked", options.operands or ["."])


def _remove(shell: Shell, args: list[str]) -> None:
    """Unless forced, git refuses to remove what is not committed."""
    options = Options(args)
    if options.has("-n", "--dry-run"):
        return
    for word in () if options.has("--cached") else options.operands:
        disk.guard(shell, word)
    if options.has("-f", "--force") and not options.has("--cached"):
        _discard(shell, "modified", options.operands)
    shell.note(Effect.WRITE)


VERBS: dict[str, Callable[[Shell, list[str]], None]] = {
    "checkout": _checkout,
    "clean": _clean,
    "reset": _reset,
    "restore": _restore,
    "rm": _remove,
    "switch": lambda shell, args: _checkout(shell, args, "switch"),
}
