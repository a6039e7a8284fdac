"""The per-user process that keeps the firewall, its conversations and its model loaded for the hooks.

It serves for as long as its socket is there, it is in use, and nothing that it loaded has changed.
It needs no extra, so that hooks are fast on a base install too.
"""

import fcntl
import marshal
import os
import socketserver
import threading
import time
from collections.abc import Callable
from contextlib import chdir, suppress
from pathlib import Path
from socket import SHUT_WR
from typing import IO

import agentguard
from agentguard.errors import AgentGuardError
from agentguard.integrations import telemetry
from agentguard.integrations.hooks import client

IDLE = 1800


class _Resident(socketserver.ThreadingUnixStreamServer):
    timeout = 0.2
    request_queue_size = 128

    def serve(self, socket: Path, idle: float) -> None:
        self._code = [str(path) for path in Path(agentguard.__file__).parent.rglob("*.py")]
        self._state = socket.parent.parent
        from agentguard.integrations.hooks.guard import HookGuard

        self.guard, self.greeting = HookGuard(), client.identity()
        _ = self.guard.store
        telemetry.export_spans()
        self._loaded, self._used, self._stale = self._stamps(), time.monotonic(), False
        while socket.exists() and not self._stale and time.monotonic() < self._used + idle:
            self.handle_request()

    def verify_request(self, *_: object) -> bool:
        self._used, self._stale = time.monotonic(), self._stamps() != self._loaded
        return not self._stale

    def _stamps(self) -> list[int]:
        try:
            key = os.environ.get("AGENTGUARD_KEY_FILE") or self._state / "key"
            changed = [os.stat(path).st_ctime_ns for path in (*self._code, key)]
            return [*changed, os.stat(self._state / "store.db").st_ino]
        except OSError:
            return []


class _Handler(socketserver.StreamRequestHandler):
    server: _Resident
    timeout = 30

    def handle(self) -> None:
        later: list[Callable[[], None]] = []
        with suppress(OSError, EOFError):  # the hook has gone
            self.wfile.write(self.server.greeting)
            request, traceparent = marshal.loads(self.rfile.read())
            with telemetry.under(traceparent):
                reply = self.server.guard.answer(request, later.append)
            self.wfile.write(marshal.dumps(reply))
            self.request.shutdown(SHUT_WR)
        for work in later:
            threading.Thread(target=work, daemon=True).start()  # so that it never delays an exit


def run() -> None:
    idle = float(os.environ.get("AGENTGUARD_IDLE") or IDLE)
    socket = Path(client.run_folder(), client.socket_name())
    socket.parent.parent.mkdir(0o700, parents=True, exist_ok=True)
    socket.parent.mkdir(0o700, exist_ok=True)
    if not client.is_private(str(socket.parent)):
        return
    with socket.with_suffix(".lock").open("a") as lock:
        if not _take(lock, 0.3):  # time enough for one that is leaving
            return
        socket.unlink(missing_ok=True)
        with chdir(socket.parent):
            resident = _Resident(socket.name, _Handler)
        with resident:  # closing waits for the events in hand
            try:
                socket.chmod(0o600)
                resident.serve(socket, idle)
            finally:
                socket.unlink(missing_ok=True)


def stop() -> int:
    """Stop the residents of this state folder, and say how many there were."""
    stopped = 0
    for path in Path(client.run_folder()).glob("*.lock"):
        with path.open() as lock:
            if not _take(lock, 0):
                stopped += 1
                if not any(_dismiss(path, lock) for _ in range(60)):
                    raise AgentGuardError("A resident is still busy with an event. It exits after that.")
    return stopped


def _dismiss(path: Path, lock: IO[str]) -> bool:
    path.with_suffix(".sock").unlink(missing_ok=True)
    return _take(lock, 0.5)


def _take(lock: IO[str], patience: float) -> bool:
    end = time.monotonic() + patience
    while True:
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        if time.monotonic() >= end:
            return False
        time.sleep(0.01)


if __name__ == "__main__":
    run()
