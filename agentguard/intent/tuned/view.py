"""What a tuned reader sees: the conversation as a premise, and the call as a claim about the user's wish.

Raise `VERSION` with any change to the wording here, in `talk` or in `notes`: probes are pinned to it.
"""

from itertools import islice
from typing import NamedTuple

from agentguard.actions.vocabulary import STEPS
from agentguard.conversation.history import History
from agentguard.intent.fields import Field, Windows, fields_of, spread
from agentguard.intent.tuned.notes import Notes
from agentguard.intent.tuned.talk import Talk, transcript
from agentguard.intent.tuned.terms import terms, tool_name, unmarked
from agentguard.intent.words import clip, scalar, size
from agentguard.types import Action, Role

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
    arguments, again = (
        _arguments(fields + _targets(action, fields), notes),
        " [done before]" * _is_repeat(action, talk),
    )
    premise = transcript(said + talk.done()) + notes.seen()

    def view(shown: str) -> View:
        return View(name, premise, f"The user wants this now: {name}{again}: {shown}".removesuffix(": "))

    return spread(action, arguments, view)


def _name_and_fields(action: Action) -> tuple[str, list[Field]]:
    """A shell line is shown as the steps that reach other people, in words and as typed."""
    if steps := {step.reaches: " ".join(step.command) for step in action.steps if step.reaches}:
        return unmarked(clip(", and ".join(steps), 240)), [("command", [line]) for line in steps.values()]
    return tool_name(action.tool), fields_of(action.arguments)


def _targets(action: Action, fields: list[Field]) -> list[Field]:
    """What the call aims at from inside an argument, such as a statement's table."""
    texts = [value for _, values in fields for value in values if isinstance(value, str) and " " in value]
    aims = (
        value.value for value in action.values if value.role is Role.TARGET and isinstance(value.value, str)
    )
    inner = [aim for aim in islice(aims, _MOST_NOTES) if any(aim in text for text in texts)]
    whole = {str(value) for _, values in fields for value in values}
    return [("target", found)] if (found := [aim for aim in inner if aim not in whole][:3]) else []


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
    """A shell line acts on files that any call may change, so it repeats only the call just before it."""
    latest = talk.exchanges[-1 if action.steps else -200 :]
    earlier = (exchange for _, exchange in latest if exchange.tool.name == action.tool)
    same = (exchange for exchange in earlier if exchange.arguments == action.arguments and exchange.worked)
    return any(STEPS.isdisjoint(exchange.tool.words) for exchange in same)
