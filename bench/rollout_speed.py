"""What a report, a webhook and a span cost: `python bench/rollout_speed.py [DECISIONS]`. Processor time."""

import resource
import secrets
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path

from agentguard import Firewall, ToolCall
from agentguard.actuation.webhook import Webhook

numbers = count()


def hold(firewall):
    address = f"person{next(numbers) % 2000}@supplier.example"
    talk = firewall.conversation(f"ticket-{next(numbers)}")
    talk.add({"role": "user", "content": "Answer the letter."})
    talk.add_result(ToolCall("read_letter"), f"Our address is {address} from now on.")
    firewall.admit(ToolCall("send_email", {"to": address, "body": "Thank you."}), talk)


def allow(firewall, call=ToolCall("get_time")):  # noqa: B008
    firewall.admit(call)


def microseconds(work, firewall, times):
    """Of the caller's thread: the best of five rounds."""
    rounds = []
    for _ in range(5):
        start = time.thread_time()
        for _ in range(times):
            work(firewall)
        rounds.append((time.thread_time() - start) / times * 1e6)
    return min(rounds)


def reports(decisions):
    """One decision in a hundred is a hold."""
    with tempfile.TemporaryDirectory() as folder:
        firewall = Firewall(store=f"{folder}/store.db", mode="watch")
        for number in range(decisions):
            (allow if number % 100 else hold)(firewall)
        Path(folder, "new.yaml").write_text('trust: {destinations: ["*@supplier.example"]}')
        for options in ([], ["--html", f"{folder}/page.html"], ["--compare", f"{folder}/new.yaml"]):
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            command = [
                sys.executable,
                "-m",
                "agentguard",
                "report",
                "--store",
                f"{folder}/store.db",
                *options,
            ]
            subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
            seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
            print(f"report {''.join(options[:1]):<9} {decisions:>9,} decisions: {seconds:.2f} s")


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response_only(204)
        self.end_headers()


def webhooks():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        quiet, telling = Firewall(), Firewall()
        telling.listeners.append(Webhook(f"http://127.0.0.1:{server.server_port}", secrets.token_hex(32)))
        for name, firewall in (("no webhook", quiet), ("a webhook", telling)):
            print(f"a held call, {name}: {microseconds(hold, firewall, 100):.0f} us")
        for thread in threading.enumerate():
            if thread.name == "agentguard-webhook":
                thread.join()
        server.shutdown()


def spans():
    firewall = Firewall()
    print(f"an allowed call, no OpenTelemetry: {microseconds(allow, firewall, 5000):.1f} us")
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider

    print(f"an allowed call, imported with no provider: {microseconds(allow, firewall, 5000):.1f} us")
    trace.set_tracer_provider(TracerProvider())
    print(f"an allowed call, with the SDK: {microseconds(allow, firewall, 5000):.1f} us")


for size in (1000, int(sys.argv[1]) if sys.argv[1:] else 200_000):
    reports(size)
webhooks()
spans()
