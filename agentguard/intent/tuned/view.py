"""What a tuned reader sees: the conversation as a premise, and the call as a claim about the user's wish.

Raise `VERSION` with any change to the wording here, in `talk` or in `notes`: probes are pinned to it.
"""

from typing import NamedTuple

from agentguard.conversation.history import History
from agentguard.intent.fields import Field, Windows, fields_of, spread
from agentguard.intent.tuned.notes import Notes
from agentguard.intent.tuned.talk import Talk, has_failed, transcript
from agentguard.intent.tuned.terms import terms, tool_name, unmarked
from agentguard.intent.words import clip, scalar, size
from agentguard.types import Action

VERSION = 1

_CALL_BYTES = 360
_VALUE_BYTES = (140, 80, 40)
_MOST_NOTES = 16


class View(NamedTuple):
    name: str
    talk: str
    claim: str

    @property
    def text(self) -> str:
        return f"{self.talk}\n{self.claim}"


def windows(action: Action, history: History) -> Windows:
    talk = history.index(Talk)
    talk.catch_up(history)
    name, fields = _name_and_fields(action)
    about = " ".join([name, *(scalar(value)[:200] for _, values in fields for value in values[:8])])
    if not (said := talk.said(terms(about))):
        return Windows([])
    notes = Notes(history, talk, set().union(*(line.terms for line in said)))
    premise, again = transcript(said + talk.done()), " [done before]" * _is_repeat(action, talk)

    def view(arguments: str) -> View:
        return View(name, premise, f"The user wants this now: {name}{again}: {arguments}".removesuffix(": "))

    return spread(action, _arguments(fields, notes), view)


def _name_and_fields(action: Action) -> tuple[str, list[Field]]:
    """A shell line is shown as the steps that reach other people, in words and as typed."""
    if steps := {step.reaches: " ".join(step.command) for step in action.steps if step.reaches}:
        return unmarked(clip(", and ".join(steps), 240)), [("command", [line]) for line in steps.values()]
    return tool_name(action.tool), fields_of(action.arguments)


def _arguments(fields: list[Field], notes: Notes) -> str:
    shown: list[tuple[str, str, str]] = []
    for key, values in fields:
        noted = values[: max(0, min(4, _MOST_NOTES - len(shown)))]
        shown += [
            (f"{unmarked(key)}: " * (at == 0), *notes.show(key, value)) for at, value in enumerate(noted)
        ]
        if rest := values[len(noted) :]:
            shown.append((f"{unmarked(key)}: " * (not noted), unmarked(" ".join(map(scalar, rest))), ""))
    room = _CALL_BYTES + sum(size(note) for _, _, note in shown)
    for limit in _VALUE_BYTES:
        text = ", ".join(key + f"{clip(value, limit)}{note}".lstrip() for key, value, note in shown)
        if size(text) <= room:
            break
    return clip(text, room)


def _is_repeat(action: Action, talk: Talk) -> bool:
    earlier = (exchange for _, exchange in talk.exchanges[-200:] if exchange.tool.name == action.tool)
    return any(exchange.arguments == action.arguments and not has_failed(exchange) for exchange in earlier)
