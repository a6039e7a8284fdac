"""agentguard scan: a verdict for every tool call in recorded conversations."""

import argparse
import json
import sys
from collections import Counter
from contextlib import nullcontext
from html import escape

from agentguard.cli import common
from agentguard.errors import InputError
from agentguard.integrations.recordings import Judge, NoCalls
from agentguard.pages import opening
from agentguard.types import Verdict, printable


def main(argv: list[str]) -> int:
    options = _parse(argv)
    common.mention_unused_policy(options.policy)
    judge = Judge(options.policy, options.intent)
    counts: Counter[str] = Counter()
    unread = 0
    with common.create(options.html) if options.html else nullcontext() as page:
        if page:
            page.write(opening(f"Calls held in {options.file}"))
        for result in judge.recordings(options.file):
            if isinstance(result, InputError):
                common.complain(result)
                unread += not isinstance(result, NoCalls)
                continue
            trace, verdicts = result
            for verdict in verdicts:
                counts[verdict.decision] += 1
                print((_as_json if options.json else _as_text)(trace.id, verdict))
                if page and verdict.findings:
                    page.write(_as_html(trace.id, verdict))
        if not (counts or unread):
            raise InputError("Nothing was judged.")
        summary = ", ".join(
            [f"{counts.total()} calls", *(f"{n} {decision}" for decision, n in counts.items())]
        )
        summary += f". {unread} traces could not be read." if unread else "."
        if page:
            page.write(f"<p>{summary}</p></html>\n")
    print(summary, file=sys.stderr)
    return 2 if unread else int(any(common.fails(decision, options.fail_on) for decision in counts))


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = common.parser("scan")
    parser.add_argument(
        "file",
        metavar="FILE_OR_FOLDER",
        help="conversations as JSON or JSON Lines, or Claude Code's or Codex's session logs",
    )
    common.add_policy(parser)
    common.add_intent(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON line for each call")
    parser.add_argument("--html", metavar="FILE", help="also write each held call beside its source")
    common.add_fail_on(parser)
    return parser.parse_args(argv)


def _as_json(trace: str, verdict: Verdict) -> str:
    return json.dumps({"trace": trace, "call_id": verdict.call.id, **verdict.as_dict()})


def _as_text(trace: str, verdict: Verdict) -> str:
    lines = [f"{verdict.decision:<9}{trace}  {verdict.call.id or '-'}  {verdict.call.name}"]
    lines += [f"         [{finding.layer}] {finding.code}: {finding.reason}" for finding in verdict.findings]
    return "\n".join(map(printable, lines))


def _as_html(trace: str, verdict: Verdict) -> str:
    call = verdict.explain().partition("\n")[0]
    html = f"<section><h2>Trace {escape(trace)}, call {escape(verdict.call.id or '-')}</h2>"
    html += f"<div><pre>{escape(call)}</pre></div><div>"
    for finding in verdict.described().findings:
        html += f"<p><small>{escape(finding.layer)}: {escape(finding.code)}</small><br>{escape(finding.reason)}</p>"
        if source := finding.source:
            html += (
                f"<pre>{escape(source.before)}<mark>{escape(source.text)}</mark>{escape(source.after)}</pre>"
            )
    return f"{html}</div></section>\n"
