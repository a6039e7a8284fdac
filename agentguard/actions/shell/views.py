"""Lines that only show whole lines of files, so that redaction sees each value beside its name."""

import os
import re
from collections.abc import Sequence
from itertools import dropwhile

from agentguard.actions.shell.words import Options, is_known, names
from agentguard.types import Effect, Step

_SEARCH = names("-i -n -h -H -s -v -w -x -E -F -r -e -m -A -B -C --ignore-case --line-number")
_FLAGS = {
    **dict.fromkeys(("grep", "egrep"), _SEARCH),
    "rg": _SEARCH - {"-r"},  # it rewrites the match
    **dict.fromkeys(("head", "tail"), names("-n -0 -1 -2 -3 -4 -5 -6 -7 -8 -9")),
    **dict.fromkeys(("cat", "sort", "echo", "true"), names("-n")),
}
_OPENERS = ("cd", "ls", "test", "echo")
"""These may come first, since they show no file's text."""
_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\$`]|\\.|\$(?=["|)]))*"|\\.| 2>(?:/dev/null|&1)""")
_COMMAND = r"[\w ./~=,:@*+-]+"
_OPENING = rf" *(?:{'|'.join(_OPENERS)})\b{_COMMAND}(?:&&|;)"
_PIPELINE = re.compile(rf"(?:{_OPENING})*{_COMMAND}(?:\|{_COMMAND})*(?:\|\| *(?:echo|true)\b[\w ./-]*)?")


def only_shows_lines(text: str, steps: Sequence[Step]) -> bool:
    """It is one pipeline, which cannot fail once it has printed: some hosts let no hook redact a failure."""
    shape = _QUOTED.sub("_", text.strip())
    if not _PIPELINE.fullmatch(shape) or any(step.effect is not Effect.READ for step in steps):
        return False
    started = (step.command for step in steps if not step.subject)
    commands = [*dropwhile(lambda command: command and command[0] in _OPENERS, started)]
    if not commands or not all(map(_keeps_lines, commands)):
        return False
    if commands[-1][0] in ("echo", "true"):
        return True
    files = _files(commands[-1])
    if commands[1:]:
        return not files
    paths = (os.path.join(steps[-1].folder, file) for file in files)
    return all(map(os.path.isfile, paths)) or (len(files) == 1 and "*" not in files[0])


def _keeps_lines(command: tuple[str, ...]) -> bool:
    if not command or command[0] not in _FLAGS or not is_known("".join(command)):
        return False
    return _FLAGS[command[0]].issuperset(name for name, _ in _options(command).pairs)


def _files(command: tuple[str, ...]) -> list[str]:
    options = _options(command)
    return options.operands["-e" in _FLAGS[command[0]] and not options.has("-e") :]


def _options(command: tuple[str, ...]) -> Options:
    return Options(command[1:], ("-n",) if command[0] in ("head", "tail") else names("-e -m -A -B -C"))
