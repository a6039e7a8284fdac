"""The content blocks of Anthropic's Messages API."""

from collections.abc import Mapping

from agentguard.conversation.formats import blocks
from agentguard.conversation.formats.blocks import UNSEEN, Block, Piece, Reader, each


def _call(block: Block) -> list[Piece]:
    return [blocks.call(block.get("name"), block.get("input"), block.get("id"))]


def _result(block: Block) -> list[Piece]:
    failed = bool(block.get("is_error")) or block.get("status") == "failed"
    return [blocks.result(block.get("content"), block.get("tool_use_id"), failed=failed)]


def _hosted_result(block: Block) -> list[Piece]:
    content = block.get("content")
    failed = isinstance(content, Mapping) and (
        str(content.get("type")).endswith("_error") or bool(content.get("return_code"))
    )
    return [blocks.result(content, block.get("tool_use_id"), failed=failed, prose=True)]


def _document(block: Block) -> list[Piece]:
    source = block.get("source")
    if isinstance(source, Mapping) and source.get("type") == "base64":
        block = {**block, "source": UNSEEN}
    return blocks.attached(block)


BLOCKS: dict[str, Reader] = {
    **each("tool_use server_tool_use mcp_tool_use", _call),
    **each("tool_result mcp_tool_result", _result),
    **each(
        """web_search_tool_result web_fetch_tool_result advisor_tool_result code_execution_tool_result
        bash_code_execution_tool_result text_editor_code_execution_tool_result tool_search_tool_result""",
        _hosted_result,
    ),
    "document": _document,
    "compaction": lambda block: blocks.outside(block.get("content") or UNSEEN),
    **each("search_result mcp_tool_listing", blocks.attached),
    **each("image container_upload", blocks.unseen),
    **each("thinking redacted_thinking tool_addition tool_removal fallback", blocks.nothing),
}
