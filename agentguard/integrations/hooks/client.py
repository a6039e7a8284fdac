"""The hook process: hand the event to the user's resident.

Its start-up time is paid on every tool call, so the path to a running resident uses only modules
that the interpreter has loaded already, and two small compiled ones. `socket` alone would cost 5 ms.
"""

import _socket
import marshal
import os
import sys
from zlib import crc32

from agentguard.integrations.hooks.variables import SHAPING

Request = tuple[str, bytes, str, str, str, str, bool]
"""The host, its event, the working and project folders, and `--policy`, `--intent` and `--watch`."""
Reply = tuple[int, str, str]
"""The exit status, stdout and stderr."""

PATIENCE = 3.0
"""Seconds for which a resident may take to start, or to greet."""


def run_folder() -> str:
    """Under `files.state_folder()`, which is too slow to import."""
    base = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return os.path.abspath(os.path.join(os.environ.get("AGENTGUARD_HOME") or f"{base}/agentguard", "run"))


def identity() -> bytes:
    """All that a verdict depends on besides the request. Only a resident with the same may answer."""
    settings = sorted(
        (name, os.environ[name])
        for name in os.environ
        if name.startswith(SHAPING) and name not in ("AGENTGUARD_HOME", "XDG_STATE_HOME")
    )
    return ascii((sys.prefix, sys.version, __file__, run_folder(), settings)).encode() + b"\n"


def socket_name() -> str:
    return f"{crc32(identity()):08x}.sock"


def is_private(folder: str) -> bool:
    status = os.stat(folder)
    return status.st_uid == os.geteuid() and not status.st_mode & 0o077


def answer(request: Request) -> Reply | None:
    """None if no resident can serve."""
    if os.environ.get("AGENTGUARD_RESIDENT") != "0":
        try:
            if connection := _connect() or _start():
                return _exchange(connection, request)
        except (OSError, EOFError, ValueError):
            pass  # it could not start, or it died
    return None


def _connect() -> _socket.socket | None:
    """None if no resident listens, or if it is leaving. Raises if it is stuck."""
    connection = _socket.socket(_socket.AF_UNIX)
    connection.settimeout(PATIENCE)
    expected, greeting, here = identity(), b"", os.open(".", os.O_RDONLY)
    try:
        os.chdir(run_folder())  # a socket's path has at most 100 bytes or so, and a home folder any number
        if not is_private("."):
            raise PermissionError
        connection.connect(socket_name())
        while not greeting.endswith(b"\n") and (part := connection.recv(65536)):
            greeting += part
    except (FileNotFoundError, ConnectionError):
        pass
    finally:
        os.fchdir(here)
        os.close(here)
        if greeting != expected:
            connection.close()
    return connection if greeting == expected else None


def _start() -> _socket.socket | None:
    import subprocess
    import time

    resident = subprocess.Popen(
        [
            sys.executable,
            "-P",
            "-m",
            "agentguard.integrations.hooks.resident",
        ],  # -P: never the workspace's modules
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        env=os.environ | {"AGENTGUARD_HOME": os.path.dirname(run_folder())},
        start_new_session=True,
    )
    end = time.monotonic() + PATIENCE
    while resident.poll() is None and time.monotonic() < end:
        if connection := _connect():
            return connection
        time.sleep(0.005)
    return _connect()  # another hook's resident may have won


def _exchange(connection: _socket.socket, request: Request) -> Reply:
    try:
        connection.settimeout(None)  # the hook's own deadline ends the wait
        connection.sendall(marshal.dumps((request, os.environ.get("TRACEPARENT", ""))))
        connection.shutdown(_socket.SHUT_WR)
        reply: Reply = marshal.loads(b"".join(iter(lambda: connection.recv(1 << 16), b"")))
    finally:
        connection.close()
    return reply
