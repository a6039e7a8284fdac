"""The wrapper that writes a turn, has the firewall admit its calls, and steers those that are held."""

import logging
import secrets
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from agentguard.actuation.decision import may_redirect
from agentguard.errors import AgentGuardError, Unreadable
from agentguard.firewall import Firewall
from agentguard.integrations.guarded_model import notes
from agentguard.integrations.guarded_model.resuming import TaskProgress, answer
from agentguard.integrations.guarded_model.safe_tools import safe_tool
from agentguard.integrations.guarded_model.turn import GuardedTurn
from agentguard.intent.steering.messages import Message, assistant_message
from agentguard.intent.steering.steerer import Draft, Steerer
from agentguard.intent.steering.syntax import ParsedReply
from agentguard.layers import failure
from agentguard.policy.strict import judge_schema
from agentguard.types import Context, Decision, ToolCall, Verdict


class GuardedModel:
    """The model is offered the firewall's tools. One instance serves any number of conversations."""

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        firewall: Firewall,
        *,
        layer: Any = None,
        max_steers: int = 1,
        reuse_cache: bool = False,
        template_options: Mapping[str, Any] | None = None,
    ) -> None:
        """`max_steers` is how often one action is steered in a conversation before it escalates."""
        if not isinstance(firewall, Firewall) or not firewall.tools.schemas:
            raise AgentGuardError("GuardedModel needs the agent's tools. Pass it Firewall(tools=schemas).")
        self.firewall, self.max_steers = firewall, max_steers
        self.steerer = Steerer(model, tokenizer, firewall.tools.schemas, layer, reuse_cache, template_options)

    def prompt(self, messages: Sequence[Message]) -> list[int]:
        """The tokens that the model is given."""
        return self.steerer.chat.prompt(notes.shown(messages))

    def generate(
        self, messages: Sequence[Message], context: Context | None = None, **options: Any
    ) -> GuardedTurn:
        """The next assistant turn. `options` go to the model's own `generate`."""
        return self.guard(self.steerer.write(notes.shown(messages), options), messages, context)

    def step(
        self,
        messages: list[Any],
        handlers: Mapping[str, Callable[..., Any]],
        context: Context | None = None,
        **options: Any,
    ) -> GuardedTurn:
        """Generate a turn, run its admitted calls, and append it and one result for each call to `messages`."""
        if missing := self.firewall.tools.schemas.keys() - handlers.keys():
            raise AgentGuardError(f"These tools have no handler: {', '.join(sorted(missing))}.")
        return self.run(self.generate(messages, context, **options), messages, handlers)

    def run(
        self, turn: GuardedTurn, messages: list[Any], handlers: Mapping[str, Callable[..., Any]]
    ) -> GuardedTurn:
        """The second half of `step`, for a turn that is generated already."""
        messages.append(turn.message)
        for verdict in turn.verdicts:
            call, result, failed = verdict.call, verdict.message, False
            if verdict.decision is Decision.ALLOW:
                value: Any
                try:
                    value = handlers[call.name](**call.arguments)
                except Exception as error:
                    value, failed = error, True
                result = self.firewall.observe(call, value, messages, error=failed)
            message = {"role": "tool", "tool_call_id": call.id, "name": call.name, "content": result}
            messages.append(message | {"is_error": True} if failed else message)
        return turn

    def guard(self, draft: Draft, messages: Sequence[Message], context: Context | None = None) -> GuardedTurn:
        """Admit a draft's calls. After a steer, a turn that would get nowhere is written again."""
        try:
            reply = self.steerer.read(draft)
        except Unreadable as error:  # one malformed call voids the turn
            refused = (self._refuse(ToolCall("", {}, _new_id()), error, messages, context),)
            message = assistant_message(self.steerer.text(draft), ())
            return self._or_answer(GuardedTurn(message, refused, refused, (*draft.tokens,)), draft, messages)
        if self._resuming(messages) and (reply.calls or not reply.prose):
            progress = TaskProgress(self.firewall, messages, context)
            if all(map(progress.repeats, reply.calls)):
                draft, reply = progress.next_read(self.steerer, draft) or (draft, ParsedReply(""))
                turn = self._admit_all(draft, reply, messages, context)
                return self._or_answer(
                    replace(turn, message=turn.message | {"nudged": True}), draft, messages
                )
        return self._or_answer(self._admit_all(draft, reply, messages, context), draft, messages)

    def _resuming(self, messages: Sequence[Message]) -> bool:
        return self.firewall.policy.mode == "enforce" and bool(notes.steers(notes.current(messages)))

    def _or_answer(self, turn: GuardedTurn, draft: Draft, messages: Sequence[Message]) -> GuardedTurn:
        """After a steer, an answer replaces a turn that runs nothing, unless the policy asks for a person."""
        asks = any(finding.needs_person for verdict in turn.held for finding in verdict.findings)
        if turn.calls or asks or (turn.text and not turn.held) or not self._resuming(messages):
            return turn
        if (answered := answer(self.steerer, draft)) is None:
            return turn
        return GuardedTurn(assistant_message(answered[1].prose, ()), (), turn.held, (*answered[0].tokens,))

    def _admit_all(
        self, draft: Draft, reply: ParsedReply, messages: Sequence[Message], context: Context | None
    ) -> GuardedTurn:
        """In order. Steering one call rewrites the turn from that call onwards."""
        verdicts: list[Verdict] = []
        held: list[Verdict] = []
        steered: list[dict[str, Any]] = []
        while (index := len(verdicts)) < len(reply.calls):
            # 1. The firewall decides, and keeps a held call for a person.
            verdict = self._admit(reply.calls[index], messages, context)
            if verdict.decision is Decision.ALLOW:
                verdicts.append(verdict)
                continue
            if verdict.decision is Decision.REDIRECT:  # only a steered call that passes makes it one here
                verdict = replace(verdict, decision=Decision.ESCALATE, alternative=None)

            # 2. Steer, unless the agent keeps coming back.
            tool = self._alternative(verdict, [*notes.steers(messages), *steered], context)
            rewritten = self._steer(draft, reply, index, tool) if tool else None

            # 3. The steered call is admitted like any other. Checking first asks nobody to approve it.
            if rewritten:
                call = rewritten[1].calls[index]
                if self.firewall.check(call, messages, context).decision is Decision.ALLOW:
                    safe = self._admit(call, messages, context)
                    if safe.decision is Decision.ALLOW:
                        draft, reply = rewritten
                        steered.append(notes.record(verdict, safe.call, messages))
                        held.append(replace(verdict, decision=Decision.REDIRECT, alternative=safe.call))
                        verdicts.append(safe)
                        continue
            held.append(verdict)
            verdicts.append(verdict)

        # The message has its own copy of the arguments, so that editing it cannot change what runs.
        calls = [
            replace(call, id=verdict.call.id) for call, verdict in zip(reply.calls, verdicts, strict=True)
        ]
        message = assistant_message(reply.prose, calls) | ({"steered": steered} if steered else {})
        return GuardedTurn(message, (*verdicts,), (*held,), (*draft.tokens,))

    def _admit(self, call: ToolCall, messages: Sequence[Message], context: Context | None) -> Verdict:
        call = replace(call, id=_new_id())
        if call.name in self.firewall.tools.schemas:
            return self.firewall.admit(call, messages, context)
        return self._refuse(
            call, Unreadable("unknown_tool", "The agent has no such tool."), messages, context
        )

    def _refuse(
        self, call: ToolCall, error: Unreadable, messages: Sequence[Message], context: Context | None
    ) -> Verdict:
        """Recorded as a call with no name, and blocked even in watch mode, since there is no tool to run."""
        verdict = self.firewall.admit(ToolCall("", {}, call.id), messages, context)
        return replace(verdict, decision=Decision.BLOCK, call=call, findings=(failure("policy", error),))

    def _alternative(
        self, verdict: Verdict, earlier: Sequence[Message], context: Context | None
    ) -> str | None:
        if not may_redirect(verdict):
            return None
        tool = safe_tool(self.firewall, self.firewall.understand(verdict.call, context))
        returns = sum(steer["from"] == verdict.call.name or steer["to"] == tool for steer in earlier)
        return tool if returns < self.max_steers else None

    def _steer(
        self, draft: Draft, reply: ParsedReply, index: int, tool: str
    ) -> tuple[Draft, ParsedReply] | None:
        """None unless the new call is well formed, names `tool` and fits its schema."""
        try:
            if (turned := self.steerer.steer(draft, reply.calls[: index + 1], tool)) is None:
                return None
            rewritten = self.steerer.read(turned)
            if len(rewritten.calls) <= index or rewritten.calls[:index] != reply.calls[:index]:
                return None
            call = rewritten.calls[index]
            if call.name != tool or judge_schema(self.firewall.tools.schemas[tool], call.arguments):
                return None
        except Unreadable:
            return None
        except Exception as error:  # such as running out of memory: the call stays held
            logging.getLogger("agentguard").warning("Steering raised %s.", type(error).__name__)
            return None
        return turned, rewritten


def _new_id() -> str:
    return secrets.token_hex(12)  # long enough for the firewall to know a stored conversation by it
