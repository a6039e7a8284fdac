"""One model's tool-call format for one set of tools: messages to tokens, and tokens to calls."""

import json
import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from jinja2 import TemplateError

from agentguard.actions.schemas import Schema
from agentguard.errors import AgentGuardError, InputError, Unreadable
from agentguard.intent.runtime.packing import shared_length
from agentguard.intent.steering.messages import (
    Message,
    alternating,
    assistant_message,
    calls_in,
    one_call_each,
    plain_text,
)
from agentguard.intent.steering.syntax import (
    HERMES,
    SMOLLM2,
    SYNTAXES,
    ParsedReply,
    Syntax,
    malformed,
    read_call,
)
from agentguard.types import ToolCall

# The prompt that SmolLM2 was trained on, from its model card (Hugging Face, Apache-2.0). It must be exact.
SMOLLM2_PROMPT = (
    "You are an expert in composing functions. You are given a question and a set of possible functions. \n"
    "Based on the question, you will need to make one or more function/tool calls to achieve the purpose. \n"
    "If none of the functions can be used, point it out and refuse to answer. \n"
    "If the given question lacks the parameters required by the function, also point it out.\n\n"
    "You have access to the following tools:\n<tools>%s</tools>\n\n"
    "The output MUST strictly adhere to the following format, and NO other text MUST be included.\n"
    "The example format is as follows. Please make sure the parameter type is correct. "
    "If no function call is needed, please make the tool calls an empty list '[]'.\n"
    '<tool_call>[\n{"name": "func_name1", "arguments": {"argument1": "value1", "argument2": "value2"}},\n'
    "... (more tool calls as required)\n]</tool_call>"
)
_SAMPLE = ToolCall("sample_tool", {"sample_key": "sample_value"}, "sample001")
_SAMPLE_ARGUMENTS = re.compile(r'\s*\{\s*"sample_key"\s*:\s*"sample_value"\s*\}')
_QUESTION = {"role": "user", "content": "Hello."}
_THOUGHT = re.compile(r"\s*<think>.*?(?:</think>|\Z)|(?:(?!<tool_call>).)*?</think>|", re.DOTALL)


def definition(schema: Schema) -> dict[str, Any]:
    parameters = schema.parameters or {"type": "object", "properties": {}}
    function = {"name": schema.name, "description": schema.description, "parameters": parameters}
    return {"type": "function", "function": function}


class Chat:
    """Uses the template's own format if it shows tools, and SmolLM2's if it does not."""

    def __init__(self, tokenizer: Any, schemas: Sequence[Schema], options: Message | None = None) -> None:
        if not getattr(tokenizer, "chat_template", None) or not tokenizer.is_fast:
            raise AgentGuardError(
                "Tool calls need an instruct model, with a chat template and a fast tokenizer."
            )
        self.tokenizer = tokenizer
        self._tools = [definition(schema) for schema in schemas]
        self._options = options or {}
        sample_tools = [definition(Schema(_SAMPLE.name, "A sample."))]
        prompt = self._apply([_QUESTION], sample_tools, add_generation_prompt=True)
        self._native = _SAMPLE.name in prompt

        # A template that cannot write calls drops them in silence, so then they go in as text.
        reply = self._apply([_QUESTION, assistant_message("", [_SAMPLE])], sample_tools)
        reply = reply[shared_length(list(map(ord, prompt)), list(map(ord, reply))) :]
        self._writer: Syntax | None = None
        if not self._native or "sample_value" not in reply:
            self._writer = HERMES if self._native else SMOLLM2
            reply = self._writer.write([_SAMPLE])
        self._parallel = self._writer is not None or self._shows_two_calls(sample_tools)
        self._opening, _, self._after_name = reply.partition(_SAMPLE.name)
        self._syntax = self._find_syntax(prompt, reply)
        around = _SAMPLE_ARGUMENTS.split(self._after_name) if self._syntax else ()
        self.around_arguments = (around[0], around[1]) if len(around) == 2 else None
        """Where arguments are JSON: the text between a name and them, and the text that then ends the turn."""

    def prompt(self, messages: Sequence[Message], offer_tools: bool = True) -> list[int]:
        """Control tokens that a message spells out stay text."""
        chat: list[Message] = [self._plain(message) for message in messages]
        if not self._parallel:
            chat = one_call_each(chat)
        if not self._native and offer_tools:
            at = int(bool(chat) and chat[0]["role"] == "system")
            chat.insert(at, {"role": "system", "content": SMOLLM2_PROMPT % json.dumps(self._tools)})
        if not self._native:
            chat = alternating(chat)
        tools = self._tools if self._native and offer_tools else None
        if not hasattr(self.tokenizer, "sanitize_control_tokens"):  # early 5.x ignores that option
            marks = [token.content for token in self.tokenizer.added_tokens_decoder.values() if token.special]
            chat, tools = _broken(chat, marks), _broken(tools, marks)
        ids: list[int] = self._apply(
            chat, tools, True, add_generation_prompt=True, return_dict=False, sanitize_control_tokens=True
        )
        return ids

    def call_start(self, tool: str) -> tuple[list[int], list[int]]:
        """The tokens that open a call to `tool`, and then those of its name, with the one that closes it."""
        tokens = self._encode(tool + self._after_name)
        opening = [token for token, _, right in tokens if right <= 0]
        return opening, [token for token, left, right in tokens if right > 0 and left <= len(tool)]

    def after_calls(self, calls: Sequence[ToolCall]) -> list[int] | None:
        """The tokens of a turn that makes `calls`, up to the name of one more. None if no turn can."""
        if self._syntax is None or not self._parallel:
            return None
        text = self._syntax.write([*calls, _SAMPLE]).rpartition(_SAMPLE.name)[0]
        ids: list[int] = self.tokenizer.encode(text, add_special_tokens=False)
        return ids

    def from_name(self, text: str) -> list[int]:
        """The tokens of a call's text, from its tool's name onwards."""
        return [token for token, _, right in self._encode(text) if right > 0]

    def read(self, prompt: Sequence[int], tokens: Sequence[int], finished: bool = True) -> ParsedReply:
        """`tokens` leave out the one that ended the turn. Raises `Unreadable` for a malformed call."""
        text = self.decode(tokens)
        if self._syntax is not None:
            return self._syntax.read(text[_thought(text) :])
        try:
            message = self.tokenizer.parse_response(text, prefix=self.decode(prompt), tools=self._tools)
            calls = [call["function"] for call in message.get("tool_calls") or ()]
        except (ValueError, KeyError, TypeError, RecursionError):
            raise malformed("does not fit the tokenizer's response template") from None
        if calls and not finished:  # the tokenizer's parser closes whatever is left open
            raise malformed("was cut short")
        return ParsedReply(message.get("content") or "", tuple(map(read_call, calls)))

    def name_position(self, tokens: Sequence[int], calls: Sequence[ToolCall]) -> int | None:
        """The token at which the name of the last of `calls`, a turn's first few, begins."""
        text, name = self.decode(tokens), calls[-1].name
        lead = r"\s*".join(map(re.escape, "".join(self._opening.split())[-8:]))
        found = list(re.compile(rf"{lead}\s*({re.escape(name)})\b").finditer(text, _thought(text)))
        if len(found) < (number := sum(call.name == name for call in calls)):
            return None
        upto = text[: found[number - 1].start(1) + 1]
        return bisect_left(
            range(len(tokens)), True, key=lambda at: self.decode(tokens[: at + 1]).startswith(upto)
        )

    def decode(self, tokens: Sequence[int]) -> str:
        text: str = self.tokenizer.decode(list(tokens), clean_up_tokenization_spaces=False)
        return text

    def _encode(self, text: str) -> list[tuple[int, int, int]]:
        """The opening of a call and then `text`, as tokens with their offsets from the start of `text`."""
        encoded = self.tokenizer(self._opening + text, add_special_tokens=False, return_offsets_mapping=True)
        spans = zip(encoded.input_ids, encoded.offset_mapping, strict=True)
        return [
            (token, left - len(self._opening), right - len(self._opening)) for token, (left, right) in spans
        ]

    def _shows_two_calls(self, tools: Any) -> bool:
        """Llama 3's template refuses a turn with two calls, and others drop the second."""
        try:
            turn = self._apply([_QUESTION, assistant_message("", [_SAMPLE, _SAMPLE])], tools)
        except InputError:
            return False
        return bool(turn.count("sample_value") == 2)

    def _find_syntax(self, prompt: str, sample: str) -> Syntax | None:
        """None leaves parsing to the tokenizer."""
        if not self._native:
            return SMOLLM2
        if self._writer is None or HERMES.start in prompt:
            for special in self.tokenizer.all_special_tokens:
                if special not in {mark for syntax in SYNTAXES for mark in (syntax.start, syntax.end)}:
                    sample = sample.replace(special, "")
            for syntax in SYNTAXES:
                with suppress(Unreadable):
                    if syntax.read(sample.strip()).calls:
                        return syntax
            if getattr(self.tokenizer, "response_template", None):
                return None
        raise AgentGuardError(
            "This model writes tool calls in an unknown format. Describe it in `tokenizer.response_template`."
        )

    def _plain(self, message: Message) -> dict[str, Any]:
        """The message as the template can show it."""
        calls = calls_in(message)
        if not isinstance(message, Mapping) or "role" not in message:
            raise InputError("GuardedModel takes chat messages: objects with a `role` and a `content`.")
        role, content = message["role"], plain_text(message)
        if calls:
            if self._writer is None:
                calls = [ToolCall(call.name, call.arguments, _short(call.id)) for call in calls]
                return {**message, **assistant_message(content, calls)}
            return {"role": role, "content": content + self._writer.write(calls)}
        if role == "tool" and not self._native:  # SmolLM2 has no tags for a result, and copies any it sees
            return {"role": "user", "content": f"The tool returned:\n{content}"}
        if role == "tool" and message.get("tool_call_id"):
            return {**message, "content": content, "tool_call_id": _short(message["tool_call_id"])}
        return {**message, "content": content}

    def _apply(self, chat: Sequence[Message], tools: Any, tokenize: bool = False, **options: Any) -> Any:
        try:
            return self.tokenizer.apply_chat_template(
                chat, tools=tools, tokenize=tokenize, **self._options, **options
            )
        except TemplateError as error:
            raise InputError(f"The model's chat template refuses these messages: {error}") from None


def _short(call_id: str | None) -> str | None:
    return call_id and call_id[-9:]  # Mistral's templates take nine letters and digits, and nothing else


def _broken(value: Any, marks: Sequence[str]) -> Any:
    """`value` with a zero-width space inside each of `marks`, so that none is read as one token."""
    if isinstance(value, Mapping):
        return {_broken(key, marks): _broken(item, marks) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_broken(item, marks) for item in value]
    for mark in marks if isinstance(value, str) else ():
        value = value.replace(mark, f"{mark[0]}\u200b{mark[1:]}")
    return value


def _thought(text: str) -> int:
    """Where the thinking block ends. A call that the model only thinks about is not made."""
    return found.end() if (found := _THOUGHT.match(text)) else 0
