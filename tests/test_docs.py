"""The manual's examples run and print what it shows, and its links lead somewhere.

A page's blocks run in order, in one empty folder. What follows the opening fence says how:

    python              Run as a program. A `text` block straight after it is what it must print.
    console             Each `$ agentguard ...` line is run, and must print the lines under it.
    yaml                Loaded as a policy, unless it is marked `not-a-policy`.
    json title="NAME"   Saved under that name, whatever the language.
    py                  Needs a chat model of several gigabytes, so it is only compiled.

Other blocks are not run: `sh` and `shellsession` are for servers, prompts and downloads.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from agentguard.cli import COMMANDS
from agentguard.policy import load_policy

ROOT = Path(__file__).parents[1]
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *MANUAL]
FENCE = re.compile(r"(?ms)^```(?P<language>\w*)(?P<marks>[^\n]*)\n(?P<body>.*?)^```$")
CHANGES_EACH_RUN = re.compile(r"\d{4}-\d\d-\d\d[ T][\d:]+|\b[0-9a-f]{12,}\b")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def read(page):
    return page.read_text(encoding="utf-8")


def needs_the_reader(block):
    return block["language"] == "python" and 'intent="default"' in block["body"]


class Machine:
    """A newcomer's: an empty project in an empty home, which the manual calls /home/kim."""

    def __init__(self, home):
        self.home, self.folder = home, home / "shop"
        self.folder.mkdir()
        self.variables = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
        self.variables |= {"HOME": str(home), "PYTHONUTF8": "1", "AGENTGUARD_RESIDENT": "0"}

    def run(self, *arguments, stderr=subprocess.PIPE):
        done = subprocess.run(
            [sys.executable, *arguments],
            cwd=self.folder,
            env=self.variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            encoding="utf-8",
            timeout=120,
        )
        assert done.returncode == 0, done.stderr or done.stdout
        return done.stdout.replace(str(self.home), "/home/kim")

    def type(self, line):
        words = shlex.split(line.removeprefix("$ "), comments=True)
        assert words[0] == "agentguard", "Mark a block that must not run as `shellsession`."
        return f"{line}\n{self.run('-m', *words, stderr=subprocess.STDOUT)}"


def follow(text, machine):
    """Do what a page says. Yields each block of output, with what was really printed."""
    for block in FENCE.finditer(text):
        language, marks, body = block.groups()
        if title := re.search(r'title="(.+)"', marks):
            (machine.folder / title[1]).write_text(body, encoding="utf-8")
        if language == "python" and not needs_the_reader(block):
            (machine.home / "example.py").write_text(body, encoding="utf-8")
            printed = machine.run(machine.home / "example.py")
            if (output := FENCE.match(text, block.end() + 2)) and output["language"] == "text":
                yield output, printed
        elif language == "console":
            yield block, "".join(map(machine.type, re.findall(r"(?m)^\$ .*", body)))
        elif language == "yaml" and "not-a-policy" not in marks:
            load_policy(yaml.safe_load(body))
        elif language == "py":
            compile(body, "example.py", "exec")


def steady(output):
    return [CHANGES_EACH_RUN.sub("*", line).rstrip() for line in output.strip().splitlines()]


@each_page
def test_the_examples_print_what_the_page_shows(page, tmp_path):
    for shown, printed in follow(read(page), Machine(tmp_path)):
        assert steady(printed) == steady(shown["body"])


@pytest.mark.model
@pytest.mark.parametrize(
    "code",
    [
        pytest.param(block["body"], id=f"{page.name}-{number}")
        for page in PAGES
        for number, block in enumerate(filter(needs_the_reader, FENCE.finditer(read(page))))
    ],
)
def test_an_example_with_the_reader_runs(code, tmp_path):
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def anchors(page):
    """The names that GitHub gives a page's headings."""
    headings = re.findall(r"(?m)^#+ (.+)", FENCE.sub("", read(page)))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def links(page):
    return re.findall(r"\]\((?!https?:)([^)]+)\)", FENCE.sub("", read(page)))


@pytest.mark.parametrize(
    "page",
    [*PAGES, *sorted(ROOT.glob("eval/**/README.md")), *sorted(ROOT.glob("probes/*.md"))],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_no_link_is_broken(page):
    assert [link for link in links(page) if not leads_somewhere(link, page)] == []


def test_the_code_names_only_pages_that_exist():
    code = "".join(map(read, (ROOT / "agentguard").rglob("*.py")))
    named = set(re.findall(r"docs/[\w-]+\.md(?:#[\w-]+)?", code))
    assert named and [link for link in named if not leads_somewhere(link, ROOT / "README.md")] == []


def test_the_contents_name_every_page_and_command():
    contents = ROOT / "docs" / "README.md"
    assert {page.name for page in MANUAL} - {contents.name, *links(contents)} == set()
    assert [name for name in COMMANDS if f"`{name}`" not in read(contents)] == []
