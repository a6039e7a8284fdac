"""Snapshots, for people and for agents that have only a shell."""

import argparse
import json
import sys
from typing import Any

from msgspec.structs import asdict

from agentguard.actuation.snapshots import SnapshotError, Trash
from agentguard.cli import common
from agentguard.integrations.trash_tools import TrashTools, describe, refusal, summarise
from agentguard.types import printable


def main(argv: list[str]) -> int:
    options = _parser().parse_args(argv or ["list"])
    try:
        status: int = options.run(options)
    except SnapshotError as error:
        if options.json:
            print(json.dumps(refusal(error)))
        raise
    return status


def _parser() -> argparse.ArgumentParser:
    parser = common.parser("trash")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, run: Any, help: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=help, description=help, allow_abbrev=False)
        command.add_argument("--json", action="store_true", help="print JSON, one object to a line")
        command.set_defaults(run=run)
        return command

    add("list", _list, "list snapshots, oldest first")
    restore = add("restore", _restore, "put a snapshot's files back, overwriting nothing")
    restore.add_argument("id", metavar="ID")
    restore.add_argument("paths", nargs="*", metavar="PATH", help="only these, relative to the workspace")
    taken = restore.add_mutually_exclusive_group()
    taken.add_argument("--beside", action="store_true", help="where a path is taken, use NAME.restored-ID")
    taken.add_argument("--force", action="store_true", help="snapshot and replace it instead (people only)")
    restore.add_argument("--staged", action="store_true", help="also write staged versions, as NAME.staged")
    restore.add_argument("--to", metavar="FOLDER", help="restore into another folder (people only)")
    common.add_policy(restore)
    common.add_policy(add("status", _status, "show how much the trash holds, and its limits"))
    purge = add("purge", _purge, "delete snapshots for good (people only)")
    chosen = purge.add_mutually_exclusive_group()
    chosen.add_argument("ids", nargs="*", default=[], metavar="ID", help="default: the expired ones")
    chosen.add_argument("--all", action="store_true", help="every snapshot, of every workspace")
    delete = add("delete", _delete, "snapshot files or folders in the workspace, then delete them")
    delete.add_argument("paths", nargs="+", metavar="PATH")
    common.add_policy(delete)
    return parser


def _list(options: argparse.Namespace) -> int:
    snapshots = Trash().list()
    for snapshot in snapshots:
        paths = ", ".join(snapshot.paths[:3]) + ", ..." * (len(snapshot.paths) > 3)
        size = f"{snapshot.files:>7,} files {_size(snapshot.bytes):>10}"
        _show(options, describe(snapshot), f"{snapshot.id} {size}  {snapshot.root}: {paths}")
    if not snapshots:
        print("The trash is empty.", file=sys.stderr)
    return 0


def _restore(options: argparse.Namespace) -> int:
    if options.force or options.to is not None:
        _require_person("--force" if options.force else "--to")
    result = _tools(options).trash.restore(
        options.id,
        options.paths,
        beside=options.beside,
        staged=options.staged,
        to=options.to,
        force=options.force,
    )
    summary = summarise(result)
    lines = [f"Restored {len(result.restored):,}; {result.unchanged:,} already in place."]
    lines += [f"In the way: {path}" for path in summary["conflict_paths"]]
    lines += [f"Failed ({cause}): {path}" for path, cause in summary["failed_paths"].items()]
    if result.conflicts:
        lines.append(
            f"Left {len(result.conflicts):,} alone. Use --beside to keep both, or --force to replace."
        )
    if result.staged:
        lines.append(f"{result.staged:,} also had a staged version. Use --staged to write it as NAME.staged.")
    if result.undo:
        lines.append(f"What was replaced is in snapshot {result.undo}.")
    _show(options, summary, *lines)
    return 0 if summary["ok"] else 1


def _status(options: argparse.Namespace) -> int:
    status = _tools(options).trash.status()
    _show(
        options,
        asdict(status),
        f"{status.snapshots:,} snapshots of {status.files:,} files in {status.folder}",
        f"{_size(status.bytes)} of {_size(status.max_bytes)} used. Each is kept for {status.days:g} days.",
    )
    return 0


def _purge(options: argparse.Namespace) -> int:
    _require_person("Purging")
    trash = Trash()
    purged = trash.purge(options.ids or None)
    if options.all:
        purged += trash.purge([snapshot.id for snapshot in trash.list()])
    advice = "" if options.all or options.ids else " Only expired ones go, unless you name ids or give --all."
    _show(options, {"purged": purged}, f"Purged {len(purged):,}.{advice}")
    return 0


def _delete(options: argparse.Namespace) -> int:
    result = _tools(options).safe_delete(options.paths)
    if not result["ok"]:
        raise SnapshotError(result["code"], result["reason"])
    _show(
        options,
        result,
        f"Files deleted: {result['files']:,}. To undo: agentguard trash restore {result['id']}",
    )
    return 0


def _tools(options: argparse.Namespace) -> TrashTools:
    from agentguard.firewall import Firewall

    return TrashTools(Firewall(policy=options.policy, intent="off"))


def _require_person(what: str) -> None:
    if not (sys.stdin and sys.stdin.isatty()):
        raise SnapshotError("needs_person", f"{what} is for people only. Run it yourself, in a terminal.")


def _show(options: argparse.Namespace, value: dict[str, Any], *lines: str) -> None:
    print(json.dumps(value) if options.json else "\n".join(map(printable, lines)))


def _size(count: int) -> str:
    power = min(max(count.bit_length() - 1, 0) // 10, 4)
    return f"{count / 1024**power:.{min(power, 1)}f} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"
