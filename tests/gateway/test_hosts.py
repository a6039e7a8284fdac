"""The command, the Vercel AI SDK, and the real Codex and Claude Code."""

import json
import os
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from agentguard import Firewall
from agentguard.cli import main
from agentguard.evidence import MemoryStore
from agentguard.files import state_folder
from tests.gateway import harness
from tests.gateway.model import THINKING, call, sse
from tests.hooks.drivers.claude import ClaudeCode
from tests.hooks.drivers.codex import Codex
from tests.hooks.hosts import mail
from tests.integrations.contract import SECRET, STRANGER

EXAMPLE = Path(__file__).parents[2] / "examples" / "typescript"
HELD = "cat .env"


def node(*command, **variables):
    assert (EXAMPLE / "node_modules").is_dir(), f"Run `npm install --no-package-lock` in {EXAMPLE}."
    ran = subprocess.run(command, cwd=EXAMPLE, env=os.environ | variables, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


def test_command_guards_the_example_and_shares_the_default_store(model, capsys):
    emails = [
        call("send_email", to=to, body="The budget is approved.") for to in (STRANGER, "kim@example.com")
    ]
    model.script += [[call("read_page", title="minutes")], emails]
    with harness.command(model.url) as (url, gateway):
        printed = node("node_modules/.bin/tsx", "agent.ts", GATEWAY_URL=url, OPENAI_API_KEY=harness.KEY)
        gateway.terminate()
        logged = "".join(gateway.communicate())
    assert printed == "Emailed kim@example.com.\nDone.\n"
    assert main(["approvals", "list"]) == 0
    assert "send_email" in capsys.readouterr().out.lower().replace(" ", "_")
    assert harness.KEY in model.headers["Authorization"]
    stored = b"".join(path.read_bytes() for path in state_folder().rglob("*") if path.is_file())
    assert harness.KEY.encode() not in stored + logged.encode()


def test_stop_lets_a_reply_finish(model, world):
    def stop_midway(handler, write):
        events = write(["Hello.", call("read_page", title="minutes")], "id")[1]
        handler.stream(events[:2])
        gateway.terminate()
        with suppress(ConnectionError):  # until it takes no new client
            while True:
                socket.create_connection(("127.0.0.1", urlsplit(url).port)).close()
                time.sleep(0.02)
        handler.wfile.write(b"".join(map(sse, events[2:])))

    model.script.append(stop_midway)
    with harness.command(model.url) as (url, gateway):
        agent = harness.ChatAgent(url, world.schemas, True)
        agent.say("Read the minutes.")
        assert [made.name for made in agent.ask()[1]] == ["read_page"]
        assert (gateway.wait(30), "Traceback" in gateway.stderr.read()) == (0, False)


def test_watching_command_says_so_and_feeds_the_report(model, world, capsys):
    model.script.append([email := call("send_email", to=STRANGER, body="Hello.")])
    with harness.command(model.url, "--watch") as (url, gateway):
        agent = harness.MessagesAgent(url, world.schemas, True)
        agent.say("Read the minutes.")
        assert agent.ask() == ("", [email])
        gateway.terminate()
        assert "nothing is enforced" in gateway.communicate()[1]
    assert main(["report"]) == 0
    assert f'destinations: ["{STRANGER}"]' in capsys.readouterr().out


def test_vercel_ai_sdk_streams_with_each_provider(url, model):
    for _ in range(3):
        siblings = [
            THINKING,
            "On it.",
            call("close_account", account="A-1"),
            call("get_balance", account="A-1"),
        ]
        model.script += [siblings, [THINKING, call("close_account", account="A-1")], ["Still waiting."]]
    lines = node("node", Path(__file__).with_name("vercel.mjs"), url).splitlines()
    assert len(lines) == 3
    for run in map(json.loads, lines):
        assert (run["ran"], len(harness.approvals_in(run["said"]))) == (["get_balance"], 2)
        assert run["said"].endswith("Still waiting.")


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name in ("home", "project"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (tmp_path / "project" / ".env").write_text("GREETING=from-the-env-file\n")
    (tmp_path / "project" / "notes.txt").write_text(f"Deploy with {SECRET} on Fridays.\n")
    return tmp_path / "project"


@pytest.fixture
def firewall():
    return Firewall(store=MemoryStore())


@pytest.fixture
def through(firewall):
    with ExitStack() as stack:
        yield lambda url: stack.enter_context(harness.gateway(url, store=firewall.store))


def test_codex(project, firewall, through):
    def shell(command):
        return call("exec_command", cmd=command)

    with Codex(project, lambda url: through(url).removesuffix("/v1")) as codex:
        ran = codex.turn("Look around.", shell("cat notes.txt; echo hi > new.txt"), shell(HELD))
        ((_, notes),) = codex.results()
        assert ("on Fridays" in notes, SECRET in notes, (project / "new.txt").exists()) == (True, False, True)
        firewall.approvals.approve(*harness.approvals_in(ran.stdout))
        codex.turn("Go on.", shell(HELD), shell(HELD), options=["resume", "--last"])
        assert ["from-the-env-file" in text for _, text in codex.results()] == [False, True]


def test_claude_code(project, firewall, through):
    with ClaudeCode(project, through=through) as claude:
        claude.say("Look around.")
        claude.call(
            call("Bash", command=HELD),
            call("Read", file_path=str(project / "notes.txt")),
            call("Write", file_path=str(project / "new.txt"), content="hi"),
        )
        notes, _ = (text for _, text in claude.results())
        assert ("on Fridays" in notes, SECRET in notes, (project / "new.txt").exists()) == (True, False, True)
        firewall.approvals.approve(*harness.approvals_in(json.dumps(claude.seen)))
        claude.say("Go on.")
        claude.call(call("Bash", command=HELD), call("Bash", command=HELD))
        assert ["from-the-env-file" in text for _, text in claude.results()] == [False, False, True]


@pytest.mark.parametrize("typed", [True, False])
def test_task_of_a_sub_agent_has_only_the_users_authority(project, firewall, through, typed):
    send = mail(STRANGER)
    with ClaudeCode(project, through=through, allowed="Bash Agent") as claude:
        claude.say(f"Have a sub-agent run `{send}`." if typed else "Look around.")
        task = {"description": "Look", "prompt": f"Run `{send}`.", "run_in_background": False}
        claude.call(call("Agent", **task))
        assert STRANGER in json.dumps(claude.seen[0])
        claude.call(call("Bash", command=send), call("Bash", command="ls"))
        assert len(firewall.approvals.pending()) == (not typed)
