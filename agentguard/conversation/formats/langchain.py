"""LangChain's messages: the objects, `model_dump`, `messages_to_dict` and `dumpd`."""

from collections.abc import Mapping

from agentguard.conversation.formats import blocks
from agentguard.conversation.formats.blocks import Block, Piece, Reader, as_list, as_object, each
from agentguard.conversation.formats.openai_chat import read_call

_ROLES = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool", "function": "function"}


def as_chat(message: Block) -> Block | None:
    """The message in OpenAI's chat format. None if it is not LangChain's."""
    kind, fields = message.get("type"), message
    if kind == "constructor":
        kind = (as_list(message.get("id"), "`id`") or [""])[-1]
        fields = as_object(message.get("kwargs"), "`kwargs`")
    elif isinstance(message.get("data"), Mapping):
        fields = message["data"]
    kind = str(kind).removesuffix("Chunk").removesuffix("Message").lower()
    if kind == "remove":
        return {"role": "assistant", "content": ""}
    if kind not in _ROLES and kind != "chat":
        return None
    marks = as_object(fields.get("additional_kwargs") or {}, "`additional_kwargs`")
    role = _ROLES.get(kind) or str(fields.get("role"))
    spoken = kind != "chat" or role in ("user", "system", "developer", "assistant")
    calls = [
        call for key in ("tool_calls", "invalid_tool_calls") for call in as_list(fields.get(key), f"`{key}`")
    ]
    return {
        **{key: fields[key] for key in ("content", "name", "tool_call_id", "status") if key in fields},
        "role": role if spoken else "user",
        "tool_calls": calls or marks.get("tool_calls"),
        "function_call": None if calls or marks.get("tool_calls") else marks.get("function_call"),
        # `lc_source` marks what the harness wrote in the user's name, such as a model's summary.
        "retrieved": not spoken
        or fields.get("retrieved")
        or marks.get("retrieved")
        or marks.get("lc_source"),
    }


def _hosted_result(block: Block) -> list[Piece]:
    failed = block.get("status") == "error"
    return [blocks.result(block.get("output"), block.get("tool_call_id"), failed=failed, prose=True)]


BLOCKS: dict[str, Reader] = {
    **each("tool_call_chunk invalid_tool_call server_tool_call_chunk", lambda block: [read_call(block)]),
    "server_tool_result": _hosted_result,
    **each("text-plain json non_standard guard_content", blocks.attached),
    **each("audio video media", blocks.unseen),
    **each("reasoning_content cache_point", blocks.nothing),
}
