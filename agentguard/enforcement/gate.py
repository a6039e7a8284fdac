"""From a verdict, which is advice, to a recorded decision; and from a result to what the model may see."""

from collections.abc import Callable
from fractions import Fraction
from hashlib import sha256
from typing import Any, Protocol, TypeVar

from msgspec.structs import replace

from agentguard.actions.workspace import Workspace
from agentguard.actuation.approvals import Approvals
from agentguard.actuation.budgets import Budget, amount_of
from agentguard.actuation.decision import Stop
from agentguard.actuation.redaction import redact
from agentguard.conversation import Conversation
from agentguard.enforcement.entry import Entry, canonical, identify, name_of
from agentguard.enforcement.witness import Witness
from agentguard.errors import AgentGuardError
from agentguard.evidence import Keys, Store, StoreError
from agentguard.policy import Policy
from agentguard.types import Action, Context, Decision, Finding, Status, ToolCall, Verdict

T = TypeVar("T")
WITHHELD = "The tool ran, but AgentGuard could not inspect its result, and withheld it."
_NOTHING = Fraction()


class Judge(Protocol):
    workspace: Workspace

    def understand(self, call: ToolCall, context: Context | None = None) -> Action: ...


class Gate:
    def __init__(self, policy: Policy, store: Store) -> None:
        self.policy, self.store, self.keys = policy, store, Keys.find()
        self.approvals = Approvals(store)
        self.budget = Budget(store, policy.budgets.calls, policy.budgets.amount)
        self.witness = Witness(store, self.keys, policy.digest())

    def admit(self, judge: Judge, verdict: Verdict, conversation: Any, context: Context) -> Entry:
        entry = Entry(verdict, conversation, context)
        try:
            if verdict.decision is Decision.BLOCK:
                entry.arguments = self.witness.digest_arguments(verdict.call.arguments)
            else:
                self._settle(judge, entry)
        except Exception as error:
            block(entry, error)
        try:
            self.witness.decision(entry)
        except Exception as error:
            block(entry, error)
        return entry

    def observe(self, call: ToolCall, result: Any, conversation: Any, error: bool) -> Any:
        if isinstance(result, BaseException):
            result, error = f"{type(result).__name__}: {result}", True
        arguments = self.witness.digest_arguments(call.arguments)
        try:
            status = Status.FAILED if error else Status.EXECUTED
            self.witness.outcome(call, conversation, arguments, status, result, None)
        except Exception as failure:
            import logging

            logging.getLogger("agentguard").error("An outcome was not recorded. %s", _cause(failure))
        try:
            shown = redact(result) if self.policy.redact else result
            if isinstance(conversation, Conversation):
                conversation.add_result(call, shown, error=error)
        except Exception:
            return WITHHELD
        return shown

    async def off_loop(self, step: Callable[..., T], *arguments: Any) -> T:
        import asyncio

        return await asyncio.to_thread(step, *arguments)

    def _settle(self, judge: Judge, entry: Entry) -> None:
        verdict, context, budget = entry.verdict, entry.context, self.budget
        call, owner = verdict.call, identify(entry.conversation, context)
        arguments = canonical(call.arguments)
        entry.arguments = self.keys.digest(arguments)
        entry.binding = sha256(
            canonical((call.name, owner, context, judge.workspace.root)) + arguments
        ).hexdigest()

        # 1. Ask nobody about a call that the budget would refuse.
        amount = amount_of(judge.understand(call, context)) if budget.counts_amounts else _NOTHING
        if budget.limited:
            budget.check(owner, amount)

        # 2. A person's answer, or the wait for one, outranks an allow.
        if approval := self.approvals.claim(entry.binding, call.id):
            entry.approval = approval.id
            if approval.status == "denied":
                raise Stop("approval_denied", "A person refused this call.")
            if approval.status == "pending":
                held = approval.verdict if verdict.decision is Decision.ALLOW else verdict
                entry.verdict = replace(held, call=call, approval=approval.id, snapshot=False)
                return

        # 3. A snapshot lifts the holds that it makes harmless. Any other needs a person.
        if verdict.findings:
            if approval or verdict.snapshot:
                verdict = self._snapshot(verdict, judge.workspace.root)
            if not approval and verdict.snapshot_id is None:
                entry.approval = self.approvals.hold(
                    entry.binding, verdict, name_of(entry.conversation), context
                )
                entry.verdict = replace(verdict, approval=entry.approval)
                return
            entry.verdict = replace(verdict, decision=Decision.ALLOW, alternative=None)

        # 4. Spend the budget.
        if budget.limited:
            budget.spend(owner, amount)

    def _snapshot(self, verdict: Verdict, root: str) -> Verdict:
        settings, verdict = self.policy.snapshots, replace(verdict, snapshot=False)
        losses = [*dict.fromkeys(loss for finding in verdict.findings for loss in finding.losses)]
        if not (losses and settings.enabled):
            return verdict
        from agentguard.actuation.snapshots import SnapshotError, Trash

        try:
            taken = Trash(days=settings.days, max_bytes=settings.max_bytes).take(losses, root)
        except SnapshotError as error:
            return replace(
                verdict, findings=(*verdict.findings, Finding("actuation", error.code, str(error)))
            )
        return replace(verdict, snapshot_id=taken)


def block(entry: Entry, error: Exception) -> None:
    code = "store_error" if isinstance(error, StoreError) else "enforcement_error"
    finding = Finding("actuation", error.code if isinstance(error, Stop) else code, _cause(error), "deny")
    verdict = entry.verdict
    findings = (*(other for other in verdict.findings if other != finding), finding)
    entry.verdict = Verdict(
        Decision.BLOCK, verdict.call, findings, verdict.layers, None, verdict.intent_score
    )


def _cause(error: Exception) -> str:
    """Only our own errors' messages are known to hold no values."""
    return str(error) if isinstance(error, AgentGuardError) else f"Enforcement raised {type(error).__name__}."
