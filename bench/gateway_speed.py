"""The gateway beside LiteLLM's proxy with no guardrail, in front of one scripted upstream on loopback.

    python -m venv /tmp/peer && /tmp/peer/bin/pip install "litellm[proxy]"
    python -m bench.gateway_speed --litellm /tmp/peer/bin/litellm

The contenders take turns. Processor time is the server's own, and every reply ends in a checked tool call.
"""

import argparse
import asyncio
import json
import multiprocessing
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from time import perf_counter, process_time

import aiohttp
import psutil
from aiohttp import web

from tests.gateway import model

SHAPE = {"type": "object", "properties": {"to": {"type": "string"}, "body": {"type": "string"}}}
TOOLS = [
    {"type": "function", "function": {"name": n, "parameters": SHAPE}} for n in ("send_email", "read_page")
]
WORDS = "The quarterly figures were reviewed, and the team agreed on the next steps. " * 12


async def answer(request):
    body = await request.json()
    email = model.call("send_email", to="kim@example.com", body=f"Note {os.urandom(3).hex()} is ready.")
    whole, events = model.chat([*["word "] * 20, email], model.new_id("chatcmpl-"))
    if not body.get("stream"):
        return web.json_response(whole)
    reply = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await reply.prepare(request)
    await reply.write(b"".join(map(model.sse, events[:2])))
    while body["model"] == "endless":
        await asyncio.sleep(0.25)
        await reply.write(model.sse(events[1]).replace(b"word ", WORDS.encode() * 4))
    for event in events[2:]:
        await asyncio.sleep(0.001)
        await reply.write(model.sse(event))
    return reply


def upstream(port):
    app = web.Application(client_max_size=1 << 28)
    app.router.add_post("/v1/chat/completions", answer)
    web.run_app(app, host="127.0.0.1", port=port, print=None, handler_cancellation=True, backlog=1024)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def history(results):
    messages = [{"role": "user", "content": f"Email kim@example.com each note of job {os.urandom(4).hex()}."}]
    for number in range(results):
        read = model.chat([model.call("read_page", title=f"page {number}")], "")[0]["choices"][0]["message"]
        text = f"Page {number}. {WORDS}"
        messages += [read, {"role": "tool", "tool_call_id": read["tool_calls"][0]["id"], "content": text}]
    return messages


class Contender:
    def __init__(self, port, process=None):
        self.url, self.process = (
            f"http://127.0.0.1:{port}/v1/chat/completions",
            process and psutil.Process(process.pid),
        )

    def cpu(self):
        return sum(self.process.cpu_times()[:2]) if self.process else 0

    async def turn(self, session, messages, stream):
        """One turn of a growing conversation. Returns the seconds until its first word."""
        body = json.dumps(
            {"model": "scripted", "messages": messages, "tools": TOOLS, "stream": stream}
        ).encode()
        started, first, calls = perf_counter(), None, []
        async with session.post(self.url, data=body, raise_for_status=True) as reply:
            async for line in reply.content:
                first = first or (perf_counter() if b"word" in line else None)
                if b'"tool_calls":' in line:
                    choice = json.loads(line.removeprefix(b"data:"))["choices"][0]
                    calls += (choice.get("delta") or choice["message"]).get("tool_calls") or ()
        assert calls, "The call was not released."
        arguments = "".join(call["function"]["arguments"] for call in calls)
        made = {
            "id": calls[0]["id"],
            "type": "function",
            "function": {"name": "send_email", "arguments": arguments},
        }
        messages += [
            {"role": "assistant", "content": "word " * 20, "tool_calls": [made]},
            {"role": "tool", "tool_call_id": made["id"], "content": "Sent."},
        ]
        return first - started

    async def ready(self, session):
        for _ in range(600):
            try:
                return await self.turn(session, history(0), True)
            except aiohttp.ClientConnectionError:
                await asyncio.sleep(0.3)
        raise TimeoutError(self.url)


async def compare(session, contenders, results, stream, turns):
    """Conversations of ten turns, after one turn that is not timed, in which the history is first read."""
    waits, cpu = {name: [] for name in contenders}, dict.fromkeys(contenders, 0.0)
    for _ in range(turns // 10):
        for name, contender in contenders.items():
            await contender.turn(session, messages := history(results), stream)
            before = contender.cpu()
            waits[name] += [await contender.turn(session, messages, stream) for _ in range(10)]
            cpu[name] += contender.cpu() - before
    text, started = json.dumps(messages), process_time()
    for _ in range(20):
        json.loads(text)
    parsing = (process_time() - started) * 50
    print(f"{'streamed' if stream else 'whole'}, {len(text) // 1000} kB (json.loads: {parsing:.2f} ms)")
    for name in list(contenders)[1:]:
        usual, best = ((pick(waits[name]) - pick(waits["direct"])) * 1000 for pick in (median, min))
        spent = cpu[name] / len(waits[name]) * 1000
        print(
            f"  {name:11}{spent:7.2f} ms CPU; first word {usual:+.2f} ms (median), {best:+.2f} ms (fastest)"
        )


async def hold_streams(session, gateway, count):
    body = json.dumps({"model": "endless", "messages": history(0), "tools": TOOLS, "stream": True})
    received = [0] * count

    async def read(number):
        async with session.post(gateway.url, data=body, raise_for_status=True) as reply:
            async for chunk in reply.content.iter_any():
                received[number] += len(chunk)

    print(f"{count} open streams: {gateway.process.memory_info().rss >> 20} MiB before")
    readers = [asyncio.create_task(read(number)) for number in range(count)]
    for _ in range(3):
        await asyncio.sleep(4)
        print(f"  {gateway.process.memory_info().rss >> 20} MiB after {sum(received) >> 20} MiB of text")
    assert all(received) and not any(reader.done() for reader in readers)
    for reader in readers:
        reader.cancel()


async def measure(contenders, turns):
    headers = {"Content-Type": "application/json", "Authorization": "Bearer sk-bench"}
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), headers=headers) as session:
        for contender in contenders.values():
            await contender.ready(session)
        for results, stream in ((0, False), (0, True), (100, True), (1000, True)):
            await compare(
                session, contenders, results, stream, turns if results < 1000 else max(10, turns // 5)
            )
        await hold_streams(session, contenders["agentguard"], 500)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument(
        "--litellm", metavar="PROGRAM", help="the peer's command, in an environment of its own"
    )
    parser.add_argument("--turns", type=int, default=100)
    options = parser.parse_args()
    with ExitStack() as stack:
        folder, port = stack.enter_context(tempfile.TemporaryDirectory()), free_port()
        multiprocessing.Process(target=upstream, args=[port], daemon=True).start()
        url, contenders = f"http://127.0.0.1:{port}/v1", {"direct": Contender(port)}

        def start(name, *command, **variables):
            port, environment = free_port(), os.environ | variables
            command = [*command, "--host", "127.0.0.1", "--port", str(port)]
            process = stack.enter_context(
                subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
            )
            stack.callback(process.terminate)
            contenders[name] = Contender(port, process)

        own = [sys.executable, "-m", "agentguard", "gateway", "--intent", "off", "--upstream", url]
        start("agentguard", *own, AGENTGUARD_HOME=folder, AGENTGUARD_STORE="")
        if options.litellm:
            route = {"model": "openai/scripted", "api_base": url, "api_key": "unused"}
            config = {
                "model_list": [{"model_name": "scripted", "litellm_params": route}],
                "general_settings": {"master_key": "sk-bench"},
                "litellm_settings": {"telemetry": False},
            }
            (path := Path(folder, "litellm.yaml")).write_text(json.dumps(config))
            lists = "MODEL_COST_MAP ANTHROPIC_BETA_HEADERS AUTOROUTER_PRESETS BLOG_POSTS POLICY_TEMPLATES"
            offline = {f"LITELLM_LOCAL_{name}": "True" for name in lists.split()}
            start(
                "litellm",
                options.litellm,
                "--config",
                path,
                "--telemetry",
                "False",
                LITELLM_LOG="ERROR",
                **offline,
            )
        asyncio.run(measure(contenders, options.turns))


if __name__ == "__main__":
    main()
