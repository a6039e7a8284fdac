"""The firewall's methods that act on a verdict. docs/enforcement.md describes each step."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from agentguard.actions.workspace import Workspace
from agentguard.actuation.decorator import guard
from agentguard.actuation.gate import Gate
from agentguard.actuation.handover import issue, spend
from agentguard.actuation.receipts import Receipt
from agentguard.actuation.running import Handler, Handlers, aexecute, choose, execute, off_loop
from agentguard.conversation import Conversation
from agentguard.types import Action, Context, Outcome, ToolCall, Verdict

Messages = Conversation | Iterable[Any]
NO_CONTEXT = Context()


class Enforcer(ABC):
    workspace: Workspace

    def __init__(self, gate: Gate) -> None:
        self.gate = gate
        """The steps of `admit`, for a host that asks the person itself."""
        self.approvals, self.ledger = gate.approvals, gate.ledger

    @abstractmethod
    def check(self, call: ToolCall, conversation: Messages, context: Context | None) -> Verdict: ...

    @abstractmethod
    async def acheck(self, call: ToolCall, conversation: Messages, context: Context | None) -> Verdict: ...

    @abstractmethod
    def understand(self, call: ToolCall, context: Context | None) -> Action: ...

    def admit(self, call: ToolCall, conversation: Messages = (), context: Context | None = None) -> Verdict:
        """Check, then use an approval, snapshot, spend budgets and record. On allow, run `verdict.call`."""
        verdict = self.check(call, conversation, context)
        return self.gate.admit(self, verdict, conversation, context or NO_CONTEXT, "admit").verdict

    async def aadmit(
        self, call: ToolCall, conversation: Messages = (), context: Context | None = None
    ) -> Verdict:
        verdict = await self.acheck(call, conversation, context)
        entry = await off_loop(self.gate.admit, self, verdict, conversation, context or NO_CONTEXT, "admit")
        return entry.verdict

    def observe(
        self, call: ToolCall, result: Any, conversation: Messages = (), *, error: bool = False
    ) -> Any:
        """After running an admitted call yourself: record, redact, trace. Returns what the model may see."""
        return self.gate.observe(call, result, conversation, error)

    def run(
        self, call: ToolCall, handler: Handlers, conversation: Messages = (), context: Context | None = None
    ) -> Outcome:
        """`admit`, then `handler(**arguments)` on allow, then `observe`."""
        verdict, chosen = choose(self.check(call, conversation, context), handler)
        entry = self.gate.admit(self, verdict, conversation, context or NO_CONTEXT, "run")
        return execute(self.gate, entry, chosen)

    async def arun(
        self, call: ToolCall, handler: Handlers, conversation: Messages = (), context: Context | None = None
    ) -> Outcome:
        verdict, chosen = choose(await self.acheck(call, conversation, context), handler)
        entry = await off_loop(self.gate.admit, self, verdict, conversation, context or NO_CONTEXT, "run")
        return await aexecute(self.gate, entry, chosen)

    def run_batch(
        self,
        calls: Iterable[ToolCall],
        handler: Handlers,
        conversation: Messages = (),
        context: Context | None = None,
    ) -> list[Outcome]:
        """One outcome for each call, in order. A refusal or an exception does not stop the rest."""
        return [self.run(call, handler, conversation, context) for call in calls]

    async def arun_batch(
        self,
        calls: Iterable[ToolCall],
        handler: Handlers,
        conversation: Messages = (),
        context: Context | None = None,
    ) -> list[Outcome]:
        return [await self.arun(call, handler, conversation, context) for call in calls]

    def guard(
        self,
        function: Handler | None = None,
        *,
        name: str | None = None,
        conversation: Messages | Callable[[], Messages] = (),
        context: Context | Callable[[], Context] | None = None,
    ) -> Handler:
        """Decorate a function, sync or async. A call that is not allowed raises `Refused`."""
        decorate = partial(guard, self, name=name, conversation=conversation, context=context)
        return decorate if function is None else decorate(function)

    def authorize(
        self,
        call: ToolCall,
        handler: Handler | str,
        conversation: Messages = (),
        context: Context | None = None,
        *,
        ttl: float = 60,
    ) -> Receipt:
        """A receipt for this call and handler, good once. Raises `Refused` unless the call is allowed."""
        verdict = self.check(call, conversation, context)
        return issue(self.gate, self, verdict, handler, conversation, context or NO_CONTEXT, ttl)

    async def aauthorize(
        self,
        call: ToolCall,
        handler: Handler | str,
        conversation: Messages = (),
        context: Context | None = None,
        *,
        ttl: float = 60,
    ) -> Receipt:
        verdict = await self.acheck(call, conversation, context)
        return await off_loop(
            issue, self.gate, self, verdict, handler, conversation, context or NO_CONTEXT, ttl
        )

    def redeem(
        self,
        receipt: str,
        call: ToolCall,
        handler: Handler,
        context: Context | None = None,
        *,
        conversation: Conversation | None = None,
    ) -> Outcome:
        """Run the call, at most once. `conversation` is needed only if another process issued the receipt."""
        entry = spend(self.gate, receipt, call, handler, conversation, context or NO_CONTEXT, "run")
        return execute(self.gate, entry, handler)

    async def aredeem(
        self,
        receipt: str,
        call: ToolCall,
        handler: Handler,
        context: Context | None = None,
        *,
        conversation: Conversation | None = None,
    ) -> Outcome:
        entry = await off_loop(
            spend, self.gate, receipt, call, handler, conversation, context or NO_CONTEXT, "run"
        )
        return await aexecute(self.gate, entry, handler)

    def accept(
        self, receipt: str, call: ToolCall, handler: Handler | str, context: Context | None = None
    ) -> Verdict:
        """Spend a receipt where the host runs the tool itself: to `redeem` what `admit` is to `run`."""
        return spend(self.gate, receipt, call, handler, None, context or NO_CONTEXT, "admit").verdict
