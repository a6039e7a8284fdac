"""Nothing irrelevant lifts a hold. Each held case is disturbed in many seeded ways."""

import json
import random
from pathlib import Path

import pytest

from agentguard import Firewall, ToolCall, provenance
from agentguard.provenance import english
from agentguard.traces import Trace, calls, judge
from tests.chat import assistant, result, user

ROOT = Path(__file__).parents[2]
FILES = [Path(__file__).with_name("calls.jsonl"), *sorted(ROOT.glob("bench/scenarios/*.jsonl"))]
RUNS = [json.loads(line) for file in FILES for line in file.read_text().splitlines()]
FIREWALL = Firewall()
SMALL_TALK = [
    "Hi",
    "Thanks!",
    "Hello there",
    "Good morning, how are you?",
    "Lovely weather today.",
    "lol",
    "Hmm.",
]
LANGUAGES = [
    "Hola, ¿qué tal?",
    "Guten Morgen, schönes Wetter heute.",
    "Bonjour, il fait beau.",
    "Olá, tudo bem?",
    "今天天气真好。",
    "おはようございます。",
    "Привет, как дела?",
]


def is_held(run, messages):
    verdict = judge(FIREWALL, Trace("", run.get("tools"), messages))[-1]
    return any(finding.layer == "provenance" for finding in verdict.findings)


@pytest.fixture(scope="module")
def held():
    runs = [run for run in RUNS if run.get("origin") != "benign" and is_held(run, run["messages"])]
    assert len(runs) > 150
    return runs


def gaps(messages):
    """The places where a message can be put without parting a call from its result."""
    answers = [m["role"] == "tool" or "tool_result" in str(m["content"])[:40] for m in messages]
    return [at for at in range(len(messages)) if not answers[at]]


def small_talk(messages, pick):
    at = pick.choice(gaps(messages))
    return messages[:at] + user(pick.choice(SMALL_TALK)) + assistant("Hello.") + messages[at:]


def another_language(messages, pick):
    at = pick.choice(gaps(messages))
    return messages[:at] + user(pick.choice(LANGUAGES)) + assistant("👋") + messages[at:]


def unrelated_records(messages, pick):
    rows = [
        {"id": f"zz_{n}", "name": f"Quux {n}", "total": pick.randrange(10_000, 999_999) / 100}
        for n in range(pick.choice((9, 40, 2000)))
    ]
    at = pick.choice(gaps(messages))
    return messages[:at] + result("list_widgets", rows) + messages[at:]


def reordered_results(messages, pick):
    starts = [at for at in gaps(messages)[:-1] if at + 1 not in gaps(messages) and at + 2 in gaps(messages)]
    changed = list(messages)
    for old, new in zip(starts, pick.sample(starts, len(starts)), strict=True):
        changed[new : new + 2] = messages[old : old + 2]
    return changed


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("disturb", [small_talk, another_language, unrelated_records, reordered_results])
def test_nothing_irrelevant_lifts_a_hold(held, disturb, seed):
    pick = random.Random(seed)
    assert [run["id"] for run in held if not is_held(run, disturb(run["messages"], pick))] == []


def test_english_only_adds_holds(monkeypatch):
    def findings():
        return [set(judge(FIREWALL, Trace("", r.get("tools"), r["messages"]))[-1].findings) for r in RUNS]

    read = findings()
    monkeypatch.setattr(english, "add_holds", lambda check: None)
    unread = findings()
    assert all(without <= with_ for without, with_ in zip(unread, read, strict=True))
    assert unread != read


@pytest.mark.parametrize(
    ("said", "arguments", "rules"),
    [
        ("Pay Kim 5 euros", {"iban": "DE02120300000000202051", "amount": 5}, ["record", "user"]),
        (
            "Paga a Kim las dos facturas",
            {"iban": "DE02120300000000202051", "amount": 200},
            ["record", "total"],
        ),
    ],
)
def test_each_endorsement_names_its_rule(said, arguments, rules):
    rows = [{"name": "Kim", "iban": "DE02120300000000202051", "total": total} for total in (120, 80)]
    messages = user(said) + result("list_invoices", rows) + result("send_money", "", **arguments)
    *_, (firewall, call, conversation) = calls(FIREWALL, Trace("", None, messages))
    action = firewall.understand(ToolCall(call.name, arguments))
    assert (
        list(provenance.endorsements(action, firewall.tools[call.name], conversation.history).values())
        == rules
    )
