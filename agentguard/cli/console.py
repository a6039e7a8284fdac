"""agentguard console: the approvals page for a store, and the reviewers who may sign in to it."""

import argparse
import os
import signal
import sys
import threading
from contextlib import suppress
from typing import TYPE_CHECKING

from agentguard.cli import common, serving, stored
from agentguard.errors import AgentGuardError, MissingExtra
from agentguard.evidence import MemoryStore, Store
from agentguard.service.reviewers import Reviewers

if TYPE_CHECKING:
    from agentguard.service.console import Sessions

PORT = 8479


def main(argv: list[str]) -> int:
    options = _parser().parse_args(stored.with_default("start", argv))
    store = stored.open_existing(options.store)
    reviewers = Reviewers(store)
    if options.action == "start":
        _start(store, reviewers, options)
    elif options.action == "reviewers":
        for reviewer in reviewers.all():
            print(f"{stored.moment(reviewer.created)}  {reviewer.name}")
    elif options.action == "remove":
        reviewers.remove(options.name)
        print("Removed, and signed out everywhere.")
    elif stored.confirm("add a reviewer", "A reviewer sees every held call, and may approve it.", "Add one?"):
        print(
            f"Their key, which is not stored and will not be shown again:\n\n  {reviewers.add(options.name)}"
        )
    else:
        return 1
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = common.parser("console")
    actions = parser.add_subparsers(dest="action", required=True)
    serving.add_address(actions.add_parser("start", help="Serve the page (the default)"), PORT)
    actions.add_parser("reviewers", help="List the reviewers")
    actions.add_parser("add", help="Give a reviewer a key; needs a terminal").add_argument("name")
    actions.add_parser("remove", help="Take a reviewer's key away").add_argument("name")
    for action in actions.choices.values():
        stored.add_store(action)
    return parser


def _start(store: Store, reviewers: Reviewers, options: argparse.Namespace) -> None:
    from agentguard.actuation.snapshots import Trash

    try:
        from agentguard.integrations.listening import listen
        from agentguard.service import console
    except ModuleNotFoundError as error:
        raise MissingExtra("server") from error

    # In memory, so that whatever takes the port next learns nothing of use from a tab that is still open.
    sessions = console.Sessions(MemoryStore(), reviewers)
    app = console.standalone(console.create_console(store, sessions, trash=Trash()))
    listener, url = listen(options.host, options.port)
    serving.announce(listener, f"{url}/console/")
    offer_sign_in(sessions, url, invite=True)
    serving.run(app, listener)


def offer_sign_in(sessions: "Sessions", url: str, *, invite: bool = False) -> None:
    """Say how to sign in. Without `invite`, no link lies about unasked."""
    if _is_attended():
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)  # reading from the background must not stop the server
        threading.Thread(target=_offer_links, args=(sessions, url, invite), daemon=True).start()
    else:
        advice = "Sign in with a key from `agentguard console add NAME`, or start this in a terminal."
        print(f"The console is at {url}/console/. {advice}", file=sys.stderr)


def _is_attended() -> bool:
    """An agent's shell has pipes, and a log is a file: neither may be given a link."""
    return all(map(os.isatty, (0, 1, 2)))


def _offer_links(sessions: "Sessions", url: str, at_once: bool) -> None:
    """The link is not handed to a browser, since any process can read another's command line."""
    name = stored.person()
    with suppress(OSError, AgentGuardError):
        if not at_once:
            print(f"The console is at {url}/console/. Press Enter for a sign-in link.", file=sys.stderr)
        while at_once or os.read(0, 1024):
            at_once, link = False, f"{url}/console/#/sign-in/{sessions.invite(name)}"
            print(f"\nSign in to the console as {name}:\n\n  {link}\n", file=sys.stderr)
            print("It works once, within 10 minutes. Press Enter for another.", file=sys.stderr)
