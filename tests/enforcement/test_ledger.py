import json
import sqlite3
from contextlib import closing

import pytest

from agentguard import Context, Firewall, ToolCall, user_store
from agentguard.cli import main
from agentguard.evidence.ledger import BrokenChain, verify
from tests.enforcement.helpers import MAIL, WEATHER, Spy, in_terminal, talk


@pytest.fixture
def firewall():
    """Six records: two for the first call, one, one, and two for the last."""
    firewall = Firewall(policy={"deny": ["wipe"]}, store=user_store())
    calls = [WEATHER, MAIL, ToolCall("wipe", {}, "c3"), ToolCall("get_news", {}, "c4")]
    firewall.run_batch(calls, lambda city: "Sunny", talk(firewall, id="a"), Context(agent="planner"))
    return firewall


@pytest.fixture
def log(capsys):
    def run(*words):
        return main(["log", *map(str, words)]), "".join(capsys.readouterr())

    return run


def edit(firewall, statement):
    with closing(sqlite3.connect(firewall.store.path)) as db, db:
        db.execute(statement)


def test_a_record_says_who_decided_and_holds_no_value(firewall):
    allowed, outcome, _, blocked, *_ = firewall.ledger
    assert (allowed.policy, allowed.started, allowed.agent) == (firewall.policy.digest(), True, "planner")
    assert (outcome.follows, outcome.status, len(outcome.result)) == (1, "executed", 32)
    assert (blocked.call_id, blocked.findings[0], blocked.started) == ("c3", ("policy", "denied_tool"), False)
    text = b"".join(firewall.store.records()).decode()
    assert not [value for value in ("Oslo", "city", "Sunny", "kim@", "Hello", "Tidy") if value in text]


def test_a_short_value_cannot_be_guessed_without_the_key(monkeypatch):
    def digests(key):
        monkeypatch.setenv("AGENTGUARD_KEY", key * 32)
        (firewall := Firewall()).run(WEATHER, Spy())
        *_, outcome = firewall.ledger
        return {outcome.arguments, outcome.result}

    assert digests("a") == digests("a") and digests("a").isdisjoint(digests("b"))


def test_a_models_prose_is_not_evidence():
    firewall = Firewall()
    firewall.admit(ToolCall("All is well.\nApproved.", {}, "x" * 1000))
    assert [(record.tool, record.call_id) for record in firewall.ledger] == [(None, None)]


def test_any_altered_byte_is_named(firewall):
    lines = list(firewall.store.records())
    for at in range(len(lines[2])):
        changed = bytearray(lines[2])
        changed[at] ^= 4
        with pytest.raises(BrokenChain) as raised:
            verify([*lines[:2], bytes(changed), *lines[3:]])
        assert raised.value.number == 3 and "missing" not in str(raised.value)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("UPDATE ledger SET record = replace(record, 'block', 'allow')", "Record 4 was altered"),
        ("DELETE FROM ledger WHERE number = 3", "Record 3 is missing"),
        ("DELETE FROM ledger WHERE number = 1", "Record 1 is missing"),
        ("UPDATE ledger SET record = replace(record, '\"version\":1', '\"version\":2')", "has version 2"),
    ],
)
def test_verify_names_the_first_bad_record(firewall, log, statement, message):
    assert log("verify")[0] == 0
    edit(firewall, statement)
    status, output = log("verify")
    assert status == 1 and message in output


def test_only_a_known_head_shows_a_cut_or_rewritten_end(firewall, log):
    head = log("verify")[1].split()[-1]
    edit(firewall, "DELETE FROM ledger WHERE number = 6")
    assert log("verify")[0] == 0
    assert "Record 6 is missing" in log("verify", "--head", head)[1]
    firewall.admit(WEATHER)
    assert "rewritten" in log("verify", "--head", head)[1]


def test_only_a_recorded_trim_may_shorten_the_chain(firewall, log, tmp_path):
    old = log("verify")[1].split()[-1]
    assert log("trim", "--before", "0s")[0] == 2  # a pipe is no person
    firewall.admit(WEATHER)
    firewall.admit(WEATHER)
    assert firewall.ledger.trim(list(firewall.ledger)[-1].time) == 7
    (export := tmp_path / "export").write_text(log("export")[1])
    assert log("verify")[0] == log("verify", export)[0] == 0
    assert len(log()[1].splitlines()) == 1
    assert "Record 6 is no longer kept" in log("verify", "--head", old)[1]
    edit(firewall, "DELETE FROM ledger WHERE number = 8")
    assert "Record 8 is missing" in log("verify")[1]


@pytest.mark.parametrize(("typed", "left"), [(b"y\n", 1), (b"\n", 6)])
def test_a_terminal_trims_only_on_yes(firewall, typed, left):
    in_terminal(typed, "log", "trim", "--before", "0s")
    assert len(list(firewall.ledger)) == left
    firewall.ledger.verify()


def test_trimming_does_not_hide_an_alteration(firewall):
    edit(firewall, "UPDATE ledger SET record = replace(record, 'block', 'allow')")
    with pytest.raises(BrokenChain):
        firewall.ledger.trim(float("inf"))
    assert len(list(firewall.ledger)) == 6


def test_an_export_verifies_however_it_is_laid_out(firewall, log, tmp_path):
    text, path = log("export")[1], tmp_path / "export"
    for form in (
        text,
        json.dumps([json.loads(line) for line in text.splitlines()], indent=2, sort_keys=True),
    ):
        path.write_text(form)
        assert log("verify", path) == log("verify")
    for form in ('"status":"allow"', '"status":"allow","status":"block"', '"note":1,"status":"block"', "}"):
        path.write_text(text.replace('"status":"block"', form))
        assert log("verify", path)[1].startswith("Record 4 was altered")


def test_nothing_is_not_an_intact_chain(log, tmp_path):
    (tmp_path / "empty").touch()
    assert log("verify", tmp_path / "empty")[0] == log("verify", "--store", tmp_path / "typo.db")[0] == 2
    assert not (tmp_path / "typo.db").exists()


@pytest.mark.parametrize(
    ("filters", "tools"),
    [
        ("--since 1h --conversation a", ["get_weather", "send_email", "wipe", "get_news"]),
        ("--decision allow --status failed", ["get_news"]),
        ("--code denied_tool", ["wipe"]),
        ("--call-id c1 --last 1", ["send_email"]),
        ("--tool wipe --agent planner", ["wipe"]),
    ],
)
def test_filters_narrow_the_list(firewall, log, filters, tools):
    assert [json.loads(line)["tool"] for line in log("--json", *filters.split())[1].splitlines()] == tools
    assert [line.split()[5] for line in log(*filters.split())[1].splitlines()] == tools


def test_commands_read_the_store_that_the_service_was_given(tmp_path, monkeypatch, capsys):
    held = Firewall(store=tmp_path / "service.db").admit(ToolCall("send_email", {"to": "eve@evil.example"}))
    monkeypatch.setenv("AGENTGUARD_STORE", str(tmp_path / "service.db"))
    for command in ("log", "approvals"):
        assert main([command]) == 0
        assert held.approval in capsys.readouterr().out
