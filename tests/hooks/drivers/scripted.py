"""A scripted model on loopback, and what the drivers of headless coding agents share."""

import json
import os
import subprocess
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

BIN = Path(__file__).parents[1] / "node_modules" / ".bin"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        kind, body = self.server.answer(self.path, request)
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body.encode())

    def do_GET(self):
        self.send_error(404)

    def log_message(self, *_):
        pass


def serve(answer):
    """Start a server whose `answer(path, request)` gives a content type and a body."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.answer, server.url = answer, f"http://127.0.0.1:{server.server_port}"
    server.handle_error = lambda *_: None  # the agent hangs up when the test ends
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    return server


def events(items):
    """Server-sent events."""
    named = (
        f"event: {item.get('type')}\n" * ("type" in item) + f"data: {json.dumps(item)}\n\n" for item in items
    )
    return "text/event-stream", "".join(named)


def environment():
    """Nothing of the machine's own settings or keys. The tests set HOME to a scratch folder."""
    return {name: os.environ[name] for name in ("PATH", "HOME", "AGENTGUARD_HOME")}


class Headless:
    """An agent that runs one turn per process. `through(url)` may put a gateway before the model."""

    def __init__(self, cwd, through=lambda url: url):
        assert BIN.is_dir(), f"Run `npm install --no-package-lock` in {BIN.parents[1]}."
        self.cwd, self.script, self.requests = cwd, deque(), []
        self.model = serve(self.answer)
        self.url = through(self.model.url)
        self.configure()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.model.shutdown()
        self.model.server_close()

    def next_call(self, request):
        """The script's next step: a ToolCall, or a function that makes one. None ends the turn."""
        self.requests.append(request)
        step = self.script.popleft() if self.script else None
        return step() if callable(step) else step

    def turn(self, prompt, *calls, options=()):
        """The user says `prompt`, and the model makes each call in turn."""
        self.script.extend(calls)
        command, variables = self.command(prompt, options)
        ran = subprocess.run(
            command,
            cwd=self.cwd,
            env=environment() | variables,
            input="",
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert ran.returncode == 0, ran.stderr
        return ran
