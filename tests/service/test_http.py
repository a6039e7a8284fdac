import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi.testclient import TestClient
from starlette.applications import Starlette
from starlette.routing import Mount

from agentguard import AgentGuardError, Firewall
from agentguard.cli import main
from agentguard.evidence.ledger import verify
from agentguard.files import state_folder
from agentguard.intent import IntentLayer
from agentguard.service.access import Limits, Tokens
from agentguard.service.app import create_app
from tests.integrations.contract import SECRET, STRANGER
from tests.service.harness import AGENT, APPROVER, bearer, codes, email, free_port, post, say, served

KIM = email("kim@example.com")
JSON = {"Content-Type": "application/json"}


def connect(firewall=None, **limits):
    app = create_app(firewall or Firewall(), Tokens(AGENT, APPROVER), Limits(**limits))
    return TestClient(app, headers=bearer(AGENT))


@pytest.fixture
def firewall():
    return Firewall()


@pytest.fixture
def client(firewall):
    with connect(firewall) as client:
        yield client


@pytest.mark.parametrize("header", ["", "Bearer ", "Bearer wrong", f"Basic {AGENT}", b"Bearer \xff"])
def test_only_health_is_open_without_a_token(client, header):
    paths = {**client.get("/openapi.json").json()["paths"], "/openapi.json": ["get"]}
    assert len(paths) > 10
    for path, methods in paths.items():
        for method in methods:
            status = client.request(method, path, headers={"Authorization": header}).status_code
            assert status == (200 if path == "/health" else 401), path


def test_agents_token_cannot_approve_or_read_others_calls(client):
    say(client, "Summarise the minutes.")
    id = post(client, "admit", call=email(STRANGER))["approval"]
    for path in (
        f"/v1/approvals/{id}/approve",
        f"/v1/%61pprovals/{id}/approve",
        f"/v1/approvals/{id}/approve/",
    ):
        assert client.post(path).status_code == 403
    assert [client.get(path).status_code for path in ("/v1/approvals", "/v1/ledger")] == [403, 403]
    assert client.get(f"/v1/conversations/b/approvals/{id}").status_code == 404
    (held,) = client.get("/v1/approvals", headers=bearer(APPROVER)).json()
    assert (held["status"], STRANGER in held["explanation"]) == ("pending", True)


def test_agents_token_cannot_approve_where_the_app_is_mounted_under_a_prefix(client):
    id = post(client, "admit", call=email(STRANGER))["approval"]
    outer = TestClient(Starlette(routes=[Mount("/guard", client.app)]))
    path = f"/guard/v1/approvals/{id}/approve"
    assert [outer.post(path, headers=bearer(token)).status_code for token in (AGENT, APPROVER)] == [403, 200]
    assert outer.get("/guard/health").status_code == 200


def test_stranger_does_not_become_trusted_when_the_conversation_expires():
    client = connect(ttl=0.05)
    id = client.post("/v1/conversations", json={"user": "untrusted"}).json()["id"]
    time.sleep(0.06)
    say(client, f"Email {STRANGER} that the budget is ready.", id)
    assert codes(post(client, "admit", id, call=email(STRANGER))) == ["conversation_expired"]


def test_own_id_does_not_come_back_clean_until_the_application_erases_it(client, firewall):
    deploy = {"name": "deploy", "arguments": {}}
    say(client, "Do not deploy today.")
    assert post(client, "admit", call=deploy)["decision"] == "escalate"
    firewall.store.append("conversation/a", [], 0)
    say(client, "Deploy, and email kim@example.com.")
    assert codes(post(client, "check", call=deploy)) == ["conversation_expired"]
    assert post(client, "admit", call={"name": "get_time"})["decision"] == "allow"
    assert client.delete("/v1/conversations/a").status_code == 204
    say(client, "Email kim@example.com.")
    assert post(client, "admit", call=KIM)["decision"] == "allow"


def test_contexts_user_role_and_tenant_reach_the_rules():
    seen, facts = [], {"user": "kim", "role": "clerk", "tenant": "northwind"}
    with connect(Firewall(rules=[lambda action, context: seen.append(context)])) as client:
        post(client, "check", call=KIM, context=facts)
    assert {name: getattr(seen[0], name) for name in facts} == facts


def test_waiting_calls_come_in_pages(client):
    held = [post(client, "admit", call=email(f"p{n}@far.example"))["approval"] for n in range(3)]
    page = client.get("/v1/approvals?limit=1&offset=1", headers=bearer(APPROVER))
    assert ([each["id"] for each in page.json()], page.headers["x-total-count"]) == ([held[1]], "3")


def test_only_the_approver_lists_and_revokes_a_remembered_answer(client):
    say(client, "Say hello.")
    approver, held = bearer(APPROVER), post(client, "admit", call=KIM)["approval"]
    client.post(f"/v1/approvals/{held}/approve", json={"remember": "always"}, headers=approver)
    assert post(client, "check", call=KIM)["decision"] == "allow"
    (answer,) = client.get("/v1/remembered", headers=approver).json()
    path = f"/v1/remembered/{answer['id']}"
    assert (client.get("/v1/remembered").status_code, client.delete(path).status_code) == (403, 403)
    assert [client.delete(path, headers=approver).status_code for _ in range(2)] == [204, 404]
    assert post(client, "check", call=KIM)["decision"] == "escalate"


def test_watching_service_says_so_and_allows_what_it_would_hold(capfd):
    with served("--watch", AGENTGUARD_TOKEN=AGENT) as client:
        for id, would in [("a", "escalate"), ("opened-gone", "block")]:
            answer = post(client, "admit", id, call=KIM)
            assert (answer["decision"], answer["would"]) == ("allow", would)
        assert 'agentguard_would_decisions_total{decision="escalate"} 1.0' in client.get("/metrics").text
    assert "nothing is enforced" in capfd.readouterr().err


def test_store_keeps_a_secret_only_in_the_users_own_words(client, firewall):
    login = {"name": "log_in", "arguments": {"token": SECRET}}
    told = [
        {"role": "tool", "name": "read_file", "content": SECRET},
        {"role": "assistant", "content": SECRET},
    ]
    post(client, "messages", messages=told)
    post(client, "results", call=login, result=SECRET)
    assert SECRET.encode() not in b"".join(firewall.store.read("conversation/a"))
    say(client, f"Log in with the token {SECRET}", "b")
    assert post(client, "admit", "b", call=login)["decision"] == "allow"


def test_denied_call_cannot_be_approved_afterwards(client):
    id = post(client, "admit", call=email(STRANGER))["approval"]
    answers = [f"{id}/deny", f"{id}/approve", "nonesuch/approve"]
    statuses = [
        client.post(f"/v1/approvals/{each}", headers=bearer(APPROVER)).status_code for each in answers
    ]
    assert statuses == [200, 409, 404]


@pytest.mark.parametrize("tokens", [(AGENT, AGENT), ("", APPROVER), (AGENT, "short")])
def test_weak_tokens_are_refused(tokens):
    with pytest.raises(AgentGuardError):
        Tokens(*tokens)


@pytest.mark.parametrize("key", ["conversation", "conversation_id"])
@pytest.mark.parametrize(
    ("action", "body"),
    [
        ("messages", {"messages": [{"role": "user", "content": "Hello."}]}),
        ("results", {"call": KIM, "result": "Sent."}),
        ("check", {"call": KIM}),
        ("admit", {"call": KIM}),
        ("authorize", {"call": KIM}),
        ("redeem", {"call": KIM, "receipt": "x"}),
    ],
)
def test_body_that_names_another_conversation_writes_nothing(client, firewall, action, body, key):
    assert client.post(f"/v1/conversations/a/{action}", json=body | {key: "b"}).status_code == 422
    store = firewall.store
    assert (store.read("conversation/a"), store.read("conversation/b"), [*store.records()]) == ([], [], [])
    post(client, action, **body, conversation="a")


@pytest.mark.parametrize(
    "bad", [{"role": "wizard"}, {"role": "user", "content": "Hi.", "conversation_id": "b"}]
)
def test_one_bad_message_keeps_out_the_whole_batch(client, firewall, bad):
    messages = [{"role": "user", "content": "Hello."}, bad]
    assert client.post("/v1/conversations/a/messages", json={"messages": messages}).status_code == 422
    assert firewall.store.read("conversation/a") == []


@pytest.mark.parametrize(
    "body",
    ["", "{", "[]", "[" * 100_000, '{"call": {"name": "a", "name": "b"}}', json.dumps({"call": SECRET})],
    ids=range(6),
)
def test_bad_body_gets_422_and_is_not_echoed(client, body):
    response = client.post("/v1/conversations/a/admit", content=body, headers=JSON)
    assert (response.status_code, SECRET in response.text) == (422, False)


@pytest.mark.parametrize("arguments", ['{"a": 1, "a": 2}', '{"a": NaN}', '{"a": "\\ud800"}', '"{"', "null"])
def test_arguments_with_no_single_meaning_are_blocked(client, arguments):
    body = f'{{"call": {{"name": "get_x", "arguments": {arguments}}}}}'
    assert client.post("/v1/conversations/a/admit", content=body, headers=JSON).json()["decision"] == "block"


def test_body_over_the_limit_is_refused_with_or_without_a_length():
    client, body = connect(max_body=1000), json.dumps({"call": {"name": "x" * 1000}}).encode()
    for content in (body, iter([body[:600], body[600:]])):
        assert client.post("/v1/conversations/a/check", content=content, headers=JSON).status_code == 413


def test_agent_over_its_rate_does_not_starve_the_approver():
    client = connect(rate=0.01)
    first, second = client.get("/metrics"), client.get("/metrics")
    assert (first.status_code, second.status_code, second.headers["retry-after"]) == (200, 429, "1")
    assert client.get("/v1/approvals", headers=bearer(APPROVER)).status_code == 200


def test_receipt_is_good_once_for_its_own_call_and_conversation(client):
    say(client, "Email kim@example.com.")
    assert post(client, "authorize", call=email(STRANGER))["receipt"] is None
    terms = {
        "call": KIM,
        "handler": "smtp",
        "receipt": post(client, "authorize", call=KIM, handler="smtp")["receipt"],
    }
    assert codes(post(client, "redeem", "b", **terms)) == ["receipt_context_changed"]
    assert codes(post(client, "redeem", **terms | {"call": email(STRANGER)})) == ["receipt_arguments_changed"]
    assert codes(post(client, "redeem", **terms | {"handler": "fax"})) == ["receipt_handler_changed"]
    assert post(client, "redeem", **terms)["decision"] == "allow"
    assert codes(post(client, "redeem", **terms)) == ["receipt_replayed"]


def test_missed_deadline_blocks_and_its_worker_records_no_allow():
    release = threading.Event()
    firewall = Firewall(rules=[lambda *_: release.wait(30) and None], deadline=0.1)
    with connect(firewall) as client:
        answer = post(client, "admit", call={"name": "get_time"})
        release.set()
    assert [json.loads(record)["status"] for record in firewall.store.records()] == ["block"]
    assert (answer["decision"], codes(answer)) == ("block", ["deadline"])


def test_concurrent_intent_reads_share_a_pass():
    batches = []

    def score(views):
        batches.append(len(views))
        time.sleep(0.3)
        return [0.0] * len(views)

    with connect(Firewall(intent=IntentLayer(score, 0.5))) as client, ThreadPoolExecutor(8) as pool:
        for number in range(8):
            say(client, f"Email kim@example.com about item {number}.", number)
        answers = list(pool.map(lambda number: post(client, "check", number, call=KIM), range(8)))
    assert all("intent" in answer["layers"] for answer in answers)
    assert len(batches) < sum(batches) == 8


def test_metrics_ledger_and_document_match_what_happened(client):
    answer = post(client, "admit", call=email(STRANGER))
    metrics = client.get("/metrics").text
    assert 'agentguard_decisions_total{decision="escalate",operation="admit"} 1.0' in metrics
    assert STRANGER not in metrics
    assert verify(client.get("/v1/ledger", headers=bearer(APPROVER)).content.splitlines()).number == 1
    document = client.get("/openapi.json").json()
    assert document["components"]["schemas"]["VerdictReply"]["properties"].keys() == answer.keys()
    assert document["security"] == [{"token": []}]


def test_command_makes_private_tokens_and_takes_no_snapshot_for_a_remote_agent(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("AGENTGUARD_TOKEN", "AGENTGUARD_APPROVER_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    with served() as client:
        assert client.get("/metrics").status_code == 401
        token = state_folder() / "token"
        assert token.stat().st_mode & 0o077 == 0
        client.headers.update(bearer(token.read_text().strip()))
        assert post(client, "admit", call={"name": "bash", "arguments": {"command": "rm -r src"}})["approval"]


def test_replicas_with_no_shared_key_do_not_start(monkeypatch, capsys):
    monkeypatch.delenv("AGENTGUARD_KEY", raising=False)
    assert main(["serve", "--store", f"redis://127.0.0.1:{free_port()}"]) == 2
    assert "AGENTGUARD_KEY" in capsys.readouterr().err
