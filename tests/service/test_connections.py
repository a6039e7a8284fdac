"""Connections that never finish a request, against a real server on loopback."""

import resource
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from agentguard import Firewall
from agentguard.integrations import listening
from agentguard.service import receiving
from agentguard.service.app import Tokens, create_app
from tests.service.harness import AGENT, APPROVER

HEAD = b"POST /v1/conversations/a/check HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n"


@contextmanager
def running():
    listener, _ = listening.listen("127.0.0.1", 0)
    server = listening.http_server(create_app(Firewall(), Tokens(AGENT, APPROVER)), log_config=None)
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    try:
        yield listener.getsockname()
    finally:
        server.should_exit = True
        thread.join()


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (b"", b""),
        (HEAD, b""),
        (HEAD + b"\r\n{", b"401"),
        (HEAD + f"Authorization: Bearer {AGENT}\r\n\r\n{{".encode(), b"408"),
    ],
)
def test_connection_that_stalls_is_closed(monkeypatch, sent, status):
    monkeypatch.setattr(listening, "PATIENCE", 0.3)
    monkeypatch.setattr(receiving, "PATIENCE", 0.3)
    with running() as address, socket.create_connection(address, 30) as stalled:
        stalled.sendall(sent)
        assert stalled.makefile("rb").read()[9:12] == status


def test_more_idle_connections_than_files_do_not_stop_the_service():
    with ExitStack() as stack:
        process = stack.enter_context(
            subprocess.Popen(
                [sys.executable, "-m", "agentguard", "serve", "--port", "0"],
                stdout=subprocess.PIPE,
                text=True,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128)),
            )
        )
        stack.callback(process.terminate)
        health = httpx.URL(process.stdout.readline().strip()).join("/health")
        for _ in range(5):
            assert httpx.get(health, trust_env=False, timeout=60).status_code == 200
            for _ in range(40):
                stack.enter_context(socket.create_connection((health.host, health.port)))
        assert httpx.get(health, trust_env=False, timeout=60).status_code == 200
