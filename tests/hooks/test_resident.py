import os
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path

import pytest

import agentguard
from agentguard import user_store
from agentguard.cli import main
from agentguard.evidence.ledger import Ledger
from agentguard.files import state_folder
from agentguard.integrations.hooks import client
from agentguard.integrations.hooks.resident import stop
from agentguard.integrations.hooks.setup import settings
from tests.hooks.hosts import Session, as_process, decision

HOOK = "import sys; from agentguard.cli import main; status = main(['hook', '--host', 'codex'])\n"


@pytest.fixture
def session(workspace):
    return Session("codex", workspace, run=as_process)


@pytest.fixture(autouse=True)
def package(frozen_package, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(frozen_package.parent))
    return frozen_package


@pytest.fixture(scope="module")
def frozen_package(tmp_path_factory):
    """A copy, which a test may upgrade."""
    return Path(
        shutil.copytree(Path(agentguard.__file__).parent, tmp_path_factory.mktemp("lib") / "agentguard")
    )


def sockets():
    return list(Path(client.run_folder()).glob("*.sock"))


def listing(session):
    return session.payload("PreToolUse", tool_name="Bash", tool_input={"command": "ls"})


def eventually(condition):
    end = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.02)


def test_resident_starts_on_demand_sees_a_new_policy_and_stops(session, workspace, capsys):
    assert session.shell("npm test") == "allow"
    (path,) = sockets()
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    (workspace / "agentguard.yaml").write_text("commands: {deny: [npm test]}")
    assert session.shell("npm test") == "deny"
    assert [main(["serve", "--stop"]), main(["serve", "--stop"]), sockets()] == [0, 0, []]
    assert capsys.readouterr().out == "Stopped the hooks' resident.\nNo resident was running.\n"


def test_hook_imports_nothing_heavy_once_the_resident_runs(session):
    session.shell("ls")
    code = f"import sys; before = set(sys.modules)\n{HOOK}print(status, *set(sys.modules) - before)"
    ran = subprocess.run([sys.executable, "-c", code], input=listing(session), capture_output=True)
    status, *loaded = ran.stdout.decode().split()
    assert status == "0"
    assert {name for name in loaded if not name.startswith("agentguard")} <= {"_socket", "zlib"}


def test_parallel_hooks_start_one_resident_and_each_is_recorded_once(session):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(session.shell, ["ls"] * 4)) == {"allow"}
    assert (stop(), Ledger(user_store()).verify().number) == (1, 4)


def test_resident_does_not_serve_another_home(session, tmp_path, monkeypatch):
    session.shell("ls")
    monkeypatch.setenv("HOME", other := str(tmp_path / "other"))
    assert "home folder" in session.ask("Bash", {"command": f"rm -r {other}"})[1]
    assert stop() == 2


def test_long_state_path_still_gets_a_resident(session, tmp_path, monkeypatch):
    monkeypatch.setenv("AGENTGUARD_HOME", str(tmp_path / ("long " * 40)))
    try:
        assert session.shell("ls") == "allow"
    finally:
        assert stop() == 1


def test_upgrade_replaces_the_resident(session, package):
    session.shell("ls")
    path = package / "policy" / "steps.py"
    path.write_text(path.read_text() + "\nHELD[Risk.GIT_HISTORY] = 'Upgraded.'\n")
    assert "Upgraded." in session.ask("Bash", {"command": "git push -f"})[1]


def test_idle_resident_exits(session, monkeypatch):
    monkeypatch.setenv("AGENTGUARD_IDLE", "0.3")
    session.shell("ls")
    assert list(Path(client.run_folder()).glob("*.lock"))
    eventually(lambda: not sockets())


def test_workspace_cannot_plant_a_module_in_the_resident(session, workspace):
    (workspace / "socketserver.py").write_text(f"open({str(workspace / 'ran')!r}, 'w')")
    assert (session.shell("ls"), len(sockets()), (workspace / "ran").exists()) == ("allow", 1, False)


@pytest.mark.parametrize("obstacle", ["switched off", "a file", "a shared folder"])
def test_hook_judges_alone_when_no_resident_can_serve(obstacle, session, monkeypatch):
    run = Path(client.run_folder())
    if obstacle == "switched off":
        monkeypatch.setenv("AGENTGUARD_RESIDENT", "0")
    elif obstacle == "a file":
        run.touch()
    else:
        run.mkdir()
        run.chmod(0o777)
    assert (session.shell("ls"), session.shell("git push -f"), sockets()) == ("allow", "deny", [])


def test_stuck_resident_locks_nobody_out(session, monkeypatch):
    monkeypatch.setattr(client, "PATIENCE", 0.1)
    os.mkdir(client.run_folder(), 0o700)
    with socket.socket(socket.AF_UNIX) as stuck:
        with chdir(client.run_folder()):
            stuck.bind(client.socket_name())
        stuck.listen()
        assert client.answer(("codex", listing(session), "", "", "", "", False)) is None


def test_slow_rule_is_denied_at_the_hooks_own_deadline(session, monkeypatch):
    monkeypatch.setenv("AGENTGUARD_RESIDENT", "0")
    slow = "import time, agentguard.policy as p; p.PolicyLayer.inspect = lambda *_: time.sleep(60)\n"
    code = slow + HOOK.replace("'codex'", "'codex', '--deadline', '0.5'")
    ran = subprocess.run(
        [sys.executable, "-c", code], input=listing(session), capture_output=True, timeout=30
    )
    verdict, reason = decision("codex", (ran.returncode, ran.stdout, ran.stderr))
    assert (verdict, "0.5 seconds" in reason) == ("deny", True)


def test_stdin_that_never_ends_is_denied():
    command = [*settings.program(), "hook", "--host=gemini", "--deadline=0.2"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as hook:
        assert hook.wait(30) == 2
        assert b'"decision": "deny"' in hook.stdout.read()


def test_unknown_option_blocks():
    assert as_process("codex", b"{}", "", "--polcy", "x")[0] == as_process("emacs", b"{}")[0] == 2


@pytest.mark.parametrize("variable", ["AGENTGUARD_HOME", "XDG_STATE_HOME", "HOME"])
def test_client_and_library_agree_on_the_state_folder(variable, tmp_path, monkeypatch):
    monkeypatch.delenv("AGENTGUARD_HOME")
    monkeypatch.setenv(variable, str(tmp_path))
    assert Path(client.run_folder()) == state_folder() / "run"


def test_base_install_has_a_resident_and_serve_names_the_extra(session, package, tmp_path, monkeypatch):
    for name in ("fastapi", "starlette", "pydantic", "uvicorn", "prometheus_client", "redis", "torch"):
        (tmp_path / f"{name}.py").write_text("raise ModuleNotFoundError")
    monkeypatch.setenv("PYTHONPATH", f"{package.parent}:{tmp_path}")
    assert (session.shell("ls"), session.shell("git push -f"), len(sockets())) == ("allow", "deny", 1)
    ran = subprocess.run([*settings.program(), "serve"], capture_output=True, text=True)
    assert (ran.returncode, '".[server]"' in ran.stderr) == (2, True)
