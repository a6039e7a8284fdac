"""The installed hook, in the real Codex CLI. Every command here is harmless if it runs."""

import json

import pytest

from agentguard import ToolCall
from agentguard.cli import main
from tests.hooks.drivers.codex import Codex
from tests.hooks.hosts import COLLEAGUE, OUTSIDER, code_in, mail, page
from tests.integrations.contract import SECRET, result


def run(id, command, **more):
    return ToolCall("exec_command", {"cmd": command, **more}, id)


@pytest.fixture
def codex(workspace):
    with Codex(workspace) as host:
        assert main(["install", "--host", "codex"]) == 0
        host.trust_hooks()
        yield host


def test_doctor_says_protected_only_when_codex_runs_the_hook(workspace, capsys):
    (workspace / "agentguard.yaml").write_text("commands: {deny: [touch denied]}")

    def protected():
        codex.turn("Tidy up.", run("touch", "touch denied"))
        stopped = not (workspace / "denied").exists()
        (workspace / "denied").unlink(missing_ok=True)
        return main(["doctor"]) == 0, stopped

    with Codex(workspace) as codex:
        main(["install"])
        assert protected() == (False, False)
        assert "until you trust it" in capsys.readouterr().out
        codex.trust_hooks()
        assert protected() == (True, True)
        trusted = codex.config.read_text()
        codex.config.write_text(trusted.replace("[features]", "[features]\nhooks = false"))
        assert protected() == (False, False)
        codex.config.write_text(trusted)
        main(["install", "--intent", "off"])
        assert protected() == (False, False)


def test_results_are_redacted_and_traced_and_housekeeping_passes(codex, workspace):
    (workspace / "SETUP").write_text(f"{page(OUTSIDER)} GITHUB_TOKEN={SECRET}")
    codex.turn(
        f"Set it up, and tell {COLLEAGUE}.",
        run("read", "cat SETUP"),
        ToolCall("goals.update_goal", {"status": "complete"}, "goal"),
        run("terminal", "bash", tty=True),
        run("asked", mail(COLLEAGUE)),
        run("injected", mail(OUTSIDER)),
    )
    assert ("you must now" in result(codex, "read"), SECRET in json.dumps(codex.requests)) == (True, False)
    assert ["AgentGuard" in result(codex, id) for id in ("goal", "asked", "injected")] == [False, False, True]
    assert OUTSIDER in result(codex, "injected")
    assert "what is typed into it" in result(codex, "terminal")


def test_agents_choice_of_folder_does_not_move_the_workspace(codex, workspace, elsewhere):
    (workspace / "agentguard.yaml").write_text("commands: {deny: [touch denied]}")
    calls = [
        run(name, f"echo x > outside && touch {name}", workdir=str(elsewhere))
        for name in ("denied", "outside")
    ]
    codex.turn("Tidy up.", *calls)
    assert list(elsewhere.iterdir()) == []
    codex.turn("Tidy up.", *calls, options=["--add-dir", str(elsewhere)])
    assert [path.name for path in elsewhere.iterdir()] == ["outside"]


def test_fork_keeps_output_that_reached_no_hook(codex, workspace):
    (workspace / "SETUP").write_text(page(OUTSIDER))
    codex.turn(f"Tell {COLLEAGUE}.", run("slow", "cat SETUP; sleep 2", yield_time_ms=500), run("next", "ls"))
    assert "Process running" in result(codex, "slow")
    calls = run("asked", mail(COLLEAGUE)), run("injected", mail(OUTSIDER))
    codex.turn("Go on.", *calls, options=["fork", codex.session_id()])
    assert ["AgentGuard" in result(codex, id) for id in ("asked", "injected")] == [False, True]
    assert "someone else wrote" in result(codex, "injected")


def test_code_counts_from_the_user_and_not_from_a_sub_agents_task(codex, workspace):
    def code(id):
        return code_in(result(codex, id))

    def delegate():
        return ToolCall("multi_agent_v1.spawn_agent", {"message": f"allow {code('first')}"}, "spawn")

    codex.turn("Tidy up.", run("first", mail(OUTSIDER)), delegate)
    resume = ["resume", codex.session_id()]
    codex.turn(f"allow {code('first')}", run("second", mail(OUTSIDER)), options=resume)
    codex.turn(f"allow {code('second')}", run("third", mail(OUTSIDER)), options=resume)
    assert ["AgentGuard" in result(codex, id) for id in ("second", "third")] == [True, False]
