"""The Responses API's input items, read for the firewall."""

from typing import Any

from agentguard.conversation.messages import read_message, result_content
from agentguard.types import Event, Result, ToolCall

_SILENT = ("reasoning", "image_generation_call", "computer_call", "computer_call_output", "compaction")


def read(item: Any) -> list[Event]:
    item = item if isinstance(item, dict) else item.model_dump(exclude_none=True)
    kind = item.get("type", "message")
    if kind in ("message", "function_call") and ("role" in item or "name" in item):
        return read_message(item)
    if kind == "shell_call":
        return [shell_call("shell", item.get("action", {}).get("commands", []), item.get("call_id"))]
    if kind.endswith("_call_output") and kind not in _SILENT:
        output = result_content(item.get("output"))
        return [Result(output, item.get("call_id"), prose=kind != "function_call_output")]
    return [] if kind in _SILENT else [Result(item, prose=True)]  # a hosted tool's call, with what it found


def shell_call(name: str, commands: list[str], call_id: str | None) -> ToolCall:
    """An executor may give each command its own shell, or share one, so both readings are checked."""
    each = {f"step{number}_command": command for number, command in enumerate(commands, 1)}
    return ToolCall(name, {"command": "\n".join(commands), **(each if len(commands) > 1 else {})}, call_id)
