"""`admit` and `observe`, for a host that asks people and runs tools itself."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from agentguard.conversation import Conversation
from agentguard.conversation.transcript import Transcript
from agentguard.errors import AgentGuardError
from agentguard.firewall import Firewall
from agentguard.types import Answer, Context, Decision, ToolCall, Verdict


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

    def admit(self, call: ToolCall, answer: Answer | None = None) -> Verdict:
        verdict = self.firewall.admit(call, self.conversation, self.context, answer=answer)
        if answer and not answer.approved:
            self._forget(verdict)
        return verdict

    async def aadmit(self, call: ToolCall, answer: Answer | None = None) -> Verdict:
        verdict = await self.firewall.aadmit(call, self.conversation, self.context, answer=answer)
        if answer and not answer.approved:
            await asyncio.to_thread(self._forget, verdict)
        return verdict

    async def propose(self, call: ToolCall, *, ask: bool, tool_asks: bool) -> tuple[Verdict, bool]:
        """The verdict, and whether to ask a person. Nobody is asked about a call that would then be blocked."""
        if tool_asks:  # so nothing is spent before the answer
            verdict = await self.firewall.acheck(call, self.conversation, self.context)
            if verdict.decision is not Decision.BLOCK:
                return verdict, True
        verdict = await self.aadmit(call)
        if verdict.decision is Decision.ESCALATE:
            return verdict, ask
        return verdict, tool_asks and verdict.decision is Decision.ALLOW

    def ask(self, verdict: Verdict) -> str:
        """Note that the host is asking a person about this call, and return the question."""
        if verdict.approval is None:  # the tool asks for itself
            return verdict.explain()
        return self.firewall.questions.ask(verdict, self.conversation)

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
        self.transcript.note(self.conversation, self.firewall.tools, call, shown, self.firewall.redacts)
        return shown

    def observe_error(self, call: ToolCall, error: Exception) -> None:
        """Observe a tool's error, and leave no secret in it for a handler to show the model."""
        reword(error, self.observe(call, str(error), error=True))

    def _forget(self, verdict: Verdict) -> None:
        """A refusal answers one call. If the agent makes it again, the person is asked again."""
        if verdict.approval:
            with suppress(AgentGuardError):  # it then stands until it expires
                self.firewall.approvals.forget(verdict.approval, how="host")


def reword(error: Exception, text: str) -> None:
    """Give an error this text. If it keeps its own, raise another in its place."""
    if str(error) == text:
        return
    error.args = (text,)
    if "message" in vars(error):
        vars(error)["message"] = text
    if str(error) != text:
        raise ToolError(f"{type(error).__name__}: {text}") from None
