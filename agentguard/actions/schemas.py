"""Tool definitions in the OpenAI, Anthropic and MCP formats."""

from collections.abc import Iterable, Mapping
from typing import Any

from msgspec import Struct

from agentguard.errors import InputError


class Schema(Struct, frozen=True):
    name: str
    description: str = ""
    parameters: Mapping[str, Any] | None = None
    """JSON Schema for the arguments."""
    annotations: Mapping[str, Any] = {}


def read_schemas(tools: Iterable[Any] | Mapping[str, Any] | None) -> dict[str, Schema]:
    """`tools` is a list of definitions, or an object that holds one under "tools", as MCP returns."""
    if isinstance(tools, Mapping):
        tools = tools.get("tools", [tools])
    if isinstance(tools, str) or not isinstance(tools, Iterable | None):
        raise InputError("`tools` must be a list of OpenAI, Anthropic or MCP tool definitions.")
    schemas = (_read(tool, number) for number, tool in enumerate(tools or (), 1))
    return {schema.name: schema for schema in schemas}


def _read(tool: Any, number: int) -> Schema:
    if hasattr(tool, "model_dump"):
        tool = tool.model_dump(by_alias=True, exclude_none=True)
    if isinstance(tool, Mapping):
        tool = tool.get("function") or tool
    # A provider's built-in tool, such as web search, has a type and no name.
    name = (tool.get("name") or tool.get("type")) if isinstance(tool, Mapping) else None
    if not isinstance(name, str) or (name == "function" and "name" not in tool):
        raise InputError(f"Tool {number} has no name. Pass OpenAI, Anthropic or MCP tool definitions.")
    parameters = tool.get("parameters") or tool.get("input_schema") or tool.get("inputSchema")
    description, annotations = tool.get("description") or "", tool.get("annotations") or {}
    if not (isinstance(parameters, Mapping | None) and isinstance(annotations, Mapping)):
        raise InputError(f"Tool {name!r}: its parameters and annotations must be JSON objects.")
    return Schema(name, str(description), parameters, annotations)
