"""What every store must do. Inherit `StoreContract`, and give it a `store` fixture that starts empty.

A store that processes can share overrides `twin` with a second connection to the same data.
"""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentguard import Firewall, ToolCall
from agentguard.evidence.ledger import Ledger, verify

CALL = ToolCall("get_weather", {"city": "Oslo"}, "c1")
BRIEF = 0.3


def race(work, stores, each=4):
    with ThreadPoolExecutor(each * len(stores)) as pool:
        return list(pool.map(work, stores * each))


class StoreContract:
    @pytest.fixture
    def twin(self, store):
        return store

    def test_swap_needs_the_old_value(self, store, twin):
        assert store.get("k") is None
        assert not store.swap("k", b"", b"a", 60)
        assert store.swap("k", None, b"a", 60)
        assert not twin.swap("k", None, b"b", 60)
        assert not twin.swap("k", b"b", None, 0)
        assert twin.swap("k", b"a", b"\x00\xff", 60)
        assert store.get("k") == b"\x00\xff"
        assert store.swap("k", b"\x00\xff", None, 0)
        assert twin.get("k") is None

    def test_an_empty_value_is_not_absent(self, store):
        assert store.swap("k", None, b"", 60)
        assert store.get("k") == b""
        assert not store.swap("k", None, b"a", 60)

    def test_what_has_expired_is_gone_and_the_rest_stays(self, store):
        store.swap("a/brief", None, b"1", BRIEF)
        store.swap("a/renewed", None, b"0", BRIEF)
        store.swap("a/renewed", b"0", b"2", 60)
        store.append("brief", [b"x", b"y"], BRIEF)
        store.append("renewed", [b"x"], BRIEF)
        store.append("renewed", [b"y"], 60)
        time.sleep(BRIEF + 0.05)
        assert store.get("a/brief") is None
        assert store.scan("a/") == [b"2"]
        assert store.swap("a/brief", None, b"3", 60)
        assert store.read("brief") == []
        assert store.append("brief", [b"z"], 60) == 1
        assert (store.read("brief"), store.read("renewed")) == ([b"z"], [b"x", b"y"])

    @pytest.mark.parametrize("prefix", ["a*", "a%", "a_", "a?", "a[b]", "A", "å"])
    def test_a_prefix_is_not_a_pattern(self, store, prefix):
        store.swap("ab/1", None, b"other", 60)
        store.swap(f"{prefix}/1", None, b"mine", 60)
        assert store.scan(prefix) == [b"mine"]

    def test_keys_lists_and_the_ledger_do_not_collide(self, store):
        store.swap("ledger", None, b"key", 60)
        store.append("ledger", [b"entry"], 60)
        store.record(lambda number, last: b"record")
        assert (store.scan(""), store.read("ledger"), list(store.records())) == (
            [b"key"],
            [b"entry"],
            [b"record"],
        )

    def test_a_reader_catches_up_from_an_offset(self, store, twin):
        assert store.append("c", [b"0", b"1"], 60) == 2
        assert twin.append("c", [b"2"], 60) == 3
        assert store.append("c", [], 60) == 3
        assert [store.read("c", start) for start in (0, 2, 3, 9)] == [[b"0", b"1", b"2"], [b"2"], [], []]
        assert store.read("other") == []

    def test_racing_swaps_lose_no_update(self, store, twin):
        def count(mine):
            for _ in range(25):
                while not mine.swap("n", old := mine.get("n"), b"%d" % (int(old or 0) + 1), 60):
                    pass

        race(count, [store, twin])
        assert store.get("n") == b"200"

    def test_racing_appends_do_not_interleave(self, store, twin):
        lengths = race(lambda mine: [mine.append("c", [b"a", b"b"], 60) for _ in range(20)], [store, twin])
        assert sorted(n for some in lengths for n in some) == list(range(2, 322, 2))
        assert store.read("c") == [b"a", b"b"] * 160

    def test_racing_records_form_one_chain(self, store, twin):
        def seal(number, last):
            return b"%d<%b" % (number, (last or b"0").partition(b"<")[0])

        numbers = race(lambda mine: [mine.record(seal) for _ in range(130)], [store, twin])
        assert sorted(n for some in numbers for n in some) == list(range(1, 1041))
        assert list(twin.records()) == [b"%d<%d" % (n + 1, n) for n in range(1040)]

    def test_trimming_keeps_the_numbers_and_the_chain(self, store, twin):
        firewall = Firewall(store=store)
        for dropped in (1, 3):
            firewall.admit(CALL)
            cut = time.time()
            firewall.admit(CALL)
            assert Ledger(twin).trim(cut) == dropped
        firewall.admit(CALL)
        assert [(record.number, record.kind) for record in Ledger(twin)] == [
            (5, "decision"),
            (6, "trim"),
            (7, "decision"),
        ]
        assert verify(store.records()).number == 7

    def test_firewalls_that_share_it_spend_a_receipt_once(self, store, twin):
        ran = []

        def handler(city):
            ran.append(city)

        receipt = Firewall(store=store).authorize(CALL, handler)
        race(lambda mine: Firewall(store=mine).redeem(receipt, CALL, handler), [store, twin])
        assert ran == ["Oslo"]
        assert Ledger(twin).verify().number == 10

    def test_firewalls_that_share_it_spend_an_approval_once(self, store, twin):
        policy = {"tools": {"get_weather": {"approval": True}}}
        Firewall(store=twin).approvals.approve(Firewall(policy=policy, store=store).admit(CALL).approval)
        decisions = race(lambda mine: Firewall(policy=policy, store=mine).admit(CALL).decision, [store, twin])
        assert sorted(decisions) == ["allow"] + ["escalate"] * 7

    def test_firewalls_that_share_it_share_a_budget(self, store, twin):
        def spend(mine):
            firewall = Firewall(policy={"budgets": {"calls": 11}}, store=mine)
            return sum(firewall.admit(CALL, firewall.conversation("a")).decision == "allow" for _ in range(5))

        assert sum(race(spend, [store, twin])) == 11

    def test_firewalls_that_share_it_share_a_limit_and_count_a_retry_once(self, store, twin):
        def spend(mine):
            firewall = Firewall(policy={"limits": [{"per": "user", "window": "1d", "calls": 11}]}, store=mine)
            assert firewall.admit(ToolCall("get_time", {}, "retried")).decision == "allow"
            return sum(firewall.admit(ToolCall("get_time")).decision == "allow" for _ in range(5))

        assert sum(race(spend, [store, twin])) == 10

    def test_the_newest_records_come_in_pages(self, store, twin):
        for _ in range(9):
            store.record(lambda number, last: b"%d" % number)
        store.trim(2)
        assert twin.newest(2) == twin.newest(2, 99) == [b"9", b"8"]
        assert (twin.newest(5, 5), twin.newest(5, 3)) == ([b"4", b"3"], [])
