"""Signs and posts messages in the background, and retries.

A process that exits with messages unsent hands them to this file, run as a script of its own. So it imports
only the standard library, and the slow parts of that only where no verdict waits.
"""

import atexit
import base64
import hmac
import json
import os
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from typing import NamedTuple

PATIENCE = 900
"""Seconds for which a message is retried."""
_TIMEOUT = 10
_LONGEST_PAUSE = 60
_FIRST_PAUSE = 0.5
"""A hook has exited by then, so it hands its message over before any attempt, and none arrives twice."""
_MOST_WAITING = 10_000


class Announcement(NamedTuple):
    id: str
    body: str
    created: float


class Failure(NamedTuple):
    cause: str
    """It never quotes the URL, which may be a secret."""
    retry: bool = True
    pause: int = 0
    """Seconds that the receiver asked for."""


class Receiver(NamedTuple):
    url: str
    key: str
    """In hexadecimal. Without one, nothing is signed."""

    def __repr__(self) -> str:
        return "Receiver(...)"

    def post(self, message: Announcement) -> Failure | None:
        """One attempt, signed as Standard Webhooks says. A redirect is not followed."""
        from urllib import request

        now = str(int(time.time()))
        headers = {"Content-Type": "application/json", "User-Agent": "AgentGuard"}
        headers |= {"webhook-id": message.id, "webhook-timestamp": now}
        if self.key:
            signed = f"{message.id}.{now}.{message.body}".encode()
            signature = base64.b64encode(hmac.digest(bytes.fromhex(self.key), signed, "sha256"))
            headers["webhook-signature"] = f"v1,{signature.decode()}"
        opener = request.OpenerDirector()
        secure = self.url.lower().startswith("https:")
        for handler in (request.ProxyHandler, request.HTTPHandler, *[request.HTTPSHandler] * secure):
            opener.add_handler(handler())
        try:
            with opener.open(
                request.Request(self.url, message.body.encode(), headers), None, _TIMEOUT
            ) as reply:
                status, pause = reply.status, reply.headers.get("Retry-After", "")
        except Exception as error:
            return Failure(
                f"The webhook cannot be reached: {type(getattr(error, 'reason', error)).__name__}."
            )
        if 200 <= status < 300:
            return None
        retry = status in (408, 425, 429) or status >= 500
        return Failure(f"The webhook answered {status}.", retry, int(pause[:9]) if pause.isdecimal() else 0)


class Outbox:
    _sending: bool

    def __init__(self, receiver: Receiver) -> None:
        self._receiver = receiver
        self._start_empty()
        os.register_at_fork(after_in_child=self._start_empty)
        atexit.register(self._hand_over)

    def add(self, message: Announcement) -> None:
        """Returns at once."""
        with self._lock:
            if len(self._waiting) >= _MOST_WAITING:
                _complain("Too many messages wait for the webhook.")
                return
            self._waiting.append(message)
            if not self._sending:
                threading.Thread(target=self._send, name="agentguard-webhook", daemon=True).start()
                self._sending = True

    def finish(self, messages: list[Announcement]) -> None:
        """Returns once each has arrived or been given up."""
        self._waiting.extend(messages)
        self._send(0)

    def _start_empty(self) -> None:
        self._waiting: deque[Announcement] = deque()
        self._lock = threading.Lock()
        self._sending = False

    def _send(self, pause: float = _FIRST_PAUSE) -> None:
        """A message that fails goes to the back, so that it holds up no other for long."""
        while True:
            time.sleep(pause)
            with self._lock:
                if not self._waiting:
                    self._sending = False
                    return
                message = self._waiting[0]
            failure = self._receiver.post(message)
            with self._lock:
                if not self._waiting:  # it was handed over meanwhile
                    return
                self._waiting.popleft()
                if failure and failure.retry:
                    self._waiting.append(message)
                    self._drop_old(failure)
                    pause = min(max(2 * pause, 1, failure.pause), _LONGEST_PAUSE)
                else:
                    pause = 0
            if failure and not failure.retry:
                _complain(failure.cause)

    def _drop_old(self, failure: Failure) -> None:
        fresh = deque(message for message in self._waiting if message.created + PATIENCE > time.time())
        if len(fresh) < len(self._waiting):
            _complain(failure.cause, len(self._waiting) - len(fresh))
        self._waiting = fresh

    def _hand_over(self) -> None:
        """The child has none of our pipes, so whoever waits for this process does not wait for it."""
        with self._lock:
            unsent, self._waiting = list(self._waiting), deque()
        if not unsent:
            return
        from subprocess import DEVNULL, PIPE, Popen

        with suppress(OSError):
            command = [sys.executable, "-I", __file__]
            child = Popen(
                command, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, cwd="/", start_new_session=True
            )
            assert child.stdin
            with child.stdin:
                child.stdin.write(json.dumps([self._receiver, unsent]).encode())


def _complain(cause: str, lost: int = 1) -> None:
    import logging

    logging.getLogger("agentguard").error("%s Held calls left unannounced: %d.", cause, lost)


if __name__ == "__main__":
    receiver, messages = json.load(sys.stdin)
    Outbox(Receiver(*receiver)).finish([Announcement(*message) for message in messages])
