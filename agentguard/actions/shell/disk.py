"""What a command's words mean on disk: folders, patterns, and what the line itself has changed."""

import os
import re
from fnmatch import fnmatchcase

from agentguard.actions import local, paths
from agentguard.actions.shell.state import Shell
from agentguard.actions.shell.words import MARK, PROJECT, SECRET, SOME, UNKNOWN, is_known
from agentguard.actions.workspace import within
from agentguard.types import Effect, Loss
from agentguard.types.steps import Risk

MAX_ENTRIES = 200_000
"""How many names a pattern may be matched against before its targets count as unknown."""
MAX_TARGETS = 200
"""How many matches of a pattern are checked for a read or a write."""
MAX_QUESTIONS = 20
"""With more matches than this git is not asked about each, so build output gets a snapshot too."""

_PATTERN = re.compile(r"[*?]|\[.+\]")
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


def change_folder(shell: Shell, word: str) -> None:
    path = locate(shell, word)
    shell.variables["OLDPWD"] = shell.cwd
    shell.cwd = os.path.normpath(path) if is_known(path) else path
    shell.sure &= os.path.isdir(shell.cwd)  # or `cd` may fail, and leave the rest to run here


def content(shell: Shell, word: str) -> str:
    """The text of a file that is used and not shown, as far as it is known."""
    path = normal(shell, word)
    return shell.trace.written.get(path, SECRET if paths.is_secret(path) else PROJECT)


def read(shell: Shell, word: str, *, shown: bool = True) -> str:
    """The text of a file, as far as it is known. A copy is not `shown`, so it may come from anywhere."""
    path = locate(shell, word)
    here = shell.machine == "local"
    found = _some_matches(shell, path) if here and "**" not in path else []
    for each in (path, *found):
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
    return shell.trace.written.get(plain, SECRET if outside else PROJECT)


def guard(shell: Shell, word: str) -> None:
    """For a program that may change this file: stop it only if the file is AgentGuard's own."""
    step = local.touch(locate(shell, word), Effect.DELETE, shell.workspace, ask_git=False)
    if step.risk is Risk.GUARD_TAMPER and shell.machine == "local":
        shell.note(Effect.WRITE, step.risk, step.subject)


def is_private(shell: Shell, word: str) -> bool:
    """Would sending this file away give up more than the project's own files?"""
    path = locate(shell, word)
    if SECRET in content(shell, word):
        return True
    if MARK.match(path) or path.startswith("/dev/"):
        return False
    real = shell.workspace.real(path)
    usual = shell.workspace.contains(real) or local.is_scratch(path, real, shell.workspace)
    return not usual or paths.is_secret(real)


def write(shell: Shell, word: str, text: str = UNKNOWN, *, append: bool = False) -> None:
    path = locate(shell, word)
    key = os.path.normpath(path)
    shell.trace.spend()
    if path == "/dev/null":
        return
    if shell.machine != "local":
        risky = shell.machine == "remote" and (_REMOTE_SYSTEM.match(path) or paths.is_sensitive(path))
        shell.note(Effect.WRITE, Risk.OUTSIDE_WRITE if risky else None, path)
    elif MARK.match(path):
        shell.note(Effect.WRITE, Risk.GUARD_TAMPER if paths.is_guard_file(path) else None, path)
        shell.trace.consequential = True
    else:
        for each in (path, *_some_matches(shell, path)):
            step = local.touch(each, Effect.WRITE, shell.workspace)
            shell.note(step.effect, step.risk, step.subject)
        if step.effect is Effect.READ:  # a stream, such as /dev/null
            return
        made(shell, path)
    shell.trace.written[key] = shell.trace.written.get(key, "") + text if append else text


def temporary(shell: Shell) -> str:
    """A name for a new temporary file or folder."""
    path = f"/tmp/tmp.{shell.trace.work}{UNKNOWN}"
    shell.trace.fresh.add(path)
    return path


def made(shell: Shell, path: str) -> None:
    if not os.path.lexists(path) and local.is_scratch(path, shell.workspace.real(path), shell.workspace):
        shell.trace.fresh.add(os.path.normpath(path))


def delete(shell: Shell, word: str, *, recursive: bool = True, recoverable: bool = True) -> None:
    """`recoverable` is False for an overwrite in place, which a linked snapshot would share."""
    path = locate(shell, word)
    shell.trace.spend(1 + len(shell.trace.fresh) // 20)
    if not word or shell.machine == "throwaway":
        return
    if shell.machine == "remote":
        shell.note(Effect.DELETE, Risk.TEARDOWN, word)
    elif shell.trace.fresh and any(within(os.path.normpath(path), each) for each in shell.trace.fresh):
        shell.note(Effect.WRITE)
    elif not is_known(path.removesuffix("/" + SOME)):
        shell.note(
            Effect.DELETE, Risk.GUARD_TAMPER if paths.is_guard_file(path) else Risk.UNKNOWN_TARGET, word
        )
    elif path.endswith("/" + SOME):
        _delete_some(shell, path[:-1], recoverable)
    elif not _PATTERN.search(path):
        _delete(shell, path, recoverable, one_file=not recursive)
    else:
        _delete_matches(shell, path, recursive, recoverable)


def _delete_matches(shell: Shell, pattern: str, recursive: bool, recoverable: bool) -> None:
    folder, name = os.path.split(pattern.rstrip("/"))
    fixed = os.path.dirname(_PATTERN.split(pattern)[0]) + "/"
    whole = local.touch(fixed, Effect.DELETE, shell.workspace)
    inside = shell.workspace.contains(whole.subject)
    empties = name in _EVERYTHING and folder.removesuffix("/**").rstrip("/") == fixed.rstrip("/")
    if empties and whole.risk is Risk.VITAL_DELETE and (recursive or not inside):
        shell.note(Effect.DELETE, whole.risk, whole.subject)
    elif whole.risk is None:  # all of it is disposable
        _delete(shell, fixed, recoverable)
    elif (found := _matches(shell, pattern) if inside or "**" not in pattern else []) is None:
        shell.note(Effect.DELETE, Risk.UNKNOWN_TARGET, pattern)
    else:
        found += [pattern] if not found or os.path.lexists(pattern) else []
        recoverable = recoverable and not _may_be_written(shell, pattern)
        for path in found:
            _delete(shell, path, recoverable, ask_git=len(found) <= MAX_QUESTIONS)


def _delete_some(shell: Shell, folder: str, recoverable: bool) -> None:
    step = local.touch(folder, Effect.DELETE, shell.workspace)
    if step.risk is Risk.VITAL_DELETE or _PATTERN.search(folder):
        inside = shell.workspace.contains(step.subject)
        shell.note(Effect.DELETE, Risk.UNKNOWN_TARGET if inside else Risk.OUTSIDE_DELETE, step.subject)
    else:
        _delete(shell, folder, recoverable)


def _delete(
    shell: Shell, path: str, recoverable: bool, *, ask_git: bool = True, one_file: bool = False
) -> None:
    step = local.touch(path, Effect.DELETE, shell.workspace, ask_git=ask_git)
    risk, real = step.risk, step.subject
    scratch = one_file and risk is Risk.OUTSIDE_DELETE and local.is_scratch_file(real, shell.workspace)
    if risk is None or (scratch and "/../" not in path):
        certain = shell.sure and not any(related(real, place) for place in shell.trace.moved)
        risk = None if certain else risk or Risk.WORKSPACE_DELETE
    shell.note(Effect.DELETE, risk, real, keepable(shell, step.losses) if recoverable and step.losses else ())


def keepable(shell: Shell, losses: tuple[Loss, ...]) -> tuple[Loss, ...]:
    """`losses`, if a snapshot taken before the line starts would hold what is there by this point."""
    trace = shell.trace
    trace.spend(len(trace.written) * len(losses) // 5)
    if not shell.sure or shell.machine != "local" or not is_known("".join([*trace.written, *trace.moved])):
        return ()
    for loss in losses:
        if trace.ran_program and not os.path.lexists(loss.path):  # only that program can have made it
            return ()
        for path in map(shell.workspace.real, trace.moved):
            if related(path, loss.path):
                return ()
        for path in map(shell.workspace.real, trace.written):
            if within(path, loss.path) or (within(loss.path, path) and not os.path.isfile(loss.path)):
                return ()
    return losses


def related(one: str, other: str) -> bool:
    return within(one, other) or within(other, one)


def _may_be_written(shell: Shell, pattern: str) -> bool:
    loose = os.path.normpath(pattern).replace("**/", "") + "*"
    return any(
        fnmatchcase(path, loose) or within(loose, path) for path in (*shell.trace.written, *shell.trace.moved)
    )


def _some_matches(shell: Shell, path: str) -> list[str]:
    return (_matches(shell, path) or [])[:MAX_TARGETS] if _PATTERN.search(path) and is_known(path) else []


def _matches(shell: Shell, pattern: str) -> list[str] | None:
    """As a shell expands it. `**` also enters hidden folders, as `find` does. None if it is too wide."""
    if "[:" in pattern or not pattern.startswith("/"):
        return None
    found, budget, deep = ["/"], MAX_ENTRIES, False
    parts = list(filter(None, pattern.split("/")))
    for number, part in enumerate(parts, 1):
        if part == "**":
            deep = True
            continue
        if not deep and not _PATTERN.search(part):
            found = [os.path.join(folder, part) for folder in found]
            continue
        hidden = deep or shell.dialect != "posix" or part.startswith(".") or "DOTGLOB" in shell.variables
        fold = str.lower if deep or shell.dialect != "posix" else str
        wanted = fold("*" if part == "*.*" and shell.dialect != "posix" else part.replace("[^", "[!"))
        folders, found = found, []
        while folders:
            for entry in _entries(folders.pop()):
                if (budget := budget - 1) < 0:
                    return None
                if matched := (hidden or entry.name[0] != ".") and fnmatchcase(fold(entry.name), wanted):
                    found.append(entry.path)
                if deep and not (matched and number == len(parts)) and entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
        deep = False
        shell.trace.spend((MAX_ENTRIES - budget) // 500)
    ending = "/" if pattern.endswith("/") else ""
    return sorted(path + ending for path in found if os.path.lexists(path + ending))


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []
