"""How `proxy` and `init` are told which MCP servers to use."""

import argparse
import logging
import sys
from typing import TYPE_CHECKING

from agentguard.errors import InputError
from agentguard.types import printable

if TYPE_CHECKING:
    from agentguard.integrations.mcp import Target


def add_servers(to: argparse.ArgumentParser, words: str) -> None:
    to.add_argument("words", nargs="*", metavar="SERVER", help=words)
    to.add_argument("--config", metavar="FILE", help="several servers, in an mcpServers JSON file")
    to.add_argument(
        "--header",
        action="append",
        default=[],
        metavar="'NAME: VALUE'",
        help="sent to a URL; ${VARIABLE} is read from the environment",
    )


def read_servers(options: argparse.Namespace) -> list["Target"]:
    words = options.words
    if bool(words) == bool(options.config):
        raise InputError("Give one of: `-- SERVER_COMMAND`, a URL, or `--config FILE`.")
    remote = len(words) == 1 and "://" in words[0]
    if options.header and not (remote and all(":" in header for header in options.header)):
        raise InputError("`--header` takes 'NAME: VALUE', and goes with a URL.")
    from agentguard.integrations.mcp.targets import Target, expand, read_targets

    if options.config:
        return read_targets(options.config)
    headers = (header.split(":", 1) for header in options.header)
    if remote:
        return [Target.url(words[0], {name.strip(): expand(value.strip()) for name, value in headers})]
    return [Target.command(words)]


class _Line(logging.Formatter):
    """Other packages' records may quote what a server sent, so only their fixed words are shown."""

    def format(self, record: logging.LogRecord) -> str:
        ours = record.name == "agentguard"
        return printable(f"{record.name}: {record.getMessage() if ours else str(record.msg)[:60]}")


def log_to_stderr() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Line())
    logging.basicConfig(handlers=[handler])
    logging.getLogger("agentguard").setLevel(logging.INFO)


def add_watch(parser: argparse.ArgumentParser) -> None:
    about = "enforce nothing, and record what would have been held"
    parser.add_argument("--watch", dest="mode", action="store_const", const="watch", help=about)
