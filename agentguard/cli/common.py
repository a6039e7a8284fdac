"""Options and output that several commands share."""

import argparse
from typing import TYPE_CHECKING

from agentguard.cli import COMMANDS

if TYPE_CHECKING:
    from rich.progress import Progress

_DECISIONS = ["allow", "redirect", "escalate", "block"]


def parser(command: str) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(prog=f"agentguard {command}", description=COMMANDS[command])


def add_policy(to: argparse.ArgumentParser) -> None:
    to.add_argument("--policy", metavar="FILE", help="a YAML policy (default: the built-in one)")


def add_intent(to: argparse.ArgumentParser, default: str | None = None) -> None:
    to.add_argument(
        "--intent",
        metavar="X",
        default=default,
        help=f"off, default, a name in models.yaml or a probe file (default: {default or 'as the policy says'})",
    )


def add_fail_on(to: argparse.ArgumentParser) -> None:
    to.add_argument(
        "--fail-on",
        choices=_DECISIONS[1:],
        help="exit 1 if any call gets this decision or a stricter one",
    )


def fails(decision: str, fail_on: str | None) -> bool:
    return fail_on is not None and _DECISIONS.index(decision) >= _DECISIONS.index(fail_on)


def progress() -> "Progress":
    """A progress display on stderr."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    return Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
