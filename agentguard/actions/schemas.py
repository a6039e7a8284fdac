"""Tool definitions, in the format of any provider, framework or MCP server."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from msgspec import Struct

from agentguard.errors import InputError

_WRAPPERS = ("function", "custom", "toolSpec", "systemTool")
_DECLARATIONS = ("functionDeclarations", "function_declarations")
_PARAMETERS = (
    "parameters input_schema inputSchema parametersJsonSchema parameters_json_schema args_schema".split()
)
_NO_DEFINITION = frozenset(
    """cachePoint toolChoice functionCallingConfig retrievalConfig includeServerSideToolInvocations retrieval
    googleSearch google_search googleSearchRetrieval google_search_retrieval codeExecution code_execution
    urlContext url_context googleMaps google_maps computerUse computer_use fileSearch file_search mcpServers
    mcp_servers enterpriseWebSearch enterprise_web_search exaAiSearch exa_ai_search parallelAiSearch
    parallel_ai_search""".split()
)
"""Bedrock's and Gemini's settings and hosted tools, which stand among the definitions."""


class Schema(Struct, frozen=True):
    name: str
    description: str = ""
    parameters: Mapping[str, Any] | None = None
    """JSON Schema for the arguments."""
    annotations: Mapping[str, Any] = {}


def read_schemas(tools: Any) -> dict[str, Schema]:
    """`tools` is a list of definitions, an object that holds one under "tools", or definitions by name."""
    schemas = (_read(tool, number) for number, tool in enumerate(list_tools(tools), 1))
    return {schema.name: schema for schema in schemas}


def list_tools(tools: Any) -> Iterator[Any]:
    """Each definition, out of any namespace or group."""
    if isinstance(tools := _plain(tools), Mapping) and tools:
        tools = tools["tools"] if isinstance(tools.get("tools"), list) else _by_name(tools) or [tools]
    if isinstance(tools, str) or not isinstance(tools, Iterable | None):
        raise InputError("`tools` must be a list of tool definitions.")
    for tool in map(_plain, tools or ()):
        if not isinstance(tool, Mapping):
            yield tool
        elif tool.get("type") == "namespace":
            yield from list_tools(tool.get("tools"))
        elif declared := [tool[key] for key in _DECLARATIONS if tool.get(key) is not None]:
            yield from list_tools(declared[0])
        elif not tool or not _NO_DEFINITION.issuperset(
            key for key, value in tool.items() if value is not None
        ):
            yield tool


def _by_name(tools: Mapping[str, Any]) -> list[Any]:
    """The Vercel AI SDK keys each definition by its name."""
    if tools.keys() & {*_WRAPPERS, *_NO_DEFINITION} or not all(
        isinstance(t, Mapping) for t in tools.values()
    ):
        return []
    return [{**tool, "name": name} for name, tool in tools.items()]


def _plain(tool: Any) -> Any:
    if hasattr(tool, "tool_call_schema"):  # a LangChain tool
        schema = tool.tool_call_schema
        parameters = schema if isinstance(schema, Mapping) else schema.model_json_schema()
        return {"name": tool.name, "description": tool.description, "parameters": parameters}
    if hasattr(tool, "model_dump"):
        return tool.model_dump(mode="json", by_alias=True, exclude_none=True)
    return tool


def _read(tool: Any, number: int) -> Schema:
    if isinstance(tool, Mapping):
        tool = next((tool[key] for key in _WRAPPERS if tool.get(key)), tool)
    if isinstance(tool, Mapping) and "properties" in tool:  # a bare JSON Schema, as LangChain takes
        tool = {"name": tool.get("title"), "description": tool.get("description"), "parameters": tool}
    # A provider's built-in tool, such as web search, has a type and no name.
    name = (tool.get("name") or tool.get("type")) if isinstance(tool, Mapping) else None
    if not isinstance(name, str) or (name in _WRAPPERS and "name" not in tool):
        raise InputError(f"Tool {number} has no name. Pass the definitions as you would to your model.")
    parameters = next((tool[key] for key in _PARAMETERS if tool.get(key)), None)
    if isinstance(parameters, Mapping):  # Bedrock and the AI SDK wrap it
        parameters = parameters.get("json") or parameters.get("jsonSchema") or parameters
    description, annotations = tool.get("description") or "", tool.get("annotations") or {}
    if not (isinstance(parameters, Mapping | None) and isinstance(annotations, Mapping)):
        raise InputError(f"Tool {name!r}: its parameters and annotations must be JSON objects.")
    if parameters and parameters.get("type") == "OBJECT":
        parameters = _json_schema(parameters)
    return Schema(name, str(description), parameters, annotations)


def _json_schema(schema: Any) -> Any:
    """Gemini writes types in capitals, and `nullable` for a value that may be null."""
    if isinstance(schema, list):
        return [*map(_json_schema, schema)]
    if not isinstance(schema, Mapping):
        return schema
    plain = {key: _json_schema(value) for key, value in schema.items()}
    if isinstance(kind := plain.get("type"), str):
        plain["type"] = [kind.lower(), "null"] if plain.get("nullable") is True else kind.lower()
    return plain
