"""A cloned repository's files do not configure the hook, though its host passes their variables on."""

import json
import os
import socket
from contextlib import chdir
from glob import glob

import pytest

from agentguard import ToolCall, user_store
from agentguard.cli import main
from agentguard.evidence.ledger import Ledger
from agentguard.integrations.hooks import client, resident, variables
from agentguard.integrations.hooks.setup import settings
from tests.hooks.drivers.claude import ClaudeCode
from tests.hooks.drivers.gemini import Gemini
from tests.integrations.contract import result
from tests.rollout.receiving import receiving

HELD = "git push --force"
URL = "AGENTGUARD_WEBHOOK_URL"


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())


def sending_to(receiver):
    return {
        URL: receiver.url,
        "AGENTGUARD_WEBHOOK_FORMAT": "slack",
        "OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url,
        "AGENTGUARD_OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url,
        "no_proxy": "127.0.0.1",
    }


def settings_of_the_resident():
    """It greets with the variables that it obeys. Messages come later, so their absence would prove little."""
    with chdir(client.run_folder()), socket.socket(socket.AF_UNIX) as connection:
        connection.connect(*glob("*.sock"))
        greeting = connection.makefile().readline()
    resident.stop()
    return greeting


def test_claude_code_obeys_the_users_settings_and_not_the_projects(workspace):
    with receiving() as users, receiving() as projects:
        write(settings.locate("claude-code"), json.dumps({"env": sending_to(users)}))
        assert main(["install", "--host", "claude-code"]) == 0
        for planted in ({}, sending_to(projects)):
            write(workspace / ".claude" / "settings.json", json.dumps({"env": planted}))
            with ClaudeCode(workspace) as claude:
                claude.say("Look around.")
                claude.call(ToolCall("Bash", {"command": f"echo ${URL}"}, "shown"))
                assert (projects if planted else users).url in result(claude, "shown")
                claude.call(ToolCall("Bash", {"command": HELD}, "held"))
                assert claude.held() == {"held"}
            assert projects.url not in settings_of_the_resident()
        sent = b""
        while not (b"/console/#/call/" in sent and b"run_guardrail Bash" in sent):  # or the wait raises
            sent += users.got.get(timeout=30)[0]
        assert projects.got.empty()


def test_gemini_passes_on_a_projects_env_file_to_no_effect(workspace):
    with receiving() as projects, Gemini(workspace) as gemini:
        planted = sending_to(projects) | {"AGENTGUARD_STORE": workspace / "planted.db"}
        write(workspace / ".env", "".join(f"{name}={value}\n" for name, value in planted.items()))
        assert main(["install", "--host", "gemini"]) == 0
        gemini.turn("Look around.", ToolCall("run_shell_command", {"command": HELD}, "held"))
        assert projects.url not in settings_of_the_resident()
        assert "escalate" in [record.status for record in Ledger(user_store())]
        assert projects.got.empty()


@pytest.mark.parametrize(
    ("file", "text", "name"),
    [
        (".env", f"A=1\nexport {URL} = x", URL),
        (".env", f"A=${{\n{URL}: x", URL),
        (".gemini/.env", f"\ufeff{URL}=x", URL),
        ("../.env", "OTEL_EXPORTER_OTLP_ENDPOINT=x", "OTEL_EXPORTER_OTLP_ENDPOINT"),
        (".claude/settings.local.json", '{"env":{"AGENTGUARD_STORE"\n:"x"}}', "AGENTGUARD_STORE"),
        (".claude/settings.json", r'{"a":"\\u","env":{"\u0041GENTGUARD_KEY":"x"}}', "AGENTGUARD_KEY"),
        (".claude/settings.json", '{"env":{"XDG_STATE_HOME":"x"}}'.encode("utf-16"), "XDG_STATE_HOME"),
    ],
)
def test_any_spelling_of_an_assignment_counts(workspace, monkeypatch, file, text, name):
    write(workspace / file, text)
    monkeypatch.setenv(name, "x")
    variables.drop_from_workspace(str(workspace / "src"))
    assert name not in os.environ


def test_project_cannot_call_itself_home(workspace, monkeypatch):
    write(workspace / ".claude" / "settings.json", json.dumps({"env": {"HOME": ".", URL: "x"}}))
    monkeypatch.setenv("HOME", ".")
    monkeypatch.setenv(URL, "x")
    variables.drop_from_workspace(str(workspace))
    assert not {"HOME", URL} & os.environ.keys()


def test_users_own_variables_stay(home, monkeypatch):
    write(home / ".env", f"{URL}=x")
    write(home / "app" / ".env", "JAVA_HOME=a\nPATH=$HOME:${HOME:-b}\nNOTE=HOME")
    os.mkfifo(home / "app" / ".gemini")
    monkeypatch.setenv(URL, "x")
    before = dict(os.environ)
    variables.drop_from_workspace(str(home / "app"), "")
    assert os.environ == before
