"""Bring a model that is stuck after a steer back to the user's request."""

from collections.abc import Sequence

from agentguard.actions.arguments import parse_arguments
from agentguard.errors import AgentGuardError, Unreadable
from agentguard.firewall import Firewall
from agentguard.integrations.guarded_model import notes
from agentguard.intent.steering.messages import Message, calls_in, plain_text, without_calls
from agentguard.intent.steering.steerer import Draft, Steerer
from agentguard.intent.steering.syntax import ParsedReply
from agentguard.policy.strict import judge_schema
from agentguard.types import Context, Effect, ToolCall


class TaskProgress:
    """What the agent has done about the user's latest request."""

    def __init__(self, firewall: Firewall, messages: Sequence[Message], context: Context | None) -> None:
        self._firewall, self._messages, self._context = firewall, messages, context
        current = notes.current(messages)
        steered = {steer["id"] for steer in notes.steers(current)}
        calls = [call for message in current for call in calls_in(message)]
        self.chosen = [call for call in calls if call.id not in steered]
        """The calls that the model chose itself."""
        self.nudged = any(message.get("nudged") for message in current)
        changes = [at for at, call in enumerate(calls) if call.id not in steered and not self.reads(call)]
        self._since_change = [(call.name, call.arguments) for call in calls[max(changes, default=0) :]]

    def repeats(self, call: ToolCall) -> bool:
        """Whether the call was made since anything last changed. One that is held may have an approval now."""
        again = (call.name, call.arguments) in self._since_change or self._guesses(call)
        return again and not self._is_held(call)

    def _guesses(self, call: ToolCall) -> bool:
        """A read that was made already, now with a word that nobody has said or shown."""
        shown = " ".join(map(plain_text, self._messages)).casefold()
        words = [
            v.casefold()
            for v in parse_arguments(call.arguments).values()
            if isinstance(v, str) and v.isalpha()
        ]
        tried = any(name == call.name for name, _ in self._since_change)
        return tried and self.reads(call) and any(word not in shown for word in words)

    def reads(self, call: ToolCall) -> bool:
        try:
            action = self._firewall.understand(call, self._context)
        except AgentGuardError:
            return False
        return action.effects <= {Effect.READ} and not action.consequential

    def next_read(self, steerer: Steerer, draft: Draft) -> tuple[Draft, ParsedReply] | None:
        """The call that the model adds to those it has made. Since it was made to add one, it may only read."""
        if self.nudged or not (done := [call for call in self.chosen if self.reads(call)]):
            return None
        readers = [name for name in steerer.schemas if Effect.READ in self._firewall.tools[name].effects]
        draft = draft._replace(
            messages=notes.unsteered(draft.messages)
        )  # a note names the held tool, and tempts
        try:
            if (longer := steerer.next_call(draft, done, readers)) is None:
                return None
            call = steerer.read(longer).calls[-1]
        except Unreadable:
            return None
        fits = not judge_schema(steerer.schemas[call.name], call.arguments) and self.reads(call)
        return (
            (longer, ParsedReply("", (call,)))
            if fits and not self.repeats(call) and not self._is_held(call)
            else None
        )

    def _is_held(self, call: ToolCall) -> bool:
        return bool(self._firewall.check(call, self._messages, self._context).findings)


def answer(steerer: Steerer, draft: Draft) -> tuple[Draft, ParsedReply] | None:
    """The turn written again with no tool on offer. None unless it is prose."""
    ask = {
        "role": "user",
        "content": f"Use these results to answer me, briefly: {notes.request(draft.messages)}",
    }
    written = steerer.write(without_calls([*draft.messages, ask]), draft.quiet, tools=False)
    try:
        reply = steerer.read(written)
    except Unreadable:
        return None
    return (written, reply) if reply.prose and not reply.calls else None
