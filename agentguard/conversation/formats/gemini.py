"""The parts of Gemini's contents, in the REST API's spelling and in the Python SDK's."""

from typing import Any

from agentguard.conversation.formats import blocks
from agentguard.conversation.formats.blocks import UNSEEN, Block, Piece, Reader, as_object, each


def _call(part: Block) -> list[Piece]:
    return [blocks.call(part.get("name"), part.get("args"), part.get("id"))]


def _response(part: Block) -> list[Piece]:
    response = part.get("response")
    failed = isinstance(response, dict) and bool(response.get("error"))
    content = _unwrapped(response, part.get("name"))
    answer = blocks.result(content, part.get("id"), part.get("name"), failed=failed)
    return [answer, *(blocks.outside(UNSEEN) if part.get("parts") else ())]


def _unwrapped(response: Any, name: Any) -> Any:
    """A response has to be an object, so SDKs put whatever a tool returned under one key."""
    if not isinstance(response, dict):
        return response
    if response.keys() == {"name", "content"} and response["name"] == name:
        return response["content"]
    wraps = len(response) == 1 and response.keys() <= {"output", "result", "error"}
    return next(iter(response.values())) if wraps else response


def _hosted_call(part: Block) -> list[Piece]:
    name = part.get("toolType") or part.get("tool_type")
    return [blocks.call(str(getattr(name, "value", name)).lower(), part.get("args"), part.get("id"))]


def _hosted_response(part: Block) -> list[Piece]:
    return [blocks.result(part.get("response"), part.get("id"), prose=True)]


def _code(part: Block) -> list[Piece]:
    code = part.get("code", part.get("executable_code"))  # LangChain's spelling
    return [blocks.call("code_execution", {"code": code}, part.get("id"))]


def _code_result(part: Block) -> list[Piece]:
    output = part.get("output", part.get("code_execution_result"))
    failed = part.get("outcome") in ("OUTCOME_FAILED", "OUTCOME_DEADLINE_EXCEEDED")
    return [blocks.result(output, part.get("id"), "code_execution", failed=failed, prose=True)]


def read_text(part: Block) -> list[Piece]:
    return [] if part.get("thought") else blocks.words(part)


def read_content(content: Any) -> Block:
    """The SDKs take a string or a lone part for a user's content."""
    if not isinstance(content, str | list):
        fields = as_object(content, "A content")
        if "parts" in fields or "role" in fields:
            return fields
    return {"role": "user", "parts": content}


PARTS: dict[str, Reader] = {
    **each("functionCall function_call", _call),
    **each("functionResponse function_response", _response),
    **each("toolCall tool_call", _hosted_call),
    **each("toolResponse tool_response", _hosted_response),
    **each("executableCode executable_code", _code),
    **each("codeExecutionResult code_execution_result", _code_result),
    **each("inlineData inline_data fileData file_data", blocks.unseen),
    **each("audioTranscription audio_transcription", blocks.attached),
}
"""By the key that holds the part. Each reader is given what is under it."""
BLOCKS: dict[str, Reader] = {"executable_code": _code, "code_execution_result": _code_result}
MARKS = frozenset(
    """thought thoughtSignature thought_signature videoMetadata video_metadata partMetadata part_metadata
    mediaResolution media_resolution mediaProcessing media_processing speechMetadata speech_metadata""".split()
)
"""Keys that describe a part, and hold no content."""
