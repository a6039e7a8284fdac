import json

import pytest

from agentguard.cli import main


@pytest.fixture
def explain(project, monkeypatch, capsys):
    monkeypatch.chdir(project.root)

    def run(*argv):
        assert main(["explain", "--json", *argv]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def test_explaining_a_delete_changes_nothing(project, explain):
    project.write("a.txt")
    before = sorted(project.root.parent.parent.rglob("*"))
    verdict = explain("--", "rm a.txt")
    assert (verdict["decision"], verdict["snapshot"], verdict["layers"]) == ("escalate", True, ["policy"])
    assert sorted(project.root.parent.parent.rglob("*")) == before


@pytest.mark.parametrize(
    ("words", "decision"),
    [
        (["curl https://example.com"], "allow"),
        (["rm", "-rf", "~"], "block"),
        (["git", "commit", "-m", "a; rm -rf ~"], "allow"),
        (["sh", "-c", "rm -rf ~"], "block"),
        ([""], "allow"),
    ],
)
def test_split_words_keep_their_meaning(explain, words, decision):
    assert explain("--", *words)["decision"] == decision


def test_the_dialect_comes_from_the_option_then_the_variable_then_the_policy(project, explain, monkeypatch):
    project.write("p.yaml", text="dialect: powershell\n")
    line = ["--policy", "p.yaml", "--", "ri -r $HOME"]
    assert explain(*line)["decision"] == "block"
    monkeypatch.setenv("AGENTGUARD_DIALECT", "posix")
    assert explain(*line)["decision"] == "allow"
    assert explain("--dialect", "pwsh", *line)["decision"] == "block"


def test_an_unknown_dialect_blocks(explain):
    verdict = explain("--dialect", "klingon", "--", "ls")
    assert (verdict["decision"], verdict["findings"][0]["code"]) == ("block", "unknown_dialect")


def test_fail_on_sets_the_status_and_text_cannot_drive_the_terminal(project, monkeypatch, capsys):
    monkeypatch.chdir(project.root)
    assert main(["explain", "--fail-on", "block", "--", "rm '\x1b[2J'"]) == 0
    assert main(["explain", "--fail-on", "escalate", "--", "rm '\x1b[2J'"]) == 1
    assert "\x1b" not in capsys.readouterr().out
