"""Real threads and real processes. Each worker is forked here, and is the only thing that gets killed."""

import multiprocessing
import os
import random
import signal
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from agentguard import Firewall, ToolCall, user_store
from tests.enforcement.helpers import WEATHER, Spy, codes

RACES, KILLS = 1000, 50


def numbered(n):
    return ToolCall("get_weather", {"n": n}, f"c{n}")


def echo(n):
    return n


def work(target, *arguments, method="fork"):
    worker = multiprocessing.get_context(method).Process(target=target, args=arguments, daemon=True)
    worker.start()
    return worker


@pytest.fixture
def eager_threads():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(before)


@pytest.mark.parametrize("permit", ["receipt", "approval"])
def test_racing_threads_never_run_a_call_twice(eager_threads, permit):
    firewall = Firewall(policy={"tools": {"get_weather": {"approval": permit == "approval"}}})
    spy, start, receipts = Spy(), threading.Barrier(3), {}
    for n in range(RACES):
        if permit == "receipt":
            receipts[n] = firewall.authorize(numbered(n), spy, ttl=600)
        else:
            firewall.approvals.approve(firewall.admit(numbered(n)).approval)

    def racer(_):
        for n in range(RACES):
            start.wait(60)
            firewall.redeem(receipts[n], numbered(n), spy) if receipts else firewall.run(numbered(n), spy)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(racer, range(3)))
    assert Counter(call["n"] for call in spy.calls) == Counter(range(RACES))


def redeem_all(receipts, start, results):
    firewall, won = Firewall(store=user_store()), []
    for n, receipt in enumerate(receipts):
        start.wait(60)
        outcome = firewall.redeem(receipt, numbered(n), echo)
        won += [outcome.result] if outcome.status == "executed" else []
    results.put(won)


def test_racing_processes_never_run_a_receipt_twice():
    firewall, spawn = Firewall(store=user_store()), multiprocessing.get_context("spawn")
    receipts = [firewall.authorize(numbered(n), echo, ttl=600) for n in range(RACES)]
    start, results = spawn.Barrier(2), spawn.Queue()
    workers = [work(redeem_all, receipts, start, results, method="spawn") for _ in "12"]
    won = [results.get(timeout=300) for _ in workers]
    assert all(won) and sorted(won[0] + won[1]) == list(range(RACES))
    assert firewall.ledger.verify().number == 4 * RACES


def test_a_forked_child_cannot_spend_its_copy_of_a_receipt():
    firewall, spy = Firewall(), Spy()
    receipt = firewall.authorize(WEATHER, spy)
    child = work(
        lambda: sys.exit(codes(firewall.redeem(receipt, WEATHER, spy).verdict) != ["receipt_replayed"])
    )
    child.join()
    assert (child.exitcode, firewall.redeem(receipt, WEATHER, spy).status) == (0, "executed")


def test_processes_that_create_the_store_together_share_one_key_and_chain():
    start = multiprocessing.Barrier(6)
    for worker in [
        work(lambda: (start.wait(60), Firewall(store=user_store()).admit(WEATHER))) for _ in range(6)
    ]:
        worker.join()
    ledger = Firewall(store=user_store()).ledger
    assert (ledger.verify().number, len({record.arguments for record in ledger})) == (6, 1)


def test_a_killed_worker_loses_no_acknowledged_record(tmp_path):
    path, dice = tmp_path / "store.db", random.Random(0)

    def worker(first, pipe):
        def handler(n):
            os.write(pipe, b"entered:c%d " % n)

        firewall = Firewall(store=path)
        for n in count(first):
            if firewall.run(numbered(n), handler).status == "executed":
                os.write(pipe, b"finished:c%d " % n)

    said = b""
    for turn in range(KILLS):
        reader, writer = os.pipe()
        victim = work(worker, turn * 100_000, writer)
        os.close(writer)
        with open(reader, "rb") as pipe:
            said += pipe.read(1) if turn % 10 else b""  # one in ten dies as it starts
            time.sleep(dice.uniform(0, 0.005))
            victim.kill()
            said += pipe.read()
        victim.join()
        assert victim.exitcode == -signal.SIGKILL

    firewall, spy = Firewall(store=path), Spy()
    statuses = {call.record.call_id: call.status for call in firewall.ledger.calls()}
    assert firewall.ledger.verify().number >= KILLS
    for word in said.decode().split():
        event, id = word.split(":")
        assert statuses[id] in (("executed",) if event == "finished" else ("executed", "interrupted"))
    interrupted = [numbered(int(id[1:])) for id, status in statuses.items() if status == "interrupted"]
    assert {outcome.status for outcome in firewall.run_batch(interrupted, spy)} == {"interrupted"}
    assert spy.calls == []


def test_a_parent_that_closes_the_store_does_not_cost_its_child_a_record(tmp_path):
    firewall, step = Firewall(store=tmp_path / "store.db"), multiprocessing.Barrier(2)
    child = work(lambda: (firewall.admit(WEATHER), step.wait(60), step.wait(60), firewall.admit(WEATHER)))
    step.wait(60)
    firewall.store.close()
    step.wait(60)
    child.join()
    assert firewall.ledger.verify().number == 2
