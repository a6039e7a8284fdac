"""Scripts, tasks and SQL files that a command starts. They are data, and are never run."""

import json

import pytest

from agentguard.errors import Unreadable

FILES = {
    "bash tidy.sh ~/notes": ("tidy.sh", 'set -e\nrm -rf "$1"\n'),
    "./tidy": ("tidy", "#!/bin/sh\nrm -rf ~/notes\n"),
    "python tidy.py": ("tidy.py", "import shutil\nshutil.rmtree('/srv/notes')\n"),
    "pwsh -File tidy.ps1": ("tidy.ps1", "Remove-Item -Recurse ~/notes\n"),
    "npm test": ("package.json", json.dumps({"scripts": {"pretest": "npm run a", "a": "rm -rf ~/notes"}})),
    "make": ("Makefile", "D := /srv\nall: a\n\t@echo $@\n\na:\n\t-rm -rf \\\n\t  $(D)/notes\n"),
}
SAVED_AS = [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]


@pytest.mark.parametrize("line", FILES)
def test_a_new_script_does_not_hide_a_command_and_a_committed_one_is_not_held(project, line):
    name, text = FILES[line]
    for encoding, newline in SAVED_AS:
        (project.root / name).write_text(text, encoding, newline=newline)
        assert project.codes(line) == {"outside_delete"}
    assert not project.judge(line, allow=[line.split()[0]])
    project.commit()
    assert not project.judge(line)


def test_ordinary_work_in_a_new_script_is_not_held(project):
    project.write("ci.sh", text='cd "$(dirname "$0")"\n. ./.env\nrm -rf out "$TMP_DIR"\n"$@"\n./ci.sh\n')
    project.write("Makefile", text="test:\n\t$(PY) -m pytest\nrelease:\n\tnpm publish\n")
    project.write("package.json", text='{"scripts": {"test": "jest", "release": "npm publish",}}')
    assert not project.judge("./ci.sh; make test; make -n release; npm test")
    assert project.codes("make release") == project.codes("yarn release") == {"publish"}


@pytest.mark.parametrize(
    "text",
    ["", "[1]", '{"scripts": ["test"]}', '{"scripts": {"test": ', "\0\1", "[" * 9999 + '"test"'],
    ids=len,
)
def test_a_broken_file_does_not_crash(project, text):
    project.write("package.json", "Makefile", "a.sh", text=text)
    assert not project.judge("npm test; make; sh a.sh")


@pytest.mark.parametrize(
    "line", ["psql -f a.sql", "mysql shop < a.sql", "cat a.sql | ssh db psql", "psql -c '\\i a.sql'"]
)
def test_a_statement_in_a_file_is_not_missed(project, line):
    for encoding, newline in SAVED_AS:
        (project.root / "a.sql").write_text("DROP TABLE a;\n", encoding, newline=newline)
        assert project.codes(line) == {"database_destroy"}
    project.write("a.sql", text="COPY a (b) FROM stdin;\ndrop table a\n\\.\nSELECT 1;\n")
    assert not project.judge(line)


def test_a_script_that_starts_itself_many_times_is_refused(project, monkeypatch):
    monkeypatch.setattr("agentguard.actions.shell.state.MAX_WORK", 500)
    project.write("a.sh", text="".join(f'./a.sh "$1"{number}\n' for number in range(9)))
    with pytest.raises(Unreadable):
        project.read("./a.sh 1")


def test_the_end_of_a_long_sql_file_is_not_skipped(project):
    rows = "INSERT INTO a VALUES (1, 'drop table a');\n" * 30_000
    project.write("a.sql", text=rows)
    assert not project.judge("psql -f a.sql")
    project.write("a.sql", text=rows + "TRUNCATE a;\n")
    assert project.codes("psql -f a.sql") == {"database_destroy"}
