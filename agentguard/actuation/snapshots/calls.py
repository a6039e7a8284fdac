"""From a call that is about to run to the snapshots that it needs."""

import os
from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from agentguard.actions.local import is_scratch
from agentguard.actions.paths import is_vital
from agentguard.actions.shell.words import shown
from agentguard.actions.workspace import Workspace, repository_of, within
from agentguard.actuation.snapshots.trash import Trash
from agentguard.policy.model import Snapshots
from agentguard.secrets import redact
from agentguard.types import Action, Effect, Finding, Loss, Role

_CHANGING = frozenset({Effect.WRITE, Effect.DELETE, Effect.EXECUTE, Effect.DEPLOY})
_MAX_LABEL = 200


class _Plan(Struct):
    losses: list[Loss] = []
    folders: list[str] = []
    files: list[str] = []


def save_before(
    action: Action, findings: Sequence[Finding], workspace: Workspace, settings: Snapshots
) -> str | None:
    """Save what the call could destroy, and return the snapshot's id. A call that only reads costs nothing.

    Raises `SnapshotError` where the findings' losses cannot all be saved, or the trash cannot be written.
    """
    losses = [*dict.fromkeys(loss for finding in findings for loss in finding.losses)]
    if not settings.enabled or (_CHANGING.isdisjoint(action.effects) and not losses):
        return None
    workspace = workspace.for_one_call()
    folders, files = _reach(action, workspace)
    plans: defaultdict[str, _Plan] = defaultdict(_Plan)
    for loss in losses:
        plans[_root(loss.path, workspace) or workspace.root].losses.append(loss)
    for file in files:
        outside = bool(action.steps) and os.path.isfile(file) and not is_scratch(file, file, workspace)
        if root := _root(file, workspace) or (os.path.dirname(file) if outside else None):
            plans[root].files.append(file)
    for path in dict.fromkeys([*folders, *map(os.path.dirname, files if folders else ())]):
        root = _root(path, workspace)
        if root and not _is_too_wide(root, workspace) and (path in folders or repository_of(root, root)):
            plans[root].folders += [root, repository_of(path, root) or root]
    if not plans:
        return None
    trash = Trash(days=settings.days, max_bytes=settings.max_bytes, per_call_bytes=settings.per_call_bytes)
    call = _label(action)
    taken = [
        trash.take(
            plan.losses, root, folders=plan.folders, files=plan.files, call=call, workspace=workspace.root
        )
        for root, plan in plans.items()
    ]
    return next(filter(None, taken), None)


def _reach(action: Action, workspace: Workspace) -> tuple[list[str], list[str]]:
    """The folders in which the call runs programs, and the files that it is known to change."""
    if not action.steps:
        named = (str(value.value) for value in action.values if value.role is Role.PATH)
        files = [workspace.resolve(path) for path in named if "\0" not in path]
        of_a_coding_host = action.tool.lower().startswith(
            ("mcp_", "mcp:")
        )  # its server runs in the workspace
        return [workspace.cwd] * of_a_coding_host, files
    steps = [step for step in action.steps if step.effect in _CHANGING]
    folders = [step.folder if os.path.isabs(step.folder) else workspace.cwd for step in steps if step.folder]
    files = [step.subject for step in steps if os.path.isabs(step.subject) and not step.remote]
    if folders and not any(map(workspace.contains, folders)):  # from anywhere, a program may reach back in
        folders.append(workspace.cwd)
    return [*map(os.path.realpath, dict.fromkeys(folders))], [*dict.fromkeys(files)]


def _root(path: str, workspace: Workspace) -> str | None:
    """The worktree or folder that holds the path. In a workspace as wide as a home folder, its repository."""
    root = workspace.root_of(path)
    if root == path and not os.path.isdir(path):  # the policy trusts this one file
        return os.path.dirname(path)
    if root and _is_too_wide(root, workspace):
        repository = repository_of(path, root)
        return root if repository in (None, path) and not os.path.isdir(f"{path}/.git") else repository
    return root


def _is_too_wide(root: str, workspace: Workspace) -> bool:
    """No project, but a place that holds a person's or a system's every file."""
    return within(workspace.home, root) or is_vital(root) or f"{root}/" in workspace.temporary


def _label(action: Action) -> str:
    commands = [str(value.value) for value in action.values if value.role is Role.COMMAND]
    text = " ".join(commands or [action.tool, *(step.subject for step in action.steps)])
    return shown(" ".join(str(redact(text[: 20 * _MAX_LABEL])).split()))[:_MAX_LABEL]
