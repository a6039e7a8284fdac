"""agentguard approvals: answer held calls, and list or revoke the answers that are remembered."""

import argparse
import json
import sys

from agentguard.actuation.approvals import Approval, ApprovalError, Approvals
from agentguard.actuation.queue import Page, waiting
from agentguard.actuation.remembered import RememberedAnswer
from agentguard.cli import common, stored
from agentguard.evidence.activity import Query
from agentguard.types import Answer, printable

_FILTERS = ("tool", "code", "conversation", "user", "tenant", "agent")


def main(argv: list[str]) -> int:
    options = _parser().parse_args(stored.with_default("list", argv))
    store = stored.open_existing(options.store)
    approvals = Approvals(store)
    if options.action == "list":
        query = Query(**{name: getattr(options, name) for name in _FILTERS})
        return _list(waiting(store, query, options.first, options.skip, answered=options.all), options)
    if options.action == "remembered":
        return _list_remembered(approvals.remembered(), options.json)
    if options.action == "revoke":
        approvals.revoke(options.id, by=stored.person(), how="terminal")
        print(f"Revoked {options.id}. Such a call will be held again.")
        return 0
    approval = approvals.get(options.id)
    if options.action == "approve":
        return _approve(approvals, approval, options)
    if options.action == "show":
        print(_describe(approval))
    elif options.action == "deny":
        approvals.deny(approval.id, by=stored.person(), how="terminal", reason=options.reason)
        print(f"Denied {approval.id}.")
    elif stored.confirm("forget a call", _describe(approval), "Forget this call?"):
        approvals.forget(approval.id, by=stored.person(), how="terminal")
        print(f"Forgot {approval.id}.")
    else:
        return 1
    return 0


def _approve(approvals: Approvals, approval: Approval, options: argparse.Namespace) -> int:
    kept = [offer for offer in approval.offers if offer.scope == options.remember]
    if options.remember and not kept:
        raise ApprovalError("Each such call needs a person, so this one can only be approved once.")
    facts = "\n".join([_describe(approval), *(f"Remember: {_covers(offer)}" for offer in kept)])
    if not stored.confirm("approve a call", facts, "Approve this call?"):
        return 1
    approvals.answer(approval.id, Answer(True, stored.person(), "terminal", options.reason, options.remember))
    print(f"Approved {approval.id}. Tell the agent to try the same call again.")
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = common.parser("approvals")
    actions = parser.add_subparsers(dest="action", required=True)

    def add(name: str, summary: str, takes_id: bool = True) -> argparse.ArgumentParser:
        action = actions.add_parser(name, help=summary)
        if takes_id:
            action.add_argument("id")
        stored.add_store(action)
        return action

    listing = add("list", "List the calls that wait, oldest first (the default)", takes_id=False)
    listing.add_argument("--all", action="store_true", help="answered ones too")
    listing.add_argument("--json", action="store_true", help="one object a line, without argument values")
    listing.add_argument("--first", type=stored.count, metavar="N", help="only the oldest N")
    listing.add_argument("--skip", type=stored.count, default=0, metavar="N", help="leave out the oldest N")
    for name in _FILTERS:
        listing.add_argument(f"--{name}")
    add("show", "Show the call, why it was held and where its values came from")
    approve = add("approve", "Let that call run; needs a terminal")
    approve.add_argument("--remember", choices=["conversation", "always"], help="and do not ask again")
    approve.add_argument("--reason", default="", help="kept with the approval")
    add("deny", "Block that call").add_argument("--reason", default="", help="a note that the agent receives")
    add("forget", "Drop an approval or a denial, so that the call is judged afresh; needs a terminal")
    remembered = add("remembered", "List the answers that stand for later calls", takes_id=False)
    remembered.add_argument("--json", action="store_true", help="one object a line")
    add("revoke", "Drop a remembered answer")
    return parser


def _list(page: Page, options: argparse.Namespace) -> int:
    for approval in page.approvals:
        verdict = approval.verdict
        if options.json:
            fields = ("id", "status", "conversation", "created", "expires", "by", "how", "remember")
            facts = {field: getattr(approval, field) for field in fields}
            print(json.dumps({**facts, "call_id": verdict.call.id, **verdict.as_dict()}))
        else:
            codes = ", ".join(dict.fromkeys(finding.code for finding in verdict.findings))
            when = stored.moment(approval.created)
            print(printable(f"{approval.id}  {when}  {approval.status:<8}  {verdict.call.name}  {codes}"))
    if len(page.approvals) < page.total:
        print(f"{len(page.approvals):,} of {page.total:,} shown.", file=sys.stderr)
    elif not page.total:
        print("No call is waiting.", file=sys.stderr)
    return 0


def _list_remembered(answers: list[RememberedAnswer], as_json: bool) -> int:
    for answer in answers:
        if as_json:
            print(json.dumps({field: getattr(answer, field) for field in answer.__struct_fields__}))
        else:
            said = printable(": ".join(filter(None, (answer.by, answer.reason))))
            print(f"{answer.id}  {stored.moment(answer.created)}  {_covers(answer)}  {said}".rstrip())
    if not answers:
        print("No answer is remembered.", file=sys.stderr)
    return 0


def _covers(answer: RememberedAnswer) -> str:
    when = "always" if answer.scope == "always" else f"in conversation {answer.conversation or '(unnamed)'}"
    owners = {"for": answer.user, "of": answer.tenant, "in": answer.workspace}
    whose = " ".join(f"{word} {owner}" for word, owner in owners.items() if owner)
    return printable(f"{answer.value} ({answer.kind}, {answer.code}), {when}, {whose}")


def _describe(approval: Approval) -> str:
    context = approval.context
    facts = {
        "Approval": f"{approval.id}, {approval.status}, until {stored.moment(approval.expires)}",
        "Answered": approval.how and f"by {approval.by or 'someone'}, through {approval.how}",
        "Reason": approval.reason,
        "Conversation": approval.conversation,
        "User": context.user,
        "Role": context.role,
        "Tenant": context.tenant,
        "Agent": context.agent,
        "Run": context.run,
        "State": context.state,
        "Target": context.target,
        "Folder": context.cwd or approval.folder,
    }
    lines = [printable(f"{label}: {value}") for label, value in facts.items() if value]
    return "\n".join([*lines, approval.verdict.explain()])
