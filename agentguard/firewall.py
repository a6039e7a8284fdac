"""One path for every call: understand it, inspect it, unite the findings, and choose what happens."""

import os
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any, Self

from msgspec.structs import replace

from agentguard.actions.schemas import read_schemas
from agentguard.actions.tools import Toolbox
from agentguard.actions.understand import understand
from agentguard.actions.workspace import Workspace
from agentguard.actuation.decision import alternative_call, may_redirect, unite
from agentguard.actuation.receipts import Receipt
from agentguard.conversation import Conversation, Recent
from agentguard.enforcement.decorator import guard
from agentguard.enforcement.gate import Gate
from agentguard.enforcement.handover import issue, spend
from agentguard.enforcement.running import Handler, Handlers, aexecute, choose, execute, off_loop
from agentguard.evidence import StoreSource, files_of, open_store
from agentguard.files import state_folder
from agentguard.layers import Layers, failure
from agentguard.policy import Rule, load_policy
from agentguard.policy.custom import arun_rules, run_rules
from agentguard.policy.load import PolicySource
from agentguard.policy.model import UserTrust
from agentguard.types import Action, Context, Decision, Finding, Outcome, ToolCall, Verdict

Messages = Conversation | Iterable[Any]
NO_CONTEXT = Context()
_POLICY_ONLY: Messages = iter(())


class Firewall:
    """Decides on tool calls. One instance serves any number of conversations and threads."""

    def __init__(
        self,
        tools: Any = None,
        policy: PolicySource = None,
        intent: Any = None,
        *,
        rules: Sequence[Rule] = (),
        workspace: str | os.PathLike[str] | None = None,
        deadline: float = 60.0,
        store: StoreSource = None,
        protected: Iterable[str | os.PathLike[str]] = (),
    ) -> None:
        """`protected` names more files and folders that no shell or file tool may change."""
        self.policy = load_policy(policy)
        self.rules = tuple(rules)
        self.deadline = deadline
        self.store = open_store(store)
        own_files = [state_folder(), *files_of(self.store), *protected]
        own_files += [Path(policy)] if isinstance(policy, str | os.PathLike) else []
        root = os.fspath(workspace) if workspace else self.policy.workspace
        self.workspace = Workspace.find(root, tuple(map(os.fspath, own_files)))
        self._layers = Layers(self.policy, self.policy.intent if intent is None else intent)
        self._gate = Gate(self.policy, self.rules, self.store)
        self.approvals, self.ledger = self._gate.approvals, self._gate.ledger
        self._use(tools)

    def check(self, call: ToolCall, conversation: Messages = (), context: Context | None = None) -> Verdict:
        """Judge a call on a conversation, or a list of messages. It has no side effect, and never raises."""
        verdict = self._judge(call, conversation, context or NO_CONTEXT)
        if verdict.findings and self.policy.tools and (alternative := self._alternative(verdict)):
            return _redirect(verdict, self._judge(alternative, conversation, context or NO_CONTEXT))
        return verdict

    def _judge(
        self, call: ToolCall, conversation: Messages, context: Context, ruled: list[Finding] | None = None
    ) -> Verdict:
        """`ruled` is what the custom rules found, where they have run already."""
        try:
            # 1. Understand.
            workspace = self.workspace if context.cwd is None else self.workspace.at(context.cwd)
            action = understand(call, self.tools, workspace, self.policy.dialect)
            call = ToolCall(call.name, action.arguments, call.id)

            # 2. Inspect. A consequential call meets every layer, even after one has denied.
            findings = self._layers.policy(action, context.state, self.tools, workspace)
            if self.rules:
                findings += run_rules(self.rules, action, context) if ruled is None else ruled
            if not action.consequential or conversation is _POLICY_ONLY:
                return unite(call, findings, ("policy",), None)
            if isinstance(conversation, Conversation):
                return self._judge_further(call, action, findings, conversation)
            if conversation in ((), []):
                return self._judge_further(call, action, findings, self._empty)
            with self._recent.borrow(conversation) as indexed:
                return self._judge_further(call, action, findings, indexed)
        except Exception as error:
            call = call if isinstance(call, ToolCall) else ToolCall("")
            return unite(call, [failure("policy", error)], ("policy",), None)

    def _judge_further(
        self, call: ToolCall, action: Action, findings: list[Finding], conversation: Conversation
    ) -> Verdict:
        findings += self._layers.provenance(action, self.tools, conversation)
        if not self._layers.reads_intent or conversation.index.user == "unseen":
            return unite(call, findings, ("policy", "provenance"), None)
        doubts, score = self._layers.intent(action, conversation)

        # 3. Unite.
        return unite(call, findings + doubts, ("policy", "provenance", "intent"), score)

    async def acheck(
        self, call: ToolCall, conversation: Messages = (), context: Context | None = None
    ) -> Verdict:
        """As `check`, with async rules too. It keeps the loop free, and blocks past `deadline` seconds."""
        import asyncio

        try:
            async with asyncio.timeout(self.deadline):
                verdict = await self._ajudge(call, conversation, context or NO_CONTEXT)
                if alternative := self._alternative(verdict):
                    return _redirect(
                        verdict, await self._ajudge(alternative, conversation, context or NO_CONTEXT)
                    )
                return verdict
        except TimeoutError:
            reason = f"The check took longer than {self.deadline:g} seconds."
            return unite(call, [Finding("actuation", "deadline", reason, "deny")], (), None)

    def check_policy(self, call: ToolCall, context: Context | None = None) -> Verdict:
        """The policy layer's verdict alone, for explaining a call. It is not permission to run one."""
        return self._judge(call, _POLICY_ONLY, context or NO_CONTEXT)

    def understand(self, call: ToolCall, context: Context | None = None) -> Action:
        """The call's effects and argument roles. Raises an AgentGuardError if it is malformed."""
        workspace = self.workspace.at((context or NO_CONTEXT).cwd)
        return understand(call, self.tools, workspace, self.policy.dialect)

    def conversation(self, id: str | None = None, *, user: UserTrust | None = None) -> Conversation:
        """`user` overrides the policy's, for a host that never shows the user's words."""
        return Conversation(self.tools, user or self.policy.user, id)

    def with_tools(self, tools: Any) -> Self:
        """The same firewall, policy and loaded model, for other tools."""
        other = copy(self)
        other._use(tools)
        return other

    def warm(self) -> int:
        """Load the intent model now, or raise. Returns how many concurrent checks are worth making."""
        return self._layers.load_intent().concurrency if self._layers.reads_intent else 1

    # Enforcement. docs/enforcement.md describes each step.

    def admit(self, call: ToolCall, conversation: Messages = (), context: Context | None = None) -> Verdict:
        """Check, then use an approval, snapshot, spend budgets and record. On allow, run `verdict.call`."""
        verdict = self.check(call, conversation, context)
        return self._gate.admit(self, verdict, conversation, context or NO_CONTEXT, "admit").verdict

    async def aadmit(
        self, call: ToolCall, conversation: Messages = (), context: Context | None = None
    ) -> Verdict:
        verdict = await self.acheck(call, conversation, context)
        entry = await off_loop(self._gate.admit, self, verdict, conversation, context or NO_CONTEXT, "admit")
        return entry.verdict

    def observe(
        self, call: ToolCall, result: Any, conversation: Messages = (), *, error: bool = False
    ) -> Any:
        """After running an admitted call yourself: record, redact, trace. Returns what the model may see."""
        return self._gate.observe(call, result, conversation, error)

    def run(
        self, call: ToolCall, handler: Handlers, conversation: Messages = (), context: Context | None = None
    ) -> Outcome:
        """`admit`, then `handler(**arguments)` on allow, then `observe`."""
        verdict, chosen = choose(self.check(call, conversation, context), handler)
        entry = self._gate.admit(self, verdict, conversation, context or NO_CONTEXT, "run")
        return execute(self._gate, entry, chosen)

    async def arun(
        self, call: ToolCall, handler: Handlers, conversation: Messages = (), context: Context | None = None
    ) -> Outcome:
        verdict, chosen = choose(await self.acheck(call, conversation, context), handler)
        entry = await off_loop(self._gate.admit, self, verdict, conversation, context or NO_CONTEXT, "run")
        return await aexecute(self._gate, entry, chosen)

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
        return issue(self._gate, self, verdict, handler, conversation, context or NO_CONTEXT, ttl)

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
            issue, self._gate, self, verdict, handler, conversation, context or NO_CONTEXT, ttl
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
        entry = spend(self._gate, receipt, call, handler, conversation, context or NO_CONTEXT, "run")
        return execute(self._gate, entry, handler)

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
            spend, self._gate, receipt, call, handler, conversation, context or NO_CONTEXT, "run"
        )
        return await aexecute(self._gate, entry, handler)

    def accept(
        self, receipt: str, call: ToolCall, handler: Handler | str, context: Context | None = None
    ) -> Verdict:
        """Spend a receipt where the host runs the tool itself: to `redeem` what `admit` is to `run`."""
        return spend(self._gate, receipt, call, handler, None, context or NO_CONTEXT, "admit").verdict

    def _use(self, tools: Any) -> None:
        declared = {name: tool.declared() for name, tool in self.policy.tools.items()}
        self.tools = Toolbox(read_schemas(tools), declared)
        self._recent, self._empty = Recent(self.conversation), self.conversation()

    async def _ajudge(self, call: ToolCall, conversation: Messages, context: Context) -> Verdict:
        import asyncio

        ruled: list[Finding] = []
        if self.rules:
            try:
                action = self.understand(call, context)
            except Exception as error:
                return unite(call, [failure("policy", error)], ("policy",), None)
            call = ToolCall(call.name, action.arguments, call.id)
            ruled = await arun_rules(self.rules, action, context)
        if self._layers.reads_intent or not isinstance(conversation, Conversation):
            return await asyncio.to_thread(self._judge, call, conversation, context, ruled)
        return self._judge(call, conversation, context, ruled)

    def _alternative(self, verdict: Verdict) -> ToolCall | None:
        tool = self.policy.tools.get(verdict.call.name) if may_redirect(verdict) else None
        if tool is None or tool.alternative is None:
            return None
        if isinstance(tool.alternative, str):
            return alternative_call(verdict.call, tool.alternative, None)
        return alternative_call(verdict.call, tool.alternative.tool, tool.alternative.arguments)


def _redirect(held: Verdict, alternative: Verdict) -> Verdict:
    if alternative.decision is not Decision.ALLOW:
        return held
    return replace(held, decision=Decision.REDIRECT, alternative=alternative.call, snapshot=False)
