"""From a verdict, which is advice, to a recorded decision; and from a result to what the model may see."""

from collections.abc import Sequence
from contextlib import suppress
from hashlib import blake2s
from typing import Any, Protocol

from msgspec.structs import replace

from agentguard.actions.arguments import parse_arguments
from agentguard.actions.workspace import Workspace
from agentguard.actuation.approvals import Approvals
from agentguard.actuation.budgets import Budget, amount_of
from agentguard.actuation.decision import Stop
from agentguard.actuation.entry import ALLOW, Entry, canonical, cause, name_of, spell
from agentguard.actuation.receipts import Receipts
from agentguard.actuation.redaction import redact
from agentguard.actuation.witness import Purpose, Witness
from agentguard.conversation import Conversation
from agentguard.conversation.identity import identify
from agentguard.errors import Unreadable
from agentguard.evidence import Keys, MemoryStore, Store, StoreError
from agentguard.evidence.ledger import Ledger
from agentguard.policy import Policy, Rule
from agentguard.types import Action, Context, Decision, Finding, Status, ToolCall, Verdict

WITHHELD = "The tool ran, but AgentGuard could not inspect its result, and withheld it."
UNFINISHED = "already_started"
_MARK_TTL = 30 * 86400
_BLOCK = Decision.BLOCK


class Judge(Protocol):
    workspace: Workspace

    def understand(self, call: ToolCall, context: Context | None) -> Action: ...


class Gate:
    def __init__(self, policy: Policy, rules: Sequence[Rule], store: Store) -> None:
        self._policy, self._store, self._keys = policy, store, Keys.find()
        self._durable = not isinstance(store, MemoryStore)
        self.approvals, self.ledger = Approvals(store), Ledger(store)
        self.budget = Budget(store, policy.budgets.calls, policy.budgets.amount)
        digest, names = policy.digest(), [getattr(r, "__qualname__", type(r).__qualname__) for r in rules]
        self.receipts = Receipts(store, self._keys, blake2s(spell((digest, names))).hexdigest())
        self._witness = Witness(store, self._keys, digest)

    def admit(
        self, judge: Judge, verdict: Verdict, conversation: Any, context: Context, purpose: Purpose
    ) -> Entry:
        """Never raises. For `authorize`, the caller records the entry once it has a receipt."""
        entry = Entry(verdict, conversation, context, name_of(conversation))
        try:
            if verdict.decision is _BLOCK:
                self.freeze(entry)
            else:
                entry.arguments = canonical(verdict.call.arguments)
                entry.digest = self._keys.digest(entry.arguments)
                self._settle(judge, entry, purpose)
        except Exception as error:
            entry.block(error)
        if purpose != "authorize":
            self.record(entry, purpose)
        return entry

    def _settle(self, judge: Judge, entry: Entry, purpose: Purpose) -> None:
        call, context, budget = entry.verdict.call, entry.context, self.budget
        identity = identify(entry.conversation, context.run, call.id)
        binding, entry.owner = _bind(entry, identity.narrow), identity.wide

        # 1. Ask nobody about a call that may have run already, or that the budget would refuse.
        mark = None
        if self._durable and call.id and purpose == "run":
            mark = f"started/{_bind(entry, entry.owner)}/{call.id!a}"
            if self._store.get(mark):
                raise _unfinished()
        if budget.limited:
            if budget.counts_amounts:
                entry.amount = amount_of(judge.understand(call, context))
            budget.check(entry.owner, entry.amount)

        # 2. A person's answer, or the wait for one, outranks an allow.
        if approval := self.approvals.claim(binding, call.id, judge.workspace.cwd):
            entry.approval = approval.id
            if approval.status == "denied":
                raise Stop("approval_denied", "A person refused this call.")
            if approval.status == "pending":
                held = approval.verdict if entry.verdict.decision is ALLOW else entry.verdict
                entry.verdict = replace(held, call=call, approval=approval.id, snapshot=False)
                return

        # 3. A snapshot lifts the holds that it makes harmless. Any other hold needs a person.
        if (verdict := entry.verdict).findings:
            if approval or verdict.snapshot:
                verdict = self.snapshot(verdict, judge.workspace.root)
            if not approval and verdict.snapshot_id is None:
                folder = judge.workspace.cwd if _is_local(judge, call, context) else None
                entry.approval = self.approvals.hold(binding, verdict, entry.name, context, folder)
                entry.verdict = replace(verdict, approval=entry.approval)
                return
            entry.verdict = replace(verdict, decision=ALLOW, alternative=None)

        # 4. Take the call's one start, and spend the budget. A receipt spends it when it is redeemed.
        if mark:
            if not self._store.swap(mark, None, b"1", _MARK_TTL):
                raise _unfinished()
            entry.mark = mark
        if budget.limited and purpose != "authorize":
            budget.spend(entry.owner, entry.amount)

    def record(self, entry: Entry, purpose: Purpose) -> None:
        """5. No evidence, no dispatch."""
        try:
            self._witness.decision(entry, purpose)
        except Exception as error:
            entry.block(error)
        if entry.mark and entry.verdict.decision is not ALLOW:
            with suppress(StoreError):  # the call is blocked either way
                self._store.swap(entry.mark, b"1", None, 0)

    def freeze(self, entry: Entry) -> None:
        """Give a call that `check` did not copy its private copy and its digest, if it can be parsed."""
        call = entry.verdict.call
        try:
            arguments = parse_arguments(call.arguments)
        except Unreadable:
            return
        entry.verdict = replace(entry.verdict, call=ToolCall(call.name, arguments, call.id))
        entry.arguments = canonical(arguments)
        entry.digest = self._keys.digest(entry.arguments)

    def observe(self, call: ToolCall, result: Any, conversation: Any, error: bool) -> Any:
        entry = Entry(Verdict(ALLOW, call), conversation, Context(), name_of(conversation))
        self.freeze(entry)
        if isinstance(result, BaseException):
            result, error = describe(result), True
        return self.finish(entry, Status.FAILED if error else Status.EXECUTED, result)

    def finish(self, entry: Entry, status: Status, result: Any) -> Any:
        """The call has run, so a store that fails now is logged, and costs nobody the result."""
        try:
            self._witness.outcome(entry, status, result)
            if entry.mark and status != "interrupted":
                self._store.swap(entry.mark, b"1", None, 0)
        except Exception as error:
            _complain("An outcome was not recorded.", error)
        if status == "interrupted":
            return None
        try:
            shown = redact(result) if self._policy.redact else result
            if isinstance(entry.conversation, Conversation):
                entry.conversation.add_result(entry.verdict.call, shown, error=status == "failed")
        except Exception as error:
            _complain("A result was withheld.", error)
            return WITHHELD
        return shown

    def snapshot(self, verdict: Verdict, root: str) -> Verdict:
        """Save what the call would lose. The verdict gains the snapshot's id, or a finding that says why not."""
        settings, verdict = self._policy.snapshots, replace(verdict, snapshot=False)
        losses = [*dict.fromkeys(loss for finding in verdict.findings for loss in finding.losses)]
        if not losses:
            return verdict
        from agentguard.actuation.snapshots import SnapshotError, Trash

        try:
            taken = Trash(days=settings.days, max_bytes=settings.max_bytes).take(losses, root)
        except SnapshotError as error:
            return replace(
                verdict, findings=(*verdict.findings, Finding("actuation", error.code, str(error)))
            )
        return replace(verdict, snapshot_id=taken)


def describe(error: BaseException) -> str:
    try:
        return f"{type(error).__name__}: {error}"
    except Exception:
        return type(error).__name__


def _bind(entry: Entry, conversation: str) -> str:
    """The exact call, in this conversation and context, whatever its id."""
    facts = spell((entry.verdict.call.name, conversation, entry.context))
    return blake2s(facts + (entry.arguments or b"")).hexdigest()


def _is_local(judge: Judge, call: ToolCall, context: Context) -> bool:
    """Its meaning depends on a folder that the context does not fix."""
    fixed = context.cwd is not None and context.cwd.startswith("/")
    return not fixed and bool(judge.understand(call, context).steps)


def _unfinished() -> Stop:
    return Stop(
        UNFINISHED, "This very call was started before and has not ended, so it may have taken effect."
    )


def _complain(what: str, error: Exception) -> None:
    import logging

    logging.getLogger("agentguard").error("%s %s", what, cause(error))
