"""One path for every call: understand it, inspect it, unite the findings, and act on the verdict."""

import os
from collections.abc import Callable, Iterable, Sequence
from copy import copy, deepcopy
from functools import partial
from time import time_ns
from typing import Any, Self, get_args

from agentguard.actions.schemas import read_schemas
from agentguard.actions.tools import Toolbox
from agentguard.actions.understand import understand
from agentguard.actions.workspace import Workspace
from agentguard.actuation import spans
from agentguard.actuation.attempt import ALLOW, NO_CONTEXT, Attempt
from agentguard.actuation.authorization import issue_receipt, spend_receipt
from agentguard.actuation.decision import allowed, may_redirect, redirect, refuse, unite, watched
from agentguard.actuation.decorator import guard
from agentguard.actuation.execution import Handler, Handlers, aexecute, choose, execute, off_loop
from agentguard.actuation.gate import Gate
from agentguard.actuation.receipts import Receipt
from agentguard.actuation.wording import Describer
from agentguard.conversation import Conversation, Recent
from agentguard.conversation.formats import read_request
from agentguard.conversation.history import LOST
from agentguard.errors import InputError, Unreadable
from agentguard.evidence import StoreSource, files_of, open_store
from agentguard.evidence.ledger import Ledger
from agentguard.layers import Layers, failure
from agentguard.policy import Rule, load_policy
from agentguard.policy.custom import PythonRules
from agentguard.policy.load import PolicySource
from agentguard.policy.model import Mode, UserTrust
from agentguard.policy.spelling import check_spelling
from agentguard.policy.typed import excuse, insist
from agentguard.secrets import redact
from agentguard.types import Action, Answer, Context, Finding, Outcome, ToolCall, Verdict

Messages = Conversation | Iterable[Any]
_POLICY_ONLY: Messages = iter(())
_USER_TRUST = get_args(UserTrust)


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
        mode: Mode | None = None,
        observed: bool = False,
    ) -> None:
        """`protected` names more paths that no shell or file tool may change. `mode` overrides the policy's.

        `observed` promises that the model sees results only as `observe` returns them.
        """
        self.policy, self.store = load_policy(policy, mode), open_store(store)
        self.rules, self.deadline = rules, deadline
        intent = self.policy.intent if intent is None else intent
        own = [*files_of(self.store), *_files(policy, intent), *_paths(protected)]
        root = os.fspath(workspace) if workspace else self.policy.workspace
        self.workspace = Workspace.find(
            root,
            tuple(map(os.fspath, own)),
            self.policy.trust.folders,
            redacted=observed and self.policy.redact,
        )
        self._layers = Layers(self.policy, intent)
        self._declared = {name: tool.declared() for name, tool in self.policy.tools.items()}
        self._gate = gate = Gate(self.policy, self.rules, self.store, self.workspace)
        self.approvals, self.ledger = gate.approvals, Ledger(self.store)
        self.held, self.listeners = gate.recorder.held, gate.recorder.listeners
        self._use(tools, strict=True)

    # The path.

    def _judge(
        self, call: ToolCall, conversation: Messages, context: Context, ruled: list[Finding] | None = None
    ) -> Attempt:
        """`ruled` is what the Python rules found, where they have run already."""
        workspace, action = self.workspace, None
        try:
            if isinstance(conversation, dict):  # a whole request to a model
                messages, tools = read_request(conversation)
                return self._for_tools(tools)._judge(call, messages, context, ruled)

            # 1. Understand.
            workspace = workspace if context.cwd is None else workspace.at(context.cwd)
            action = understand(call, self.tools, workspace, self.policy.dialect)
            call = ToolCall(call.name, action.arguments, call.id)

            # 2. Inspect. A consequential call meets every layer, even after one has denied.
            findings = self._layers.policy(action, context, self.tools, workspace)
            if self._rules.rules and ruled is None:
                ruled = self._rules.run(action, context, self._for_rules(conversation))
            findings += ruled or ()
            if not action.consequential and not findings:
                verdict = Verdict(ALLOW, call, (), ("policy",))
            elif isinstance(conversation, Conversation):
                verdict = self._inspect(call, action, findings, conversation)
            elif conversation is _POLICY_ONLY or conversation in ((), []):
                verdict = self._inspect(call, action, findings, self._empty, conversation is _POLICY_ONLY)
            else:
                with self._recent.borrow(conversation) as indexed:
                    verdict = self._inspect(call, action, findings, indexed)
            attempt = Attempt(verdict, conversation, context, workspace, action)

            # 4. Drop the holds that a person has answered for good. The gate does the rest.
            if verdict.findings:
                self._gate.remembered.apply(attempt)
            return attempt
        except Exception as error:
            verdict = refuse(call, failure("policy", _wrong_type(call, context) or error))
            context = context if isinstance(context, Context) else NO_CONTEXT
            return Attempt(verdict, conversation, context, workspace, action)

    def _inspect(
        self, call: ToolCall, action: Action, findings: list[Finding], talk: Conversation, alone: bool = False
    ) -> Verdict:
        layers, score = ["policy"], None
        if action.consequential and not alone:
            findings = insist(excuse(findings, action, self.workspace, talk.history), action, talk.history)
            layers.append("provenance")
            findings += self._layers.provenance(action, self.tools, talk)
            findings += [LOST] if talk.history.lost else []
            if talk.history.user != "unseen" and self._layers.is_read(action):
                layers.append("intent")
                doubts, score = self._layers.intent(action, talk)
                findings += doubts

        # 3. Unite.
        describer = Describer(action, self.tools, talk.history) if findings else None
        return unite(call, findings, tuple(layers), score, describer)

    def _check(self, call: ToolCall, conversation: Messages, context: Context | None) -> Attempt:
        began = time_ns()
        attempt = self._judge(call, conversation, context or NO_CONTEXT)
        attempt.began = began
        if attempt.verdict.findings and (alternative := self._alternative(attempt.verdict)):
            other = self._judge(alternative, conversation, attempt.context)
            attempt.verdict = redirect(attempt.verdict, other.verdict)
        return attempt

    async def _acheck(self, call: ToolCall, conversation: Messages, context: Context | None) -> Attempt:
        """Past the deadline its thread may go on, which is harmless: judging has no side effect."""
        import asyncio

        facts, began = context or NO_CONTEXT, time_ns()

        async def judge(call: ToolCall) -> Attempt:
            ruled = None
            if self.rules:
                action = await asyncio.to_thread(self.understand, call, facts)
                call = ToolCall(call.name, action.arguments, call.id)
                talk = await asyncio.to_thread(self._for_rules, conversation)
                ruled = await self._rules.arun(action, facts, talk)
            return await asyncio.to_thread(self._judge, call, conversation, facts, ruled)

        try:
            async with asyncio.timeout(self.deadline):
                attempt = await judge(call)
                attempt.began = began
                if alternative := self._alternative(attempt.verdict):
                    attempt.verdict = redirect(attempt.verdict, (await judge(alternative)).verdict)
                return attempt
        except TimeoutError:
            reason = f"The check took longer than {self.deadline:g} seconds."
            verdict = refuse(call, Finding("actuation", "deadline", reason, "deny"), ())
        except Exception as error:
            verdict = refuse(call, failure("policy", error))
        return Attempt(verdict, conversation, facts, self.workspace, began=began)

    def _advice(self, attempt: Attempt) -> Verdict:
        verdict = watched(attempt.verdict) if self._gate.watching else attempt.verdict
        spans.emit(attempt, verdict, "check")
        return verdict

    # Advice.

    def check(self, call: ToolCall, conversation: Messages = (), context: Context | None = None) -> Verdict:
        """Judge a call on a conversation, or a list of messages. It has no side effect, and never raises."""
        return self._advice(self._check(call, conversation, context))

    async def acheck(
        self, call: ToolCall, conversation: Messages = (), context: Context | None = None
    ) -> Verdict:
        """As `check`, with async rules too. It keeps the loop free, and blocks past `deadline` seconds."""
        return self._advice(await self._acheck(call, conversation, context))

    def check_policy(self, call: ToolCall, context: Context | None = None) -> Verdict:
        """The policy layer's verdict alone, for explaining a call. It is not permission to run one."""
        return self._judge(call, _POLICY_ONLY, context or NO_CONTEXT).verdict

    def understand(self, call: ToolCall, context: Context | None = None) -> Action:
        """The call's effects and argument roles. Raises an AgentGuardError if it is malformed."""
        workspace = self.workspace.at((context or NO_CONTEXT).cwd)
        return understand(call, self.tools, workspace, self.policy.dialect)

    # Where the host runs the tool.

    def admit(
        self,
        call: ToolCall,
        conversation: Messages = (),
        context: Context | None = None,
        *,
        answer: Answer | None = None,
    ) -> Verdict:
        """Check, then use an approval, snapshot, spend limits and record. On allow, run `verdict.call`."""
        return self._gate.admit(self._check(call, conversation, context), "admit", answer).verdict

    async def aadmit(
        self,
        call: ToolCall,
        conversation: Messages = (),
        context: Context | None = None,
        *,
        answer: Answer | None = None,
        spend: bool = True,
    ) -> Verdict:
        """`spend=False` is for a call that has spent its limits under another id, and never reached its host."""
        attempt = await self._acheck(call, conversation, context)
        attempt.spends = spend
        return (await off_loop(self._gate.admit, attempt, "admit", answer)).verdict

    def observe(
        self, call: ToolCall, result: Any, conversation: Messages = (), *, error: bool = False
    ) -> Any:
        """After running an admitted call yourself: record, redact, trace. Returns what the model may see."""
        return self._gate.observe(self._decided(call, conversation, None), result, error)

    @property
    def redacts(self) -> bool:
        return self.policy.redact and not self._gate.watching

    def redact(self, content: Any) -> Any:
        """What the model may see of anything else that a tool shows it."""
        return redact(content) if self.redacts else content

    # Where the firewall runs it.

    def run(
        self, call: ToolCall, handler: Handlers, conversation: Messages = (), context: Context | None = None
    ) -> Outcome:
        """`admit`, then `handler(**arguments)` on allow, then `observe`."""
        chosen = choose(attempt := self._check(call, conversation, context), handler)
        return execute(self._gate, self._gate.admit(attempt, "run"), chosen)

    async def arun(
        self, call: ToolCall, handler: Handlers, conversation: Messages = (), context: Context | None = None
    ) -> Outcome:
        chosen = choose(attempt := await self._acheck(call, conversation, context), handler)
        return await aexecute(self._gate, await off_loop(self._gate.admit, attempt, "run"), chosen)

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

    # Where one place decides, and another runs it.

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
        return issue_receipt(self._gate, self._check(call, conversation, context), handler, ttl)

    async def aauthorize(
        self,
        call: ToolCall,
        handler: Handler | str,
        conversation: Messages = (),
        context: Context | None = None,
        *,
        ttl: float = 60,
    ) -> Receipt:
        attempt = await self._acheck(call, conversation, context)
        return await off_loop(issue_receipt, self._gate, attempt, handler, ttl)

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
        attempt = self._decided(call, conversation, context)
        return execute(self._gate, spend_receipt(self._gate, attempt, receipt, handler, "run"), handler)

    async def aredeem(
        self,
        receipt: str,
        call: ToolCall,
        handler: Handler,
        context: Context | None = None,
        *,
        conversation: Conversation | None = None,
    ) -> Outcome:
        attempt = self._decided(call, conversation, context)
        await off_loop(spend_receipt, self._gate, attempt, receipt, handler, "run")
        return await aexecute(self._gate, attempt, handler)

    def accept(
        self, receipt: str, call: ToolCall, handler: Handler | str, context: Context | None = None
    ) -> Verdict:
        """Spend a receipt where the host runs the tool itself: to `redeem` what `admit` is to `run`."""
        return spend_receipt(
            self._gate, self._decided(call, None, context), receipt, handler, "admit"
        ).verdict

    # Set-up.

    @property
    def rules(self) -> Sequence[Rule]:
        return self._rules.rules

    @rules.setter
    def rules(self, rules: Sequence[Rule]) -> None:
        self._rules = PythonRules(rules)

    def conversation(self, id: str | None = None, *, user: UserTrust | None = None) -> Conversation:
        """`user` overrides the policy's, for a host that never shows the user's words."""
        if user not in (None, *_USER_TRUST):
            raise InputError(f"`user` is one of: {', '.join(_USER_TRUST)}. A name goes in Context(user=...).")
        return Conversation(self.tools, user or self.policy.user, id)

    def with_tools(self, tools: Any) -> Self:
        """The same firewall, policy and loaded model, for other tools."""
        other = copy(self)
        other._use(tools, strict=False)
        return other

    def warm(self) -> int:
        """Load the intent model now, or raise. Returns how many concurrent checks are worth making."""
        return self._layers.load_intent().concurrency if self._layers.reads_intent else 1

    def _use(self, tools: Any, strict: bool) -> None:
        self.tools = Toolbox(read_schemas(tools), self._declared)
        self.questions = self._gate.questions.with_tools(self.tools)
        check_spelling(self.policy, self.tools.schemas, strict)
        self._recent, self._empty = Recent(self.conversation), self.conversation()
        self._last_request: tuple[list[Any], Firewall] = ([], self)

    def _for_tools(self, tools: list[Any]) -> "Firewall":
        """A request's own tools count where the firewall was given none."""
        if self.tools.schemas:
            return self
        if (last := self._last_request)[0] != tools:
            last = self._last_request = (deepcopy(tools), self.with_tools(tools))
        return last[1]

    def _alternative(self, verdict: Verdict) -> ToolCall | None:
        tool = self.policy.tools.get(verdict.call.name) if may_redirect(verdict) else None
        return tool.instead_of(verdict.call) if tool else None

    def _decided(self, call: ToolCall, conversation: Any, context: Context | None) -> Attempt:
        """A call that was judged earlier."""
        return Attempt(allowed(call), conversation, context or NO_CONTEXT, self.workspace)

    def _for_rules(self, messages: Messages) -> Conversation:
        if isinstance(messages, Conversation):
            return messages
        if messages is _POLICY_ONLY or not self._rules.read_conversation:
            return self._empty
        if isinstance(messages, dict):
            messages = read_request(messages).messages
        if not isinstance(messages, Sequence) or isinstance(messages, str):
            raise InputError("Pass a list of messages, or a conversation.")
        conversation = self.conversation()
        conversation.extend(messages)
        return conversation


def _wrong_type(call: object, context: object) -> Unreadable | None:
    for given, kind in ((call, ToolCall), (context, Context)):
        if not isinstance(given, kind):
            return Unreadable("malformed_call", f"Pass a {kind.__name__}(...), not {type(given).__name__}.")
    return None


def _files(*sources: Any) -> list[Any]:
    return [path for path in sources if isinstance(path, str | os.PathLike) and os.path.isfile(path)]


def _paths(given: Any) -> Any:
    return [given] if isinstance(given, str | os.PathLike) else given
