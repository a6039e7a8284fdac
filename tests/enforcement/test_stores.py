import sqlite3
import stat
import time
from contextlib import closing

import pytest

from agentguard import AgentGuardError, Context, Firewall, ToolCall, user_store
from agentguard.evidence import Keys, MemoryStore, StoreError
from agentguard.evidence.sqlite import SQLiteStore
from agentguard.files import state_folder
from tests.enforcement.helpers import WEATHER, Spy, codes, renamed
from tests.enforcement.store_contract import StoreContract


class TestMemory(StoreContract):
    @pytest.fixture
    def store(self):
        return MemoryStore()


class TestSQLite(StoreContract):
    @pytest.fixture
    def store(self, tmp_path):
        return SQLiteStore(tmp_path / "store.db")

    @pytest.fixture
    def twin(self, store):
        return SQLiteStore(store.path)


def test_a_seal_that_raises_leaves_no_gap(tmp_path):
    store = SQLiteStore(tmp_path / "store.db")
    with pytest.raises(ZeroDivisionError):
        store.record(lambda number, last: 1 / 0)
    assert store.record(lambda number, last: b"first") == 1


def test_a_memory_chain_verifies_whenever_it_is_read():
    firewall = Firewall(store=MemoryStore(max_records=5))
    conversation, total = firewall.conversation("\ud800"), 0
    for count in (1, 2, 9, 5, 4):
        for _ in range(count):
            firewall.admit(WEATHER, conversation, Context(agent="\udfff"))
        total += count
        assert firewall.ledger.verify().number == total


def test_a_full_memory_store_evicts_nothing_live():
    store = MemoryStore(max_bytes=10_000)
    store.swap("brief", None, b"x" * 4000, 0.3)
    store.swap("live", None, b"x" * 4000, 60)
    with pytest.raises(StoreError, match="full"):
        store.append("more", [b"x" * 4000], 60)
    time.sleep(0.35)
    assert store.append("more", [b"x" * 4000], 60) == 1
    assert store.get("live")


def test_spent_receipts_do_not_fill_memory():
    firewall, spy = Firewall(store=MemoryStore(max_bytes=5000, max_records=20)), Spy()
    for _ in range(200):
        firewall.redeem(firewall.authorize(WEATHER, spy), WEATHER, spy)
    assert len(spy.calls) == 200
    assert len(list(firewall.ledger)) == 20
    assert firewall.ledger.verify().number == 600


def test_nobody_else_can_read_the_users_store():
    store = user_store()
    Firewall(store=store).admit(WEATHER)
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in state_folder().iterdir()}
    assert modes == dict.fromkeys(["key", "store.db", "store.db-wal", "store.db-shm"], 0o600)
    with closing(sqlite3.connect(store.path)) as db:
        assert db.execute("PRAGMA journal_mode").fetchone() == ("wal",)


@pytest.mark.parametrize(
    ("statement", "message"),
    [("PRAGMA user_version = 9", "version 9"), ("PRAGMA application_id = 0", "another program")],
)
def test_an_unknown_database_is_refused(tmp_path, statement, message):
    SQLiteStore(path := tmp_path / "store.db").close()
    with closing(sqlite3.connect(path)) as db:
        db.execute(statement)
    with pytest.raises(StoreError, match=message):
        SQLiteStore(path)


def test_a_path_that_is_no_private_store_is_refused(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("Not a database. " * 20)
    SQLiteStore(shared := tmp_path / "shared.db").close()
    shared.chmod(0o644)
    for path in (notes, tmp_path, notes / "below.db", shared, "redis://localhost", ":memory:", ""):
        with pytest.raises(StoreError):
            Firewall(store=path)
    assert notes.read_text() == "Not a database. " * 20


def test_a_full_disk_blocks_the_call_until_there_is_room(tmp_path):
    firewall, spy = Firewall(store=tmp_path / "store.db"), Spy()
    with firewall.store._reading() as db:  # SQLite then fails just as it does on a full disk
        db.execute(f"PRAGMA max_page_count = {db.execute('PRAGMA page_count').fetchone()[0]}")
    outcomes = [firewall.run(renamed(WEATHER, f"n{n}"), spy) for n in range(40)]
    refused = [outcome for outcome in outcomes if outcome.status == "not_executed"]
    assert refused and all(codes(outcome.verdict)[0] == "store_error" for outcome in refused)
    assert "disk is full" in refused[0].text
    assert len(spy.calls) == sum(record.kind == "decision" and record.started for record in firewall.ledger)
    db.execute("PRAGMA max_page_count = 100000")
    assert firewall.run(ToolCall("get_weather", {}, "c2"), spy).status == "executed"
    assert firewall.ledger.verify().number > 2


def test_an_agent_cannot_delete_the_store(tmp_path):
    firewall = Firewall(workspace=tmp_path, store=tmp_path / "store.db")
    for name in ("store.db", "store.db-wal"):
        assert "guard_tamper" in codes(firewall.admit(ToolCall("bash", {"command": f"rm {name}"})))


def test_an_agent_cannot_overwrite_the_probe_or_a_protected_file(tmp_path):
    (probe := tmp_path / "probe.safetensors").touch()
    firewall = Firewall(intent=str(probe), workspace=tmp_path, protected=[tmp_path / "rules.py"])
    for name in (probe.name, "rules.py"):
        assert codes(firewall.check_policy(ToolCall("bash", {"command": f"echo > {name}"}))) == [
            "guard_tamper"
        ]


def test_a_weak_or_exposed_key_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("AGENTGUARD_KEY_FILE", str(path := tmp_path / "key"))
    with pytest.raises(AgentGuardError, match="Cannot read"):
        Keys.find()
    path.write_text("k" * 32 + "\r\n", encoding="utf-8-sig")
    path.chmod(0o640)
    with pytest.raises(AgentGuardError, match="chmod 600"):
        Keys.find()
    path.chmod(0o600)
    assert Keys.find().digest(b"1") == Keys(["k" * 32]).digest(b"1")
    monkeypatch.setenv("AGENTGUARD_KEY", "hunter2")
    with pytest.raises(AgentGuardError, match="32 characters") as raised:
        Keys.find()
    assert "hunter2" not in str(raised.value)


def test_an_old_sqlite_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 7, 17))
    with pytest.raises(StoreError, match=r"SQLite 3\.16"):
        SQLiteStore(tmp_path / "store.db")
