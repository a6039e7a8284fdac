"""What `serve`, `gateway` and `console` share: their options, and how they run and stop."""

import argparse
import gc
import ipaddress
import os
import signal
import socket
import sys
from typing import Any

from agentguard.cli import common, servers, stored

GRACE = 20
"""Seconds for which requests may go on after a signal to stop."""


def add_address(to: argparse.ArgumentParser, port: int) -> None:
    to.add_argument("--host", default="127.0.0.1", metavar="ADDRESS", help="default: %(default)s")
    to.add_argument("--port", type=int, default=port, help="0 takes a free one (default: %(default)s)")


def add_firewall(to: argparse.ArgumentParser) -> None:
    common.add_policy(to)
    common.add_intent(to)
    servers.add_watch(to)
    stored.add_store(to)
    add = to.add_argument
    add(
        "--workspace", type=_folder, metavar="FOLDER", help="where the agents' shells run, if on this machine"
    )
    add("--deadline", type=stored.count, default=60, metavar="SECONDS", help="block after this (default: 60)")


def _folder(path: str) -> str:
    if not os.path.isdir(path):
        raise argparse.ArgumentTypeError(f"there is no folder {path!r}")
    return path


def is_local(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def announce(listener: socket.socket, url: str) -> None:
    """Whoever reads the URL may stop the server at once, so the signal is handled from here on."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # so that waiting messages and spans are still sent
    print(url, flush=True)
    if not is_local(listener):
        print("Other machines may reach this port. Put a TLS proxy in front of it.", file=sys.stderr)


def run(app: Any, listener: socket.socket, **options: Any) -> None:
    """Serve until stopped. `options` are uvicorn's."""
    from agentguard.integrations.listening import http_server

    gc.freeze()  # so that no request waits while the collector walks all that is loaded
    options |= {"log_level": "warning", "access_log": False, "timeout_graceful_shutdown": GRACE}
    with listener:
        http_server(app, **options).run([listener])
