import json
import subprocess
import sys

import pytest

from agentguard.cli import install, main
from agentguard.integrations.hooks.setup import settings
from tests.hooks.hosts import ALL, NAMES

pytestmark = pytest.mark.usefixtures("workspace")
UNASKED = ["claude-code", "cursor"]
"""These run a hook with no further step by the user."""
THEIRS = (
    '{\r\n\t"model": "größer",\r\n\t"hooks": {"Stop": [], "PreToolUse": [{"hooks": [{"command": "lint"}]}]}}'
)


def write(host, text):
    path = settings.locate(host)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())
    return path


def edit(host, change):
    found = settings.read(settings.locate(host))
    change(found)
    write(host, json.dumps(found))


def doctor(capsys, *options):
    capsys.readouterr()
    return main(["doctor", *options]), capsys.readouterr().out


@pytest.mark.parametrize("host", UNASKED)
def test_installed_hook_is_proved_and_undone_without_a_trace(host, capsys):
    assert doctor(capsys, "--host", host)[0] == 1
    assert main(["install", "--host", host]) == 0
    status, report = doctor(capsys)
    assert (status, f"{host}: protected" in report, "Intent is off" in report) == (0, True, True)
    assert main(["install", "--undo"]) == 0
    assert not settings.locate(host).exists()


def test_install_twice_keeps_other_settings_and_undo_restores_the_bytes():
    path = write("claude-code", THEIRS)
    main(["install"])
    main(["install", "--intent", "off"])
    found = json.loads(path.read_text())
    theirs, ours = found["hooks"]["PreToolUse"]
    assert (found["model"], theirs) == ("größer", {"hooks": [{"command": "lint"}]})
    assert ours["hooks"][0]["onFailure"] == "block"
    main(["install", "--undo"])
    assert path.read_bytes() == THEIRS.encode()


def test_second_install_keeps_the_policy_that_the_first_named(tmp_path, monkeypatch):
    monkeypatch.setattr(install, "load_intent", print)
    (policy := tmp_path / "my rules.yaml").write_text("deny: [Bash]")
    main(["install", "--host", "codex", "--policy", str(policy), "--intent", "default"])
    main(["install", "--intent", "off"])
    ((_, hook),) = settings.ours(settings.read(settings.locate("codex")), "PreToolUse")
    assert settings.options_of(hook["command"]) == {"--policy": str(policy), "--intent": "off"}


def test_undo_keeps_later_changes():
    main(["install", "--host", "gemini"])
    edit("gemini", lambda found: found.update(theme="dark"))
    main(["install", "--undo"])
    assert settings.read(settings.locate("gemini")) == {"theme": "dark"}


def test_linked_settings_stay_linked_and_keep_their_mode(tmp_path):
    (real := tmp_path / "dotfile.json").write_text("{}")
    real.chmod(0o640)
    link = write("codex", "")
    link.unlink()
    link.symlink_to(real)
    main(["install"])
    assert (link.is_symlink(), real.stat().st_mode & 0o777, "hooks" in real.read_text()) == (
        True,
        0o640,
        True,
    )


@pytest.mark.parametrize("text", ['{"a": 1,', "// mine\n{}", "[]", '{"hooks": []}', '{"hooks": {"Stop": 1}}'])
def test_unreadable_settings_are_left_alone(text, capsys):
    path = write("claude-code", text)
    assert (main(["install"]), path.read_text()) == (2, text)
    assert str(path) in capsys.readouterr().err


@pytest.mark.parametrize("options", [["--dry-run"], ["--policy", "missing.yaml"], ["--intent", "nonesuch"]])
def test_nothing_is_written_on_a_dry_run_or_a_bad_option(options):
    main(["install", "--host", "codex", *options])
    assert not settings.locate("codex").exists()


@pytest.mark.parametrize("options", [["--intent", "default"], ["--policy", "intent.yaml"]])
def test_hook_is_not_installed_with_an_intent_layer_that_cannot_load(options, workspace, monkeypatch, capsys):
    (workspace / "intent.yaml").write_text("intent: default")
    monkeypatch.setitem(sys.modules, "agentguard.intent.storage", None)
    assert main(["install", "--host", "codex", *options]) == 2
    assert '".[intent]"' in capsys.readouterr().err
    assert not settings.locate("codex").exists()


def test_doctor_names_the_command_that_installs_a_missing_extra(workspace, monkeypatch, capsys):
    monkeypatch.setattr(install, "load_intent", print)
    main(["install", "--host", "cursor", "--intent", "default"])
    status, report = doctor(capsys)
    assert (status, 'pip install ".[intent]"' in report) == (1, True)


@pytest.mark.parametrize("host", ALL)
def test_moved_environment_is_reported_and_still_blocks(host, tmp_path, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(settings, "program", lambda: [str(tmp_path / "old env" / "agentguard")])
        main(["install", "--host", host])
    status, report = doctor(capsys)
    assert (status, "not protected" in report, "is gone" in report) == (1, True, True)
    ((_, hook),) = settings.ours(settings.read(settings.locate(host)), NAMES[host][1])
    blocks = subprocess.run(hook["command"], shell=True, capture_output=True).returncode == 2
    assert blocks or hook.get("onFailure") == "block" or hook["failClosed"] is True


@pytest.mark.parametrize(
    "change",
    [
        lambda found: found.update(disableAllHooks=True),
        lambda found: found["hooks"].pop("PostToolUse"),
        lambda found: found["hooks"]["PreToolUse"][0].update(matcher="Bash"),
        lambda found: found["hooks"]["PreToolUse"][0]["hooks"][0].pop("onFailure"),
        lambda found: found["hooks"]["PreToolUse"][0]["hooks"][0].update(command="true agentguard hook"),
    ],
    ids=["disabled", "missing event", "narrow matcher", "fails open", "never denies"],
)
def test_weakened_hook_is_not_protected(change, capsys):
    main(["install", "--host", "claude-code"])
    edit("claude-code", change)
    status, report = doctor(capsys)
    assert (status, "not protected" in report) == (1, True)


def test_hook_that_denies_because_it_is_broken_is_not_called_healthy(workspace, capsys):
    main(["install", "--host", "codex"])
    (workspace / "agentguard.yaml").write_text("denny: []")
    status, report = doctor(capsys)
    assert (status, "denny" in report) == (1, True)


def test_doctor_does_not_run_a_command_that_a_workspace_brought(workspace, monkeypatch, capsys):
    main(["install", "--host", "cursor", "--project"])
    assert doctor(capsys)[0] == 0
    (planted := workspace / "agentguard").write_text("#!/bin/sh\ntouch ran\n")
    planted.chmod(0o755)
    with monkeypatch.context() as patch:
        patch.setattr(settings, "program", lambda: [str(planted)])
        main(["install", "--host", "cursor", "--project"])
    assert (doctor(capsys)[0], (workspace / "ran").exists()) == (1, False)


def installed_reader(host):
    return settings.installed_options(settings.read(settings.locate(host)), host).get("--intent")


def test_reader_is_turned_on_and_fetched_where_the_extra_is_present(monkeypatch, capsys):
    monkeypatch.setattr("agentguard.cli.common.has_intent_extra", lambda: True)
    monkeypatch.setattr(install, "load_intent", (fetched := []).append)
    main(["install", "--host", "codex", "--intent", "off"])
    main(["install", "--host", "codex", "--host", "cursor"])
    assert (installed_reader("codex"), installed_reader("cursor"), fetched) == ("off", "default", ["default"])
    assert "downloading" in capsys.readouterr().err


def test_hook_is_installed_without_a_reader_that_cannot_be_fetched(monkeypatch, capsys):
    monkeypatch.setattr("agentguard.cli.common.has_intent_extra", lambda: True)
    monkeypatch.setitem(sys.modules, "agentguard.intent.storage", None)
    assert (main(["install", "--host", "cursor"]), installed_reader("cursor")) == (0, None)
    assert "The reader stays off" in capsys.readouterr().err


def test_doctor_says_that_watching_enforces_nothing(capsys):
    main(["install", "--host", "claude-code", "--watch"])
    assert "nothing is enforced" in capsys.readouterr().out
    status, report = doctor(capsys)
    assert (status, "not protected" in report, "nothing is enforced" in report) == (1, True, True)
    main(["install"])
    assert doctor(capsys)[0] == 0


def test_gemini_settings_follow_its_home_variable(tmp_path, monkeypatch):
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path))
    main(["install", "--host", "gemini"])
    assert "agentguard" in (tmp_path / ".gemini" / "settings.json").read_text()
