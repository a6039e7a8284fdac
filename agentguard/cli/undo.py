"""Bring back what an agent's call overwrote or removed."""

import argparse
import json
import os
import sys

from msgspec.structs import replace

from agentguard.actions.paths import is_guard_file
from agentguard.actions.workspace import Workspace, repository_of, within
from agentguard.actuation.snapshots import Change, SnapshotError, Trash
from agentguard.cli import common
from agentguard.cli.stored import moment
from agentguard.integrations.trash_tools import SHOWN, describe, summarise
from agentguard.types import printable


def main(argv: list[str]) -> int:
    parser = common.parser("undo")
    parser.add_argument(
        "call", nargs="?", metavar="CALL", help="a number or id from --list (default: the last)"
    )
    parser.add_argument("--list", action="store_true", help="list the calls that can be undone, newest first")
    parser.add_argument("--yes", "-y", action="store_true", help="do not ask first")
    parser.add_argument("--json", action="store_true", help="print JSON, one object to a line")
    options = parser.parse_args(argv)

    root = _root()
    if options.list:
        return _list(Trash().changes(root), options)
    if (change := _choose(root, options.call)) is None:
        print(printable(f"Nothing to undo: no saved file in {root} has changed."), file=sys.stderr)
        print("Files past the policy's `snapshots.per_call_bytes` are not saved.", file=sys.stderr)
        return 1
    if not options.json:
        _show(change)
    if not options.yes and not _agreed():
        return 1
    trash = Trash(max_bytes=change.snapshot.max_bytes)
    result = trash.undo(change if _at_a_terminal() else _without_guard_files(change))
    lines = [f"Brought back {len(result.restored):,}."]
    lines += [
        f"Kept beside what is there now: {p}" for p in result.restored if p.endswith(change.snapshot.id)
    ]
    lines += [f"In the way: {path}" for path in result.conflicts[:SHOWN]]
    lines += [f"Failed ({cause}): {path}" for path, cause in [*result.failed.items()][:SHOWN]]
    lines += ["What it replaced was saved first. Run `agentguard undo` again to have that back."] * bool(
        result.undo
    )
    print(json.dumps(summarise(result)) if options.json else "\n".join(map(printable, lines)))
    return int(bool(result.conflicts or result.failed))


def _root() -> str:
    """The innermost workspace around the working folder that has snapshots, without leaving its repository."""
    here = Workspace.find()
    top = repository_of(here.cwd) or os.sep
    known = {snapshot.workspace or snapshot.root for snapshot in Trash().list()}
    return max((r for r in known if within(here.cwd, r) and within(r, top)), key=len, default=here.root)


def _choose(root: str, call: str | None) -> Change | None:
    if call is None:
        return next(iter(Trash().changes(root, 1)), None)
    changes = Trash().changes(root, int(call) if call.isdecimal() else None)
    for number, change in enumerate(changes, 1):
        if call in (str(number), change.snapshot.id):
            return change
    raise SnapshotError("snapshot_unknown", "No call has that number or id. See `agentguard undo --list`.")


def _list(changes: list[Change], options: argparse.Namespace) -> int:
    for number, change in enumerate(changes, 1):
        if options.json:
            print(
                json.dumps(
                    describe(change.snapshot) | {"overwritten": change.overwritten, "removed": change.removed}
                )
            )
        else:
            paths = [*change.overwritten, *change.removed]
            listed = ", ".join(paths[:3]) + f" and {len(paths) - 3:,} more" * (len(paths) > 3)
            print(printable(f"{number:>3}  {_title(change)}  ({listed})"))
    if not changes:
        print("Nothing to undo.", file=sys.stderr)
    return 0


def _show(change: Change) -> None:
    lines = [_title(change), f"In {change.snapshot.root}, since that call:"]
    for what, paths in (("overwritten", change.overwritten), ("removed", change.removed)):
        lines += [f"  {what:<12}{path}" for path in paths[:SHOWN]]
        lines += [f"  {what:<12}and {len(paths) - SHOWN:,} more"] * (len(paths) > SHOWN)
    print("\n".join(map(printable, lines)))


def _title(change: Change) -> str:
    return f"{moment(change.snapshot.created)}  {change.snapshot.call or 'a delete'}"


def _agreed() -> bool:
    print("Bring these back? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin and sys.stdin.readline().strip().lower() in ("y", "yes"):
        return True
    print("\nNothing was changed. Give --yes to go ahead, or --list to see earlier calls.", file=sys.stderr)
    return False


def _at_a_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def _without_guard_files(change: Change) -> Change:
    """An agent could otherwise take back a person's edit of the policy or of a hook's settings."""
    own = [
        p
        for p in (*change.overwritten, *change.removed)
        if is_guard_file(os.path.join(change.snapshot.root, p))
    ]
    for path in own:
        print(
            printable(f"Left alone, since only a person at a terminal may change it: {path}"), file=sys.stderr
        )
    return replace(
        change,
        overwritten=[path for path in change.overwritten if path not in own],
        removed=[path for path in change.removed if path not in own],
    )
