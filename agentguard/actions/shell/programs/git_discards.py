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
MAX_LISTED = 10_000
_FILE = re.compile(r"\*|/$|^:|\.(?!x$)[a-z]{1,4}$")
_BRANCH = re.compile(r"(?:origin|upstream|feat|feature|fix|bugfix|hotfix|chore|release|dependabot|renovate)/")


def repository(shell: Shell) -> str | None:
    folder = shell.workspace.real(shell.cwd)
    while shell.workspace.contains(folder) and folder != os.path.dirname(folder):
        if os.path.exists(os.path.join(folder, ".git")):
            return folder
        folder = os.path.dirname(folder)
    return None


def _discard(
    shell: Shell, scope: Scope, pathspecs: list[str], revision: str = "", *, ignored: bool = True
) -> None:
    """With no `pathspecs`, the whole repository. A snapshot covers only the workspace's own repository."""
    places = []
    for word in pathspecs or [shell.workspace.root]:
        place = shell.workspace.root if word[:1] == ":" else shell.workspace.real(disk.locate(shell, word))
        fixed, *pattern = re.split(r"[*?\[]", place)
        places.append(os.path.dirname(fixed) if pattern else place)
    covered = repository(shell) == shell.workspace.root and is_known("".join(pathspecs))
    covered = covered and all(map(shell.workspace.contains, places))
    scopes: list[Scope] = ["untracked", "modified"] if shell.trace.staged else [scope]
    losses = tuple(Loss(place, each) for place in places for each in scopes)
    losses = disk.keepable(shell, (*losses, *_overwritten(shell, revision))) if covered else ()
    exact = _unignored(shell, places) if losses and not ignored else None
    if losses and _reverts_guard(shell, losses if exact is None else exact):
        losses = ()
    elif exact is not None:  # with nothing to lose, any snapshot lifts the hold
        losses = exact or (Loss(places[0], "modified"),)
    shell.trace.restored += [revision or "HEAD"] * (scope == "modified")
    for word in pathspecs:
        if paths.is_guard_file(word):
            disk.guard(shell, word)
    shell.note(Effect.DELETE, Risk.GIT_DISCARD, " ".join(pathspecs), losses)


def _unignored(shell: Shell, places: list[str]) -> tuple[Loss, ...] | None:
    """The untracked files that git does not ignore. None if the line may first change what is ignored."""
    workspace, trace = shell.workspace, shell.trace
    for step in trace.steps:
        if step.effect is not Effect.READ and {loss.scope for loss in step.losses} != {"modified"}:
            return None
    for revision in trace.restored:
        changed = workspace.git("diff", "--name-only", "-z", "--end-of-options", revision, "--")
        if changed is None or any(name.endswith(".gitignore") for name in changed):
            return None
    listing = ("ls-files", "-z", "--others", "--exclude-standard", "--", *places)
    files = None if trace.staged else workspace.git(*listing)
    if files is None or len(files) > MAX_LISTED:
        return None
    return tuple(Loss(os.path.join(workspace.root, name.rstrip("/"))) for name in files)


def _reverts_guard(shell: Shell, losses: tuple[Loss, ...]) -> bool:
    """A snapshot would keep a policy or a hook's settings, but the guard would be without them."""
    workspace = shell.workspace
    usual = (os.path.join(workspace.root, name) for name in paths.GUARD_FILES)
    own = [
        path for path in (*workspace.protected, *usual) if workspace.contains(path) and os.path.exists(path)
    ]
    own = [path for path in own if any(within(path, loss.path) or within(loss.path, path) for loss in losses)]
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
        _discard(shell, "modified", [], "".join(options.operands[:1]))
    else:
        shell.note(Effect.WRITE)


def _checkout(shell: Shell, args: list[str], verb: str = "checkout") -> None:
    options = Options(args, names("-b -B -c -C --orphan --force-create"))
    operands = options.operands
    if "--" in args:
        pathspecs = args[args.index("--") + 1 :]
    elif verb == "switch" or options.has("-b", "-B", "--orphan"):
        pathspecs = []
    else:
        pathspecs = operands if operands and _is_path(shell, operands[0]) else operands[1:]
    revision = operands[0] if len(operands) > len(pathspecs) else ""
    if options.last("-B", "-C", "--force-create") in ("main", "master") and operands:
        shell.note(Effect.DELETE, Risk.GIT_HISTORY)
    forced = options.has("-f", "--discard-changes", "--pathspec-from-file") or options.abbreviates("--force")
    if (pathspecs and not options.has("--ours", "--theirs")) or forced:
        _discard(shell, "modified", pathspecs, revision)
    else:
        shell.note(Effect.WRITE)


def _is_path(shell: Shell, word: str) -> bool:
    """As for git, a branch or a tag of that name comes first."""
    if not (os.path.lexists(disk.locate(shell, word)) or (_FILE.search(word) and not _BRANCH.match(word))):
        return False
    if not re.fullmatch(r"\w[\w./-]*", word) or repository(shell) != shell.workspace.root:
        return True
    return not shell.workspace.git(
        "for-each-ref", "--format=%(refname)", f"refs/[ht]*/{word}", f"refs/remotes/*/{word}"
    )


def _restore(shell: Shell, args: list[str]) -> None:
    options = Options(args, ("-s", "--source"))
    if options.has("-S", "--staged") and not options.has("-W", "--worktree"):
        shell.note(Effect.WRITE)
    else:
        _discard(shell, "modified", options.operands, options.last("-s", "--source"))


def _clean(shell: Shell, args: list[str]) -> None:
    options = Options(args, ("-e", "--exclude"))
    if not options.has("-n", "--dry-run"):
        ignored = options.has("-x", "-X") or "!" in "".join(options.all("-e", "--exclude"))
        _discard(shell, "untracked", options.operands or ["."], ignored=ignored)


def _remove(shell: Shell, args: list[str]) -> None:
    """Unless forced, git refuses to remove what is not committed."""
    options = Options(args)
    if options.has("-n", "--dry-run"):
        return
    for word in () if options.has("--cached") else options.operands:
        disk.guard(shell, word, Effect.DELETE)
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
