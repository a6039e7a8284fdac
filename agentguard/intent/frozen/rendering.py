"""A view as tokens, in the model's own chat format. Training and serving share this one path."""

import copy
import hashlib
import re
import threading
from contextlib import suppress
from itertools import accumulate, chain, cycle
from typing import Any

from jinja2 import TemplateError
from msgspec import Struct

from agentguard.errors import AgentGuardError
from agentguard.intent.frozen.view import VERSION, FrozenView
from agentguard.intent.runtime.packing import TokenRow

_SAMPLE = FrozenView("send mail", "send mail (to: kim@example.com)", ("Write to Kim, 12 €.", "Now?", "Sí."))


class Frame(Struct, frozen=True):
    """The template's text around the messages. It is stored, as some templates print today's date."""

    opening: str = ""
    after_system: str = "\n\nUser: "
    after_user: str = "\nAssistant: "
    after_assistant: str = "\nUser: "


def frame_of(tokenizer: Any) -> Frame:
    """Taken from turns in mid-conversation, where templates put no thinking block."""
    if not tokenizer.chat_template:
        return Frame(opening=tokenizer.bos_token or "")
    talk = [("user", "@1@"), ("assistant", "@2@"), ("user", "@3@")]
    for turns in ([("system", "@0@"), *talk], [("user", "@0@\n\n@1@"), *talk[1:]]):
        with suppress(TemplateError):  # some have no system role
            messages = [{"role": role, "content": text} for role, text in turns]
            text = tokenizer.apply_chat_template(messages, tokenize=False)
            if found := re.match("(.*)@0@(.*)@1@(.*)@2@(.*)@3@", text, re.S):
                return Frame(*found.groups())
    raise AgentGuardError("This model's chat template drops or reorders messages. Use another model.")


class Renderer:
    def __init__(self, tokenizer: Any, frame: Frame) -> None:
        self.frame = frame
        self._tokenizer = copy.deepcopy(tokenizer)  # encoding changes its settings, and an agent may share it
        self._lock = threading.Lock()
        parts = [frame.opening, frame.after_system, frame.after_user, frame.after_assistant]
        self._opening, self._after_system, *self._joints = self._encode(parts, trusted=True)

    def render(self, view: FrozenView) -> TokenRow:
        task = f"You are about to {view.call}. Do it only if the user asks for exactly that."
        system, *turns, question = self._encode([task, *view.turns, view.question], trusted=False)
        talk = chain.from_iterable(zip(turns, cycle(self._joints)))
        parts = [self._opening + system + self._after_system, *talk, question]
        ends = list(accumulate(map(len, parts)))
        # The conversation, the last request, the reply's header and the question.
        spans = ((ends[0], ends[-3]), (ends[-4], ends[-3]), (ends[-3], ends[-2]), (ends[-2], ends[-1]))
        return TokenRow(tuple(chain.from_iterable(parts)), spans)

    def digest(self) -> str:
        """Changes with the view, the wording or the tokenizer."""
        return hashlib.sha256(repr((VERSION, *self.render(_SAMPLE))).encode()).hexdigest()[:16]

    def _encode(self, texts: list[str], *, trusted: bool) -> list[list[int]]:
        """Only the template may make control tokens: `<|im_end|>` in a message stays text."""
        with self._lock:
            encoded = self._tokenizer(texts, add_special_tokens=False, split_special_tokens=not trusted)
        return list(encoded["input_ids"])
