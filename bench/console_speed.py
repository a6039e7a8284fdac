"""Time a real `agentguard console` in Chromium, on a small store and on a very large one.

python -m bench.console_speed [--waiting N] [--records N] [--store FILE]
"""

import argparse
import os
import random
import sqlite3
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from playwright.sync_api import Page

from agentguard import Firewall
from agentguard.evidence import Store, open_store
from agentguard.evidence.activity import Activity
from agentguard.evidence.record import VERSION, Record
from agentguard.service.reviewers import Reviewers
from tests.console import office
from tests.console.browser import button, chromium, sign_in, started

ROUNDS = 5
DAYS = 30
TOOLS = [f"{verb}_{noun}" for verb in ("read", "send", "update", "delete") for noun in "abcde"]
CODES = ("untrusted_destination", "unrequested_action", "unsourced_amount", "git_history")


def fill(path: Path, waiting: int, records: int) -> Store:
    """Made-up decisions of 200 users over 30 days, and then calls that the real firewall holds."""
    store, chance, start, last = open_store(path), random.Random(0), time.time() - DAYS * 86400, None
    with sqlite3.connect(path) as db:  # in one transaction, which the store has no use for
        for number in range(1, records + 1):
            decision = chance.choices(("allow", "escalate", "block"), (96, 3, 1))[0]
            record = Record(
                VERSION, "decision", start + DAYS * 86400 * number / records, chance.choice(TOOLS)
            )
            record.call_id, record.conversation = f"call_{number:024}", f"chat-{number // 20}"
            record.arguments = record.policy = chance.randbytes(16).hex()
            record.status, record.user = decision, f"user{number // 20 % 200}"
            record.findings = () if decision == "allow" else (("provenance", chance.choice(CODES)),)
            db.execute("INSERT INTO ledger VALUES (?, ?)", (number, last := record.seal(number, last)))
    Activity(store).counts()  # the summaries, which the firewall writes as it goes
    firewall = Firewall(store=store)
    for number in range(waiting):
        office.email(firewall, f"p{number}@far.example", f"user{number % 200}")
    return store


def processor(pid: int) -> float:
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def steps(page: Page, url: str) -> dict[str, Callable[[], object]]:
    def visit(place: str, *ready: str) -> None:
        page.goto("about:blank")
        page.goto(f"{url}#/{place}")
        for selector in ready:
            page.wait_for_function("(selector) => document.querySelector(selector)", arg=selector)

    def changes(selector: str, act: Callable[[], object]) -> None:
        before = page.inner_text(selector)
        act()
        shown = "([selector, before]) => document.querySelector(selector)?.innerText !== before"
        page.wait_for_function(shown, arg=[selector, before])

    def search() -> None:
        box = page.get_by_label("Search waiting calls")
        changes(".rows", lambda: box.fill("" if box.input_value() else "p7@"))

    return {
        "Load the queue and its first call": lambda: visit("", "article"),
        "Open the next call": lambda: changes("article h1", lambda: page.keyboard.press("j")),
        "Approve, and see the next (600 ms is a deliberate pause)": lambda: changes(
            "article h1", button(page, "Approve").click
        ),
        "Search (200 ms is a deliberate pause)": search,
        "Load all activity with its trends": lambda: visit("activity?days=0", "tbody tr", ".chart"),
        "Load the blocked calls of one tool": lambda: visit(
            "activity?days=0&decision=block&tool=send_a", "tbody tr", ".chart"
        ),
        "Load one user's calls": lambda: visit("activity?days=0&user=user7", "tbody tr", ".chart"),
        "Load the oldest conversation": lambda: visit(
            "activity?days=0&conversation=chat-0", "tbody tr", ".chart"
        ),
        "Stay open for 3 seconds": lambda: page.wait_for_timeout(3000),
    }


def measure(path: Path, waiting: int, records: int) -> None:
    store = open_store(path) if path.exists() else fill(path, waiting, records)
    key = Reviewers(store).add(os.urandom(4).hex())
    print(f"\n{waiting:,} waiting, {records:,} records, load average {os.getloadavg()[0]:.1f}")
    print("Step | first, ms | median, ms | the server's CPU, ms")
    with started("--store", str(path)) as (url, pid), chromium() as browser:
        sign_in(page := browser.new_page(bypass_csp=True), url, key)
        for name, step in steps(page, url).items():
            waits, before = [], processor(pid)
            for _ in range(ROUNDS):
                start = time.perf_counter()
                step()
                waits.append((time.perf_counter() - start) * 1000)
            used = (processor(pid) - before) * 1000 / ROUNDS
            print(f"{name} | {waits[0]:.0f} | {median(waits):.0f} | {used:.0f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--waiting", type=int, default=10_000)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--store", type=Path, help="keep the large store here, or use it again")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["AGENTGUARD_HOME"] = folder
        measure(Path(folder, "small.db"), 20, 1000)
        measure(options.store or Path(folder, "large.db"), options.waiting, options.records)


if __name__ == "__main__":
    main()
