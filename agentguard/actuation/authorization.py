"""Deciding in one place and running in another: a receipt carries the decision across."""

import os
from fractions import Fraction
from hashlib import sha256
from typing import Any

from agentguard.actuation.attempt import ALLOW, Attempt, encode
from agentguard.actuation.decision import Stop
from agentguard.actuation.execution import no_handler
from agentguard.actuation.gate import Gate
from agentguard.actuation.limits import Charge
from agentguard.actuation.receipts import Claims, Receipt, Terms, check_ttl, handler_name
from agentguard.actuation.recorder import Purpose
from agentguard.types import Refused


def issue_receipt(gate: Gate, attempt: Attempt, handler: Any, ttl: float) -> Receipt:
    check_ttl(ttl)
    if not (callable(handler) or isinstance(handler, str)):
        no_handler(attempt)
    gate.admit(attempt, "authorize")
    receipt = None
    if attempt.verdict.decision is ALLOW or (gate.watching and attempt.runnable):
        try:
            payer = (attempt.identity.wide, attempt.name, str(attempt.amount))
            claims = Claims(_terms(attempt), handler_name(handler), *payer, os.urandom(16))
            receipt, attempt.receipt = gate.receipts.issue(claims, handler, attempt.conversation, ttl)
        except Exception as error:
            attempt.block(error)
            attempt.runnable = False
    gate.record(attempt, "authorize")
    if receipt is None or attempt.verdict.decision is not ALLOW:
        raise Refused(attempt.verdict)
    return receipt


def spend_receipt(gate: Gate, attempt: Attempt, receipt: str, handler: Any, purpose: Purpose) -> Attempt:
    """Never raises: a receipt that is refused gives a block, with the code that says why."""
    try:
        gate.freeze(attempt)
        attempt.receipt = gate.receipts.verify(receipt)
        if purpose == "run" and not callable(handler):
            raise Stop("receipt_handler_changed", "The handler cannot be called.")
        claims, issued_in = gate.receipts.spend(attempt.receipt, _terms(attempt), handler)
        attempt.name = claims.conversation
        if attempt.conversation is None:
            attempt.conversation = issued_in
        if gate.limits.any and not gate.watching:
            amount = Fraction(claims.amount)
            gate.limits.spend(
                Charge(claims.terms.tool, claims.owner, attempt.context, amount, attempt.receipt)
            )
    except Exception as error:
        attempt.block(error)
        attempt.runnable = False
    gate.record(attempt, purpose)
    return attempt


def _terms(attempt: Attempt) -> Terms:
    context = attempt.context
    who = (context.user, context.role, context.tenant)
    return Terms(
        attempt.verdict.call.name,
        sha256(attempt.arguments or b"").digest(),
        None if context.target is None else repr(context.target),
        None if context.agent is None else repr(context.agent),
        None if context.run is None else repr(context.run),
        None if context.state is None else repr(context.state),
        encode((context.cwd, context.metadata, *(who if any(who) else ()))),
    )
