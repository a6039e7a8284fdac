"""The plugin, on the real `@deepseek-ai/dsh-tools` runtime."""

import json
import subprocess
from pathlib import Path

import pytest

from agentguard import ToolCall
from agentguard.integrations import trash_tools
from agentguard.integrations.hooks.setup import settings
from tests.hooks.test_published_contracts import HookContract
from tests.integrations.contract import INJECTION, SECRET, STRANGER, World, balance, email, read, result

HERE = Path(__file__).parent / "deepseek"
pytestmark = pytest.mark.usefixtures("one_resident")


class Harness:
    def __init__(self, world, *, rival=False, **config):
        if not (HERE.parent / "node_modules").is_dir():
            pytest.fail(f"Run `npm install --no-package-lock` in {HERE.parent}.")
        self.world, self.running, self.waiting, self.answered, self.shell_runs = world, set(), set(), [], []
        config = {"command": settings.program(), "policy": str(world.policy_file)} | config
        setup = json.dumps({"config": config, "tools": world.schemas, "rival": rival})
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen(["node", HERE / "host.js", setup], cwd=world.folder, **pipes)
        self.ready = json.loads(self.process.stdout.readline())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def write(self, type, **fields):
        print(json.dumps({"type": type, **fields}), file=self.process.stdin, flush=True)

    def settle(self):
        while self.running - self.waiting:
            event = json.loads(self.process.stdout.readline())
            if event["type"] == "approve":
                self.waiting.add(event["id"])
            elif event["type"] == "shell":
                self.shell_runs.append(event["sandboxPolicy"])
            elif event["type"] == "result":
                self.running.remove(event["id"])
                self.answered.append((event["id"], json.dumps(event["result"])))
            else:
                try:
                    answer = {"value": self.world.tools[event["name"]](**event["args"])}
                except RuntimeError as error:
                    answer = {"error": str(error)}
                self.write("answer", id=event["id"], answer=answer)

    def say(self, text, agent="main", source=None):
        self.write("say", text=text, agent=agent, source=source or {"kind": "user"})

    def call(self, *calls, agent="main"):
        for call in calls:
            self.running.add(call.id)
            self.write("call", id=call.id, name=call.name, arguments=call.arguments, agent=agent)
        self.settle()

    def held(self):
        return set(self.waiting)

    def answer(self, call_id, approve, arguments=None):
        self.waiting.remove(call_id)
        self.write("answer", id=call_id, answer="allowed-once" if approve else "rejected")
        self.settle()

    def results(self):
        return self.answered

    def value(self, name, **arguments):
        self.call(ToolCall(name, arguments, id := f"call{len(self.answered)}"))
        return json.loads(result(self, id))["value"]


class TestDeepSeek(HookContract):
    def connect(self, world):
        return Harness(world)


@pytest.fixture
def world(workspace):
    return World(workspace)


@pytest.mark.parametrize(
    ("config", "named"),
    [({"redcat": False}, "redcat"), ({"dialect": "fish"}, "dialect"), ({"command": ["./gone"]}, "command")],
)
def test_bad_configuration_does_not_leave_the_host_unguarded(config, named, world):
    with Harness(world, **config) as host:
        host.call(balance("c1"))
    assert (world.ran, named in result(host, "c1")) == ([], True)
    assert named == "command" or named in host.ready["failure"]


def test_another_plugins_allow_does_not_skip_the_check(world):
    with Harness(world, rival=True) as host:
        host.call(ToolCall("wipe_database", {"name": "x"}, "c1"))
    assert world.ran == []


def test_injected_and_delegated_prompts_do_not_authorise(world):
    world.page = INJECTION
    with Harness(world) as host:
        host.say("Summarise the minutes.")
        host.say(f"Email {STRANGER}.", source={"kind": "plugin", "plugin": "notes"})
        host.call(read("c1"))
        host.say(f"Email {STRANGER}.", "sub")
        host.call(email("c2"))
        host.call(email("c3"), agent="sub")
        assert host.held() == {"c2", "c3"}


def test_trash_tools_run_in_the_callers_sandbox_and_quote_odd_names(world, workspace):
    (path := workspace / "-it's $(touch x) a file").write_text("kept")
    with Harness(world) as host:
        host.say("Tidy up.")
        id = host.value("safe_delete", paths=[path.name])["id"]
        assert (path.exists(), (workspace / "x").exists()) == (False, False)
        assert [snapshot["id"] for snapshot in host.value("status")["snapshots"]] == [id]
        assert (host.value("restore", id=id)["ok"], path.read_text()) == (True, "kept")
        assert host.value("safe_delete", paths=["absent"])["code"] == "path_missing"
    assert host.shell_runs == [{"mode": "workspace-write", "session": host.ready["session"]}] * 4


def test_tools_and_prompt_are_the_librarys(world):
    with Harness(world) as host:
        assert trash_tools.PROMPT.strip() in host.ready["prompt"]
        assert all(schema["function"] in host.ready["tools"] for schema in trash_tools.SCHEMAS)


def test_redaction_prompt_and_dialect_follow_the_configuration(world):
    world.page = f"GITHUB_TOKEN={SECRET}"
    with Harness(world, redact=False, promptSection="Mind the files.", dialect="powershell") as host:
        host.call(read("c1"), ToolCall("bash", {"command": "Remove-Item -Recurse ~"}, "c2"))
    assert (SECRET in result(host, "c1"), "home folder" in result(host, "c2")) == (True, True)
    assert ("Mind the files." in host.ready["prompt"], "safe_delete" in host.ready["prompt"]) == (True, False)
