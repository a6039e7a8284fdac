"""`find` and `fd`: which files they could match, and what they do with them."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatch
from itertools import pairwise

from agentguard.actions.shell import disk
from agentguard.actions.shell.state import Handler, Shell, SimpleCommand
from agentguard.actions.shell.words import SOME, Options, derived, names
from agentguard.types import Effect

_RUNS = names("-exec -execdir -ok -okdir")
_SAVES = names("-fprint -fprint0 -fprintf -fls")
_NEUTRAL = names("-type -depth -xdev -mindepth -maxdepth -prune -a -and")
_TAKES_VALUE = re.compile(
    r"-(?:i?(?:path|wholename|lname|regex)|x?type|m..depth|printf|\w*newer\w*|samefile)"
)

Names = frozenset[str]
"""Patterns that cover what has passed the tests so far."""
_ALL, _SOME = frozenset({"*"}), frozenset({SOME})


class _Expression:
    """`actions` pairs each action's words with the names that can reach it."""

    def __init__(self, words: list[str]) -> None:
        self.actions: list[tuple[list[str], Names]] = []
        self.matches = self._group(iter(words), _ALL)

    def _group(self, words: Iterator[str], given: Names) -> Names:
        passed: Names = frozenset()
        now, negated, pruned = given, False, False
        for word in words:
            if word == ")":
                break
            if word in ("!", "-not"):
                negated = not negated
                continue
            if word in ("-o", "-or", ","):
                passed, now, pruned = passed | now, _some(given) if pruned else given, False
            elif word == "(":
                inner = self._group(words, now)
                now = _some(now) if negated else inner
            elif word in ("-name", "-iname"):
                name = next(words, "*")
                now = _some(now) if negated else frozenset({name}) if now in (_ALL, _SOME) else now
            elif word in _RUNS:
                self.actions.append((["-exec", *_command(words)], now))
            elif word in _SAVES:
                self.actions.append(([word, next(words, "")], now))
            elif word in ("-delete", "-print", "-print0", "-printf", "-ls"):
                self.actions.append(([word], now))
            elif word[:1] == "-" and (negated or word not in _NEUTRAL):
                now = _some(now)
            if _TAKES_VALUE.fullmatch(word):
                next(words, "")
            negated, pruned = False, pruned or word == "-prune"
        return passed | now


def _some(given: Names) -> Names:
    return _SOME if given == _ALL else given


def _command(words: Iterator[str]) -> list[str]:
    command: list[str] = []
    for word in words:
        if word == ";" or (word == "+" and command[-1:] == ["{}"]):
            break
        command.append(word)
    return command


def _paths(top: str, name: str, shallow: bool) -> list[str]:
    if name in ("*", SOME):
        return [f"{top}/**/*" if name == "*" else f"{top}/{SOME}"]
    itself = [top] if top.strip("./") and fnmatch(os.path.basename(top).lower(), name.lower()) else []
    if not shallow:
        return [*itself, f"{top}/**/{name}"]
    return [
        *itself,
        f"{top}/{name}",
        *[f"{top}/.{name}"] * name.startswith("*"),
    ]  # as find, and unlike a shell


def _find(shell: Shell, call: SimpleCommand) -> str:
    args = [word for word in call.args if word not in ("-H", "-L", "-P")]
    count = next((n for n, word in enumerate(args) if word[:1] in ("-", "(", "!")), len(args))
    tops = [top.rstrip("/") for top in args[:count] or ["."]]
    shallow = ("-maxdepth", "1") in pairwise(args)
    expression, inner, output = _Expression(args[count:]), shell.child(), ""
    inner.sure &= not {"-L", "-follow"} & set(call.args)  # through links it may leave the workspace
    only_empty = "-empty" in args and not {"-o", "-or", ",", "!", "-not"} & set(args)
    only_empty = only_empty and "-delete" not in args[: args.index("-empty")]
    for (action, *words), wanted in expression.actions or [(["-print"], expression.matches)]:
        inner.sure &= "-execdir" not in args or words[-1:] == ["{}"]
        if action in _SAVES:
            disk.write(shell, words[0])
        for path in (each for top in tops for name in sorted(wanted) for each in _paths(top, name, shallow)):
            if action == "-delete" and only_empty and shell.workspace.contains(disk.normal(shell, path)):
                shell.note(Effect.WRITE)
            elif action == "-delete":
                disk.delete(inner, path)
            elif action in ("-print", "-print0"):
                output += path + "\n"
            else:
                ran = inner.run([word.replace("{}", path) for word in words]) if action == "-exec" else ""
                output += derived(ran)
    return output


def _fd(shell: Shell, call: SimpleCommand) -> str:
    at = next(
        (n for n, w in enumerate(call.args) if w in ("-x", "-X", "--exec", "--exec-batch")), len(call.args)
    )
    operands = Options(call.args[:at], names("-e -t -d -E --extension --type --exclude")).operands
    found = [f"{top}/{SOME}" for top in operands[1:] or ["."]]
    command = [word for word in call.args[at + 1 :] if word != ";"]
    for path in found if command else ():
        shell.run([word.replace("{}", path) for word in command] + [path] * ("{}" not in command))
    return "\n".join(found)


HANDLERS: dict[str, Handler] = {"find": _find, "fd": _fd, "fdfind": _fd}
