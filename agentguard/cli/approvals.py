"""agentguard approvals: list, show, approve or deny held calls."""

import argparse
import json
import sys

from agentguard.actuation.approvals import Approval, Approvals
from agentguard.cli import common, stored
from agentguard.types import printable

_ANSWERS = {
    "show": "Show the exact call, why it was held and where its values came from",
    "approve": "Let that call run once; needs a terminal",
    "deny": "Block that call",
    "forget": "Drop an approval or a denial, so that the call is judged afresh; needs a terminal",
}


def main(argv: list[str]) -> int:
    options = _parser().parse_args(stored.with_default("list", argv))
    approvals = Approvals(stored.open_existing(options.store))
    if options.action == "list":
        return _list(approvals.all() if options.all else approvals.pending(), options.json)
    approval = approvals.get(options.id)
    if options.action == "show":
        print(_describe(approval))
    elif options.action == "deny":
        approvals.deny(approval.id)
        print(f"Denied {approval.id}.")
    elif not stored.confirm(
        f"{options.action} a call", _describe(approval), f"{options.action.title()} this call?"
    ):
        return 1
    elif options.action == "approve":
        approvals.approve(approval.id)
        print(f"Approved {approval.id}. Tell the agent to try the same call again.")
    else:
        approvals.forget(approval.id)
        print(f"Forgot {approval.id}.")
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = common.parser("approvals")
    actions = parser.add_subparsers(dest="action", required=True)
    listing = actions.add_parser("list", help="List the calls that wait (the default)")
    listing.add_argument("--all", action="store_true", help="answered ones too")
    listing.add_argument("--json", action="store_true", help="one object a line, without argument values")
    stored.add_store(listing)
    for name, summary in _ANSWERS.items():
        action = actions.add_parser(name, help=summary)
        action.add_argument("id")
        stored.add_store(action)
    return parser


def _list(approvals: list[Approval], as_json: bool) -> int:
    for approval in approvals:
        call = approval.verdict.call
        if as_json:
            fields = ("id", "status", "conversation", "created", "expires")
            facts = {field: getattr(approval, field) for field in fields}
            print(json.dumps({**facts, "call_id": call.id, **approval.verdict.as_dict()}))
        else:
            codes = ", ".join(dict.fromkeys(finding.code for finding in approval.verdict.findings))
            when = stored.moment(approval.created)
            print(printable(f"{approval.id}  {when}  {approval.status:<8}  {call.name}  {codes}"))
    if not approvals:
        print("No call is waiting.", file=sys.stderr)
    return 0


def _describe(approval: Approval) -> str:
    context = approval.context
    facts = {
        "Approval": f"{approval.id}, {approval.status}, until {stored.moment(approval.expires)}",
        "Conversation": approval.conversation,
        "Agent": context.agent,
        "Run": context.run,
        "State": context.state,
        "Target": context.target,
        "Folder": context.cwd or approval.folder,
    }
    lines = [printable(f"{label}: {value}") for label, value in facts.items() if value]
    return "\n".join([*lines, approval.verdict.explain()])
