"""Bringing back the files that a coding agent's call overwrote or removed."""

from typing import Any

from fastapi import APIRouter, HTTPException, Response
from pydantic import BaseModel

from agentguard.actuation.snapshots import Change, Trash
from agentguard.service.wire import Id, Json

_MOST_CHANGES = 20
_MOST_PATHS = 100


class Seen(BaseModel):
    files: int
    """How many the page showed. The workspace may have changed since."""


def add_undo(api: APIRouter, trash: Trash) -> None:
    @api.get("/changes")
    def changes(root: str | None = None) -> Response:
        """Those of one workspace: the one named, or else the one that an agent changed last."""
        roots = [*dict.fromkeys(snapshot.root for snapshot in reversed(trash.list()))]
        root = root if root in roots else next(iter(roots), None)
        found = trash.changes(root, _MOST_CHANGES) if root else []
        return Json({"roots": roots, "root": root, "changes": [*map(_change, found)]})

    @api.post("/changes/{id}/undo")
    def undo(id: Id, seen: Seen) -> Response:
        found = (each for each in trash.changes(trash.get(id).root, _MOST_CHANGES) if each.snapshot.id == id)
        change = next(found, None)
        if change is None or _change(change)["files"] != seen.files:
            raise HTTPException(409, "The files have changed since this list was made. Look again.")
        result = Trash(trash.folder, max_bytes=change.snapshot.max_bytes).undo(change)
        left = [*result.conflicts, *result.failed]
        return Json(
            {"restored": len(result.restored), "left": left[:_MOST_PATHS], "saved": bool(result.undo)}
        )


def _change(change: Change) -> dict[str, Any]:
    snapshot = change.snapshot
    return {
        "id": snapshot.id,
        "time": snapshot.created,
        "call": snapshot.call,
        "files": len(change.overwritten) + len(change.removed),
        "overwritten": change.overwritten[:_MOST_PATHS],
        "removed": change.removed[:_MOST_PATHS],
    }
