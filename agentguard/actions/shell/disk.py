"""What a command's words mean on disk: folders, patterns, and what the line itself has changed."""

import json
import os
import re
from collections.abc import Iterable

from agentguard.actions import local, paths
from agentguard.actions.dotenv import is_dotenv
from agentguard.actions.shell.globs import PATTERN, matches, some_matches
from agentguard.actions.shell.state import Shell
from agentguard.actions.shell.words import DOWNLOADED, MARK, PROJECT, SECRET, SOME, UNKNOWN, is_known
from agentguard.actions.workspace import within
from agentguard.types import Effect, Loss, Step
from agentguard.types.steps import Risk

_EVERYTHING = ("*", "*.*", ".*", "**", ".[!.]*", ".??*", ".[^.]*")
_REMOTE_SYSTEM = re.compile(r"/(?!tmp/|app/|src/|work|out|code/|build/|usr/src/|dev/(?:null|std))")


def locate(shell: Shell, word: str) -> str:
    """An absolute path, unless it starts with something unknown."""
    if shell.dialect != "posix":
        word = re.sub(r"^~(?=/|$)", lambda _: shell.home(), word.replace("\\", "/"))
        word = re.sub(r"^//[.?]/(?:(?=\w:/)|(.))", lambda m: f"/dev/{m[1]}" if m[1] else "", word)
        if word.lower().rstrip(":") in ("nul", "con"):
            return "/dev/null"
    path = word if MARK.match(word) else local.absolute(word, shell.cwd)
    for link, target in shell.trace.links.items():
        if within(os.path.normpath(path), link):
            return target + os.path.normpath(path)[len(link) :]
    return path


def normal(shell: Shell, word: str) -> str:
    return os.path.normpath(locate(shell, word))


def change_folder(shell: Shell, word: str, *, push: bool = False) -> None:
    path = locate(shell, word)
    shell.variables["OLDPWD"] = shell.cwd
    if push:
        shell.variables["DIRSTACK"] = shell.variables.get("DIRSTACK", "") + "\n" + shell.cwd
    shell.cwd = os.path.normpath(path) if is_known(path) else path.rstrip("/")
    # A `cd` that fails leaves the rest to run here.
    shell.sure &= shell.cwd in shell.trace.folders or os.path.isdir(shell.cwd)


def pop_folder(shell: Shell) -> None:
    shell.variables["DIRSTACK"], _, top = shell.variables.get("DIRSTACK", "").rpartition("\n")
    change_folder(shell, top or UNKNOWN)


def content(shell: Shell, word: str) -> str:
    """The text of a file that is used and not shown, as far as it is known."""
    path, trace = normal(shell, word), shell.trace
    if path in trace.written:
        return trace.written[path]
    if any(within(path, folder) for folder in trace.unpacked) and not os.path.lexists(path):
        return DOWNLOADED
    return SECRET if paths.is_secret(path) else PROJECT


def load(shell: Shell, path: str, limit: int) -> str | None:
    """The text on disk, if this is a local file of no more than `limit` bytes."""
    try:
        if shell.machine != "local" or not os.path.isfile(path) or os.path.getsize(path) > limit:
            return None
        with open(path, "rb") as file:
            data = file.read()
    except OSError:
        return None
    text = data.decode(json.detect_encoding(data), "replace")  # by the byte-order mark, else UTF-8
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read(shell: Shell, word: str, *, shown: bool = True) -> str:
    """The text of a file, as far as it is known. A copy is not `shown`, so it may come from anywhere."""
    path = locate(shell, word)
    here = shell.machine == "local"
    found = some_matches(shell, path) if here and "**" not in path else []
    spelled_out = is_known(shell.trace.written.get(os.path.normpath(path), UNKNOWN)) and not os.path.lexists(
        path
    )
    for each in () if spelled_out else (path, *found):
        if here and os.path.lexists(each):
            risk = local.touch(each, Effect.READ, shell.workspace).risk
            risk = None if risk is Risk.OUTSIDE_READ and not (shown and os.path.isfile(each)) else risk
        else:
            risk = Risk.SECRET_READ if paths.is_secret(each) else None
        if risk and not os.path.isfile(os.path.join(each, "pyvenv.cfg")):  # a virtualenv named .env
            shell.note(Effect.READ, risk, each)
            return SECRET
    plain = os.path.normpath(path)
    outside = here and not shell.workspace.contains(plain) and is_private(shell, word)
    shell.trace.opened.append(plain)
    return shell.trace.written.get(plain, SECRET if outside else PROJECT)


def reads_settings(step: Step) -> bool:
    return step.risk is Risk.SECRET_READ and is_dotenv(step.subject)


def is_temporary(shell: Shell, word: str) -> bool:
    """It lies in the temporary folder for certain, whatever is unknown after its start: `/tmp/build-$$`."""
    known = MARK.split(path := locate(shell, word))[0]
    if ".." in path or not known.startswith(shell.workspace.temporary) or not is_certain(shell, word):
        return False
    step = local.touch(known, Effect.DELETE, shell.workspace, ask_git=False)
    return shell.machine == "local" and step.risk is None and not shell.workspace.contains(step.subject)


def guard(shell: Shell, word: str, effect: Effect = Effect.WRITE) -> None:
    """For a program that may change this file: stop it only if the file is AgentGuard's own."""
    path = locate(shell, word)
    for each in (path, *some_matches(shell, path)) if shell.machine == "local" and "**" not in path else ():
        step = local.touch(each, effect, shell.workspace, ask_git=False)
        if step.risk is Risk.GUARD_TAMPER:
            shell.note(Effect.WRITE, step.risk, step.subject)


def is_private(shell: Shell, word: str) -> bool:
    """Would sending this file away give up more than the project's own files?"""
    path = locate(shell, word)
    if SECRET in content(shell, word):
        return True
    if MARK.match(path) or path.startswith("/dev/"):
        return False
    real = os.path.realpath(path)
    usual = shell.workspace.contains(real) or local.is_scratch(path, real, shell.workspace)
    return not usual or paths.is_secret(real)


def write(shell: Shell, word: str, text: str | None = UNKNOWN, *, append: bool = False) -> None:
    """With no `text`, the content stays as it was."""
    path = locate(shell, word)
    key = os.path.normpath(path)
    shell.trace.spend()
    if path == "/dev/null":
        return
    if shell.machine != "local":
        system = _REMOTE_SYSTEM.match(key) and not any(within(key, each) for each in shell.trace.mounted)
        risky = shell.machine == "remote" and (system or paths.is_sensitive(path))
        shell.note(Effect.WRITE, Risk.OUTSIDE_WRITE if risky else None, path)
    elif MARK.match(path):
        shell.note(Effect.WRITE, Risk.GUARD_TAMPER if paths.is_guard_file(path) else None, path)
        shell.trace.consequential = True
    else:
        for each in (path, *some_matches(shell, path)):
            step = local.touch(each, Effect.WRITE, shell.workspace)
            own = step.risk is Risk.OUTSIDE_WRITE and any(
                within(step.subject, w) for w in shell.trace.worktrees
            )
            shell.note(step.effect, None if own else step.risk, step.subject)
        if step.effect is Effect.READ:  # a stream, such as /dev/null
            return
    if text is not None:
        shell.trace.written[key] = shell.trace.written.get(key, "") + text if append else text


def temporary(shell: Shell) -> str:
    """A name for a new temporary file or folder."""
    path = f"/tmp/tmp.{shell.trace.work}"
    shell.trace.folders.add(path)
    return path


def delete(shell: Shell, word: str, *, recursive: bool = True) -> None:
    path = locate(shell, word)
    shell.trace.spend()
    if not word or shell.machine == "throwaway":
        return
    certain, some = is_certain(shell, word), path.endswith("/" + SOME)
    if shell.machine == "remote":
        shell.note(Effect.DELETE, Risk.TEARDOWN, word)
    elif not is_known(path) and is_temporary(shell, word):
        shell.note(Effect.WRITE)
    elif not is_known(path.removesuffix("/" + SOME)):
        risk = Risk.GUARD_TAMPER if paths.is_guard_file(path) else Risk.UNKNOWN_TARGET
        shell.note(Effect.DELETE, risk, word)
    elif some:
        _delete_some(shell, path[:-1], certain)
    elif PATTERN.search(path):
        _delete_matches(shell, path, recursive, certain)
    else:
        _delete(shell, [path], certain)


def is_certain(shell: Shell, word: str) -> bool:
    """Whether the word names the same place however the line's earlier commands turn out."""
    return shell.sure or (word[:1] == "/" and not word.startswith(tuple(shell.trace.aliases)))


def overlap(path: str, others: Iterable[str]) -> bool:
    return any(within(path, other) or within(other, path) for other in others)


def _delete_matches(shell: Shell, pattern: str, recursive: bool, certain: bool) -> None:
    folder, name = os.path.split(pattern.rstrip("/"))
    fixed = os.path.dirname(PATTERN.split(pattern)[0]) + "/"
    whole = local.touch(fixed, Effect.DELETE, shell.workspace, ask_git=False)
    inside = shell.workspace.contains(whole.subject)
    direct = folder.removesuffix("/**").rstrip("/") == fixed.rstrip("/")
    everything = direct and name in _EVERYTHING
    if everything and whole.risk is Risk.VITAL_DELETE and (recursive or not inside):
        shell.note(Effect.DELETE, whole.risk, whole.subject)
    elif everything and fixed in shell.workspace.temporary:
        shell.note(Effect.DELETE, Risk.OUTSIDE_DELETE, pattern)
    elif direct and pattern[-1] != "/" and _disposable(shell, [whole]):  # no match is followed as a link
        _delete(shell, [fixed], certain)
    elif (found := matches(shell, pattern) if inside or "**" not in pattern else []) is None:
        shell.note(Effect.DELETE, Risk.UNKNOWN_TARGET, pattern)
    else:
        _delete(shell, found + [pattern] * (not found or os.path.lexists(pattern)), certain)


def _delete_some(shell: Shell, folder: str, certain: bool) -> None:
    step = local.touch(folder, Effect.DELETE, shell.workspace, ask_git=False)
    if step.risk is Risk.VITAL_DELETE or PATTERN.search(folder):
        inside = shell.workspace.contains(step.subject)
        shell.note(Effect.DELETE, Risk.UNKNOWN_TARGET if inside else Risk.OUTSIDE_DELETE, step.subject)
    else:
        _delete(shell, [folder], certain)


def _delete(shell: Shell, found: list[str], certain: bool) -> None:
    """What the line has moved into a target is lost with it, and is saved from where it is now."""
    steps = [local.touch(path, Effect.DELETE, shell.workspace, ask_git=False) for path in found]
    disposable = _disposable(shell, steps)
    for step in steps:
        real = step.subject
        moved = tuple(Loss(old) for new, old in shell.trace.moved.items() if overlap(real, [new]))
        if step.risk not in (None, Risk.WORKSPACE_DELETE):
            shell.note(step.effect, step.risk, real)
        elif not certain:
            shell.note(step.effect, step.risk or Risk.UNKNOWN_TARGET, real)
        elif losses := moved + (() if real in disposable else step.losses):
            shell.note(step.effect, Risk.WORKSPACE_DELETE, real, losses)
        else:
            shell.note(step.effect if real in disposable else Effect.WRITE, None, real)


def _disposable(shell: Shell, steps: list[Step]) -> set[str]:
    """The targets that are ignored build output. Git is asked once about them all."""
    known = shell.trace.ignored
    folders = {
        step.subject: local.build_folder(step.subject, shell.workspace) for step in steps if step.losses
    }
    if new := {folder for folder in folders.values() if folder and folder not in known}:
        known |= dict.fromkeys(new, False) | dict.fromkeys(shell.workspace.ignored(new), True)
    return {path for path, folder in folders.items() if known.get(folder)}
