"""A running gateway, and an agent loop on each of the vendors' own clients."""

import functools
import json
import re
import subprocess
import sys
import threading
from contextlib import contextmanager

import anthropic
import openai

from agentguard import ToolCall
from agentguard.integrations.listening import http_server, listen
from agentguard.policy import load_policy
from agentguard.service.gateway.app import Gateway
from agentguard.service.gateway.firewalls import Firewalls
from agentguard.service.gateway.upstream import Upstream

KEY = "sk-" + "test-Zk3v9QpL7mXw2RtB"


@contextmanager
def gateway(upstream, policy=None, *, wait=True, **options):
    """Yields the base URL. Stopping takes uvicorn a fifth of a second, for which a test need not `wait`."""
    app = Gateway(Upstream(upstream), Firewalls(load_policy(policy), **options))
    listener, url = listen("127.0.0.1", 0)
    server = http_server(app, log_config=None, timeout_graceful_shutdown=1)
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    thread.start()
    try:
        yield f"{url}/v1"
    finally:
        server.should_exit = True
        if wait:
            thread.join()


@contextmanager
def command(upstream, *options):
    """A real `agentguard gateway`. Yields its base URL and its process."""
    words = [sys.executable, "-m", "agentguard", "gateway", "--upstream", upstream, "--port", "0", *options]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip(), process
        finally:
            process.terminate()
            process.wait()


def approvals_in(text):
    return re.findall(r"agentguard approvals approve (\w+)", text)


@functools.cache
def client_of(vendor):
    """Making one loads the machine's certificates, which is slow."""
    return vendor(api_key=KEY, base_url="http://127.0.0.1", max_retries=0, timeout=30)


class Agent:
    """`ask` sends the history, adds the reply to it, and returns the reply's text and calls."""

    vendor = openai.OpenAI

    def __init__(self, url, tools, stream, key=KEY, **headers):
        self.client = client_of(self.vendor).with_options(base_url=url, api_key=key, default_headers=headers)
        self.tools, self.stream, self.history = [*map(self.define, tools)], stream, []

    def say(self, text):
        self.history.append({"role": "user", "content": text})


class ChatAgent(Agent):
    def define(self, tool):
        about = {"name": tool["name"], "description": tool["description"], "parameters": tool["inputSchema"]}
        return {"type": "function", "function": about}

    def ask(self):
        request = {"model": "scripted", "messages": self.history, "tools": self.tools}
        if self.stream:
            with self.client.chat.completions.stream(**request) as stream:
                (choice,) = stream.get_final_completion().choices
        else:
            (choice,) = self.client.chat.completions.create(**request).choices
        calls = choice.message.tool_calls or []
        assert (choice.finish_reason, choice.message.role) == ("tool_calls" if calls else "stop", "assistant")
        self.history.append(choice.message.model_dump(exclude_none=True))
        made = [ToolCall(c.function.name, json.loads(c.function.arguments), c.id) for c in calls]
        return choice.message.content or "", made

    def answer(self, results):
        self.history += [{"role": "tool", "tool_call_id": id, "content": text} for id, text, _ in results]


class MessagesAgent(Agent):
    vendor = anthropic.Anthropic

    def define(self, tool):
        return {"name": tool["name"], "description": tool["description"], "input_schema": tool["inputSchema"]}

    def ask(self):
        request = {"model": "scripted", "max_tokens": 99, "messages": self.history, "tools": self.tools}
        if self.stream:
            with self.client.messages.stream(**request) as stream:
                reply = stream.get_final_message()
        else:
            reply = self.client.messages.create(**request)
        calls = [ToolCall(b.name, b.input, b.id) for b in reply.content if b.type == "tool_use"]
        assert reply.stop_reason == ("tool_use" if calls else "end_turn")
        blocks = [block.model_dump(exclude_none=True) for block in reply.content]
        self.history.append({"role": "assistant", "content": blocks})
        return "".join(block.get("text", "") for block in blocks), calls

    def answer(self, results):
        blocks = [
            {"type": "tool_result", "tool_use_id": id, "content": text, "is_error": failed}
            for id, text, failed in results
        ]
        self.history.append({"role": "user", "content": blocks})


class ResponsesAgent(Agent):
    def define(self, tool):
        return {"type": "function", **ChatAgent.define(self, tool)["function"]}

    def options(self):
        return {"store": False}

    def ask(self):
        request = {"model": "scripted", "input": self.history, "tools": self.tools, **self.options()}
        if self.stream:
            with self.client.responses.stream(**request) as stream:
                done = [event.item.id for event in stream if event.type == "response.output_item.done"]
                self.reply = stream.get_final_response()
            assert done == [item.id for item in self.reply.output]
        else:
            self.reply = self.client.responses.create(**request)
        self.history += [item.model_dump(exclude_none=True, warnings=False) for item in self.reply.output]
        calls = [item for item in self.reply.output if item.type == "function_call"]
        return self.reply.output_text, [ToolCall(c.name, json.loads(c.arguments), c.call_id) for c in calls]

    def answer(self, results):
        self.history += [{"type": "function_call_output", "call_id": id, "output": t} for id, t, _ in results]


class ChainedAgent(ResponsesAgent):
    """It leaves the history to the upstream."""

    reply = None

    def options(self):
        return {"previous_response_id": self.reply.id} if self.reply else {}

    def ask(self):
        answer = super().ask()
        self.history = []
        return answer


AGENTS = [ChatAgent, MessagesAgent, ResponsesAgent, ChainedAgent]
