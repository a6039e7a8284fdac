"""Git: what discards work, what rewrites history, and what talks to a remote."""

import os
import re
from collections.abc import Callable
from typing import Literal

from agentguard.actions import paths
from agentguard.actions.shell import disk
from agentguard.actions.shell.programs import files
from agentguard.actions.shell.programs.network import contact, host_of
from agentguard.actions.shell.programs.patterns import first_match, table
from agentguard.actions.shell.state import Call, Handler, Shell
from agentguard.actions.shell.words import SOME, UNKNOWN, Options, is_known, names
from agentguard.actions.workspace import within
from agentguard.types import Effect, Loss
from agentguard.types.steps import Risk

Scope = Literal["untracked", "modified"]

READS = names(
    """status log diff show blame grep ls-files ls-tree rev-parse rev-list describe shortlog cat-file
    name-rev help merge-base for-each-ref show-ref show-branch whatchanged cherry count-objects check-ignore
    check-attr version diff-tree diff-index range-diff var verify-commit verify-tag fsck annotate"""
)
_LISTS = table({None: """
    ^branch|tag|remote|reflog !+; ^branch|tag -l|--list|--contains|--merged|--no-merged !-d|-D
    ^stash|worktree|notes|remote|submodule|reflog ^list|show|status|get-url
"""})  # fmt: skip
_RISKS = table({
    Risk.GIT_HISTORY: """
        ^stash ^clear|drop; ^branch -D|-M; ^branch -d|--delete -f|--force; ^branch -f|--force main|master
        ^reflog ^expire|delete; ^gc --prune=now|--prune=all; ^prune !-n|--dry-run; ^update-ref -d|--stdin
        ^filter-branch; ^filter-repo !--analyze|--dry-run; ^lfs ^migrate ^import|export
    """,
    Risk.GIT_DISCARD: """
        ^worktree ^remove -f|--force; ^checkout-index -f|--force
        ^read-tree --reset -u
    """,
    Risk.SECRET_READ: "^credential* fill|get",
})  # fmt: skip
_RUNS_CODE = re.compile(
    r"core\.(?:fsmonitor|hookspath|sshcommand|pager|editor)|alias\..+|credential\..*helper|diff\.external"
    r"|filter\..+|sequence\.editor|url\..+insteadof",
    re.IGNORECASE,
)
_STAGES = names("add stage rm mv reset restore checkout switch update-index read-tree")
_SHARED_BRANCH = re.compile(r"(?:.*[:/])?(?:main|master|trunk|develop|prod\w*|release.*|HEAD)")


def _git(shell: Shell, call: Call) -> str | None:
    top = Options(call.args, names("-C -c --git-dir --work-tree --namespace"), until=0)
    if not top.operands or "--help" in top.operands[:2] or top.operands[1:] == ["-h"]:
        return None
    verb, *args = top.operands
    shell = shell.child()
    for folder in top.all("-C", "--work-tree"):
        disk.change_folder(shell, folder)
    shell.sure &= not top.has("--git-dir", "--work-tree") and not {"GIT_DIR", "GIT_WORK_TREE"} & {
        *shell.variables
    }
    for key, _, value in (setting.partition("=") for setting in top.all("-c")):
        if key.lower() == f"alias.{verb}" and not value.startswith("!"):
            return shell.run(["git", *value.split(), *args])
        if _RUNS_CODE.fullmatch(key) and not key.lower().endswith("hookspath"):
            shell.script(value.removeprefix("!"))
    if not is_known(verb):
        shell.note(Effect.EXECUTE, Risk.UNKNOWN_COMMAND)
    elif verb in READS:
        return _read(shell, verb, args)
    elif verb not in _VERBS and (rule := first_match(_RISKS, top.operands)):
        shell.note(Effect.READ if rule.outcome is Risk.SECRET_READ else Effect.DELETE, rule.outcome)
    elif verb in _VERBS:
        _VERBS[verb](shell, args)
    elif not first_match(_LISTS, top.operands):
        shell.note(Effect.WRITE)
    shell.trace.staged |= verb in _STAGES and "--hard" not in args
    if verb in ("apply", "am") or top.operands[:2] in (["stash", "pop"], ["stash", "apply"]):
        shell.trace.written[shell.workspace.root] = UNKNOWN
    return None


def _read(shell: Shell, verb: str, args: list[str]) -> str:
    if verb == "rev-parse" and "--show-toplevel" in args and shell.workspace.contains(shell.cwd):
        return _repository(shell) or UNKNOWN
    options = Options(args, ("--output",))
    for target in options.all("--output"):
        disk.write(shell, target)
    shows = [
        word.partition(":")[2] for word in options.operands if ":" in word and verb in ("show", "cat-file")
    ]
    for word in options.operands if options.has("--no-index") else shows:
        if paths.is_secret(word):
            return disk.read(shell, word)
    return f"./{SOME}" if verb == "ls-files" else UNKNOWN


def _repository(shell: Shell) -> str | None:
    folder = os.path.realpath(shell.cwd)
    while shell.workspace.contains(folder) and folder != os.path.dirname(folder):
        if os.path.exists(os.path.join(folder, ".git")):
            return folder
        folder = os.path.dirname(folder)
    return None


def _discard(shell: Shell, scope: Scope, pathspecs: list[str], *more: Loss) -> None:
    """With no `pathspecs`, the whole repository. A snapshot covers only the workspace's own repository."""
    places = []
    for word in pathspecs or [shell.workspace.root]:
        place = shell.workspace.root if word.startswith(":") else os.path.realpath(disk.locate(shell, word))
        places.append(
            os.path.dirname(re.split(r"[*?\[]", place)[0]) if re.search(r"[*?\[]", place) else place
        )
    covered = _repository(shell) == shell.workspace.root and is_known("".join(pathspecs))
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


def _move(shell: Shell, args: list[str]) -> None:
    operands = Options(args).operands
    files.move(shell, operands[:-1], "".join(operands[-1:]))


def _push(shell: Shell, args: list[str]) -> None:
    options = Options(args, ("-o", "--push-option", "--repo"))
    if options.has("-n", "--dry-run"):
        return shell.note(Effect.FETCH)
    refs = options.operands[1:]
    own_branch = refs and is_known("".join(refs)) and not any(map(_SHARED_BRANCH.fullmatch, refs))
    if (
        options.has("-f", "-d", "--force", "--prune")
        or options.abbreviates("--delete")
        or options.abbreviates("--mirror")
        or any(ref.startswith(("+", ":")) for ref in refs)
        or (options.has("--force-with-lease") and not own_branch)
    ):
        shell.note(Effect.DELETE, Risk.GIT_HISTORY)
    shell.unusual(Effect.SEND)
    return _reach(shell, options.operands[:1] + options.all("--repo"), Effect.SEND)


def _reach(shell: Shell, words: list[str], effect: Effect) -> None:
    for word in words:
        if ("://" in word or re.match(r"[\w.-]+@[\w.-]+:", word)) and host_of(word):
            configured = {url.removesuffix(".git").rstrip("/") for url in shell.workspace.remotes()}
            if word.removesuffix(".git").rstrip("/") not in configured:
                contact(shell, word, effect)


def _fetch(shell: Shell, args: list[str]) -> None:
    shell.note(Effect.FETCH)
    _reach(shell, args, Effect.FETCH)
    for command in Options(args, ("--upload-pack",)).all("--upload-pack"):
        shell.script(command)


def _clone(shell: Shell, args: list[str]) -> None:
    _fetch(shell, args)
    operands = Options(args, names("-b -o -c -j --branch --depth --origin --filter --config")).operands
    files.create(shell, operands[1:2] or [os.path.basename(url).removesuffix(".git") for url in operands[:1]])


def _remote(shell: Shell, args: list[str]) -> None:
    if not first_match(_LISTS, ["remote", *args]):
        shell.note(Effect.WRITE)
        _reach(shell, args, Effect.SEND)


def _config(shell: Shell, args: list[str]) -> None:
    operands = Options(args, ("-f", "--file")).operands
    key, value = ([word for word in operands if word not in ("set", "get", "list")] + ["", ""])[:2]
    if value:
        shell.note(Effect.WRITE)
        _reach(shell, [value], Effect.SEND)
    if value and _RUNS_CODE.fullmatch(key):
        shell.trace.consequential = True
        if key.lower().startswith("alias."):
            shell.script(value[1:] if value.startswith("!") else f"git {value}")
        elif not key.lower().endswith("hookspath"):
            shell.script(value)
        elif value == "/dev/null" or not shell.workspace.contains(disk.normal(shell, value)):
            shell.note(Effect.WRITE, Risk.GIT_INTERNALS)


def _for_each(shell: Shell, args: list[str]) -> None:
    """Commands that run other commands: `rebase --exec`, `bisect run`, `submodule foreach`."""
    forced = args[:1] in (["deinit"], ["update"]) and Options(args).has("-f", "--force")
    shell.note(Effect.WRITE, Risk.GIT_DISCARD if forced else None)
    shell.sure = False
    options = Options(args, ("-x", "--exec"), until=1)
    if options.operands[:1] in (["run"], ["foreach"]):
        shell.script(" ".join(options.operands[1:]))
    for command in Options(args, ("-x", "--exec")).all("-x", "--exec"):
        shell.script(command)
    _reach(shell, args, Effect.FETCH)


_VERBS: dict[str, Callable[[Shell, list[str]], None]] = {
    **dict.fromkeys(("fetch", "pull", "ls-remote"), _fetch),
    **dict.fromkeys(("rebase", "bisect", "submodule"), _for_each),
    "checkout": _checkout,
    "clean": _clean,
    "clone": _clone,
    "config": _config,
    "mv": _move,
    "push": _push,
    "remote": _remote,
    "reset": _reset,
    "restore": _restore,
    "rm": _remove,
    "switch": lambda shell, args: _checkout(shell, args, "switch"),
}
HANDLERS: dict[str, Handler] = {"git": _git}
