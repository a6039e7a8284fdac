"""`safe_delete`, `restore` and `status`, as tools for an agent in any framework."""

import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from agentguard.actions.local import touch
from agentguard.actions.workspace import within
from agentguard.actuation.snapshots import Restored, Snapshot, SnapshotError, Trash
from agentguard.types import Effect
from agentguard.types.steps import Risk

if TYPE_CHECKING:
    from agentguard.firewall import Firewall

PROMPT = """\
## Deleting with care
- Delete only what the task calls for. Look at a folder before you remove it: untracked and ignored \
files may be the only copy.
- Name each target in full. Do not build one from a variable that may be empty, or from a wide pattern.
- Prefer `safe_delete`. It keeps a snapshot, and `restore` brings the files back. `status` lists them.
- If you deleted something by mistake, restore it and tell the user.
- If a delete is refused, tell the user. Do not try another route.
"""
SHOWN = 20
"""How many snapshots or paths a result lists."""


def _schema(name: str, description: str | None, *required: str, **properties: Any) -> dict[str, Any]:
    parameters = {
        "type": "object",
        "properties": properties,
        "required": list(required),
        "additionalProperties": False,
    }
    return {
        "type": "function",
        "function": {"name": name, "description": description, "parameters": parameters},
    }


class TrashTools:
    """Bound to a firewall's workspace and snapshot settings. A refusal is a result, with a `code`."""

    def __init__(self, firewall: "Firewall") -> None:
        self._workspace = firewall.workspace
        self._settings = firewall.policy.snapshots
        self.trash = Trash(days=self._settings.days, max_bytes=self._settings.max_bytes)

    @property
    def handlers(self) -> dict[str, Callable[..., dict[str, Any]]]:
        return {"safe_delete": self.safe_delete, "restore": self.restore, "status": self.status}

    def safe_delete(self, paths: list[str]) -> dict[str, Any]:
        """Delete files or folders in the workspace, after taking a snapshot that `restore` can bring back."""
        try:
            if not self._settings.enabled:
                raise SnapshotError("snapshots_disabled", "The policy turns snapshots off. Tell the user.")
            if not isinstance(paths, list | tuple) or not paths:
                raise SnapshotError("bad_path", "Give a list of one or more paths.")
            id = self.trash.delete([self._target(path) for path in paths], self._workspace.root)
            return {"ok": True, **describe(self.trash.get(id))}
        except SnapshotError as error:
            return refusal(error)

    def restore(self, id: str, beside: bool = False) -> dict[str, Any]:
        """Bring back a snapshot's files. Nothing is overwritten; `beside` gives a taken path another name."""
        try:
            if not isinstance(id, str) or self.trash.get(id).root != self._workspace.root:
                raise SnapshotError("snapshot_unknown", "This workspace has no such snapshot. Call `status`.")
            return summarise(self.trash.restore(id, beside=beside is True))
        except SnapshotError as error:
            return refusal(error)

    def status(self) -> dict[str, Any]:
        """List this workspace's snapshots, newest first."""
        try:
            kept = self.trash.list(self._workspace.root)
        except SnapshotError as error:
            return refusal(error)
        return {"ok": True, "count": len(kept), "snapshots": [describe(s) for s in kept[::-1][:SHOWN]]}

    def _target(self, path: str) -> str:
        if not isinstance(path, str) or not path.strip() or "\0" in path:
            raise SnapshotError("bad_path", "A path is empty or is not text.")
        # With a slash after it, a link would stand for its target.
        full = os.path.join(self._workspace.cwd, os.path.expanduser(path)).rstrip("/") or "/"
        step = touch(full, Effect.DELETE, self._workspace, ask_git=False)
        if step.risk is not Risk.WORKSPACE_DELETE or not within(step.subject, self._workspace.root):
            reason = (
                "Nothing was deleted: a path is the workspace, is outside it, or is git's or AgentGuard's."
            )
            raise SnapshotError(
                step.risk or (Risk.GIT_INTERNALS if "/.git/" in full else Risk.OUTSIDE_DELETE), reason
            )
        if not os.path.lexists(step.subject):
            raise SnapshotError(
                "path_missing", "Nothing was deleted: a path does not exist. Patterns are not expanded."
            )
        return step.subject


SCHEMAS = [
    _schema(
        "safe_delete",
        TrashTools.safe_delete.__doc__,
        "paths",
        paths={"type": "array", "items": {"type": "string"}, "minItems": 1},
    ),
    _schema(
        "restore",
        TrashTools.restore.__doc__,
        "id",
        id={"type": "string", "description": "From `safe_delete` or `status`."},
        beside={"type": "boolean", "description": "Where a path is taken, restore it under another name."},
    ),
    _schema("status", TrashTools.status.__doc__),
]
"""In OpenAI's format, for the model and for `Firewall(tools=...)`."""


def describe(snapshot: Snapshot) -> dict[str, Any]:
    return {
        "id": snapshot.id,
        "created": _time(snapshot.created),
        "expires": _time(snapshot.expires),
        "root": snapshot.root,
        "call": snapshot.call,
        "paths": snapshot.paths[:SHOWN],
        "files": snapshot.files,
        "bytes": snapshot.bytes,
    }


def summarise(result: Restored) -> dict[str, Any]:
    return {
        "ok": not (result.conflicts or result.failed),
        "restored": len(result.restored),
        "unchanged": result.unchanged,
        "conflicts": len(result.conflicts),
        "failed": len(result.failed),
        "staged": result.staged,
        "restored_paths": result.restored[:SHOWN],
        "conflict_paths": result.conflicts[:SHOWN],
        "failed_paths": dict([*result.failed.items()][:SHOWN]),
        "undo": result.undo,
    }


def refusal(error: SnapshotError) -> dict[str, Any]:
    return {"ok": False, "code": str(error.code), "reason": str(error)}


def _time(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(min(seconds, 1e11)))
