"""Commands that a program takes from elsewhere: a script, a package's task, a Makefile's recipe.

What is committed is the project's own. A file that is new or changed may be the agent's, so it is read.
"""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from agentguard.actions import paths
from agentguard.actions.shell import disk
from agentguard.actions.shell.programs.snippets import scan
from agentguard.actions.shell.state import Dialect, LineEffects, Shell, SimpleCommand
from agentguard.actions.shell.words import UNKNOWN, Options, is_known, names, unescape
from agentguard.errors import Unreadable
from agentguard.types import Step
from agentguard.types.steps import Risk

MAX_SIZE = 200_000
_SHORT = 5_000
"""A text that takes less time to follow than git takes to answer."""

_LANGUAGES = {
    **dict.fromkeys(names("js mjs cjs ts node"), "js"),
    **{
        "py": "python",
        "python": "python",
        "rb": "ruby",
        "ruby": "ruby",
        "pl": "perl",
        "perl": "perl",
        "php": "php",
    },
}
_DIALECTS: dict[str, Dialect] = {"ps1": "powershell", "bat": "cmd", "cmd": "cmd"}
_ORDINARY = frozenset({
    None, Risk.UNPARSED, Risk.UNKNOWN_COMMAND, Risk.UNKNOWN_TARGET, Risk.WORKSPACE_DELETE, Risk.OUTSIDE_READ,
    Risk.SECRET_READ,
})  # fmt: skip
"""Nearly every script does these."""
_MOST_TESTS = 10
_THROWAWAY_DATA = re.compile(r"(?i)sqlite|duckdb|pglite|memory|mock|fake|tmp_path|testcontainers")
_ENTRY = re.compile(r'"([\w:.-]++)"\s*+:\s*+"((?:[^"\\]++|\\.)*+)"')  # no JSON parser: Bun allows comments
_ESCAPES = {
    **dict.fromkeys(names("gdb lldb"), r"^(?:(?:platform )?shell |!)(.+)"),
    **dict.fromkeys(names("expect tclsh wish"), r"\b(?:spawn|exec) ([^;\n]+)"),
    **dict.fromkeys(names("make gmake"), r"^\t[@+-]*(.+)"),
    **dict.fromkeys(names("npm pnpm"), r"^scripts\.[^=]+=(.+)"),
}
"""How a shell command is written in a program's arguments or input."""
PROGRAMS = frozenset({*_ESCAPES, "yarn", "bun"})


def run(shell: Shell, words: list[str], text: str, language: str = "") -> str:
    """Follow `text` as the content of the file that `words` runs."""
    suffix = words[0].rpartition(".")[2].lower()
    header = re.match(r"#!.*\b(python|node|perl|ruby|php)", text)
    language = language or _LANGUAGES.get(header[1] if header else suffix, "sh")
    if language != "sh":
        return scan(shell, text, language, None)
    inner = shell.child(_DIALECTS.get(suffix, "posix"))
    inner.set("0", words[0])
    inner.set("BASH_SOURCE", words[0])
    inner.set_arguments(words[1:])
    return inner.script(text)


def on_disk(shell: Shell, words: list[str], language: str = "") -> None:
    path = disk.normal(shell, words[0])
    inner_path = "." + path.removeprefix(shell.workspace.root) if shell.workspace.contains(path) else path
    if not paths.is_public(inner_path):  # installed software
        _look(shell, path, words[1:], lambda inner, text: run(inner, words, text, language))


def tests(shell: Shell, operands: list[str]) -> None:
    """A new test that empties a database does so wherever the settings point. Its other steps are ordinary."""
    for word in (operand.partition("::")[0] for operand in operands[:_MOST_TESTS]):
        if word.rpartition(".")[2] in _LANGUAGES:
            _look(shell, disk.normal(shell, word), [], partial(_follow_test, word))


def _follow_test(name: str, shell: Shell, text: str) -> None:
    if not _THROWAWAY_DATA.search(text):
        run(shell, [name], text)
        shell.clear(0, lambda step: step.risk is not Risk.DATABASE_DESTROY)


def embedded(shell: Shell, call: SimpleCommand) -> None:
    if call.name in _ESCAPES and " " in (text := "\n".join([*call.args, call.stdin or ""])):
        for command in re.findall(_ESCAPES[call.name], text, re.MULTILINE):
            _keep(shell, _guess(shell, command, Shell.script))
    if call.name in ("npm", "pnpm", "yarn", "bun"):
        _package_task(shell, call)
    elif call.name in ("make", "gmake") and "-n" not in call.args:
        _make_targets(shell, call)


def _package_task(shell: Shell, call: SimpleCommand) -> None:
    folders = ("-C", "--prefix", "--cwd", "--dir")
    options = Options(call.args, folders)
    task = next((word for word in options.operands if word not in ("run", "run-script")), "install")
    task = "install" if task in ("i", "ci", "add") else task

    def follow(inner: Shell, text: str) -> None:
        inner.cwd = folder
        for name, command in _ENTRY.findall(text):
            if name in (f"pre{task}", task, f"post{task}"):
                inner.child("posix").script(unescape(command))

    folder = disk.normal(shell, options.last(*folders) or ".")
    _look(shell, os.path.join(folder, "package.json"), [task], follow)


def _make_targets(shell: Shell, call: SimpleCommand) -> None:
    options = Options(call.args, names("-C -f --directory --file"))
    goals = [word for word in options.operands if "=" not in word and not word.isdigit()]

    def follow(inner: Shell, text: str) -> None:
        text = text.replace("\\\n", " ")
        rules = re.findall(r"(?m)^([\w][^:=#\n]*)::?(?!=)(.*)((?:\n(?:[\t#].*|(?=\n)))*)", text)
        values = dict(re.findall(r"(?m)^(\w+) *[:?]?= *([^$#\n]*?) *$", text), HOME=inner.home(), MAKE="make")
        values.update(word.partition("=")[::2] for word in options.operands if "=" in word)
        recipes: dict[str, list[tuple[str, str]]] = {}
        for targets, needs, recipe in rules:
            for target in targets.split():
                recipes.setdefault(target, []).append((needs, recipe))
        inner.cwd, waiting = folder, goals or list(recipes)[:1]
        while waiting:
            for needs, recipe in recipes.pop(waiting.pop(), ()):
                waiting += needs.partition("#")[0].split()
                for line in re.findall(_ESCAPES["make"], recipe, re.MULTILINE):
                    expanded = re.sub(
                        r"\$(?:(\$)|[({]([^)}]*)[)}]|.)", lambda m: m[1] or values.get(m[2], UNKNOWN), line
                    )
                    inner.child("posix").script(expanded)

    folder = disk.normal(shell, options.last("-C", "--directory") or ".")
    _look(shell, os.path.join(folder, options.last("-f", "--file") or "Makefile"), goals, follow)


def _look(shell: Shell, path: str, args: list[str], follow: Callable[[Shell, str], object]) -> None:
    trace, key = shell.trace, " ".join([path, *args])
    written = path in trace.written and is_known(trace.written[path])
    text = trace.written[path] if written else disk.load(shell, path, MAX_SIZE)
    if not text or "\0" in text or key in trace.followed:
        return
    trace.followed.add(key)

    def is_new() -> bool:
        status = ("status", "--porcelain", "-z", "--ignored", "--", path)
        return written or shell.workspace.git(*status, folder=os.path.dirname(path)) != []

    if len(text) > _SHORT:
        _keep(shell, _guess(shell, text, follow) if is_new() else [])
    elif (risks := _guess(shell, text, follow)) and is_new():
        _keep(shell, risks)


def _guess(shell: Shell, text: str, follow: Callable[[Shell, str], object]) -> list[Step]:
    """The grave steps in a text, not all of which need run. Nothing else of it is recorded."""
    outer, inner = shell.trace, shell.child()
    inner.trace = LineEffects(
        outer.reader, followed=outer.followed, ignored=outer.ignored, work=outer.work, depth=outer.depth + 1
    )
    with suppress(Unreadable):  # a script may start itself
        follow(inner, text)
    outer.spend(inner.trace.work - outer.work)
    return [step for step in inner.trace.steps if step.risk not in _ORDINARY]


def _keep(shell: Shell, steps: list[Step]) -> None:
    """As steps of the command that starts them, so that a rule which allows it covers them."""
    for step in steps:
        shell.note(step.effect, step.risk, " ".join(step.command) or step.subject)
