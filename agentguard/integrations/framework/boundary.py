"""`admit` and `observe`, for a host that asks people and runs tools itself."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from agentguard.actuation.approvals import ApprovalError
from agentguard.conversation import Conversation
from agentguard.errors import AgentGuardError
from agentguard.firewall import Firewall
from agentguard.integrations.framework.transcript import Transcript
from agentguard.secrets import redact
from agentguard.types import Context, Decision, ToolCall, Verdict


class ToolError(AgentGuardError):
    """Stands for a tool's error whose own text held a secret."""


@dataclass
class Running:
    """A tool that is running. Any agent that it starts is a sub-agent."""

    child: Transcript | None
    """None once the tool has returned, for work that it left behind."""


RUNNING: ContextVar[Running | None] = ContextVar("agentguard_running", default=None)


@dataclass(repr=False)
class Boundary:
    firewall: Firewall
    transcript: Transcript
    conversation: Conversation
    context: Context | None

    def admit(self, call: ToolCall, *, approved: bool = False) -> Verdict:
        """`approved` says that a person has approved this very call through the host. A block stands."""
        verdict = self.firewall.admit(call, self.conversation, self.context)
        if approved and self._approve(verdict):
            verdict = self.firewall.admit(verdict.call, self.conversation, self.context)
        return self._track(verdict)

    async def aadmit(self, call: ToolCall, *, approved: bool = False) -> Verdict:
        verdict = await self.firewall.aadmit(call, self.conversation, self.context)
        if approved and await asyncio.to_thread(self._approve, verdict):
            verdict = await self.firewall.aadmit(verdict.call, self.conversation, self.context)
        return self._track(verdict)

    async def propose(self, call: ToolCall, *, ask: bool, tool_asks: bool) -> tuple[Verdict, bool]:
        """The verdict, and whether to ask a person. Nobody is asked about a call that would then be blocked."""
        if tool_asks:  # so nothing is spent before the answer
            verdict = await self.firewall.acheck(call, self.conversation, self.context)
            if verdict.decision is not Decision.BLOCK:
                return verdict, True
        verdict = await self.aadmit(call)
        return verdict, self.asks(verdict, ask) or (tool_asks and verdict.decision is Decision.ALLOW)

    def settle(self, call_id: str | None, *, refused: bool) -> None:
        self.transcript.close(self.firewall.approvals, call_id, refused=refused)

    def asks(self, verdict: Verdict, possible: bool) -> bool:
        """Whether the host should ask a person. If it cannot, the call waits in `firewall.approvals`."""
        if not possible:
            self.transcript.held.pop(verdict.call.id, None)
        return possible and verdict.decision is Decision.ESCALATE

    @contextmanager
    def running(self) -> Iterator[None]:
        running = Running(self.transcript.child(self.conversation))
        token = RUNNING.set(running)
        try:
            yield
        finally:
            running.child = None
            RUNNING.reset(token)

    def observe(self, call: ToolCall, result: Any, *, error: bool = False) -> Any:
        # A child reads the result with this agent's schemas, whichever agent began the conversation.
        shown = self.firewall.observe(call, result, self.conversation.child(self.firewall.tools), error=error)
        self.transcript.note(self.firewall, self.conversation, call, shown)
        return shown

    def observe_error(self, call: ToolCall, error: Exception) -> None:
        """Leave no secret in the error for a handler to show the model. If it keeps one, raise another."""
        text = str(error)
        if (shown := self.observe(call, text, error=True)) == text:
            return
        error.args = (shown,)
        if "message" in vars(error):
            vars(error)["message"] = shown
        if str(error) != shown:
            raise ToolError(f"{type(error).__name__}: {shown}") from None

    def redact(self, content: Any) -> Any:
        """For what a tool shows the model beside its result."""
        return redact(content) if self.firewall.policy.redact else content

    def _approve(self, verdict: Verdict) -> bool:
        if verdict.decision not in (Decision.ESCALATE, Decision.REDIRECT) or verdict.approval is None:
            return False
        with suppress(ApprovalError):  # answered elsewhere meanwhile, which the next `admit` reads
            self.firewall.approvals.approve(verdict.approval)
        return True

    def _track(self, verdict: Verdict) -> Verdict:
        """An approval that still waits for the call as it was before an edit or a block is dropped."""
        before, approvals = self.transcript.held.pop(verdict.call.id, None), self.firewall.approvals
        if before and before != verdict.approval:
            with suppress(AgentGuardError):  # it expired, or will
                if approvals.get(before).status == "pending":
                    approvals.forget(before)
        if verdict.decision is Decision.ESCALATE and verdict.approval:
            self.transcript.held[verdict.call.id] = verdict.approval
        return verdict
