"""Lines that only show whole lines of files, so that redaction sees each value beside its name."""

import os
import re
from collections.abc import Sequence

from agentguard.actions.shell.words import Options, is_known, names
from agentguard.types import Effect, Step

_SEARCH = names("-i -n -h -H -s -v -w -x -E -F -r -e -m -A -B -C --ignore-case --line-number")
_FLAGS = {
    **dict.fromkeys(("grep", "egrep"), _SEARCH),
    "rg": _SEARCH - {"-r"},  # it rewrites the match
    **dict.fromkeys(("head", "tail"), names("-n -0 -1 -2 -3 -4 -5 -6 -7 -8 -9")),
    **dict.fromkeys(("cat", "sort", "cd", "echo", "true"), names("-n")),
}
_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\$`]|\\.|\$(?=["|)]))*"|\\.| 2>(?:/dev/null|&1)""")
_COMMAND = r"[\w ./~=,:@+-]+"
_PIPELINE = re.compile(rf"(?:cd {_COMMAND}&&)?{_COMMAND}(?:\|{_COMMAND})*(?:\|\| *(?:echo|true)\b[\w ./-]*)?")


def only_shows_lines(text: str, steps: Sequence[Step]) -> bool:
    """It is one pipeline, which cannot fail once it has printed: some hosts let no hook redact a failure."""
    shape = _QUOTED.sub("_", text.strip())
    if not _PIPELINE.fullmatch(shape) or any(step.effect is not Effect.READ for step in steps):
        return False
    commands = [*dict.fromkeys(step.command for step in steps if step.command[:1] != ("cd",))]
    if not all(map(_keeps_lines, commands)):
        return False
    if commands[-1][0] in ("echo", "true"):
        return True
    folder = next((step.folder for step in steps if step.folder), "")
    files = _files(commands[-1])
    if commands[1:]:
        return not files
    return len(files) == 1 or all(os.path.isfile(os.path.join(folder, file)) for file in files)


def _keeps_lines(command: tuple[str, ...]) -> bool:
    if not command or command[0] not in _FLAGS or not is_known("".join(command)):
        return False
    return _FLAGS[command[0]].issuperset(name for name, _ in _options(command).pairs)


def _files(command: tuple[str, ...]) -> list[str]:
    options = _options(command)
    return options.operands["-e" in _FLAGS[command[0]] and not options.has("-e") :]


def _options(command: tuple[str, ...]) -> Options:
    return Options(command[1:], ("-n",) if command[0] in ("head", "tail") else names("-e -m -A -B -C"))
