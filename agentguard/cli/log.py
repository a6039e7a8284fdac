"""agentguard log: list, export, verify or trim the ledger."""

import argparse
import re
import sys

import msgspec

from agentguard.cli import common, stored
from agentguard.cli.subjects import Subjects
from agentguard.errors import InputError
from agentguard.evidence import Store, ledger
from agentguard.evidence.activity import Activity, Query
from agentguard.evidence.history import STATUSES, LoggedCall
from agentguard.evidence.record import encode
from agentguard.types import Decision, printable

_EXACT = ("tool", "call_id", "conversation", "agent", "run", "user", "tenant")


def main(argv: list[str]) -> int:
    options = _parser().parse_args(stored.with_default("list", argv))
    if options.action == "trim":
        return _trim(options)
    if options.action == "list":
        return _list(stored.open_existing(options.store), options)
    file = getattr(options, "file", None)
    lines = ledger.exported(file) if file else stored.open_existing(options.store).records()
    if options.action == "export":
        for line in lines:
            sys.stdout.buffer.write(line + b"\n")
    else:
        try:
            head = ledger.verify(lines, options.head)
        except ledger.BrokenChain as broken:
            print(broken)
            return 1
        if file and not head.number:
            raise InputError(f"{file} holds no record. Write one with `agentguard log export`.")
        print(
            f"The chain is intact. Head: {head.number}:{head.hash}" if head.number else "The ledger is empty."
        )
    return 0


def _trim(options: argparse.Namespace) -> int:
    kept = ledger.Ledger(stored.open_existing(options.store))
    facts = f"Records from before {stored.moment(options.before)} go for good. `agentguard log export` keeps a copy."
    if not stored.confirm("trim the ledger", facts, "Drop them?"):
        return 1
    print(f"Dropped {kept.trim(options.before):,} records.")
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = common.parser("log")
    actions = parser.add_subparsers(dest="action", required=True)
    listing = actions.add_parser("list", help="Each decision, and what became of the call (the default)")
    for field in _EXACT:
        listing.add_argument(f"--{field.replace('_', '-')}")
    listing.add_argument("--decision", choices=[decision.value for decision in Decision])
    listing.add_argument("--would", choices=[decision.value for decision in Decision], help="in watch mode")
    listing.add_argument("--status", choices=STATUSES)
    listing.add_argument("--code", help="a finding's code")
    listing.add_argument("--since", type=stored.since, default=0, help="30m, 12h, 7d, or an ISO date or time")
    listing.add_argument(
        "--last", type=stored.count, default=0, metavar="N", help="only the newest N decisions"
    )
    listing.add_argument("--json", action="store_true", help="one object a line")
    export = actions.add_parser("export", help="Every record, as JSON Lines that can be verified")
    verify = actions.add_parser("verify", help="Name the first altered or missing record; exit 1 if any")
    verify.add_argument("file", nargs="?", help="an export (default: the store)")
    verify.add_argument("--head", type=_head, metavar="N:HASH", help="a head that an earlier run printed")
    trim = actions.add_parser("trim", help="Drop old records for good; needs a terminal")
    trim.add_argument("--before", type=stored.since, required=True, help="90d, or an ISO date or time")
    for action in (listing, export, verify, trim):
        stored.add_store(action)
    return parser


def _list(store: Store, options: argparse.Namespace) -> int:
    query = Query(**{name: getattr(options, name) for name in Query.__struct_fields__})
    if options.last:
        calls = Activity(store).page(query, options.last)[::-1]
    else:
        calls = [call for call in ledger.Ledger(store).calls() if query.matches(call)]
    subjects = Subjects(store)
    for call in calls:
        print(_as_json(call) if options.json else _as_text(call, subjects.of(call.record)))
    if not calls:
        print("No call matches.", file=sys.stderr)
    return 0


def _as_text(call: LoggedCall, subject: str) -> str:
    record = call.record
    notes = [f"{layer}:{code}" for layer, code in record.findings]
    notes += [
        f"{field}={value}" for field in ("user", "approval", "snapshot") if (value := getattr(record, field))
    ]
    notes += [f"would={record.would}"] if record.would not in (None, "allow") else []
    notes += [f"remembered={id}" for id in record.remembered]
    start = f"{record.number:>6}  {stored.moment(record.time)}  {call.decision or '-':<8}  {call.status:<12}"
    return printable(
        "  ".join([start, record.tool or "-", record.call_id or "-", *filter(None, [subject]), *notes])
    )


def _as_json(call: LoggedCall) -> str:
    fields = msgspec.structs.asdict(call.record)
    del fields["kind"]
    fields |= {
        "decision": call.decision,
        "status": call.status,
        "result": call.outcome and call.outcome.result,
    }
    return encode(fields).decode()


def _head(text: str) -> ledger.Head:
    if not (parts := re.fullmatch(r"([1-9]\d{0,18}):([0-9a-f]{64})", text)):
        raise argparse.ArgumentTypeError("copy it whole from `agentguard log verify`")
    return ledger.Head(int(parts[1]), parts[2])
