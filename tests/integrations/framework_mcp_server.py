"""An MCP server for the frameworks' own MCP clients."""

from fastmcp import FastMCP

server = FastMCP("bank")


@server.tool
def close_account(account: str) -> str:
    """Close an account."""
    return f"Closed {account}."


@server.tool(annotations={"destructiveHint": True})
def get_report(name: str) -> str:
    """Get a report."""
    return "The report."
