"""The ways in which models write tool calls as JSON. Nothing is repaired."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from agentguard.actions.arguments import parse_arguments
from agentguard.errors import Unreadable
from agentguard.files import Ambiguous, parse_json
from agentguard.types import ToolCall

_BARE_CALL = re.compile(r'\s*\{\s*"(?:name"\s*:\s*"[^"]*"\s*,\s*"(?:parameters|arguments)|type": "function)"')


class ParsedReply(NamedTuple):
    prose: str
    calls: tuple[ToolCall, ...] = ()


class Syntax(NamedTuple):
    """One call, or a list of calls, stands between `start` and `end`. With no `end`, it ends the turn."""

    start: str
    end: str = ""
    listed: bool = True
    bare: bool = False
    """A turn that is only a call may leave `start` out."""

    def write(self, calls: Sequence[ToolCall]) -> str:
        objects = [json.dumps({"name": c.name, "arguments": c.arguments}, ensure_ascii=False) for c in calls]
        if self.listed:
            return f"{self.start}[{', '.join(objects)}]{self.end}"
        return "\n".join(f"{self.start}\n{item}\n{self.end}" for item in objects)

    def read(self, text: str) -> ParsedReply:
        """Raises `Unreadable` if any call is malformed or cut short."""
        if self.bare and _BARE_CALL.match(text):
            text = self.start + text
        prose, calls = list[str](), list[ToolCall]()
        while self.start in text:
            before, _, text = text.partition(self.start)
            prose.append(before)
            try:
                # The JSON says where it ends, so a marker inside a string stays text.
                _, length = json.JSONDecoder().raw_decode(text := text.lstrip())
                body = parse_json(text[:length])
            except (ValueError, RecursionError):
                raise malformed("is not valid JSON, or was cut short") from None
            text = text[length:].lstrip()
            if not text.startswith(self.end) or (text and not self.end):
                raise malformed("does not end where its JSON does")
            text = text.removeprefix(self.end)
            calls += map(read_call, body if isinstance(body, list) else [body])
        return ParsedReply("".join([*prose, text]).strip(), tuple(calls))


SMOLLM2 = Syntax("<tool_call>", "</tool_call>")
HERMES = SMOLLM2._replace(listed=False)
SYNTAXES = (
    HERMES,  # Qwen, SmolLM3, Granite 4
    Syntax("[TOOL_CALLS]"),  # Mistral
    Syntax("<|tool_call|>"),  # Granite 3
    Syntax("<|python_tag|>", bare=True),  # Llama 3
)


def read_call(item: Any) -> ToolCall:
    if not isinstance(item, dict) or isinstance(item, Ambiguous) or not isinstance(item.get("name"), str):
        raise malformed("is not an object with one name")
    keys = item.keys() - {"name", "id", "type"}
    if keys not in ({"arguments"}, {"parameters"}):
        raise malformed("does not hold just a name and arguments")
    return ToolCall(item["name"], parse_arguments(item[keys.pop()]))


def malformed(how: str) -> Unreadable:
    return Unreadable("malformed_call", f"The model's tool call {how}.")
