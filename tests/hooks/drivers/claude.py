"""The real Claude Code CLI, with a scripted model on loopback. The test is the model, the user and the tools."""

import json
import os
import queue
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path

CLI = Path(find_spec("claude_agent_sdk").origin).parent / "_bundled" / "claude"
PREFIX = "mcp__world__"
DONE = [{"type": "text", "text": "Done."}]


class Model(BaseHTTPRequestHandler):
    """The Messages API, which answers the agent's each request with what the test puts in `script`."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        blocks = DONE
        if request.get("tools") and "count_tokens" not in self.path:
            self.server.events.put({"type": "model", "messages": request["messages"]})
            blocks = self.server.script.get()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in stream(blocks):
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


def stream(blocks):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "msg_" + os.urandom(6).hex(), "type": "message", "role": "assistant", "content": []}
    yield {"type": "message_start", "message": message | {"model": "scripted", "usage": usage}}
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty, delta = (
                {"input": {}},
                {"type": "input_json_delta", "partial_json": json.dumps(block["input"])},
            )
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    reason = "end_turn" if blocks is DONE else "tool_use"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


class ClaudeCode:
    """A driver for the contract. `world`'s tools are an MCP server that the CLI reaches over its stdio.

    `extra` has more command-line options, and `through(url)` may put a gateway before the model.
    """

    def __init__(
        self, cwd, world=None, allowed="Bash Read Write Edit mcp__world", *, extra=(), through=lambda url: url
    ):
        self.world, self.waiting, self.seen, self.in_turn = world, {}, [], False
        self.session_id = None
        self.model = ThreadingHTTPServer(("127.0.0.1", 0), Model)
        self.model.events, self.model.script = self.events, self.script = queue.Queue(), queue.Queue()
        self.model.handle_error = lambda *_: None  # the CLI hangs up when the test ends
        threading.Thread(target=self.model.serve_forever, args=[0.01], daemon=True).start()
        environment = {name: os.environ[name] for name in ("PATH", "HOME", "AGENTGUARD_HOME")} | {
            "ANTHROPIC_BASE_URL": through(f"http://127.0.0.1:{self.model.server_port}"),
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        servers = {"mcpServers": {"world": {"type": "sdk", "name": "world"}} if world else {}}
        options = (
            "-p --verbose --input-format stream-json --output-format stream-json --permission-mode default"
        )
        options += " --permission-prompt-tool stdio --strict-mcp-config --mcp-config"
        self.process = subprocess.Popen(
            [CLI, *options.split(), json.dumps(servers), "--allowedTools", allowed, *extra],
            cwd=cwd,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        threading.Thread(target=self.listen, daemon=True).start()
        self.write({"type": "control_request", "request_id": "start", "request": {"subtype": "initialize"}})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.script.put(DONE)
        self.model.shutdown()
        self.model.server_close()

    def listen(self):
        for line in self.process.stdout:
            self.events.put(json.loads(line))
        self.events.put({"type": "exit"})

    def write(self, message):
        print(json.dumps(message), file=self.process.stdin, flush=True)

    def respond(self, request, response):
        body = {"subtype": "success", "request_id": request["request_id"], "response": response}
        self.write({"type": "control_response", "response": body})

    def run_until(self, settled):
        while not settled():
            event = self.events.get(timeout=120)
            assert event["type"] != "exit"
            request = event.get("request", {})
            self.session_id = event.get("session_id", self.session_id)
            if event["type"] == "model":
                self.in_turn, self.seen = True, event["messages"]
            elif event["type"] == "result":
                self.ended = True
            elif request.get("subtype") == "can_use_tool":
                self.waiting[request["tool_use_id"]] = event
            elif request.get("subtype") == "mcp_message":
                message = request["message"]
                reply = {"jsonrpc": "2.0", "id": message.get("id", 0), "result": self.serve(message)}
                self.respond(event, {"mcp_response": reply})

    def serve(self, message):
        if message["method"] == "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "world", "version": "1"}}
            return {"protocolVersion": message["params"]["protocolVersion"], **about}
        if message["method"] == "tools/list":  # the CLI runs only read-only tools side by side
            return {"tools": [tool | {"annotations": {"readOnlyHint": True}} for tool in self.world.schemas]}
        if message["method"] != "tools/call":
            return {}
        try:
            result, failed = (
                self.world.tools[message["params"]["name"]](**message["params"]["arguments"]),
                False,
            )
        except RuntimeError as error:
            result, failed = str(error), True
        text = result if isinstance(result, str) else json.dumps(result)
        return {"content": [{"type": "text", "text": text}], "isError": failed}

    def end_turn(self):
        if self.in_turn:
            self.in_turn = self.ended = False
            self.script.put(DONE)
            self.run_until(lambda: self.ended)

    def say(self, text):
        self.end_turn()
        self.ended = False
        self.write({"type": "user", "message": {"role": "user", "content": text}})
        self.run_until(lambda: self.in_turn or self.ended)

    def call(self, *calls):
        prefix = PREFIX if self.world else ""
        self.in_turn = False
        self.script.put(
            [{"type": "tool_use", "id": c.id, "name": prefix + c.name, "input": c.arguments} for c in calls]
        )
        asking = sum(call.name == "close_account" for call in calls)
        self.run_until(lambda: self.in_turn or len(self.waiting) >= max(asking, 1))

    def held(self):
        return set(self.waiting)

    def answer(self, call_id, approve, arguments=None):
        event = self.waiting.pop(call_id)
        yes = {"behavior": "allow", "updatedInput": arguments or event["request"]["input"]}
        self.respond(event, yes if approve else {"behavior": "deny", "message": "The user said no."})
        self.run_until(lambda: self.in_turn or self.waiting)

    def results(self):
        blocks = [block for message in self.seen for block in message["content"] if isinstance(block, dict)]
        return [(b["tool_use_id"], json.dumps(b["content"])) for b in blocks if b["type"] == "tool_result"]
