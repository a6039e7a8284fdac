"""Git: what only reads, what rewrites history, and what talks to a remote."""

import os
import re
from collections.abc import Callable

from agentguard.actions import paths
from agentguard.actions.shell import disk
from agentguard.actions.shell.programs import edits, files, git_discards, mentions
from agentguard.actions.shell.programs.network import contact, host_of, mail_to, mailboxes, repository_name
from agentguard.actions.shell.programs.patterns import first_match, table
from agentguard.actions.shell.state import Handler, Shell, SimpleCommand
from agentguard.actions.shell.words import SOME, UNKNOWN, Options, is_known, names
from agentguard.types import Effect, Step
from agentguard.types.steps import Risk

READS = names(
    """status log diff show blame grep ls-files ls-tree rev-parse rev-list describe shortlog cat-file
    name-rev help merge-base for-each-ref show-ref show-branch whatchanged cherry count-objects check-ignore
    check-attr version diff-tree diff-index range-diff var verify-commit verify-tag fsck annotate"""
)
_LISTS = table({None: """
    ^branch|tag|remote|reflog !+; ^branch|tag -l|--list|--contains|--merged|--no-merged !-d|-D
    ^stash|notes|remote|submodule|reflog ^list|show|status|get-url
"""})  # fmt: skip
_RISKS = table({
    Risk.GIT_HISTORY: """
        ^stash ^clear|drop; ^branch -D|-M; ^branch -d|--delete -f|--force; ^branch -f|--force main|master
        ^reflog ^expire|delete; ^gc --prune=now|--prune=all; ^prune !-n; ^update-ref -d|--stdin
        ^update-ref ^refs/heads/main|refs/heads/master
        ^filter-branch; ^filter-repo !--analyze; ^lfs ^migrate ^import|export
    """,
    Risk.GIT_DISCARD: "^checkout-index -f|--force; ^read-tree --reset -u",
    Risk.SECRET_READ: "^credential* fill|get",
})  # fmt: skip
_RUNS_CODE = re.compile(
    r"core\.(?:fsmonitor|hookspath|sshcommand|pager|editor)|alias\..+|credential\..*helper|diff\.external"
    r"|filter\..+|sequence\.editor|url\..+insteadof",
    re.IGNORECASE,
)
_RELOCATES = names("GIT_DIR GIT_WORK_TREE")
_TAG = re.compile(r"refs/tags/|v\d+\.\d")
_SHARED_BRANCH = re.compile(r"(?:.*[:/])?(?:main|master|trunk|develop|prod\w*|release.*|HEAD)")


def _git(shell: Shell, call: SimpleCommand) -> str | None:
    top = Options(call.args, names("-C -c --git-dir --work-tree --namespace --config-env"), until=0)
    if not top.operands or "--help" in top.operands[:2] or top.operands[1:] == ["-h"]:
        return None
    verb, *args = top.operands
    shell = shell.child()
    shell.sure &= _RELOCATES.isdisjoint(shell.variables)
    for option, setting in top.pairs:
        key, _, value = setting.partition("=")
        shell.sure &= option not in ("--git-dir", "--work-tree") and key.lower() != "core.excludesfile"
        if option in ("-C", "--work-tree"):
            disk.change_folder(shell, setting)
        elif key.lower() == f"alias.{verb}" and not value.startswith("!"):
            return shell.run(["git", *value.split(), *args])
        elif _RUNS_CODE.fullmatch(key) and not key.lower().endswith("hookspath"):
            shell.script(value.removeprefix("!"))
    start = len(shell.trace.steps)
    if not is_known(verb):
        shell.note(Effect.EXECUTE, Risk.UNKNOWN_COMMAND)
    elif verb in READS or top.operands == ["branch", "--show-current"]:
        return _read(shell, verb, args)
    elif verb in _VERBS:
        _VERBS[verb](shell, args)
    elif "--dry-run" not in args and (rule := first_match(_RISKS, top.operands)):
        effect = Effect.READ if rule.outcome is Risk.SECRET_READ else Effect.DELETE
        shell.note(effect, rule.outcome, losses=git_discards.commits(shell, verb, args))
    elif not first_match(_LISTS, top.operands):
        shell.note(Effect.WRITE)
        mentions.examine(shell, SimpleCommand("git", args))
    if verb != "push" and any(map(_loses_work, shell.trace.steps[start:])) and disk.is_temporary(shell, "."):
        shell.clear(start, _loses_work)
    if verb == "apply" and "--check" not in args:
        edits.patched(shell, call.stdin or "")
    return None


def _loses_work(step: Step) -> bool:
    return step.risk in (Risk.GIT_DISCARD, Risk.GIT_HISTORY)


def _read(shell: Shell, verb: str, args: list[str]) -> str:
    if (verb, args) in (("branch", ["--show-current"]), ("rev-parse", ["--abbrev-ref", "HEAD"])):
        return _branch(shell)
    if verb == "rev-parse" and "--show-toplevel" in args and shell.workspace.contains(shell.cwd):
        return git_discards.repository(shell) or UNKNOWN
    options = Options(args, ("--output", "-O") if verb == "grep" else ("--output",))
    for pager in options.all("-O", "--open-files-in-pager"):
        shell.script(pager)
    for target in options.all("--output"):
        disk.write(shell, target)
    shows = [
        word.partition(":")[2] for word in options.operands if ":" in word and verb in ("show", "cat-file")
    ]
    for word in options.operands if options.has("--no-index") else shows:
        if paths.is_secret(word):
            return disk.read(shell, word)
    return f"./{SOME}" if verb == "ls-files" else UNKNOWN


def _add(shell: Shell, args: list[str]) -> None:
    """An ignored secret that is forced into the index leaves with the next push."""
    shell.note(Effect.WRITE)
    options = Options(args)
    for word in filter(paths.is_secret, options.operands) if options.has("-f", "--force") else ():
        disk.read(shell, word)


def _move(shell: Shell, args: list[str]) -> None:
    operands = Options(args).operands
    files.move(shell, operands[:-1], "".join(operands[-1:]))


def _branch(shell: Shell) -> str:
    """The branch that is checked out, unless the line may have switched it."""
    top = git_discards.repository(shell)
    if (
        not top
        or not shell.sure
        or any({"checkout", "switch"} & {*step.command} for step in shell.trace.steps)
    ):
        return UNKNOWN
    found = shell.workspace.git(
        "for-each-ref", "--format=%(HEAD)%(refname:short)%00", "refs/heads", folder=top
    )
    return next((name.strip()[1:] for name in found or () if name.strip()[:1] == "*"), UNKNOWN)


def _push(shell: Shell, args: list[str]) -> None:
    options = Options(args, ("-o", "--push-option", "--repo"))
    if options.has("-n", "--dry-run"):
        return shell.note(Effect.FETCH)
    refs = options.operands[1:]
    if (
        options.has("-f", "-d")
        or options.abbreviates("--force", "--delete", "--mirror", "--prune")
        or any(ref.startswith(("+", ":")) for ref in refs)
        or (options.abbreviates("--force-with-lease") and not _pushes_own_branch(shell, options))
    ):
        shell.note(Effect.DELETE, Risk.GIT_HISTORY)
    what = "tags" if options.has("--tags") or any(map(_TAG.match, refs)) else "commits"
    hooks_off = shell.variables.get("HUSKY") == "0" or "core.hookspath=" in " ".join(shell.command).lower()
    bypass = Risk.BYPASS if options.has("--no-verify") or hooks_off else None
    shell.reach(f"push {what} to {' '.join(options.operands) or 'the remote'}", bypass)
    return _reach(shell, options.operands[:1] + options.all("--repo"), Effect.SEND)


def _pushes_own_branch(shell: Shell, options: Options) -> bool:
    branches = [_branch(shell) if ref == "HEAD" else ref for ref in options.operands[1:] or ["HEAD"]]
    shared = options.has("--all", "--tags") or any(map(_SHARED_BRANCH.fullmatch, branches))
    return is_known("".join(branches)) and not shared


def _reach(shell: Shell, words: list[str], effect: Effect) -> None:
    for word in words:
        is_address = ("://" in word or re.match(r"[\w.-]+@[\w.-]+:", word)) and host_of(word)
        if is_address and repository_name(word) not in map(repository_name, shell.workspace.remotes()):
            on_a_forge = effect is Effect.FETCH and re.match(r"git@git(?:hub|lab)\.com:", word)
            contact(shell, f"https://{repository_name(word)}" if on_a_forge else word, effect)


def _fetch(shell: Shell, args: list[str]) -> None:
    shell.note(Effect.FETCH)
    _reach(shell, args, Effect.FETCH)
    for command in Options(args, ("--upload-pack",)).all("--upload-pack"):
        shell.script(command)


def _pull(shell: Shell, args: list[str]) -> None:
    _fetch(shell, args)
    shell.note(Effect.WRITE)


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
    for command in Options(args, ("-x", "--exec", "--extcmd")).all("-x", "--exec", "--extcmd"):
        shell.script(command)
    _reach(shell, args, Effect.FETCH)


_VERBS: dict[str, Callable[[Shell, list[str]], None]] = {
    **git_discards.VERBS,
    **dict.fromkeys(("fetch", "ls-remote"), _fetch),
    **dict.fromkeys(("rebase", "bisect", "submodule", "difftool"), _for_each),
    **dict.fromkeys(("add", "stage"), _add),
    "clone": _clone,
    "commit": lambda shell, args: shell.note(Effect.WRITE),
    "config": _config,
    "mv": _move,
    "pull": _pull,
    "push": _push,
    "remote": _remote,
    "send-email": lambda shell, args: mail_to(shell, mailboxes(args)),
}
HANDLERS: dict[str, Handler] = {"git": _git}
