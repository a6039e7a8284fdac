"""agentguard report: what was held, and the policy lines that would quiet it."""

import argparse
import json
from contextlib import nullcontext

import msgspec

from agentguard.cli import common, stored
from agentguard.errors import InputError
from agentguard.integrations.recordings import Judge, NoCalls
from agentguard.policy import load_policy
from agentguard.report import Report, as_html, as_text, from_recordings, from_store, summarise, words
from agentguard.report.comparing import PolicyComparison


def main(argv: list[str]) -> int:
    options = _parse(argv)
    if options.file or options.compare:
        common.mention_unused_policy(options.policy)
    unread: list[InputError] = []
    with common.create(options.html) if options.html else nullcontext() as page:
        report = _of_store(options) if options.file is None else _of_recordings(options, unread)
        report.compared = options.compare
        if page:
            page.write(as_html(report))
    print(json.dumps(msgspec.to_builtins(report)) if options.json else as_text(report, options.all))
    return 2 if unread else 0


def _of_recordings(options: argparse.Namespace, unread: list[InputError]) -> Report:
    def complain(error: InputError) -> None:
        common.complain(error)
        if not isinstance(error, NoCalls):
            unread.append(error)

    other = Judge(options.compare, options.intent) if options.compare else None
    calls = from_recordings(options.file, Judge(options.policy, options.intent), other, complain)
    report = summarise(options.file, calls)
    if not report.calls:
        raise InputError("Nothing was judged.")
    if unread:
        report.notes.append(f"{words.count(len(unread), 'part')} of the recordings could not be read.")
    return report


def _of_store(options: argparse.Namespace) -> Report:
    before = load_policy(options.policy)
    comparison = PolicyComparison(before, load_policy(options.compare)) if options.compare else None
    calls = from_store(stored.open_existing(options.store), options.since, comparison)
    name = options.store or "your own store"
    report = summarise("a Redis store" if "://" in name else name, calls)  # its URL may hold a password
    report.estimated = comparison is not None
    if not report.calls:
        report.notes.append("Name the firewall's store with --store, or give recordings or session logs.")
    return report


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = common.parser("report")
    add = parser.add_argument
    add("file", nargs="?", metavar="FILE_OR_FOLDER", help="recordings or session logs (default: the store)")
    stored.add_store(parser)
    add("--since", type=stored.since, default=0, help="for the store: 30m, 12h, 7d, or an ISO date or time")
    common.add_policy(parser)
    common.add_intent(parser)
    add("--compare", metavar="FILE", help="a changed policy: show the verdicts that it would flip")
    add("--all", action="store_true", help="print every group and value, not only the most common")
    add("--json", action="store_true", help="print the whole report as one JSON object")
    add("--html", metavar="FILE", help="also write it as one page, with charts")
    options = parser.parse_args(argv)
    if options.file and (options.since or options.store != parser.get_default("store")):
        parser.error("--store and --since are for the store, not for recordings")
    if not options.file and (options.intent or (options.policy and not options.compare)):
        parser.error("the store's calls were judged already. To try a policy on them, name it with --compare")
    return options
