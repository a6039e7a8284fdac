"""What the commands that read a store share."""

import argparse
import os
import pwd
import re
import sys
import time
from contextlib import suppress
from datetime import datetime

from agentguard.errors import AgentGuardError, InputError
from agentguard.evidence import Store, open_store, user_store
from agentguard.policy.model import SECONDS


def add_store(to: argparse.ArgumentParser) -> None:
    to.add_argument(
        "--store",
        default=os.environ.get("AGENTGUARD_STORE") or None,
        metavar="FILE|URL",
        help="an SQLite file or a Redis URL (default: AGENTGUARD_STORE, else your own store)",
    )


def open_existing(path: str | None) -> Store:
    """A mistyped path must not become an empty store, whose chain would verify."""
    if path is None:
        return user_store()
    if "://" in path:
        from agentguard.evidence.redis import RedisStore

        return RedisStore(path)
    if not os.path.exists(os.path.expanduser(path)):
        raise InputError(f"There is no store at {path}. Give the path that the firewall has as `store`.")
    return open_store(path)


def open_for_serving(place: str | None) -> Store:
    """A server's store, which is made if it is new."""
    if not place or "://" not in place:
        own = user_store()  # it makes the key, without which no receipt would outlive a restart
        return open_store(place) if place else own
    if not (os.environ.get("AGENTGUARD_KEY") or os.environ.get("AGENTGUARD_KEY_FILE")):
        raise InputError(
            "Replicas must share one key. Set AGENTGUARD_KEY on each, from one `openssl rand -hex 32`."
        )
    return open_existing(place)


def with_default(action: str, argv: list[str]) -> list[str]:
    named = argv and (not argv[0].startswith("-") or argv[0] in ("-h", "--help"))
    return argv if named else [action, *argv]


def confirm(action: str, facts: str, question: str) -> bool:
    """An agent's shell has pipes where a person has a terminal."""
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        raise AgentGuardError(f"Only a person can {action}. Run this yourself, in a terminal.")
    print(facts)
    with suppress(EOFError):
        if input(f"{question} [y/N] ").strip().lower() in ("y", "yes"):
            return True
    print("Nothing was changed.")
    return False


def moment(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))


def since(text: str) -> float:
    if span := re.fullmatch(r"(\d{1,9})([smhdw])", text):
        return time.time() - int(span[1]) * SECONDS[span[2]]
    try:
        return datetime.fromisoformat(text).timestamp()
    except ValueError:
        raise argparse.ArgumentTypeError("write a span such as 12h, or a date such as 2026-05-31") from None


def person() -> str:
    """The account that runs this command, which no environment variable can change."""
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return f"uid {os.getuid()}"


def count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError("write a whole number above 0")
    return int(text)
