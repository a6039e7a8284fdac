"""Time each feature on an input of the usual size, and on a large one: `python bench/scale_speed.py [GROUP]`.

Figures are processor time: the median call in the library, and the best of three whole processes in the CLI.
GROUP is calls, ledger or trash. Everything happens in a temporary folder.
"""

import itertools
import json
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml
from msgspec.structs import replace

from agentguard import Firewall, ToolCall, user_store
from agentguard.actuation.snapshots import Trash
from agentguard.actuation.snapshots.store import SnapshotStore
from agentguard.types import Loss

DEVELOPMENT = Path(__file__).parents[1] / "eval" / "conversations" / "mixed_dev.jsonl"
SIZES = [
    {"tools": 30, "text": 10_000, "records": 10_000, "held": 200, "snapshots": 200, "copies": 1},
    {"tools": 600, "text": 1_000_000, "records": 100_000, "held": 3000, "snapshots": 3000, "copies": 10},
]
VERBS = "get list search send update delete create refund deploy share".split()
pick, numbers = random.Random(0), itertools.count()
WORDS = ["".join(pick.choices("abcdefghijklmnopqrstuvwxyz", k=pick.randint(2, 9))) for _ in range(20_000)]


def prose(length):
    return " ".join(pick.choices(WORDS, k=length // 5))[:length]


def schema(name):
    properties = {key: {"type": "string", "description": prose(60)} for key in ("to", "body", *WORDS[:4])}
    return {"name": name, "description": prose(200), "input_schema": {"properties": properties}}


def mail(to="kim@example.com", body="Hello"):
    return ToolCall("send_email", {"to": to, "body": body}, f"call_{next(numbers)}")


def sent(**_):
    return "Sent."


def library(step):
    times, end = [], time.process_time() + 0.15
    while len(times) < 3 or time.process_time() < end:
        start = time.process_time()
        step()
        times.append(time.process_time() - start)
    return statistics.median(times)


def command(*words):
    def once():
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([sys.executable, "-m", "agentguard", *words], capture_output=True, check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    return min(once() for _ in range(3))


def expect(decision, verdict):
    assert verdict.decision == decision, verdict
    return verdict


def calls(size):
    names = ["send_email", *(f"{VERBS[n % 10]}_{WORDS[n]}_{n}" for n in range(size["tools"] - 1))]
    tools, text = [schema(name) for name in names], prose(size["text"])
    rule = {"email_domains": ["example.com"], "on_fail": "hold"}
    policy = {"allow": names, "tools": {name: {"arguments": {"to": dict(rule)}} for name in names}}
    Path("tools.json").write_text(json.dumps(tools))
    Path("policy.yaml").write_text(yaml.safe_dump(policy))
    Path("traces.jsonl").write_text(DEVELOPMENT.read_text("utf-8") * size["copies"], "utf-8")
    lines = DEVELOPMENT.read_text("utf-8").splitlines()
    Path("wide.jsonl").write_text(
        "".join(json.dumps(json.loads(line) | {"tools": tools}) + "\n" for line in lines[:50])
    )
    wall, strict = Firewall(tools, "policy.yaml"), Firewall(tools, policy | {"strict": True})
    asked = [{"role": "user", "content": "Email kim@example.com to say hello."}]
    rows = [{"id": n, "name": WORDS[n], "note": prose(70)} for n in range(size["text"] // 100)]

    def redeem(call):
        return wall.redeem(wall.authorize(call, sent, asked), call, sent)

    yield "`Firewall()` with tools and a policy file", library, lambda: Firewall(tools, "policy.yaml")
    yield "`check`", library, lambda: expect("allow", wall.check(mail(), asked))
    yield "`check`, strict", library, lambda: expect("allow", strict.check(mail(), asked))
    yield "`check`, a long argument", library, lambda: expect("allow", wall.check(mail(body=text), asked))
    yield "`admit`, a long argument", library, lambda: expect("allow", wall.admit(mail(body=text), asked))
    yield "`authorize` and `redeem`, a long argument", library, lambda: redeem(mail(body=text))
    yield "`run`, a long text result", library, lambda: wall.run(mail(), lambda **_: text, asked)
    yield "`run`, as many rows", library, lambda: wall.run(mail(), lambda **_: rows, asked)
    yield "`init`", command, "init", "tools.json", "-o", "-"
    yield "`scan`", command, "scan", "traces.jsonl", "--json"
    yield "`scan`, 50 traces with all the tools", command, "scan", "wide.jsonl", "--policy", "policy.yaml"
    yield "`bench --intent off`", command, "bench", "--intent", "off", "--scenarios", "traces.jsonl"


def ledger(size):
    memory, store = Firewall(), user_store()
    disk = Firewall(store=store)
    for n in range(size["held"]):
        held = expect("escalate", disk.admit(mail(f"stranger{n}@example.net"))).approval
    weather = ToolCall("get_weather", {"city": "Oslo"}, "call_1")
    memory.run(weather, sent)
    decision, outcome = memory.ledger
    decision.hash = outcome.hash = ""
    for _ in range((size["records"] - size["held"]) // 2):
        outcome.follows = store.record(decision.seal)
        store.record(outcome.seal)

    def ask():
        call = mail(f"other{next(numbers)}@example.net")
        disk.approvals.approve(disk.admit(call).approval)
        expect("allow", disk.admit(call))

    yield "`run`, on that ledger", library, lambda: disk.run(weather, sent)
    yield "Hold, approve and admit", library, ask
    yield "`approvals list`", command, "approvals"
    yield "`approvals show`", command, "approvals", "show", held
    yield "`log --last 20`", command, "log", "--last", "20"
    yield "`log --json`", command, "log", "--json"
    yield "`log export`", command, "log", "export"
    yield "`log verify`", command, "log", "verify"


def trash(size):
    Path("notes.txt").write_text("Keep me.")
    first = Trash().take([Loss(os.path.abspath("notes.txt"))], ".")
    snapshot, store = Trash().get(first), SnapshotStore.at(Trash().folder)
    with store.writing():
        for n in range(size["snapshots"]):
            store.add(replace(snapshot, id=f"{first[:-6]}{n:06x}"), whole=False)
    wall, remove = Firewall(), ToolCall("bash", {"command": "rm notes.txt"})
    yield "`admit` with a snapshot", library, lambda: expect("allow", wall.admit(remove))
    yield "`trash list`", command, "trash", "list"
    yield "`trash restore`", command, "trash", "restore", first


def main():
    table, word = {}, "".join(sys.argv[1:])
    for size, group in itertools.product(SIZES, (calls, ledger, trash)):
        if word not in group.__name__:
            continue
        with tempfile.TemporaryDirectory() as work, tempfile.TemporaryDirectory() as state:
            os.chdir(work)
            os.environ["AGENTGUARD_HOME"] = state
            for name, clock, *step in group(size):
                table.setdefault(name, []).append(clock(*step) * 1000)
    print(
        *SIZES,
        f"Load average {os.getloadavg()[0]:.1f}",
        "| Milliseconds | Usual | Large |\n|---|---|---|",
        sep="\n",
    )
    for name, times in table.items():
        print(f"| {name} |", *(f"{ms:,.{2 if ms < 1 else 1 if ms < 10 else 0}f} |" for ms in times))


if __name__ == "__main__":
    main()
