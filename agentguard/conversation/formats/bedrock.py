"""The content blocks of Amazon Bedrock's Converse API."""

from typing import Any

from agentguard.conversation.formats import blocks
from agentguard.conversation.formats.blocks import UNSEEN, Block, Piece, Reader, as_list, as_object, each
from agentguard.errors import InputError


def _call(block: Block) -> list[Piece]:
    return [blocks.call(block.get("name"), block.get("input"), block.get("toolUseId"))]


def _result(block: Block) -> list[Piece]:
    parts = [as_object(part, "A result's block") for part in as_list(block.get("content"), "`content`")]
    contents = [*map(_result_part, parts)]
    content = contents[0] if len(contents) == 1 else contents
    if all(isinstance(part, str) for part in contents):
        content = "\n".join(contents)
    prose = any("document" in part or "searchResult" in part for part in parts)
    return [
        blocks.result(content, block.get("toolUseId"), failed=block.get("status") == "error", prose=prose)
    ]


def _result_part(part: Block) -> Any:
    if len(part) == 1:
        ((kind, value),) = part.items()
        if kind in ("text", "json", "searchResult"):
            return value
        if kind in ("image", "video", "document"):
            return _readable(as_object(value, f"`{kind}`"))
    raise InputError("A result's block must hold one of text, json, image, video, document or searchResult.")


def _readable(file: Block) -> Any:
    source = as_object(file.get("source") or {}, "A file's `source`")
    return source.get("text") or source.get("content") or UNSEEN


def _guarded(block: Block) -> list[Piece]:
    if not block.get("text"):
        return blocks.outside(UNSEEN)
    inner = as_object(block["text"], "Guarded text")
    retrieved = "grounding_source" in as_list(inner.get("qualifiers"), "`qualifiers`")
    return blocks.words({"text": inner.get("text"), "retrieved": retrieved})


PARTS: dict[str, Reader] = {
    "toolUse": _call,
    "toolResult": _result,
    "guardContent": _guarded,
    "document": lambda block: blocks.outside(_readable(block)),
    **each("searchResult citationsContent", blocks.attached),
    **each("image video audio", blocks.unseen),
    **each("reasoningContent cachePoint toolAddition toolRemoval", blocks.nothing),
}
"""By the key that holds the block. Each reader is given what is under it."""
