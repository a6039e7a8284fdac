"""A real receiver on this machine, for webhooks and for spans."""

import base64
import json
import os
import queue
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import standardwebhooks

SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/t0ken"
        self.got, self.statuses, self.answering = queue.Queue(), [], threading.Event()
        self.answering.set()

    def next(self):
        body, headers = self.got.get(timeout=30)
        return standardwebhooks.Webhook(SECRET).verify(body, headers), headers


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        status = self.server.statuses.pop(0) if self.server.statuses else 204
        self.server.got.put((self.rfile.read(int(self.headers.get("Content-Length", 0))), dict(self.headers)))
        self.server.answering.wait()
        self.send_response(status)
        self.send_header("Location", self.server.url)
        self.end_headers()

    do_GET = do_POST

    def log_message(self, *_):
        pass


@contextmanager
def receiving():
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.answering.set()
        settle()
        server.shutdown()


def settle():
    for thread in threading.enumerate():
        if thread.name == "agentguard-webhook":
            thread.join(30)


def hook(folder, **env):
    call = {"tool_name": "Bash", "tool_input": {"command": "git push --force"}, "tool_use_id": "t1"}
    event = {"hook_event_name": "PreToolUse", "session_id": "s1", "cwd": str(folder), **call}
    command = [sys.executable, "-m", "agentguard", "hook", "--host", "claude-code"]
    done = subprocess.run(
        command, input=json.dumps(event), text=True, capture_output=True, env=os.environ | env, timeout=60
    )
    return done.stdout + done.stderr
