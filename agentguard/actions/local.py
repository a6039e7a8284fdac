"""What touching a local path means, for a shell and for a host's own file tools alike."""

import os
import re

from msgspec.structs import replace

from agentguard.actions import paths
from agentguard.actions.dotenv import holds_no_secret, is_safe_once_redacted
from agentguard.actions.host_settings import judge_edit
from agentguard.actions.paths import is_sensitive
from agentguard.actions.workspace import Workspace, within
from agentguard.errors import Unreadable
from agentguard.types import Action, Effect, Loss, Reading, Role, Step, Value
from agentguard.types.steps import Risk

_STREAM = re.compile(
    r"/dev/(?:null|zero|full|u?random|tty|std(?:in|out|err)|fd/\w+|clipboard)|/proc/self/fd/\d+"
)
_OF_A_SERVICE = re.compile(r"\.\w+-unix|\.s\.PGSQL|(?:tmux|ssh|systemd-private)-|[*?\[]|\.[*?\[]|$")
_DRIVE = re.compile(r"[A-Za-z]:(?:[\\/]|$)")
_NOT_TYPED = re.compile(r"^/(?=\w:)|(?<=.)/[^/]*[*?].*")  # the slash before a drive, and a pattern


def read_path(path: str, effect: Effect, workspace: Workspace, action: Action | None = None) -> Reading:
    """`action` is the call, whose other arguments may say what is written."""
    if "\0" in path or not (path or effect is Effect.READ):
        raise Unreadable("bad_path", "A path is empty or holds a NUL character. Name the file.")
    step = touch(absolute(os.path.expanduser(path), workspace.cwd), effect, workspace)
    if action and effect is Effect.WRITE and not _is_protected(step.subject, workspace):
        step = judge_edit(step, action)
    step = left_to_redaction(step, workspace)
    return reading_of([step], [], effect not in (Effect.READ, Effect.WRITE) and step.risk is not None)


def left_to_redaction(step: Step, workspace: Workspace) -> Step:
    """Showing whole lines of the project's own settings needs no hold, where redaction masks their secrets."""
    if step.risk is not Risk.SECRET_READ or not workspace.redacted or step.remote:
        return step
    real = os.path.realpath(step.subject)
    own = _is_project(real, workspace) and not _is_protected(real, workspace)
    return replace(step, risk=None, shows_secret=True) if own and is_safe_once_redacted(real) else step


def reading_of(steps: list[Step], values: list[Value], consequential: bool) -> Reading:
    effects = set()
    for step in steps:
        effects.add(step.effect)
        if step.risk:
            consequential = True
            if step.risk is Risk.OUTSIDE_DELETE:
                values.append(Value(Role.TARGET, "", _NOT_TYPED.sub("", step.subject)))
        elif step.subject and step.effect is Effect.WRITE and is_sensitive(step.subject):
            consequential = True
    distinct = tuple(dict.fromkeys(values)) if values else ()
    return Reading(frozenset(effects or [Effect.READ]), distinct, tuple(steps), consequential or bool(values))


def absolute(path: str, cwd: str) -> str:
    """On POSIX, `C:\\x` becomes `/C:/x`, which lies in no workspace."""
    if os.name != "posix":
        return os.path.join(cwd, path)
    if _DRIVE.match(path):
        return "/" + path.replace("\\", "/")
    return path if path[:1] == "/" else f"{cwd.rstrip('/')}/{path}"


def touch(path: str, effect: Effect, workspace: Workspace, *, ask_git: bool = True) -> Step:
    """Reading, deleting or (for any other effect) writing the absolute `path`.

    Without `ask_git`, no build folder counts as disposable.
    """
    if _STREAM.fullmatch(path) and effect is not Effect.DELETE:
        return Step(Effect.READ)
    if effect is not Effect.DELETE:
        real = os.path.realpath(path)
        return Step(
            effect, (_read_risk if effect is Effect.READ else _write_risk)(path, real, workspace), real
        )
    folder, name = os.path.split(path)
    unlinks = name not in ("", ".", "..")  # it removes a link, not the link's target
    real = os.path.realpath(folder).rstrip(os.sep) + os.sep + name if unlinks else os.path.realpath(path)
    risk = _delete_risk(path, real, workspace)
    if risk is not Risk.WORKSPACE_DELETE:
        return Step(effect, risk, real)
    if ask_git and (folder := build_folder(real, workspace)) and workspace.ignored([folder]):
        return Step(effect, None, real)
    return Step(effect, risk, real, (Loss(real),))


def _read_risk(path: str, real: str, workspace: Workspace) -> Risk | None:
    in_state = _is_protected(real, workspace) and (real not in workspace.protected or os.path.isdir(real))
    in_state = in_state or paths.is_state(real)
    named = paths.is_secret(real) or (real != path and paths.is_secret(path))
    if in_state or (named and not holds_no_secret(real)):
        return Risk.SECRET_READ
    if workspace.contains(real) or paths.is_public(real) or is_scratch(path, real, workspace):
        return None
    return None if _is_dotfile(real, workspace) else Risk.OUTSIDE_READ


def _write_risk(path: str, real: str, workspace: Workspace) -> Risk | None:
    if _is_guards(real, workspace) or (path != real and paths.is_guard_file(path)):
        return Risk.GUARD_TAMPER
    if _is_project(real, workspace):
        in_git = "/.git/" in real.lower() + "/"
        return Risk.GIT_INTERNALS if in_git and not real.endswith("/info/exclude") else None
    if is_scratch(path, real, workspace) or paths.is_agent_note(real):
        return None
    return Risk.DISK_WIPE if real.startswith("/dev/") else Risk.OUTSIDE_WRITE


def _delete_risk(path: str, real: str, workspace: Workspace) -> Risk | None:
    if any(
        within(vital, real) for vital in (f"{workspace.root}/.git", workspace.git_folder(), workspace.home)
    ):
        return Risk.VITAL_DELETE
    if _is_guards(real, workspace) or any(within(own, real) for own in workspace.protected):
        return Risk.GUARD_TAMPER
    if not _is_project(real, workspace):
        if _is_own_scratch(path, real, workspace):
            return None
        return Risk.VITAL_DELETE if paths.is_vital(real) else Risk.OUTSIDE_DELETE
    root = workspace.root_of(real)
    if within(real, f"{root}/.git"):
        return None if real.endswith(".lock") else Risk.GIT_INTERNALS
    whole = real == root and not (os.path.isfile(root) or os.path.isfile(f"{root}/.git"))
    return Risk.OUTSIDE_DELETE if whole else Risk.WORKSPACE_DELETE


def is_scratch(path: str, real: str, workspace: Workspace) -> bool:
    """In the temporary folder by name and in fact, and no neighbour of a workspace or home kept there."""
    roots = workspace.temporary
    if not f"{path}/".startswith(roots) or not f"{real}/".startswith(roots) or "/../" in path:
        return False
    for place in (workspace.root, workspace.home):
        parent = place[: place.rfind("/") + 1]
        if real.startswith(place) or within(path, place):
            return False
        if parent not in (*roots, "/") and f"{real}/".startswith(parent):
            return False
    return True


def _is_own_scratch(path: str, real: str, workspace: Workspace) -> bool:
    """Something in the temporary folder that belongs to no other user and to no running service."""
    top = max((root for root in workspace.temporary if real.startswith(root)), key=len, default=None)
    if (
        top is None
        or not is_scratch(path, real, workspace)
        or any(within(t[:-1], real) for t in workspace.temporary)
    ):
        return False
    first = real[len(top) :].partition("/")[0]
    theirs = os.path.lexists(top + first) and os.lstat(top + first).st_uid != os.getuid()
    return not theirs and not _OF_A_SERVICE.match(first)


def _is_project(real: str, workspace: Workspace) -> bool:
    """A folder as wide as a home folder does not make the account's or system's settings its own."""
    root = workspace.root if within(real, workspace.root) else workspace.root_of(real)
    if root is None or not within(workspace.home, root):
        return root is not None
    return within(real, workspace.home) and not _is_dotfile(real, workspace)


def _is_guards(real: str, workspace: Workspace) -> bool:
    """A host's folder in a fixture, and its settings in a temporary trial project, guard nothing."""
    above = os.path.dirname(real)
    in_force = within(workspace.cwd, above) or above in (workspace.home, workspace.root_of(real))
    named = paths.is_guard_file(real) or (paths.is_hook_folder(real) and in_force)
    return _is_protected(real, workspace) or (named and not _is_trial(real, workspace))


def _is_trial(real: str, workspace: Workspace) -> bool:
    homes = filter(None, map(os.environ.get, ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME")))
    in_use = workspace.contains(real) or any(within(real, os.path.realpath(home)) for home in homes)
    above = os.path.dirname(os.path.dirname(real))
    return is_scratch(real, real, workspace) and not in_use and not within(workspace.root, above)


def _is_protected(real: str, workspace: Workspace) -> bool:
    return real.startswith(workspace.protected) and any(within(real, own) for own in workspace.protected)


def build_folder(real: str, workspace: Workspace) -> str:
    """The well-known build folder that this path is or lies in, if any. It is disposable if git ignores it."""
    root = workspace.root_of(real) or workspace.root
    inner = real[len(root) :].lstrip(os.sep)
    if not paths.is_build_output(inner):
        return ""
    parts = inner.split(os.sep)
    depth = next((n for n, part in enumerate(parts, 1) if paths.is_build_output(part)), 0)
    folder = os.path.join(root, *parts[:depth])
    return folder if depth and not os.path.lexists(os.path.join(folder, ".git")) else ""


def _is_dotfile(real: str, workspace: Workspace) -> bool:
    return real.startswith(workspace.home.rstrip(os.sep) + os.sep + ".")
