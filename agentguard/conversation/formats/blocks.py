"""What the readers of all formats share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from agentguard.errors import InputError
from agentguard.types import Result, ToolCall

Block = Mapping[str, Any]
Piece = str | ToolCall | Result
"""A string is the words of whoever the message is from."""
Reader = Callable[[Block], Sequence[Piece]]

UNSEEN = "[An image, recording or file whose content cannot be read here.]"
TEXT = ("text", "input_text", "output_text")
_MEDIA = """image image_url input_image audio input_audio video file input_file media computer_screenshot
    image-data image-url image-file-id file-data file-url file-id""".split()
_MEDIA_KEYS = frozenset(
    """type source data base64 url image_url input_audio file file_id fileId file_data file_url filename id
    detail mimeType mime_type mediaType source_type annotations _meta meta extras cache_control
    providerOptions""".split()
)
"""A row that has any other key is a record about a file, and not the file."""
_ROW_KEYS = frozenset({"type", "id", "filename"})
_DOCUMENTS = {"document": "source", "search_result": "content", "resource": "resource"}


def result_content(content: Any) -> Any:
    """Join a list of content blocks into text. Any other result is data, and stays as it is."""
    if isinstance(content, list) and content and all(map(_is_block, content)):
        return "\n".join(text_of(part) if part["type"] in TEXT else UNSEEN for part in content)
    return "" if content is None else content


def call(name: Any, arguments: Any, id: Any) -> ToolCall:
    """A bad name or bad arguments are left for `check`, which blocks the call."""
    return ToolCall(name or "", {} if arguments is None else arguments, _text_or_none(id))


def result(content: Any, id: Any, tool: Any = None, *, failed: bool = False, prose: bool = False) -> Result:
    prose = prose or failed or (isinstance(content, list) and any(map(_is_document, content)))
    return Result(result_content(content), _text_or_none(id), _text_or_none(tool), prose, failed)


def outside(content: Any) -> list[Piece]:
    """Text that answers no call and is not the speaker's own."""
    return [Result(content, prose=True)]


def words(block: Block) -> list[Piece]:
    return outside(text_of(block)) if block.get("retrieved") else [text_of(block)]


def attached(block: Block) -> list[Piece]:
    return outside(dict(block))


def unseen(block: Block) -> list[Piece]:
    return outside(UNSEEN)


def nothing(block: Block) -> list[Piece]:
    """For the model's private reasoning, and for marks that carry no text."""
    return []


def each(kinds: str, reader: Reader) -> dict[str, Reader]:
    return dict.fromkeys(kinds.split(), reader)


def text_of(block: Block) -> str:
    text = block.get("text", block.get("content"))
    if not isinstance(text, str):
        raise InputError("A text block's `text` must be a string.")
    return text


def as_object(value: Any, what: str) -> Block:
    if type(value) is dict:
        return value
    if hasattr(value, "model_dump"):  # the providers' SDK objects
        value = value.model_dump(exclude_none=True)
    if not isinstance(value, Mapping):
        raise InputError(f"{what} must be an object, not {type(value).__name__}.")
    return value


def as_list(value: Any, what: str) -> Sequence[Any]:
    if not isinstance(value, list | tuple | None):
        raise InputError(f"{what} must be a list, not {type(value).__name__}.")
    return value or ()


def _is_block(part: Any) -> bool:
    if not isinstance(part, Mapping):
        return False
    if part.get("type") in TEXT:
        is_record = "id" in part and not str(part["id"]).startswith("lc_")  # LangChain numbers its blocks
        return isinstance(part.get("text", part.get("content")), str) and not is_record
    return part.get("type") in _MEDIA and part.keys() <= _MEDIA_KEYS and not part.keys() <= _ROW_KEYS


def _is_document(part: Any) -> bool:
    return isinstance(part, Mapping) and _DOCUMENTS.get(str(part.get("type"))) in part


def _text_or_none(value: Any) -> str | None:
    return None if value is None else str(value)
