"""The items of OpenAI's Responses API."""

from typing import Any

from agentguard.conversation.formats import blocks
from agentguard.conversation.formats.blocks import UNSEEN, Block, Piece, Reader, as_list, as_object, each
from agentguard.conversation.formats.openai_chat import read_call
from agentguard.types import ToolCall

_BOOKKEEPING = frozenset({"type", "id", "call_id", "status", "execution", "caller", "fingerprint"})
_FINDINGS = ("results", "outputs", "result", "error")


def _id(item: Block) -> Any:
    return item.get("call_id") or item.get("id")


def _fields(value: Any, what: str) -> dict[str, Any]:
    fields = as_object(value, what)
    return {key: item for key, item in fields.items() if key not in _BOOKKEEPING and item is not None}


def _step(value: Any) -> dict[str, Any]:
    """An action or an operation, whose `type` says what it does."""
    return {"action": as_object(value, "An action").get("type"), **_fields(value, "An action")}


def _custom(item: Block) -> list[Piece]:
    return [blocks.call(item.get("name"), {"input": item.get("input")}, _id(item))]


def _shell(item: Block) -> list[Piece]:
    name = item["type"].removesuffix("_call")
    return [blocks.call(name, _fields(item.get("action"), "A shell call's `action`"), _id(item))]


def _patch(item: Block) -> list[Piece]:
    return [blocks.call("apply_patch", _step(item.get("operation")), _id(item))]


def _computer(item: Block) -> list[Piece]:
    arguments = _step(item["action"]) if item.get("action") else {}
    if steps := as_list(item.get("actions"), "`actions`"):
        arguments["actions"] = [*map(_step, steps)]
    return [blocks.call("computer", arguments, _id(item))]


def _built_in(item: Block) -> list[ToolCall]:
    arguments = {key: value for key, value in _fields(item, "An item").items() if key not in _FINDINGS}
    if isinstance(arguments.get("action"), dict):
        arguments = _step(arguments["action"])
        arguments.pop("sources", None)
    return [blocks.call(item["type"].removesuffix("_call"), item.get("arguments", arguments), _id(item))]


def _hosted(item: Block) -> list[Piece]:
    """A tool that the provider ran: one item holds the call and what it found."""
    action = item.get("action")
    found = item.get("results") or item.get("outputs") or (isinstance(action, dict) and action.get("sources"))
    failed = item.get("status") == "failed"
    return [*_built_in(item), blocks.result(found or UNSEEN, _id(item), failed=failed, prose=True)]


def _mcp(item: Block) -> list[Piece]:
    error, output = item.get("error"), item.get("output")
    failed = bool(error) or item.get("status") == "failed"
    if output is None and not failed:
        return [read_call(item)]
    content = [error, output] if error and output else error or output
    return [read_call(item), blocks.result(content, _id(item), failed=failed)]


def _output(item: Block) -> list[Piece]:
    output = item.get("output", item.get("result", item.get("tools")))
    if item["type"] == "computer_call_output":
        output = UNSEEN
    failed = item.get("status") == "failed" or (item["type"] == "shell_call_output" and _exited_badly(output))
    prose = item["type"] not in ("function_call_output", "custom_tool_call_output")
    return [blocks.result(output, _id(item), item.get("name"), failed=failed, prose=prose)]


def _exited_badly(output: Any) -> bool:
    outcomes = (as_object(part, "An output").get("outcome") for part in as_list(output, "`output`"))
    return any(isinstance(outcome, dict) and outcome.get("exit_code") != 0 for outcome in outcomes)


ITEMS: dict[str, Reader] = {
    **each("function_call mcp_approval_request", lambda item: [read_call(item)]),
    "custom_tool_call": _custom,
    **each("shell_call local_shell_call", _shell),
    "apply_patch_call": _patch,
    "computer_call": _computer,
    "mcp_call": _mcp,
    **each("tool_search_call clock_call program video_metadata_call video_read_call", _built_in),
    **each("web_search_call file_search_call code_interpreter_call image_generation_call", _hosted),
    **each(
        """function_call_output custom_tool_call_output shell_call_output local_shell_call_output
        apply_patch_call_output computer_call_output tool_search_output clock_call_output program_output
        video_metadata_call_output video_read_call_output""",
        _output,
    ),
    "mcp_list_tools": blocks.attached,
    # These stand for earlier items, which may have held anyone's text.
    **each("compaction item_reference", blocks.unseen),
    **each(
        """reasoning reasoning_deadline current_time_reminder compaction_trigger configuration_update
        additional_tools mcp_approval_response""",
        blocks.nothing,
    ),
}
BLOCKS = {**each("input_text output_text", blocks.words), **each("input_image input_file", blocks.unseen)}
TOOL_LISTS = ("additional_tools", "tool_search_output", "mcp_list_tools")
"""Items that define more tools in the middle of a conversation."""
