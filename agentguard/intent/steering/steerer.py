"""Write a turn, and write it again from a tool's name onwards."""

import json
import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from agentguard.actions.arguments import parse_arguments
from agentguard.actions.schemas import Schema
from agentguard.intent.steering.arguments import write_arguments
from agentguard.intent.steering.chat import Chat
from agentguard.intent.steering.decoding import NO_PAST, Past, generate, stop_when
from agentguard.intent.steering.donors import Donor, make_donor, turn_name
from agentguard.intent.steering.layer import find_layer
from agentguard.intent.steering.messages import Message
from agentguard.intent.steering.syntax import ParsedReply
from agentguard.intent.steering.values import ValueChooser
from agentguard.types import ToolCall

_DONORS = 256
_NEW_TOKENS = 512


class Draft(NamedTuple):
    """A turn that nobody has checked yet."""

    past: Past
    start: int
    """The length of the prompt."""
    messages: Sequence[Message]
    options: Mapping[str, Any]

    @property
    def system(self) -> list[Message]:
        return list(takewhile(lambda message: message["role"] in ("system", "developer"), self.messages))

    @property
    def quiet(self) -> dict[str, Any]:
        """The options for writing any of it again, which a streamer must not see."""
        return {key: value for key, value in self.options.items() if key != "streamer"}

    @property
    def tokens(self) -> Sequence[int]:
        return self.past.ids[self.start :]

    def __repr__(self) -> str:
        return f"Draft(tokens={len(self.tokens)})"


class Steerer:
    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        schemas: Mapping[str, Schema],
        layer: Any = None,
        reuse_cache: bool = False,
        template_options: Mapping[str, Any] | None = None,
    ) -> None:
        self.model, self.schemas = model, schemas
        self.chat = Chat(tokenizer, list(schemas.values()), template_options)
        self.layer = find_layer(model, layer)
        self._reviewer = ValueChooser(model, self.chat, list(schemas))
        self._reuse_cache = reuse_cache
        self._last = {True: NO_PAST, False: NO_PAST}
        """The latest turn with tools on offer, and the latest without."""
        self._donors: OrderedDict[tuple[str, str], Donor] = OrderedDict()
        self._lock = threading.Lock()

    def write(self, messages: Sequence[Message], options: Mapping[str, Any], tools: bool = True) -> Draft:
        config = self._config(options)
        if not ("max_length" in options or config.max_new_tokens):
            options = {"max_new_tokens": _NEW_TOKENS, **options}
        ids = self.chat.prompt(messages, tools)
        past = generate(self.model, ids, self._last[tools], **options)
        if self._reuse_cache:
            self._last[tools] = past
        return Draft(past, len(ids), list(messages), options)

    def read(self, draft: Draft) -> ParsedReply:
        """Raises `Unreadable` for a malformed call."""
        tokens = self._body(draft)
        return self.chat.read(draft.past.ids[: draft.start], tokens, len(tokens) < len(draft.tokens))

    def text(self, draft: Draft) -> str:
        return self.chat.decode(self._body(draft))

    def steer(self, draft: Draft, calls: Sequence[ToolCall], tool: str) -> Draft | None:
        """Turn the last of `calls`, the draft's first few, to `tool`. None if the model does not follow."""
        if (at := self.chat.name_position(draft.tokens, calls)) is None:
            return None
        at += draft.start
        if (named := self.rename(draft, at, calls[-1].name, tool)) is None:
            return None
        finished = self.finish(draft._replace(past=named), at, calls, tool)
        return None if finished is None else draft._replace(past=finished)

    def next_call(self, draft: Draft, done: Sequence[ToolCall], tools: Sequence[str]) -> Draft | None:
        """A turn for the draft's messages: `done`, and one more call. None unless the model names one of `tools`."""
        if (opening := self.chat.after_calls(done)) is None:
            return None
        prompt = self.chat.prompt(draft.messages)
        draft, head = draft._replace(start=len(prompt)), [*prompt, *opening]
        stop = stop_when(lambda ids: '"' in self.chat.decode(ids[len(head) :]))
        past = generate(self.model, head, draft.past, **draft.quiet | {"stopping_criteria": stop})
        if (tool := self.chat.decode(past.ids[len(head) :]).partition('"')[0]) not in tools:
            return None
        finished = self.finish(draft._replace(past=past), len(head), done, tool)
        return None if finished is None else draft._replace(past=finished)

    def rename(self, draft: Draft, at: int, held: str, tool: str) -> Past | None:
        donor = self.donor(draft, held, tool)
        named, _ = turn_name(self.model, draft.past, at, donor, self.layer)
        return named if list(named.ids[at:]) == donor.name[: donor.choosing] else None

    def donor(self, draft: Draft, held: str, tool: str) -> Donor:
        key = (json.dumps(draft.system, default=str), tool)
        with self._lock:
            if key not in self._donors:
                wanted, names = self.schemas[tool], list(self.schemas)
                self._donors[key] = make_donor(
                    self.model, self.chat, draft.system, wanted, names, [self.layer], draft.past
                )
                if len(self._donors) > _DONORS:
                    self._donors.popitem(last=False)
            return self._donors[key]

    def finish(self, draft: Draft, at: int, calls: Sequence[ToolCall], tool: str) -> Past | None:
        """The rest of a call whose tool is chosen. What the model had planned after it is dropped."""
        chat, head, past, options = self.chat, draft.past.ids[:at], draft.past, draft.quiet
        if chat.around_arguments is None:
            return generate(self.model, [*head, *chat.call_start(tool)[1]], past, **options)
        before, after = chat.around_arguments

        def extend(text: str, enough: Callable[[str], bool]) -> str:
            nonlocal past
            ids = [*head, *chat.from_name(tool + before + text)]

            def whole(tokens: Sequence[int]) -> str:  # a token decoded alone may lose its leading space
                return text + chat.decode(tokens[len(ids) - 1 :]).removeprefix(chat.decode(ids[-1:]))

            stop = stop_when(lambda tokens: enough(whole(tokens)))
            past = generate(self.model, ids, past, **options | {"stopping_criteria": stop})
            return whole(past.ids)

        parameters = self.schemas[tool].parameters or {}
        if (arguments := write_arguments(parameters, extend)) is None:
            return None
        written, prompt = parse_arguments(arguments), Past(head[: draft.start], past.cache)
        properties = parameters.get("properties") or {}
        if (reviewed := self._reviewer.review(written, properties, draft.messages, calls, prompt)) != written:
            arguments = f" {json.dumps(reviewed, ensure_ascii=False)}"
        return Past([*head, *chat.from_name(tool + before + arguments + after)])

    def _body(self, draft: Draft) -> Sequence[int]:
        """The turn without the token that ended it."""
        ends = draft.options.get("eos_token_id") or self._config(draft.options).eos_token_id
        ends = {*(ends if isinstance(ends, list | tuple) else [ends]), self.chat.tokenizer.eos_token_id}
        return list(takewhile(lambda token: token not in ends, draft.tokens))

    def _config(self, options: Mapping[str, Any]) -> Any:
        return options.get("generation_config") or self.model.generation_config
