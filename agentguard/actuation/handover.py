"""Deciding in one place and running in another: a receipt carries the decision across."""

import os
from fractions import Fraction
from hashlib import sha256
from typing import Any

from agentguard.actuation.decision import Stop
from agentguard.actuation.entry import ALLOW, Entry, name_of, spell
from agentguard.actuation.gate import Gate, Judge
from agentguard.actuation.receipts import Claims, Receipt, Terms, check_ttl, name
from agentguard.actuation.running import no_handler
from agentguard.actuation.witness import Purpose
from agentguard.types import Context, Refused, ToolCall, Verdict


def issue(
    gate: Gate, judge: Judge, verdict: Verdict, handler: Any, conversation: Any, context: Context, ttl: float
) -> Receipt:
    check_ttl(ttl)
    if not (callable(handler) or isinstance(handler, str)):
        verdict = no_handler(verdict)
    entry, receipt = gate.admit(judge, verdict, conversation, context, "authorize"), None
    if entry.verdict.decision is ALLOW:
        try:
            claims = Claims(
                _terms(entry), name(handler), entry.owner, entry.name, str(entry.amount), os.urandom(16)
            )
            receipt, entry.receipt = gate.receipts.issue(claims, handler, conversation, ttl)
        except Exception as error:
            entry.block(error)
    gate.record(entry, "authorize")
    if receipt is None or entry.verdict.decision is not ALLOW:
        raise Refused(entry.verdict)
    return receipt


def spend(
    gate: Gate,
    receipt: str,
    call: ToolCall,
    handler: Any,
    conversation: Any,
    context: Context,
    purpose: Purpose,
) -> Entry:
    """Never raises: a receipt that is refused gives a block, with the code that says why."""
    call = call if isinstance(call, ToolCall) else ToolCall("")
    entry = Entry(Verdict(ALLOW, call), conversation, context, name_of(conversation))
    try:
        gate.freeze(entry)
        entry.receipt = gate.receipts.verify(receipt)
        if purpose == "run" and not callable(handler):
            raise Stop("receipt_handler_changed", "The handler cannot be called.")
        claims, issued_in = gate.receipts.spend(entry.receipt, _terms(entry), handler)
        entry.name = claims.conversation
        if conversation is None:
            entry.conversation = issued_in
        if gate.budget.limited:
            gate.budget.spend(claims.owner, Fraction(claims.amount))
    except Exception as error:
        entry.block(error)
    gate.record(entry, purpose)
    return entry


def _terms(entry: Entry) -> Terms:
    context = entry.context
    return Terms(
        entry.verdict.call.name,
        sha256(entry.arguments or b"").digest(),
        None if context.target is None else repr(context.target),
        None if context.agent is None else repr(context.agent),
        None if context.run is None else repr(context.run),
        None if context.state is None else repr(context.state),
        spell((context.cwd, context.metadata)),
    )
