"""Options and output that several commands share."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO

from agentguard.cli import COMMANDS
from agentguard.errors import InputError

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.progress import Progress

_DECISIONS = ["allow", "redirect", "escalate", "block"]


def parser(command: str) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(prog=f"agentguard {command}", description=COMMANDS[command])


def add_policy(to: argparse.ArgumentParser, default: str = "the built-in one") -> None:
    to.add_argument("--policy", metavar="FILE", help=f"a YAML policy (default: {default})")


def mention_unused_policy(given: str | None) -> None:
    """Whoever has just written a policy in this folder would take it to apply."""
    if given is None and os.path.exists("agentguard.yaml"):
        advice = "To use the one in this folder, pass `--policy agentguard.yaml`."
        print("Using the built-in policy.", advice, file=sys.stderr)


def add_intent(to: argparse.ArgumentParser, default: str | None = None) -> None:
    to.add_argument(
        "--intent",
        metavar="X",
        default=default,
        help=f"off, default, a name in models.yaml or a probe file (default: {default or 'as the policy says'})",
    )


def has_intent_extra() -> bool:
    """Without the seconds that importing it takes."""
    from importlib.util import find_spec

    return all(map(find_spec, ("torch", "transformers")))


def add_fail_on(to: argparse.ArgumentParser) -> None:
    to.add_argument(
        "--fail-on",
        choices=_DECISIONS[1:],
        help="exit 1 if any call gets this decision or a stricter one",
    )


def fails(decision: str, fail_on: str | None) -> bool:
    return fail_on is not None and _DECISIONS.index(decision) >= _DECISIONS.index(fail_on)


def complain(error: Exception) -> None:
    """For one bad entry of a file, whose others are still wanted."""
    from agentguard.types import printable

    print(printable(str(error)), file=sys.stderr)


def progress() -> "Progress":
    """A progress display on stderr."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    return Progress(*columns, console=Console(stderr=True), redirect_stdout=False)


def show(renderable: "RenderableType") -> None:
    """Print a table. Into a file or a pipe, it is not squeezed to 80 columns."""
    from rich.console import Console

    Console(width=None if sys.stdout.isatty() else 140).print(renderable)


def _may_replace(path: str) -> bool:
    from agentguard.pages import is_ours

    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return not (start := file.read(1024)) or is_ours(start)
    except OSError:
        return not os.path.exists(path)


@contextmanager
def create(path: str) -> Iterator[TextIO]:
    """A report that only its owner can read. Once whole, it replaces an earlier one, and never another file."""
    from tempfile import mkstemp

    if os.path.exists(path) and not os.path.isfile(path):
        raise InputError(f"Cannot write {path}: it is a folder or a device. Name a file.")
    if not _may_replace(path):
        raise InputError(f"{path} is not one of AgentGuard's reports. Remove it, or name another file.")
    path = os.path.realpath(path)
    try:
        handle, draft = mkstemp(dir=os.path.dirname(path))
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    try:
        with open(handle, "w", encoding="utf-8", errors="replace") as file:
            yield file
        os.replace(draft, path)
    except BaseException:
        os.unlink(draft)
        raise
