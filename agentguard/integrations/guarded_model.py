"""A local model that writes its turns under the firewall, and is steered from held calls to safe ones."""

import logging
import secrets
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from agentguard.actuation.decision import may_redirect
from agentguard.errors import AgentGuardError, InputError, Unreadable
from agentguard.firewall import Firewall
from agentguard.integrations.safe_tools import safe_tool
from agentguard.intent import needs_extra
from agentguard.layers import failure
from agentguard.policy.strict import judge_schema
from agentguard.types import Context, Decision, ToolCall, Verdict

with needs_extra():
    from agentguard.intent.steering.chat import Message, assistant_message, plain_text
    from agentguard.intent.steering.steerer import Draft, Steerer
    from agentguard.intent.steering.syntax import Reply


class GuardedTurn(Struct, frozen=True):
    message: dict[str, Any]
    """Append it to the conversation as it is: the repeat rule reads its `steered` key."""
    verdicts: tuple[Verdict, ...]
    """One for each call, in order. Run `verdict.call` on allow; answer the rest with `verdict.message`."""
    held: tuple[Verdict, ...]
    """All that the person should hear of. A steered call is here as a redirect, and can still be approved."""
    tokens: tuple[int, ...]

    @property
    def text(self) -> str:
        return str(self.message["content"])

    @property
    def calls(self) -> list[ToolCall]:
        """Admitted already. Run each once."""
        return [verdict.call for verdict in self.verdicts if verdict.decision is Decision.ALLOW]

    @property
    def notice(self) -> str:
        """What was held, with its values, for the person. Safe to print, not to log."""
        return "\n".join(
            verdict.explain() + (f"\n  Approval {verdict.approval} is waiting." if verdict.approval else "")
            for verdict in self.held
        )

    def __repr__(self) -> str:
        return f"GuardedTurn(calls={self.calls}, held={[verdict.call for verdict in self.held]})"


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
        return self.steerer.chat.prompt(_with_notes(messages))

    def generate(
        self, messages: Sequence[Message], context: Context | None = None, **options: Any
    ) -> GuardedTurn:
        """The next assistant turn. `options` go to the model's own `generate`."""
        return self.guard(self.steerer.write(_with_notes(messages), options), messages, context)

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
        turn = self.generate(messages, context, **options)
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
            answer = {"role": "tool", "tool_call_id": call.id, "name": call.name, "content": result}
            messages.append(answer | {"is_error": True} if failed else answer)
        return turn

    def guard(self, draft: Draft, messages: Sequence[Message], context: Context | None = None) -> GuardedTurn:
        """Admit a draft's calls in order. Steering one rewrites the turn from that call onwards."""
        # 1. Parse strictly. One malformed call voids the turn.
        try:
            reply = self.steerer.read(draft)
        except Unreadable as error:
            refused = (self._refuse(ToolCall("", {}, _new_id()), error, messages, context),)
            return GuardedTurn(
                assistant_message(self.steerer.text(draft), ()), refused, refused, (*draft.tokens,)
            )

        verdicts: list[Verdict] = []
        held: list[Verdict] = []
        steered: list[dict[str, Any]] = []
        while (index := len(verdicts)) < len(reply.calls):
            # 2. The firewall decides, and keeps a held call for a person.
            verdict = self._admit(reply.calls[index], messages, context)
            if verdict.decision is Decision.ALLOW:
                verdicts.append(verdict)
                continue
            if verdict.decision is Decision.REDIRECT:  # only a steered call that passes makes it one here
                verdict = replace(verdict, decision=Decision.ESCALATE, alternative=None)

            # 3. Steer, unless the agent keeps coming back.
            tool = self._alternative(verdict, [*_steered(messages), *steered], context)
            rewritten = self._steer(draft, reply, index, tool) if tool else None

            # 4. The steered call is admitted like any other. Checking first asks nobody to approve it.
            if rewritten:
                call = rewritten[1].calls[index]
                if self.firewall.check(call, messages, context).decision is Decision.ALLOW:
                    safe = self._admit(call, messages, context)
                    if safe.decision is Decision.ALLOW:
                        draft, reply = rewritten
                        steered.append({"id": safe.call.id, "from": verdict.call.name, "to": tool})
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
        """The firewall blocks and records a call with no name. The model is told the real cause."""
        verdict = self.firewall.admit(ToolCall("", {}, call.id), messages, context)
        return replace(verdict, call=call, findings=(failure("policy", error),))

    def _alternative(
        self, verdict: Verdict, earlier: Sequence[Message], context: Context | None
    ) -> str | None:
        if not may_redirect(verdict):
            return None
        tool = safe_tool(self.firewall, self.firewall.understand(verdict.call, context))
        returns = sum(steer["from"] == verdict.call.name or steer["to"] == tool for steer in earlier)
        return tool if returns < self.max_steers else None

    def _steer(self, draft: Draft, reply: Reply, index: int, tool: str) -> tuple[Draft, Reply] | None:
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
    return secrets.token_hex(5)[:9]  # Mistral's templates take nine letters and digits, and nothing else


def _steered(messages: Sequence[Message]) -> list[Message]:
    return [steer for message in messages for steer in message.get("steered") or ()]


def _with_notes(messages: Sequence[Message]) -> list[Message]:
    """Tell the model, beside each steered call's result, what did not run. The firewall reads the original."""
    if not (
        isinstance(messages, list | tuple) and messages and all(isinstance(m, Mapping) for m in messages)
    ):
        raise InputError("Pass a list of one or more chat messages: objects with a `role` and a `content`.")
    held = {steer["id"]: steer["from"] for steer in _steered(messages)}
    noted = list(messages)
    for at, message in enumerate(messages):
        if tool := held.get(message.get("tool_call_id")):
            note = f"(Your call to {tool} did not run, and awaits approval. Do not repeat it. Tell the user.)"
            noted[at] = {**message, "content": f"{plain_text(message)}\n{note}"}
    return noted
