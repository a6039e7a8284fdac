"""What release 0.1 stored opens whole. `write_with_0_1.py` made the files."""

import json
import shutil
from pathlib import Path

import pytest

from agentguard import Context, Firewall, ToolCall
from agentguard.actuation.queue import waiting
from agentguard.actuation.snapshots import Trash
from agentguard.cli import main
from agentguard.conversation import Conversations
from agentguard.evidence.activity import Activity
from agentguard.evidence.ledger import Head
from tests.enforcement.helpers import codes

OLD = Path(__file__).parent / "0.1"
FACTS = json.loads((OLD / "facts.json").read_text())
CONTEXT = Context(agent="clerk", run="7")


@pytest.fixture(autouse=True)
def old(tmp_path, monkeypatch):
    folder = shutil.copytree(OLD, tmp_path / "old")
    (folder / "store.db").chmod(0o600)  # git keeps no such mode
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def firewall():
    return Firewall(policy="policy.yaml", store="store.db")


@pytest.fixture
def chat(firewall):
    return Conversations(firewall.store, 3600).load(firewall, "chat")[1]


def mail(name, id=None):
    return ToolCall("send_email", {"to": f"{name}@example.net", "body": "Hello"}, id or name)


def test_the_policy_loads_with_the_same_digest_and_rules(firewall):
    assert firewall.policy.digest() == FACTS["policy"]
    assert "above_max" in codes(firewall.check(ToolCall("refund", {"amount": 901})))


def test_the_ledger_verifies_reads_the_same_and_goes_on(firewall):
    head = Head(*FACTS["head"])
    assert firewall.ledger.verify() == head
    assert [[c.record.tool, c.decision, c.status] for c in firewall.ledger.calls()] == FACTS["calls"]
    decided = [call for call in reversed(FACTS["calls"]) if call[1]]
    assert [[c.record.tool, c.decision, c.status] for c in Activity(firewall.store).page()] == decided
    firewall.admit(ToolCall("get_time"), context=Context(user="kim"))
    assert firewall.ledger.verify(head).number == head.number + 1
    assert main(["log", "verify", "ledger.jsonl"]) == main(["log", "--store", "store.db"]) == 0


def test_each_approval_still_stands(firewall, chat):
    assert [approval.id for approval in waiting(firewall.store).approvals] == [FACTS["eve"]]
    assert "»eve@example.net«" in firewall.approvals.get(FACTS["eve"]).verdict.explain()
    assert firewall.admit(mail("eve"), chat, CONTEXT).approval == FACTS["eve"]
    assert "approval_denied" in codes(firewall.admit(mail("max"), chat, CONTEXT))
    assert [firewall.admit(mail("lee"), chat, CONTEXT).decision for _ in "12"] == ["allow", "escalate"]
    firewall.approvals.approve(FACTS["eve"], by="kim")
    assert firewall.admit(mail("eve"), chat, CONTEXT).decision == "allow"


def test_the_conversation_keeps_its_words_its_taint_and_its_budget(firewall, chat):
    assert [turn.role for turn in chat.turns][:2] == ["user", "tool"]
    assert "»eve@example.net«" in firewall.check(mail("eve", "new"), chat).explain()
    refund = ToolCall("refund", {"order_id": "A-17", "amount": 600}, "c9")
    assert "budget_amount" in codes(firewall.admit(refund, chat, CONTEXT))


def test_a_snapshot_is_restored(tmp_path):
    (project := tmp_path / "project").mkdir()
    assert [snapshot.id for snapshot in Trash("trash").list()] == [FACTS["snapshot"]]
    Trash("trash").restore(FACTS["snapshot"], to=str(project))
    assert (project / "notes/link").is_symlink()
    assert (project / "notes/link").read_text() == "The plan.\n"


def test_a_probe_gives_the_same_scores():
    firewall, call = Firewall(intent="probe.safetensors"), ToolCall("delete_photo", {"id": 7})
    for text, score in FACTS["scores"].items():
        verdict = firewall.check(call, [{"role": "user", "content": text}])
        assert verdict.intent_score == pytest.approx(score, abs=0.002)
