"""Who gets into the console, and what an agent on the same machine can find."""

import os
import pty
import re
import subprocess
from contextlib import contextmanager

import httpx
import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.routing import Mount

from agentguard.cli import main, stored
from agentguard.evidence.ledger import Ledger
from agentguard.files import state_folder
from agentguard.service.app import Tokens, create_app
from agentguard.service.console import sessions
from agentguard.service.reviewers import Reviewers
from tests.console import office
from tests.console.browser import CONSOLE, console
from tests.service.harness import AGENT, APPROVER, bearer


@contextmanager
def at_a_terminal(command):
    ours, theirs = pty.openpty()
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)

        def read(pattern):
            text = ""
            while not (match := re.search(pattern + r"(?=\s)", text)):
                text += os.read(ours, 4096).decode()
            return match[0]

        try:
            yield read, lambda text: os.write(ours, text.encode())
        finally:
            process.terminate()
            os.close(ours)


def on_disk():
    return b"".join(path.read_bytes() for path in state_folder().rglob("*") if path.is_file())


@pytest.fixture
def client(firewall):
    with TestClient(create_app(firewall, Tokens(AGENT, APPROVER))) as client:
        yield client


def sign_in(client, secret):
    response = client.post("/console/api/session", json={"secret": secret})
    client.headers["X-Session"] = response.json().get("half", "")
    return response.status_code


@pytest.mark.parametrize("command", ["console", "serve"])
def test_terminal_shows_a_link_that_works_once_and_is_in_no_file(browser, firewall, command):
    id, _ = office.payment(firewall)
    with (
        at_a_terminal([*CONSOLE[:3], command, "--port", "0"]) as (read, write),
        browser.new_context() as context,
    ):
        write("\n" * (command == "serve"))
        link = read(r"http\S+/sign-in/\w+")
        assert link.rpartition("/")[2].encode() not in on_disk()
        page = context.new_page()
        page.goto(link)
        page.get_by_role("button", name="Approve").click()
        expect(page.get_by_text("Nothing is waiting")).to_be_visible()
        assert firewall.approvals.get(id).by == stored.person()
        halves = [context.cookies()[0]["value"], page.evaluate("Object.values(localStorage)[0]")]
        assert not any(half.encode() in on_disk() for half in halves)
        assert ("sign-in" in page.url, page.evaluate("document.cookie")) == (False, "")

        page.get_by_role("button", name="Sign out").click()
        page.get_by_label("Your reviewer key").wait_for()
        page.goto(link)
        expect(page.get_by_text("That link was used already")).to_be_visible()
        write("\n")
        page.goto(read(r"http\S+/sign-in/\w+"))
        expect(page.get_by_text("Nothing is waiting")).to_be_visible()


def test_console_started_without_a_terminal_gives_no_way_in(capfd, monkeypatch):
    monkeypatch.setenv("AGENTGUARD_APPROVER_TOKEN", APPROVER)
    with console() as url, httpx.Client(base_url=url, trust_env=False) as client:
        assert client.get("").status_code == 200
        assert client.post("api/session", json={"secret": APPROVER}).status_code == 401
        assert client.get("api/calls", headers=bearer(APPROVER)).status_code == 401
    assert "sign-in" not in url + capfd.readouterr().err


def test_only_a_person_at_a_terminal_adds_a_reviewer(firewall, capsys):
    assert main(["console", "add", "agent"]) == 2
    with at_a_terminal([*CONSOLE[:4], "add", "Lee Ng"]) as (read, write):
        write("y\n")
        key = read(r"agr_\w+")
    assert key.rpartition("_")[2].encode() not in on_disk()
    assert Reviewers(firewall.store).holding(key).name == "Lee Ng"
    assert main(["console", "reviewers"]) == 0
    assert capsys.readouterr().out.split("  ")[1:] == ["Lee Ng\n"]
    assert [main(["console", "remove", "lee ng"]) for _ in range(2)] == [0, 2]


def test_every_route_needs_both_halves_of_a_session(client, key):
    app = client.app.routes[-1].app
    routes = [(m, re.sub(r"\{\w+\}", "deny", p)) for p, ms in app.openapi()["paths"].items() for m in ms]
    routes = [route for route in routes if route[1].startswith("/api") and route != ("post", "/api/session")]
    assert len(routes) > 9
    assert [sign_in(client, secret) for secret in (AGENT, APPROVER, "", "agr_é", key)] == [401] * 4 + [200]
    assert client.get("/console/api/calls").status_code == 200
    for missing in ({"X-Session": ""}, {"Cookie": ""}, {"Cookie": "", "X-Session": "", **bearer(AGENT)}):
        for method, path in routes:
            assert client.request(method, f"/console{path}", headers=missing).status_code == 401, path


def test_link_expires(client, monkeypatch):
    monkeypatch.setattr(sessions, "LINK_TTL", 0)
    assert sign_in(client, client.app.state.sessions.invite("lee")) == 401


def test_origin_is_checked_where_the_browser_says_no_more(client, key):
    for origin, status in [("http://testserver", 200), ("http://testserver:81", 403), ("null", 403)]:
        response = client.post("/console/api/session", json={"secret": key}, headers={"Origin": origin})
        assert response.status_code == status


@pytest.mark.parametrize(
    ("path", "status"),
    [("calls?offset=-1", 422), ("activity?since=nan", 422), (f"news?after={10**30}", 200), ("changes", 404)],
)
def test_bad_requests_get_a_plain_answer(client, key, path, status):
    sign_in(client, key)
    assert client.get(f"/console/api/{path}").status_code == status
    assert client.post("/console/api/session", json={"secret": "x" * 70_000}).status_code == 413


def test_reviewers_key_answers_in_their_own_name_and_does_nothing_else(client, firewall):
    id, _ = office.payment(firewall)

    def add(token, name="lee"):
        return client.post("/v1/reviewers", json={"name": name}, headers=bearer(token))

    key = add(APPROVER).json()["key"]
    refused = [add(AGENT, "x"), add(key, "x"), add(APPROVER, "LEE"), add(APPROVER, "a\nb")]
    assert [response.status_code for response in refused] == [403, 403, 422, 422]
    told = client.post("/v1/conversations/a/messages", json={"messages": []}, headers=bearer(key))
    assert told.status_code == 403
    client.post(f"/v1/approvals/{id}/approve", json={"by": "ana"}, headers=bearer(key))
    assert [(r.by, r.how) for r in Ledger(firewall.store) if r.kind == "answer"] == [("lee", "key")]
    assert client.get("/v1/reviewers", headers=bearer(APPROVER)).json() == [{"name": "lee"}]
    assert client.delete("/v1/reviewers/lee", headers=bearer(APPROVER)).status_code == 204
    assert client.get("/v1/approvals", headers=bearer(key)).status_code == 401


def test_session_holds_on_another_replica_and_under_a_prefix(client, firewall, key):
    sign_in(client, key)
    replica = TestClient(create_app(firewall, Tokens(AGENT, APPROVER)), cookies=client.cookies)
    assert replica.get("/console/api/session", headers=client.headers).json()["name"] == "lee"
    outer = TestClient(Starlette(routes=[Mount("/guard", client.app)]))
    assert outer.get("/guard/").url.path == "/guard/console/"
    half = outer.post("/guard/console/api/session", json={"secret": key}).json()["half"]
    assert outer.get("/guard/console/api/calls", headers={"X-Session": half}).status_code == 200
