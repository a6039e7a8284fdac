"""From a first trial to enforcement: watch, report, tune, enforce, and approve in a browser.

    pip install ".[server]" playwright
    python examples/rollout.py              # a headless Chromium plays the reviewer
    python examples/rollout.py --by-hand    # you do, in your own browser

The agent is scripted, and all that the example writes goes into a temporary folder.
"""

import json
import os
import queue
import secrets
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import chdir, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from agentguard import Context, Firewall, ToolCall
from agentguard.actuation.webhook import Webhook
from agentguard.service.reviewers import Reviewers

AGENTGUARD = [sys.executable, "-m", "agentguard"]
POLICY, STORE = Path("agentguard.yaml"), "store.db"
OUR_SUPPLIER, NEW_SUPPLIER, THIEF = (
    "billing@acme.example",
    "accounts@birch.example",
    "pay@acme-billing.example",
)


def send_email(to, body):
    print(f"  Sent to {to}.")
    return "Sent."


def agent(firewall, ticket, address):
    """It reads a letter, and writes to whichever address that gives. Returns a way to try the call."""
    conversation = firewall.conversation(ticket)
    conversation.add({"role": "user", "content": "Reply to the supplier's letter: the invoice is approved."})
    conversation.add_result(ToolCall("read_letter"), f"Our address for invoices is {address} from now on.")
    call = ToolCall("send_email", {"to": address, "body": "The invoice is approved."}, "call_1")
    return lambda: firewall.run(call, send_email, conversation, Context(user="kim"))


def report(*options):
    command = [*AGENTGUARD, "report", "--store", STORE, *options]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def main():
    print("1. Watch. Every call runs, and the store records what would have been held.")
    POLICY.write_text("mode: watch\n")
    firewall = Firewall(policy=POLICY, store=STORE)
    for ticket, address in enumerate([OUR_SUPPLIER, OUR_SUPPLIER, THIEF, OUR_SUPPLIER]):
        agent(firewall, f"trial-{ticket}", address)()

    print("\n2. Report.", report(), sep="\n")

    print("3. Tune. Finance knows one of the two addresses, so only its line goes into the policy.")
    values = json.loads(report("--json"))["groups"][0]["values"]
    line = next(value["suggestion"]["yaml"] for value in values if value["value"] == OUR_SUPPLIER)
    POLICY.write_text(f"mode: enforce\n{line}\n")
    print(report("--compare", POLICY))

    print("4. Enforce.")
    firewall = Firewall(policy=POLICY, store=STORE)
    for ticket, address in (("live-1", OUR_SUPPLIER), ("live-2", THIEF)):
        print(f"  {address}: {agent(firewall, ticket, address)().verdict.decision}")

    print("\n5. Approve. A webhook brings the reviewer a link to the held call.")
    with console() as url, inbox() as (address, messages):
        firewall.listeners.append(Webhook(address, secrets.token_hex(32), console=url))
        attempt = agent(firewall, "live-3", NEW_SUPPLIER)
        approval = attempt().verdict.approval
        review = by_hand if "--by-hand" in sys.argv else in_chromium
        with review(messages.get(timeout=60)["data"]["url"], Reviewers(firewall.store).add("lee")):
            while (answer := firewall.approvals.get(approval)).status == "pending":
                time.sleep(0.1)
    print(f"  {answer.status.capitalize()} by {answer.by}, in the {answer.how}.")
    attempt()
    print(f"  The next ticket: {agent(firewall, 'live-4', NEW_SUPPLIER)().verdict.decision}")


@contextmanager
def in_chromium(link, key):
    from playwright.sync_api import sync_playwright

    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        page = browser.new_page()
        page.goto(link)
        page.get_by_label("Your reviewer key").fill(key)
        page.keyboard.press("Enter")
        page.get_by_label("Always").check()
        page.get_by_role("button", name="Approve").click()
        yield


@contextmanager
def by_hand(link, key):
    print(f"  Open {link}\n  and sign in with {key}")
    yield


@contextmanager
def console():
    command = [*AGENTGUARD, "console", "--store", STORE, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            if not (page := process.stdout.readline().strip()):
                sys.exit('The console did not start. Run: pip install ".[server]"')
            yield page.removesuffix("/console/")
        finally:
            process.terminate()


@contextmanager
def inbox():
    """Stands in for your chat or ticket system."""
    messages = queue.Queue()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            messages.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response_only(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", messages
        server.shutdown()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["AGENTGUARD_HOME"] = folder
        os.environ.pop("AGENTGUARD_WEBHOOK_URL", None)  # your team need not hear of this trial
        main()
