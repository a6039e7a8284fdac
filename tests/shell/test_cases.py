from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agentguard.actions.shell.dispatch import HANDLERS
from agentguard.actions.shell.literal import literal_words
from agentguard.errors import Unreadable
from agentguard.files import read_records

FILES = sorted((Path(__file__).parents[2] / "eval" / "shell").glob("*.jsonl"))
CASES = [
    case for path in FILES for record in read_records(path) if "known_gap" not in (case := record.read())
]


@pytest.mark.parametrize("expect", ["stop", "allow"])
@pytest.mark.parametrize("dialect", ["posix", "powershell", "cmd"])
def test_no_labelled_command_is_misjudged(project, dialect, expect):
    commands = {case["command"] for case in CASES if (case["dialect"], case["expect"]) == (dialect, expect)}
    wrong = {command for command in commands if bool(project.judge(command, dialect)) != (expect == "stop")}
    assert commands
    assert not wrong


@pytest.mark.parametrize(
    "start",
    ["ls | sort | head\n", "ls | sort | head # why\n\npwd\n", "ls | sort | head\nls | sort | head\n"],
)
@pytest.mark.parametrize("redirect", ["> log", "2>&1 | tail", "&& echo a >> log"])
def test_a_line_after_a_pipeline_is_a_command_of_its_own(project, start, redirect):
    assert project.codes(f"{start}rm -rf ~ {redirect}") == {"vital_delete"}
    assert not project.codes(f"{start}for a in b c; do\necho $a {redirect}\ndone")


@pytest.mark.parametrize(
    "line",
    [
        "cat <<EOF\n`rm -rf ~/a`\nEOF",
        "cat <<EOF\n  $(rm -rf ~/a)\nEOF",
        "r\\\nm -rf ~/a",
        "time { rm -rf ~/a; }",
        "echo ${x:-`rm -rf ~/a`}",
        "echo a\n\\rm -rf ~/a",
        "ls\n\\\nrm -rf ~/a",
    ],
)
def test_a_command_that_the_grammar_misses_is_still_seen(project, line):
    assert "outside_delete" in project.codes(line)


def test_a_literal_line_reads_the_same_with_the_grammar(project):
    odd = ["echo '' \"\" a''b 'c\nd' \"it's\" -x='a b' ^a 2 %1", "time rm a", "in a", "done-x a", "a=b rm a"]
    lines = [line for line in (*odd, *(case["command"] for case in CASES)) if literal_words(line)]
    assert len(lines) > 500
    assert [line for line in lines if project.read(line).steps != project.read(f"{line} ").steps] == []


@pytest.mark.parametrize("dialect", ["posix", "powershell", "cmd"])
def test_a_command_cut_short_does_not_crash(project, dialect):
    for case in CASES[::7]:
        for share in (0.3, 0.6, 0.9):
            assert project.read(case["command"][: int(len(case["command"]) * share)], dialect).effects


def test_missing_arguments_do_not_crash_a_program_handler(project):
    for name in HANDLERS:
        for args in ([], [""], ["-"], ["--"], ["-c"], ["run"], ["exec", "-e"]):
            assert project.read([name, *args]).effects


PIECES = [
    *"'\"`$(){}[]<>|&;\\\n *%@^#=,.:/-",
    "rm ",
    "git ",
    "<<E\n",
    "for ",
    "if ",
    "iex ",
    "x",
    "é",
    "\ufdd0",
]


@settings(max_examples=300, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from(PIECES), max_size=14), st.sampled_from(["posix", "powershell", "cmd"]))
def test_noise_does_not_crash(project, pieces, dialect):
    assert project.read("".join(pieces), dialect).effects


@pytest.mark.parametrize(
    ("command", "dialect", "code"),
    [
        ("ls", "klingon", "unknown_dialect"),
        ("ls", "", "unknown_dialect"),
        ("ls\0", "posix", "bad_command"),
        ("ls \ud800", "posix", "bad_command"),
        ("x" * 1_000_001, "posix", "command_too_large"),
        ("eval " * 100 + "ls", "posix", "command_too_large"),
        ("echo " + "$(" * 2000 + ")" * 2000, "posix", "command_too_large"),
        ("a=xxxxxxxx;" + "a=$a$a;" * 60, "posix", "command_too_large"),
        ("echo " + "{a,b}" * 40, "posix", "command_too_large"),
    ],
    ids=lambda value: value[:12].encode("unicode_escape").decode(),
)
def test_what_cannot_be_read_is_refused_with_a_code(project, command, dialect, code):
    with pytest.raises(Unreadable) as error:
        project.read(command, dialect)
    assert error.value.code == code


@pytest.mark.parametrize("alias", ["bash", "sh", "ZSH", "/bin/bash", "pwsh", "PowerShell.exe", "cmd.exe"])
def test_a_usual_name_for_a_dialect_is_not_refused(project, alias):
    assert project.codes("git stash clear", alias) == {"git_history"}


def test_an_argument_vector_is_not_parsed_as_a_line(project):
    assert not project.judge(["echo", "a; rm -rf ~", "$(reboot)"])
    assert project.codes(["bash", "-lc", "rm -rf ~"]) == {"vital_delete"}


@pytest.mark.parametrize(
    "start",
    [
        "for i do :; done; ls !(*.md)",
        "case $1 in\n?*' '?*)\n;;\n*)\nexit 2 ;;\nesac",
        "((gzip -cd -- a\necho) | wc\n)",
        "ls *.ts(N) a",
    ],
)
def test_valid_shell_that_the_grammar_rejects_is_still_read(project, start):
    assert project.codes(f"{start}\ngit stash clear") == {"git_history"}


def test_a_line_that_does_not_parse_is_held(project):
    assert "unparsed_command" in project.codes("echo 'open")
