"""What every HTTP server here shares: a port, patience with its clients, and bearer tokens."""

import asyncio
import os
import resource
import socket
from hmac import compare_digest
from typing import Any

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from agentguard.errors import InputError
from agentguard.evidence.keys import make_key_file
from agentguard.files import state_folder

LOOPBACK = ("127.0.0.1", "localhost", "::1")
MIN_TOKEN = 16
PATIENCE = 10.0
"""Seconds in which a connection must send a request's head."""
_FILES_WANTED = 10240
"""The most that macOS gives."""
_FILES = {
    "AGENTGUARD_TOKEN": "token",
    "AGENTGUARD_APPROVER_TOKEN": "approver-token",
    "AGENTGUARD_PROXY_TOKEN": "proxy-token",
}


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """The socket and its URL. Port 0 takes a free one."""
    six = ":" in host
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if six else socket.AF_INET, backlog=2048
        )
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error}. Choose another.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener, f"http://{f'[{host}]' if six else host}:{listener.getsockname()[1]}"


def http_server(app: Any, **options: Any) -> uvicorn.Server:
    """A server that connections which send no whole request cannot fill."""
    room = _allow_files() // 2
    waiting: dict[Any, asyncio.TimerHandle] = {}

    class Connection(HttpToolsProtocol):
        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            self._wait()

        def on_headers_complete(self) -> None:
            self._stop_waiting()
            super().on_headers_complete()

        def on_response_complete(self) -> None:
            if not self.pipeline:
                self._wait()
            super().on_response_complete()

        def connection_lost(self, exc: Exception | None) -> None:
            self._stop_waiting()
            super().connection_lost(exc)

        def _wait(self) -> None:
            self._stop_waiting()
            waiting[self] = self.loop.call_later(PATIENCE, self._give_up)
            if len(waiting) > room:
                next(iter(waiting))._give_up()

        def _stop_waiting(self) -> None:
            if timer := waiting.pop(self, None):
                timer.cancel()

        def _give_up(self) -> None:
            self._stop_waiting()
            self.transport.close()

    return uvicorn.Server(uvicorn.Config(app, http=Connection, ws="none", server_header=False, **options))


def _allow_files() -> int:
    """Raise the limit on open files, which is often 256 or 1,024, and return it."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _FILES_WANTED if hard == resource.RLIM_INFINITY else min(hard, _FILES_WANTED)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return max(soft, wanted)


def token_place(variable: str) -> str:
    return variable if os.environ.get(variable) else str(state_folder() / _FILES[variable])


def find_token(variable: str) -> str:
    """From the environment, else from an owner-only file in the state folder, made on first use."""
    if token := os.environ.get(variable):
        return token.strip()
    path = state_folder() / _FILES[variable]
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        make_key_file(path)
        if path.stat().st_mode & 0o077:
            raise InputError(f"Others can use the token file {path}. Run `chmod 600` on it.")
        return path.read_text(encoding="utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise InputError(f"Cannot use {path}: {error.strerror}. Set {variable} instead.") from None


class Bearer:
    def __init__(self, token: str) -> None:
        if len(token) < MIN_TOKEN or not token.isascii():
            raise InputError(
                f"A token needs at least {MIN_TOKEN} ASCII characters. Make one with `openssl rand -hex 32`."
            )
        self._token = token.encode()

    def admits(self, authorization: str) -> bool:
        scheme, _, token = authorization.partition(" ")
        return scheme.lower() == "bearer" and compare_digest(self._token, token.strip().encode())
