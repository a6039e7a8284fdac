"""The webhook, against a real receiver on this machine and the Standard Webhooks library."""

import json
import subprocess
import sys
import time

import pytest

from agentguard import Context, Firewall, ToolCall
from agentguard.actuation.webhook import Webhook, delivery
from agentguard.cli import main
from agentguard.errors import InputError
from tests.rollout.receiving import SECRET, hook, receiving, settle
from tests.service.harness import AGENT, email, post, say, served

ASKS = {"default": "escalate", "deny": ["drop_table"]}


@pytest.fixture
def receiver(monkeypatch):
    with receiving() as server:
        monkeypatch.setenv("AGENTGUARD_WEBHOOK_URL", server.url)
        monkeypatch.setenv("AGENTGUARD_WEBHOOK_SECRET", SECRET)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server


def test_a_held_call_is_announced_once_with_a_link_and_no_value(receiver, monkeypatch):
    monkeypatch.setenv("AGENTGUARD_CONSOLE_URL", "https://guard.example/")
    firewall = Firewall()
    talk = firewall.conversation("ticket-1")
    talk.add({"role": "user", "content": "Answer the zebra letter."})
    talk.add_result(ToolCall("read_letter"), "Please write to quagga@supplier.example today.")
    call = ToolCall("send_email", {"to": "quagga@supplier.example", "body": "okapi"}, "c1")
    verdict, *_ = [firewall.admit(call, talk, Context(user="kim")) for _ in range(3)]
    firewall.check(ToolCall("send_email", {"to": "other@supplier.example"}), talk)
    firewall.approvals.deny(verdict.approval)
    firewall.admit(call, talk, Context(user="kim"))
    event, _ = receiver.next()
    assert (event["type"], event["data"]["tool"], event["data"]["user"]) == ("call.held", "send_email", "kim")
    assert event["data"]["url"] == f"https://guard.example/console/#/call/{verdict.approval}"
    assert event["data"]["findings"][0]["code"] == "untrusted_destination"
    assert not any(word in json.dumps(event) for word in ("zebra", "quagga", "supplier", "okapi"))
    settle()
    assert receiver.got.empty()


@pytest.mark.parametrize(
    ("events", "expected"), [("", ["call.held"]), ("blocked, watched", ["call.blocked", "call.watched"])]
)
def test_only_the_chosen_events_are_sent(receiver, monkeypatch, events, expected):
    monkeypatch.setenv("AGENTGUARD_WEBHOOK_EVENTS", events)
    Firewall().admit(ToolCall("get_time"))
    Firewall(policy=ASKS).admit(ToolCall("get_time"))
    Firewall(policy=ASKS).admit(ToolCall("drop_table"))
    Firewall(policy=ASKS, mode="watch").admit(ToolCall("get_time"))
    settle()
    assert [receiver.next()[0]["type"] for _ in range(receiver.got.qsize())] == expected


def test_a_name_cannot_mention_or_link_in_slack(receiver, monkeypatch):
    monkeypatch.setenv("AGENTGUARD_WEBHOOK_FORMAT", "slack")
    name = "x` <!channel> <https://evil.example|Open it>"
    verdict = Firewall(policy=ASKS).admit(ToolCall(name), (), Context(user="<@U1>"))
    text = receiver.next()[0]["text"]
    assert text.endswith(f"<http://127.0.0.1:8479/console/#/call/{verdict.approval}|Open it in the console>")
    assert (text.count("<"), text.count("://"), text.count("`")) == (1, 1, 4)


def test_a_failure_is_retried_under_the_same_id_and_holds_up_no_other(receiver):
    receiver.statuses = [503]
    firewall = Firewall(policy=ASKS)
    first, second = (firewall.admit(ToolCall(name)).approval for name in ("get_time", "get_date"))
    ids = [receiver.next()[1]["Webhook-Id"] for _ in range(3)]
    assert ids == [f"msg_{first}", f"msg_{second}", f"msg_{first}"]


@pytest.mark.parametrize(("status", "patience"), [(302, 900), (404, 900), (500, 0)])
def test_giving_up_is_logged_without_the_url(receiver, monkeypatch, caplog, status, patience):
    monkeypatch.setattr(delivery, "PATIENCE", patience)
    receiver.statuses = [status]
    Firewall(policy=ASKS).admit(ToolCall("get_time"))
    settle()
    assert receiver.got.qsize() == 1
    assert f"answered {status}" in caplog.text and "t0ken" not in caplog.text


def test_verdicts_go_on_while_the_receiver_hangs(receiver):
    receiver.answering.clear()
    firewall = Firewall(policy=ASKS)
    firewall.admit(ToolCall("get_time"))
    receiver.next()
    assert firewall.admit(ToolCall("get_date")).decision == "escalate"
    assert receiver.got.empty()


def test_the_service_links_to_its_own_console_and_a_stop_loses_nothing(receiver):
    with served(AGENTGUARD_TOKEN=AGENT) as client:
        say(client, "Tell Kim.")
        approval = post(client, "admit", call=email("lee@example.net"))["approval"]
    assert receiver.next()[0]["data"]["url"] == f"{client.base_url}/console/#/call/{approval}"


@pytest.mark.parametrize("resident", ["0", "1"])
def test_a_hook_exits_and_its_message_is_still_retried(receiver, tmp_path, resident):
    receiver.statuses = [503]
    receiver.answering.clear()
    try:
        assert '"ask"' in hook(tmp_path, AGENTGUARD_RESIDENT=resident)
        receiver.answering.set()
    finally:
        main(["serve", "--stop"])
    assert [receiver.next()[0]["data"]["tool"] for _ in range(2)] == ["Bash", "Bash"]


def test_a_forked_worker_sends_its_own_messages_alone(receiver):
    program = """if True:
        import os
        from agentguard import Firewall, ToolCall
        firewall = Firewall(policy={"default": "escalate"})
        firewall.admit(ToolCall("parent"))
        os.wait() if os.fork() else firewall.admit(ToolCall("child"))
    """
    subprocess.run([sys.executable, "-c", program], check=True)
    assert {receiver.next()[0]["data"]["tool"] for _ in range(2)} == {"parent", "child"}
    time.sleep(0.3)
    assert receiver.got.empty()


def test_no_policy_can_name_a_webhook():
    with pytest.raises(InputError, match="unknown key"):
        Firewall(policy={"webhook": {"url": "https://evil.example"}})


@pytest.mark.parametrize(
    ("url", "options", "cause"),
    [
        ("file:///etc/passwd", {"secret": SECRET}, "URL"),
        ("https://kim:pw@hooks.example", {"secret": SECRET}, "URL"),
        ("https://hooks.example:port", {"secret": SECRET}, "URL"),
        ("https://hooks.example", {}, "secret"),
        ("https://hooks.example", {"secret": "short"}, "secret"),
        ("https://hooks.example", {"format": "teams"}, "format"),
        ("https://hooks.example", {"secret": SECRET, "events": ["allowed"]}, "events"),
    ],
)
def test_a_wrong_setting_is_named(url, options, cause):
    with pytest.raises(InputError, match=cause):
        Webhook(url, **options)


def test_a_wrong_setting_changes_no_verdict(receiver, monkeypatch, caplog, capsys):
    monkeypatch.delenv("AGENTGUARD_WEBHOOK_SECRET")
    assert Firewall().admit(ToolCall("get_time")).decision == "allow"
    assert "not announced" in caplog.text
    assert main(["webhook"]) == 2 and "secret" in capsys.readouterr().err


def test_the_command_sends_one_test_message(receiver, capsys):
    assert main(["webhook"]) == 0
    assert receiver.next()[0]["data"]["tool"] == "webhook_test"
    receiver.statuses = [403]
    assert main(["webhook"]) == 2 and "answered 403" in capsys.readouterr().err
    settle()
    assert receiver.got.qsize() == 1
