"""From a verdict, which is advice, to a recorded decision; and from a result to what the model may see."""

import os
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from operator import length_hint
from typing import Any

from msgspec.structs import replace

from agentguard.actions.arguments import parse_arguments
from agentguard.actions.workspace import Workspace
from agentguard.actuation import spans, webhook
from agentguard.actuation.approvals import ApprovalError, Approvals
from agentguard.actuation.attempt import ALLOW, Attempt, canonical, complain, fingerprint, name_of
from agentguard.actuation.binding import bind
from agentguard.actuation.decision import Stop, watched
from agentguard.actuation.limits import Charge, Limiter
from agentguard.actuation.questions import Questions
from agentguard.actuation.receipts import Receipts
from agentguard.actuation.recorder import Purpose, Recorder
from agentguard.actuation.remembered import Remembered
from agentguard.actuation.saving import CHANGES_NO_FILE, save
from agentguard.conversation import Conversation
from agentguard.conversation.identity import is_unique
from agentguard.errors import Unreadable, warn_once
from agentguard.evidence import Keys, MemoryStore, Store, StoreError
from agentguard.policy import Policy, Rule
from agentguard.secrets import redact
from agentguard.types import Action, Answer, Decision, Status, ToolCall

WITHHELD = "The tool ran, but AgentGuard could not inspect its result, and withheld it."
UNFINISHED = "already_started"
_STARTED_TTL = 30 * 86400
_BLOCK = Decision.BLOCK


class Gate:
    def __init__(self, policy: Policy, rules: Sequence[Rule], store: Store, workspace: Workspace) -> None:
        self._policy, self._store, self._keys = policy, store, Keys.find()
        self._durable, self.watching = not isinstance(store, MemoryStore), policy.mode == "watch"
        digest, names = policy.digest(), [getattr(r, "__qualname__", type(r).__qualname__) for r in rules]
        self.approvals, self.remembered = Approvals(store), Remembered(store)
        self.questions = Questions(store, self.approvals, policy, workspace)
        self.limits = Limiter(store, policy)
        self.receipts = Receipts(store, self._keys, fingerprint(digest, names))
        self.recorder = Recorder(store, self._keys, digest)
        self.recorder.listeners += webhook.listeners()
        if self.watching:
            warn_once("Watch mode: nothing is enforced. The ledger records what would have happened.")
            if not self._durable:
                warn_once("That ledger ends with this process. To report on it, give the firewall a `store`.")

    def admit(self, attempt: Attempt, purpose: Purpose, answer: Answer | None = None) -> Attempt:
        """Never raises. For `authorize`, the caller records the attempt once it has a receipt."""
        try:
            self.freeze(attempt)
            if attempt.action and self.watching:  # it will run, whatever is decided
                self._save(attempt, attempt.action)
            elif attempt.action and answer:
                self._apply(answer, attempt, attempt.action)
            if attempt.action and attempt.verdict.decision is not _BLOCK:
                self._settle(attempt, attempt.action, purpose)
        except Exception as error:
            attempt.block(error)
        if purpose != "authorize":
            self.record(attempt, purpose)
        return attempt

    def _settle(self, attempt: Attempt, action: Action, purpose: Purpose) -> None:
        call, charge, started = attempt.verdict.call, None, None

        # 1. Ask nobody about a call that may have run already, or that would not fit a limit.
        if self._durable and call.id and purpose == "run" and not self.watching:
            started = f"started/{bind(attempt, attempt.identity.wide)}/{call.id!a}"
            if self._store.get(started):
                raise _unfinished()
        if self.limits.any and attempt.spends:
            attempt.amount = self.limits.amount(action)
            self.limits.check(charge := self._charge(attempt))

        # 2. A person's answer, or the wait for one, outranks an allow.
        approval = None if self.watching else self.approvals.applying_to(attempt, action, use=True)
        if approval:
            attempt.approval = approval.id
            if approval.status == "denied":
                attempt.block(Stop("approval_denied", "A person refused this call."))
                attempt.verdict = replace(attempt.verdict, approval=approval.id, note=approval.reason)
                return
            if approval.status == "pending" and attempt.lifted and attempt.verdict.decision is ALLOW:
                self._withdraw(approval.id)
            elif approval.status == "pending":
                held = approval.verdict if attempt.verdict.decision is ALLOW else attempt.verdict
                attempt.verdict = replace(held, call=call, approval=approval.id, snapshot=False)
                return

        # 3. Save what the call may change. That lifts some holds, and any other needs a person.
        if not self.watching and (approval or attempt.verdict.snapshot or attempt.verdict.decision is ALLOW):
            self._save(attempt, action)
        if attempt.verdict.decision is not ALLOW:
            if approval and approval.status == "used":
                attempt.verdict = replace(attempt.verdict, decision=ALLOW, alternative=None)
            elif self.watching:
                return
            else:
                attempt.approval = self.approvals.hold(attempt, action).id
                attempt.verdict = replace(attempt.verdict, approval=attempt.approval)
                return

        # 4. Take the call's one start, and spend. A receipt spends when it is redeemed.
        if started:
            if not self._store.swap(started, None, b"1", _STARTED_TTL):
                raise _unfinished()
            attempt.started = started
        if charge and (purpose != "authorize" or self.watching):
            self.limits.spend(charge)

    def record(self, attempt: Attempt, purpose: Purpose) -> None:
        """5. No evidence, no dispatch. In watch mode the call goes ahead whatever was decided."""
        only_watched = self.watching and attempt.runnable
        try:
            self.recorder.decision(attempt, purpose, only_watched)
        except Exception as error:
            attempt.block(error)
            if only_watched:
                complain("A decision was not recorded.", error)
        if only_watched:
            attempt.verdict = watched(attempt.verdict)
        if attempt.started and attempt.verdict.decision is not ALLOW:
            with suppress(StoreError):  # the call is blocked either way
                self._store.swap(attempt.started, b"1", None, 0)
        spans.emit(attempt, attempt.verdict, purpose)

    def freeze(self, attempt: Attempt) -> None:
        """Fix the conversation's id, and the call's arguments and their digest if they can be parsed."""
        call, attempt.name = attempt.verdict.call, name_of(attempt.conversation)
        if attempt.action is None:
            try:
                call = ToolCall(call.name, parse_arguments(call.arguments), call.id)
            except Unreadable:
                return
            attempt.verdict = replace(attempt.verdict, call=call)
        attempt.arguments = canonical(call.arguments)
        attempt.digest = self._keys.digest(attempt.arguments)

    def observe(self, attempt: Attempt, result: Any, error: bool) -> Any:
        """Finish a call that the host ran."""
        self.freeze(attempt)
        try:
            self._ran_on_a_yes(attempt)
        except Exception as failure:
            complain("A person's answer was not recorded.", failure)
        if isinstance(result, BaseException):
            result, error = describe(result), True
        return self.finish(attempt, Status.FAILED if error else Status.EXECUTED, result)

    def finish(self, attempt: Attempt, status: Status, result: Any) -> Any:
        """The call has run, so a store that fails now is logged, and costs nobody the result."""
        try:
            if self.limits.any and (key := self._runs_key(attempt)):
                self._store.swap(key, self._store.get(key), os.urandom(8), _STARTED_TTL)
            self.recorder.outcome(attempt, status, result)
            if attempt.started and status != "interrupted":
                self._store.swap(attempt.started, b"1", None, 0)
        except Exception as error:
            complain("An outcome was not recorded.", error)
        if status == "interrupted":
            return None
        try:
            shown = redact(result) if self._policy.redact else result
            if isinstance(attempt.conversation, Conversation):
                attempt.conversation.add_result(attempt.verdict.call, shown, error=status == "failed")
        except Exception as error:
            complain("A result could not be inspected.", error)
            shown = WITHHELD
        return result if self.watching else shown

    def _apply(self, answer: Answer, attempt: Attempt, action: Action) -> None:
        """Give a host's answer to the call's approval. A yes counts only for the question that was asked."""
        question = self.questions.take(attempt.conversation, attempt.verdict.call)
        blocked = attempt.verdict.decision is _BLOCK
        approval = None if blocked else self.approvals.applying_to(attempt, action)
        if question and approval is None and attempt.verdict.findings and not blocked:
            approval = self.approvals.hold(attempt, action)  # a call with no id finds its own only so
        if question and (approval is None or approval.id != question.approval):
            self._withdraw(question.approval)
            question = None
        if blocked or (answer.approved and not question and not answer.vouched):
            return
        if approval is None and (attempt.verdict.findings or not answer.approved):
            approval = self.approvals.hold(attempt, action)
        if approval:
            with suppress(ApprovalError):  # it was answered elsewhere meanwhile, and that answer stands
                self.approvals.answer(approval.id, answer)

    def _ran_on_a_yes(self, attempt: Attempt) -> None:
        """Do what `admit` would have done, for a host that asked a person and then ran the call itself."""
        question = self.questions.take(attempt.conversation, attempt.verdict.call)
        if not (question and question.runs):
            return
        try:
            approval = self.approvals.use(question.approval, Answer(True, how="host"))
        except ApprovalError:  # `admit` has used it, and has spent
            return
        verdict = replace(approval.verdict, decision=ALLOW, snapshot_id=question.snapshot)
        allowed = replace(attempt, verdict=verdict, context=approval.context, approval=approval.id)
        self.recorder.decision(allowed, "admit", watched=False)
        spans.emit(allowed, verdict, "admit")
        if self.limits.any:
            self.limits.spend(self._charge(replace(allowed, amount=Fraction(approval.amount))), force=True)

    def _save(self, attempt: Attempt, action: Action) -> None:
        if action.effects <= CHANGES_NO_FILE:
            return
        attempt.verdict = save(
            attempt.verdict, action, attempt.workspace, self._policy.snapshots, attempt.lifted
        )

    def _withdraw(self, id: str) -> None:
        with suppress(ApprovalError):
            if self.approvals.get(id).status == "pending":
                self.approvals.forget(id, how="gate")

    def _charge(self, attempt: Attempt) -> Charge:
        """A call is a retry if it has the id and arguments of one that has not run, and nothing was said since."""
        call, owner, token = attempt.verdict.call, attempt.identity.wide, os.urandom(8).hex()
        if key := self._runs_key(attempt):
            said = 0 if is_unique(call.id) else length_hint(attempt.conversation)
            token = fingerprint(key, owner, self._store.get(key), said)[:16]
        return Charge(call.name, owner, attempt.context, attempt.amount, token)

    def _runs_key(self, attempt: Attempt) -> str | None:
        """Where a value changes each time that this call id runs with these arguments."""
        call = attempt.verdict.call
        if not (call.id and self.limits.on(call.name)):
            return None
        return f"ran/{fingerprint(attempt.name, call.name, call.id, attempt.arguments)}"


def describe(error: BaseException) -> str:
    try:
        return f"{type(error).__name__}: {error}"
    except Exception:
        return type(error).__name__


def _unfinished() -> Stop:
    return Stop(
        UNFINISHED, "This very call was started before and has not ended, so it may have taken effect."
    )
