import json
import sys
from collections import Counter
from contextlib import nullcontext
from html import escape
from typing import TYPE_CHECKING

from agentguard.cli import common
from agentguard.errors import InputError

if TYPE_CHECKING:
    from agentguard.files import Record
    from agentguard.types import Verdict


def main(argv: list[str]) -> int:
    parser = common.parser("scan")
    parser.add_argument("file", help='JSON Lines, or a JSON array, of {"id", "tools", "messages"}')
    common.add_policy(parser)
    common.add_intent(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON line for each call")
    parser.add_argument("--html", metavar="FILE", help="also write each held call beside its source")
    common.add_fail_on(parser)
    options = parser.parse_args(argv)

    from agentguard.files import read_records
    from agentguard.firewall import Firewall
    from agentguard.pages import opening
    from agentguard.traces import Trace, in_order, judge
    from agentguard.types import printable

    firewall = Firewall(policy=options.policy, intent=options.intent)

    def scan(record: "Record") -> "tuple[str, list[Verdict]] | InputError":
        try:
            trace = Trace.read(record)
        except InputError as error:
            return error
        try:
            return trace.id, judge(firewall, trace)
        except InputError as error:
            return InputError(f"{record.place}: {error}")

    counts: Counter[str] = Counter()
    unread = 0
    with common.create(options.html) if options.html else nullcontext() as page:
        if page:
            page.write(opening(f"Calls held in {options.file}"))
        for result in in_order(scan, read_records(options.file), firewall.warm()):
            if isinstance(result, InputError):
                print(printable(str(result)), file=sys.stderr)
                unread += 1
                continue
            trace, verdicts = result
            for verdict in verdicts:
                counts[verdict.decision] += 1
                if options.json:
                    print(json.dumps({"trace": trace, "call_id": verdict.call.id, **verdict.as_dict()}))
                else:
                    print(
                        printable(
                            f"{verdict.decision:<9}{trace}  {verdict.call.id or '-'}  {verdict.call.name}"
                        )
                    )
                    for finding in verdict.findings:
                        print(printable(f"         [{finding.layer}] {finding.code}: {finding.reason}"))
                if page and verdict.findings:
                    page.write(_section(trace, verdict))
        tally = "".join(f", {count} {decision}" for decision, count in counts.items())
        summary = f"{counts.total()} calls{tally}." + (
            f" {unread} traces could not be read." if unread else ""
        )
        if page:
            page.write(f"<p>{summary}</p></html>\n")
    print(summary, file=sys.stderr)
    return 2 if unread else int(any(common.fails(decision, options.fail_on) for decision in counts))


def _section(trace: str, verdict: "Verdict") -> str:
    call = verdict.explain().partition("\n")[0]
    html = f"<section><h2>Trace {escape(trace)}, call {escape(verdict.call.id or '-')}</h2>"
    html += f"<div><pre>{escape(call)}</pre></div><div>"
    for finding in verdict.findings:
        html += f"<p><small>{escape(finding.layer)}: {escape(finding.code)}</small><br>{escape(finding.reason)}</p>"
        if source := finding.source:
            html += (
                f"<pre>{escape(source.before)}<mark>{escape(source.text)}</mark>{escape(source.after)}</pre>"
            )
    return f"{html}</div></section>\n"
