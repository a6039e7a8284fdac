"""Git commands that discard work."""

import os
import re
from collections.abc import Callable
from typing import Literal

from agentguard.actions import paths
from agentguard.actions.shell import disk
from agentguard.actions.shell.state import Shell
from agentguard.actions.shell.words import Options, is_known, names
from agentguard.actions.workspace import repository_of
from agentguard.types import Effect, Loss
from agentguard.types.steps import Risk

Scope = Literal["modified", "unignored", "untracked"]
_STATES = {"unignored": ("??",), "untracked": ("??", "!!")}
_FILE = re.compile(r"\*|/$|^:|\.(?!x$)[a-z]{1,4}$")
_BRANCH = re.compile(r"(?:origin|upstream|feat|feature|fix|bugfix|hotfix|chore|release|dependabot|renovate)/")
_OWN_BRANCH = re.compile(r"(?!(?:main|master|trunk|develop)$)\w[\w./#@=,-]{0,200}")
_MAKES_COMMITS = re.compile(
    r"git (?:-\S+ \S+ )*(?:commit|branch (?:.* )?(?:-\w*[mM]|--move)|stash(?! (?:drop|pop|apply|list|show)))\b"
)
"""After these, a branch or the stash may hold what it did not when the line began."""


def repository(shell: Shell) -> str | None:
    """The repository that git would work on here, if it is part of the workspace."""
    found = repository_of(os.path.realpath(shell.cwd)) if is_known(shell.cwd) else None
    return found if found and shell.workspace.contains(found) else None


def _discard(shell: Shell, scope: Scope, pathspecs: list[str]) -> None:
    """With no `pathspecs`, the whole repository."""
    top = repository(shell)
    places = []
    for word in pathspecs or [":"]:
        place = top or shell.cwd if word[:1] == ":" else os.path.realpath(disk.locate(shell, word))
        fixed, *pattern = re.split(r"[*?\[\ufdd0-\ufdd5]", place)
        places.append(os.path.dirname(fixed) if pattern else place)
        if paths.is_guard_file(word):
            disk.guard(shell, word)
    covered = top and shell.sure and shell.machine == "local" and all(map(shell.workspace.contains, places))
    saved = covered and top and not _reverts_guard(shell, top, scope, places)
    losses = tuple(Loss(place, scope) for place in places) if saved else ()
    shell.note(Effect.DELETE, Risk.GIT_DISCARD, " ".join(pathspecs), losses)


def commits(shell: Shell, verb: str, args: list[str]) -> tuple[Loss, ...]:
    """What deleting named branches or one stash would lose, where a snapshot taken now can keep it."""
    options, top = Options(args), repository(shell)
    if not (top and shell.sure and shell.machine == "local" and is_known("".join(args))):
        return ()
    if any(_MAKES_COMMITS.match(" ".join(step.command)) for step in shell.trace.steps):
        return ()
    if verb == "stash" and options.operands[:1] == ["drop"]:
        return (Loss(f"{top}/dropped-stash.bundle", "commits", "refs/stash"),)
    deletes = verb == "branch" and options.has("-D", "-d", "--delete") and not options.has("-r", "--remotes")
    if not (deletes and all(map(_OWN_BRANCH.fullmatch, options.operands))):
        return ()
    return tuple(
        Loss(f"{top}/deleted-{name.replace('/', '+')}.bundle", "commits", f"refs/heads/{name}")
        for name in options.operands
    )


def _reverts_guard(shell: Shell, top: str, scope: Scope, places: list[str]) -> bool:
    """A snapshot would keep a policy or a hook's settings, but the guard would be without them."""
    usual = (os.path.join(top, name) for name in paths.GUARD_FILES)
    own = [p for p in (*shell.workspace.protected, *usual) if disk.overlap(p, places) and os.path.exists(p)]
    status = ("status", "--porcelain", "-z", "--ignored", "-uall", "--", *own)
    changes = shell.workspace.git(*status, folder=top) if own else []
    return changes is None or any(
        change[:2] in _STATES[scope] if scope in _STATES else change[:2] not in _STATES["untracked"]
        for change in changes
    )


def _reset(shell: Shell, args: list[str]) -> None:
    options = Options(args)
    if options.abbreviates("--hard") or options.has("--merge"):
        _discard(shell, "modified", [])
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
    if options.last("-B", "-C", "--force-create") in ("main", "master") and operands:
        shell.note(Effect.DELETE, Risk.GIT_HISTORY)
    forced = options.has("-f", "--discard-changes", "--pathspec-from-file") or options.abbreviates("--force")
    if (pathspecs and not options.has("--ours", "--theirs")) or forced:
        _discard(shell, "modified", pathspecs)
    else:
        shell.note(Effect.WRITE)


def _is_path(shell: Shell, word: str) -> bool:
    """As for git, a branch or a tag of that name comes first."""
    if not (os.path.lexists(disk.locate(shell, word)) or (_FILE.search(word) and not _BRANCH.match(word))):
        return False
    if not re.fullmatch(r"\w[\w./-]*", word) or not (top := repository(shell)):
        return True
    refs = f"refs/[ht]*/{word}", f"refs/remotes/*/{word}"
    return not shell.workspace.git("for-each-ref", "--format=%(refname)%00", *refs, folder=top)


def _restore(shell: Shell, args: list[str]) -> None:
    options = Options(args, ("-s", "--source"))
    if options.has("-S", "--staged") and not options.has("-W", "--worktree"):
        shell.note(Effect.WRITE)
    else:
        _discard(shell, "modified", options.operands)


def _clean(shell: Shell, args: list[str]) -> None:
    options = Options(args, ("-e", "--exclude"))
    if not options.has("-n", "--dry-run"):
        ignored = options.has("-x", "-X") or "!" in "".join(options.all("-e", "--exclude"))
        _discard(shell, "untracked" if ignored else "unignored", options.operands or ["."])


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


def _worktree(shell: Shell, args: list[str]) -> None:
    """Removing a worktree takes its ignored files along, and with force its uncommitted work."""
    options = Options(args, ("-b", "-B", "--reason"))
    verb, word, *_ = [*options.operands, "", ""]
    if verb == "list":
        return None
    path = os.path.realpath(disk.locate(shell, word))
    if verb == "add":
        shell.trace.folders.add(path)
        shell.trace.worktrees += [] if os.path.lexists(path) else [path]
    if verb != "remove":
        return shell.note(Effect.WRITE)
    forced = Risk.GIT_DISCARD if options.has("-f", "--force") else None
    if path in shell.workspace.worktrees() and os.path.isdir(path) and disk.is_certain(shell, word):
        losses = Loss(path, "modified"), Loss(path, "untracked")
        return shell.note(Effect.DELETE if forced else Effect.WRITE, forced, path, losses if forced else ())
    return shell.note(Effect.WRITE, None if disk.is_temporary(shell, word) else forced, word)


VERBS: dict[str, Callable[[Shell, list[str]], None]] = {
    "checkout": _checkout,
    "clean": _clean,
    "reset": _reset,
    "restore": _restore,
    "rm": _remove,
    "switch": lambda shell, args: _checkout(shell, args, "switch"),
    "worktree": _worktree,
}
