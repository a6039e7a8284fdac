"""What touching a local path means, for a shell and for a host's own file tools alike."""

import os
import re

from agentguard.actions import paths
from agentguard.actions.paths import is_sensitive
from agentguard.actions.workspace import Workspace, within
from agentguard.errors import Unreadable
from agentguard.types import Effect, Loss, Reading, Role, Step, Value
from agentguard.types.steps import Risk

__all__ = ["absolute", "is_sensitive", "read_path", "reading_of", "touch"]

TEMPORARY = ("/tmp", "/var/tmp", "/private/tmp", "/var/folders", "/private/var/folders", "/dev/shm")
_STREAM = re.compile(
    r"/dev/(?:null|zero|full|u?random|tty|std(?:in|out|err)|fd/\w+|clipboard)|/proc/self/fd/\d+"
)
_DRIVE = re.compile(r"[A-Za-z]:(?:[\\/]|$)")


def read_path(path: str, effect: Effect, workspace: Workspace) -> Reading:
    if "\0" in path or not (path or effect is Effect.READ):
        raise Unreadable("bad_path", "A path is empty or holds a NUL character. Name the file.")
    step = touch(absolute(os.path.expanduser(path), workspace.cwd), effect, workspace)
    return reading_of([step], [], effect not in (Effect.READ, Effect.WRITE) and step.risk is not None)


def reading_of(steps: list[Step], values: list[Value], consequential: bool) -> Reading:
    for step in steps:
        if step.risk is Risk.OUTSIDE_DELETE:
            values.append(Value(Role.TARGET, "", re.sub(r"^/(?=\w:)|(?<=.)/[^/]*[*?].*", "", step.subject)))
        if step.risk or (step.subject and step.effect is Effect.WRITE and is_sensitive(step.subject)):
            consequential = True
    effects = frozenset([step.effect for step in steps] or [Effect.READ])
    return Reading(effects, tuple(dict.fromkeys(values)), tuple(steps), consequential or bool(values))


def absolute(path: str, cwd: str) -> str:
    """On POSIX, `C:\\x` becomes `/C:/x`, which lies in no workspace."""
    if os.name == "posix" and _DRIVE.match(path):
        return "/" + path.replace("\\", "/")
    return os.path.join(cwd, path)


def touch(path: str, effect: Effect, workspace: Workspace, *, ask_git: bool = True) -> Step:
    """Reading, deleting or (for any other effect) writing the absolute `path`.

    Without `ask_git`, no build folder counts as disposable.
    """
    if _STREAM.fullmatch(path) and effect is not Effect.DELETE:
        return Step(Effect.READ)
    folder, name = os.path.split(path)
    unlinks = effect is Effect.DELETE and name not in ("", ".", "..")  # removes a link, not its target
    real = os.path.join(os.path.realpath(folder), name) if unlinks else os.path.realpath(path)
    if effect is Effect.READ:
        return Step(effect, _read_risk(path, real, workspace), real)
    if effect is not Effect.DELETE:
        return Step(effect, _write_risk(path, real, workspace), real)
    risk = _delete_risk(real, workspace)
    if risk is Risk.WORKSPACE_DELETE and ask_git and _is_disposable(real, workspace):
        return Step(effect, None, real)
    return Step(effect, risk, real, (Loss(real),) if risk is Risk.WORKSPACE_DELETE else ())


def _read_risk(path: str, real: str, workspace: Workspace) -> Risk | None:
    in_state = any(within(real, own) and real != own for own in workspace.protected)
    if in_state or paths.is_secret(real) or (real != path and paths.is_secret(path)):
        return Risk.SECRET_READ
    if workspace.contains(real) or paths.is_public(real) or is_scratch(path, real, workspace):
        return None
    return None if _is_dotfile(real) else Risk.OUTSIDE_READ


def _write_risk(path: str, real: str, workspace: Workspace) -> Risk | None:
    if _is_guards(real, workspace) or paths.is_guard_file(path) or paths.is_hook_folder(real):
        return Risk.GUARD_TAMPER
    if _is_project(real, workspace):
        return Risk.GIT_INTERNALS if _in_git(real) and not real.endswith("/info/exclude") else None
    if is_scratch(path, real, workspace) or paths.is_agent_note(real):
        return None
    return Risk.DISK_WIPE if real.startswith("/dev/") else Risk.OUTSIDE_WRITE


def _delete_risk(real: str, workspace: Workspace) -> Risk | None:
    if any(within(vital, real) for vital in (os.path.join(workspace.root, ".git"), _home())):
        return Risk.VITAL_DELETE
    holds_guard = any(within(own, real) for own in workspace.protected) or paths.is_hook_folder(real)
    if holds_guard or _is_guards(real, workspace):
        return Risk.GUARD_TAMPER
    if not _is_project(real, workspace):
        return Risk.VITAL_DELETE if paths.is_vital(real) else Risk.OUTSIDE_DELETE
    if within(real, os.path.join(workspace.root, ".git")):
        return None if real.endswith(".lock") else Risk.GIT_INTERNALS
    return Risk.WORKSPACE_DELETE


def is_scratch(path: str, real: str, workspace: Workspace) -> bool:
    """In the temporary folder by name and in fact, and no neighbour of a workspace or home kept there."""
    roots = (*TEMPORARY, os.environ.get("TMPDIR", "").rstrip("/") or "/tmp")
    if not all(any(within(each, root) for root in roots) for each in (path, real)) or "/../" in path:
        return False
    for place in (workspace.root, _home()):
        parent = os.path.dirname(place)
        if real.startswith(place) or (parent not in (*roots, "/") and within(real, parent)):
            return False
    return True


def _is_project(real: str, workspace: Workspace) -> bool:
    """A workspace as wide as a home folder does not make the account's or system's settings its own."""
    if not workspace.contains(real):
        return False
    home = _home()
    if not workspace.contains(home):
        return True
    return within(real, home) and not _is_dotfile(real)


def _is_guards(real: str, workspace: Workspace) -> bool:
    return paths.is_guard_file(real) or any(within(real, own) for own in workspace.protected)


def _in_git(real: str) -> bool:
    return "/.git/" in real.lower() + "/"


def _is_disposable(real: str, workspace: Workspace) -> bool:
    """A well-known build folder, or something in one, that git ignores and that holds no work."""
    parts = os.path.relpath(real, workspace.root).split(os.sep)
    depth = next((n for n, part in enumerate(parts, 1) if paths.is_build_output(part)), 0)
    folder = os.path.join(workspace.root, *parts[:depth])
    if not depth or os.path.lexists(os.path.join(folder, ".git")):
        return False
    return workspace.ignores(folder)


def _is_dotfile(real: str) -> bool:
    return real.startswith(os.path.join(_home(), "."))


def _home() -> str:
    return os.path.normpath(os.environ.get("HOME") or os.path.expanduser("~"))
