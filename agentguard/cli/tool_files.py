"""The file of tool definitions that `init` and `serve` take."""

from typing import Any

from agentguard.actions.schemas import list_tools, read_schemas
from agentguard.conversation.formats.requests import HISTORIES, read_request
from agentguard.errors import InputError
from agentguard.files import read_records


def read_tools(path: str) -> list[Any]:
    """Definitions, or objects that hold them: a `tools/list` result, a request body, a recorded trace."""
    tools = []
    for record in read_records(path):
        item = record.read()
        if "mcpServers" in item:
            advice = f"To start them and ask, run `agentguard init --config {path}`."
            raise InputError(f"{path} lists servers, not tools. {advice}")
        try:
            read_schemas(held := _held(item["result"] if isinstance(item.get("result"), dict) else item))
        except InputError as error:
            raise InputError(f"{record.place}: {error}") from None
        tools += held
    if not tools:
        raise InputError(f"{path} holds no tools. Give a list of definitions, as you would to your model.")
    return tools


def _held(item: dict[str, Any]) -> list[Any]:
    if any(isinstance(item.get(key), list | str) for key in HISTORIES):
        return read_request(item).tools
    return [*list_tools(item.get("tools", [item]))]
