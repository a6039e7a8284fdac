"""The items of OpenAI's Responses: which are calls, how one is streamed, and how one is refused."""

from collections.abc import Iterator
from typing import Any

from agentguard.service.gateway.wire import Json

_HOSTED = frozenset(
    """web_search_call file_search_call code_interpreter_call image_generation_call mcp_call clock_call
    video_metadata_call video_read_call program""".split()
)
_STREAMED = {
    "function_call": ("arguments", "response.function_call_arguments"),
    "custom_tool_call": ("input", "response.custom_tool_call_input"),
}
_BLANK = (
    "data:image/png;base64,"
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
)


def is_call(item: Json) -> bool:
    """Whether the client may run it. An item of an unknown kind counts, if it looks like a call."""
    kind = item["type"]
    if (
        kind in _HOSTED
        or kind.endswith("_output")
        or (kind, item.get("execution")) == ("tool_search_call", "server")
    ):
        return False
    return kind.endswith(("_call", "_request")) or "call_id" in item


def name_of(item: Json) -> tuple[str, Any]:
    return item["type"], item.get("call_id") or item.get("id")


def spell_out(item: Json) -> Iterator[Json]:
    """The events that stream a whole item."""
    about = {"item_id": item.get("id")}
    if item["type"] in _STREAMED:
        name, kind = _STREAMED[item["type"]]
        yield {"type": "response.output_item.added", "item": {**item, name: "", "status": "in_progress"}}
        yield {"type": f"{kind}.delta", **about, "delta": item.get(name)}
        yield {"type": f"{kind}.done", **about, "name": item.get("name"), name: item.get(name)}
    elif item["type"] == "message" and [part["type"] for part in item["content"]] == ["output_text"]:
        part, about = item["content"][0], {**about, "content_index": 0}
        yield {"type": "response.output_item.added", "item": {**item, "content": [], "status": "in_progress"}}
        yield {"type": "response.content_part.added", **about, "part": {**part, "text": ""}}
        yield {"type": "response.output_text.delta", **about, "delta": part["text"], "logprobs": []}
        yield {"type": "response.output_text.done", **about, "text": part["text"], "logprobs": []}
        yield {"type": "response.content_part.done", **about, "part": part}
    else:
        yield {"type": "response.output_item.added", "item": item}
    yield {"type": "response.output_item.done", "item": item}


def refusal(call: Json, reason: str) -> Json:
    """The item that answers a refused call, in the form that its kind takes."""
    answer = {"type": f"{call['type']}_output", "call_id": call.get("call_id"), "output": reason}
    match call["type"]:
        case "mcp_approval_request":
            about = {"approval_request_id": call["id"], "approve": False, "reason": reason}
            return {"type": "mcp_approval_response", **about}
        case "shell_call":
            outcome = {"type": "exit", "exit_code": 1}
            return answer | {"output": [{"stdout": "", "stderr": reason, "outcome": outcome}]}
        case "apply_patch_call":
            return answer | {"status": "failed"}
        case "computer_call":
            return answer | {"output": {"type": "computer_screenshot", "image_url": _BLANK}}
        case "tool_search_call":
            return {
                "type": "tool_search_output",
                "call_id": call.get("call_id"),
                "execution": "client",
                "tools": [],
            }
    return answer
