"""One path for every call: understand it, inspect it, unite the findings, and choose what happens."""

import os
from collections.abc import Iterable, Sequence
from copy import copy
from typing import Any, Self

from agentguard.actions.schemas import read_schemas
from agentguard.actions.tools import Toolbox
from agentguard.actions.understand import understand
from agentguard.actions.workspace import Workspace
from agentguard.actuation.decision import may_redirect, redirect, refuse, unite
from agentguard.actuation.enforcer import NO_CONTEXT, Enforcer, Messages
from agentguard.actuation.gate import Gate
from agentguard.conversation import Conversation, Recent
from agentguard.evidence import StoreSource, files_of, open_store
from agentguard.layers import Layers, failure
from agentguard.policy import Rule, load_policy
from agentguard.policy.custom import arun_rules, run_rules
from agentguard.policy.load import PolicySource
from agentguard.policy.model import Mode, UserTrust
from agentguard.types import Action, Context, Finding, ToolCall, Verdict

_POLICY_ONLY: Messages = iter(())


class Firewall(Enforcer):
    """Decides on tool calls. One instance serves any number of conversations and threads.

    `admit`, `run`, `authorize` and the other ways to act on a verdict are in `Enforcer`.
    """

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
    ) -> None:
        """`protected` names more paths that no shell or file tool may change. `mode` overrides the policy's."""
        self.policy, self.store = load_policy(policy, mode), open_store(store)
        self.rules, self.deadline = tuple(rules), deadline
        intent = self.policy.intent if intent is None else intent
        own = [*files_of(self.store), *_files(policy, intent), *_paths(protected)]
        root = os.fspath(workspace) if workspace else self.policy.workspace
        self.workspace = Workspace.find(root, tuple(map(os.fspath, own)))
        self._layers = Layers(self.policy, intent)
        self._declared = {name: tool.declared() for name, tool in self.policy.tools.items()}
        self._use(tools)
        super().__init__(Gate(self.policy, self.rules, self.store))

    def check(self, call: ToolCall, conversation: Messages = (), context: Context | None = None) -> Verdict:
        """Judge a call on a conversation, or a list of messages. It has no side effect, and never raises."""
        verdict = self._judge(call, conversation, context or NO_CONTEXT)
        if verdict.findings and self.policy.tools and (alternative := self._alternative(verdict)):
            return redirect(verdict, self._judge(alternative, conversation, context or NO_CONTEXT))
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
            return refuse(call, failure("policy", error), ("policy",))

    def _judge_further(
        self, call: ToolCall, action: Action, findings: list[Finding], conversation: Conversation
    ) -> Verdict:
        findings += self._layers.provenance(action, self.tools, conversation)
        if not self._layers.reads_intent or conversation.history.user == "unseen":
            return unite(call, findings, ("policy", "provenance"), None)
        doubts, score = self._layers.intent(action, conversation)

        # 3. Unite.
        return unite(call, findings + doubts, ("policy", "provenance", "intent"), score)

    def _alternative(self, verdict: Verdict) -> ToolCall | None:
        tool = self.policy.tools.get(verdict.call.name) if may_redirect(verdict) else None
        return tool.instead_of(verdict.call) if tool else None

    async def acheck(
        self, call: ToolCall, conversation: Messages = (), context: Context | None = None
    ) -> Verdict:
        """As `check`, with async rules too. It keeps the loop free, and blocks past `deadline` seconds."""
        import asyncio

        async def judge(call: ToolCall, context: Context) -> Verdict:
            ruled = None
            if self.rules:
                action = await asyncio.to_thread(self.understand, call, context)
                call = ToolCall(call.name, action.arguments, call.id)
                ruled = await arun_rules(self.rules, action, context)
            return await asyncio.to_thread(self._judge, call, conversation, context, ruled)

        try:
            async with asyncio.timeout(self.deadline):
                verdict = await judge(call, context or NO_CONTEXT)
                if alternative := self._alternative(verdict):
                    return redirect(verdict, await judge(alternative, context or NO_CONTEXT))
                return verdict
        except TimeoutError:
            reason = f"The check took longer than {self.deadline:g} seconds."
            return refuse(call, Finding("actuation", "deadline", reason, "deny"), ())
        except Exception as error:
            return refuse(call, failure("policy", error), ("policy",))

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

    def _use(self, tools: Any) -> None:
        self.tools = Toolbox(read_schemas(tools), self._declared)
        self._recent, self._empty = Recent(self.conversation), self.conversation()


def _files(*sources: Any) -> list[Any]:
    return [path for path in sources if isinstance(path, str | os.PathLike) and os.path.isfile(path)]


def _paths(given: Any) -> Any:
    return [given] if isinstance(given, str | os.PathLike) else given
