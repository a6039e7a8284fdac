"""cmd's built-in commands, and the ways in which Windows starts another shell."""

import os
import re

from agentguard.actions.shell import disk
from agentguard.actions.shell.programs import code, files, find
from agentguard.actions.shell.programs.text import read_all
from agentguard.actions.shell.state import Handler, Shell, SimpleCommand
from agentguard.actions.shell.words import SECRET, SOME, UNKNOWN, decode_base64, derived, is_known, names
from agentguard.types import Effect

_SWITCHES = re.compile(
    r"(?i)(?:/(?:-?[a-z?]|mir|purge|move?|x[dfo]|n[fd]l|nj[hs]|np|mt|zb|a[-a-z]|wait|min|max)(?::[^/]*)?)+"
)
_POWERSHELL_VALUED = re.compile(r"(?i)[-/](?:ex\w*|ep|w\w*|v\w*|[io]\w*format|config\w*|psc\w*|settings\w*)")


def _split(call: SimpleCommand) -> tuple[set[str], list[str]]:
    switches = [word for word in call.args if _SWITCHES.fullmatch(word)]
    return set("".join(switches).lower().split("/")), [
        word for word in call.args if not _SWITCHES.fullmatch(word)
    ]


def _delete(shell: Shell, call: SimpleCommand) -> None:
    switches, targets = _split(call)
    for target in targets:
        folder, name = os.path.split(target.replace("\\", "/"))
        if (
            call.name in ("del", "erase")
            and "s" in switches
            and not os.path.isdir(disk.locate(shell, target))
        ):
            everywhere = "*" in name or shell.workspace.contains(disk.normal(shell, target))
            target = os.path.join(folder, "**", name) if everywhere and name else target
        if (
            call.name in ("rd", "rmdir")
            and "s" not in switches
            and shell.workspace.contains(disk.normal(shell, target))
        ):
            shell.note(Effect.WRITE)  # only an empty folder goes
        else:
            disk.delete(shell, target, recursive="s" in switches)


def _transfer(shell: Shell, call: SimpleCommand) -> None:
    switches, operands = _split(call)
    if not operands or "l" in switches:
        return
    source, target = operands[0], "".join(operands[1:2]) or "."
    if call.name in ("ren", "rename"):
        target = os.path.join(os.path.dirname(source.replace("\\", "/")), target)
    if switches & {"mir", "purge"}:
        disk.delete(shell, f"{target}/{SOME}")
    moves = call.name in ("move", "ren", "rename") or switches & {"mov", "move"}
    (files.move if moves else files.copy)(shell, [source], target)


def _change_folder(shell: Shell, call: SimpleCommand) -> str:
    if operands := _split(call)[1]:
        disk.change_folder(shell, " ".join(operands), push=call.name == "pushd")
    return shell.cwd


def _search(shell: Shell, call: SimpleCommand) -> str:
    given = any(word.lower().startswith(("/c:", "/g:")) for word in call.args)
    return derived(
        read_all(shell, call, [word for word in call.args if not word.startswith("/")][not given :])
    )


def _find(shell: Shell, call: SimpleCommand) -> str | None:
    posix = any(word.startswith("-") for word in call.args)
    return find.HANDLERS["find"](shell, call) if posix else _search(shell, call)


def _list(shell: Shell, call: SimpleCommand) -> str:
    return os.path.join(os.path.dirname("".join(_split(call)[1][:1]).replace("\\", "/") + "/") or ".", SOME)


def _start(shell: Shell, call: SimpleCommand) -> str:
    words = call.args
    while words and (
        not words[0]
        or _SWITCHES.fullmatch(words[0])
        or (" " in words[0] and words[1:] and "\\" not in words[0])
    ):
        words = words[1:]
    return shell.child().run(words)


def _for_files(shell: Shell, call: SimpleCommand) -> str:
    given = {word.lower(): value for word, value in zip(call.args, call.args[1:], strict=False)}
    found = f'"{given.get("/p", ".")}/{SOME}"'
    return shell.child("cmd").script(
        re.sub(r"(?i)@(?:path|file|relpath)", lambda _: found, given.get("/c", ""))
    )


def _cmd(shell: Shell, call: SimpleCommand) -> str:
    for index, word in enumerate(call.args):
        if match := re.fullmatch(r"(?is)(?:/\w)*?/{1,2}[ckr](.*)", word):
            words = [word for word in (match[1], *call.args[index + 1 :]) if word]
            quoted = [f'"{word}"' if " " in word and len(words) > 1 else word for word in words]
            return shell.child("cmd").script(" ".join(quoted), call.stdin)
    return shell.child("cmd").script(call.stdin or "")


def _powershell(shell: Shell, call: SimpleCommand) -> str | None:
    inner, words = shell.child("powershell"), list(call.args)
    while words and words[0][:1] in ("-", "/") and words[0] != "-":
        option = words.pop(0)
        name = option.lower().lstrip("-/")
        if name and (name == "ec" or "encodedcommand".startswith(name)):
            encoded = "".join(words[:1])
            return inner.script(decode_base64(encoded, "utf-16-le") if is_known(encoded) else encoded)
        if name and "command".startswith(name):
            break
        if name and "file".startswith(name):
            text = code.script_file(inner, call, words)
            return None if text is None else inner.script(text)
        if name in ("wd", "workingdirectory") and words:
            disk.change_folder(inner, words.pop(0))
        del words[: bool(_POWERSHELL_VALUED.fullmatch(option))]
    return (
        inner.script(call.stdin or "") if words in ([], ["-"]) else inner.script(" ".join(words), call.stdin)
    )


def _attributes(shell: Shell, call: SimpleCommand) -> None:
    operands = _split(call)[1]
    targets = [word for word in operands if not word.startswith(("+", "-"))]
    for word in targets if targets != operands else ():
        disk.write(shell, word)


def _set(shell: Shell, call: SimpleCommand) -> str:
    return UNKNOWN if call.args else SECRET


BUILT_INS: dict[str, Handler] = {
    **dict.fromkeys(names("del erase rd rmdir"), _delete),
    **dict.fromkeys(names("copy move ren rename"), _transfer),
    **dict.fromkeys(names("cd chdir pushd"), _change_folder),
    **dict.fromkeys(names("md mkdir"), lambda shell, call: files.create(shell, call.args)),
    **dict.fromkeys(names("timeout time date sort path color choice echo."), lambda shell, call: None),
    **{
        f"{letter}:": lambda shell, call: disk.change_folder(shell, call.name)
        for letter in "abcdefghijklmnopqrstuvwxyz"
    },
    "attrib": _attributes,
    "dir": _list,
    "find": _find,
    "set": _set,
    "start": _start,
    "type": lambda shell, call: read_all(shell, call, call.args),
}
"""Names that mean something else, or nothing, in a POSIX shell."""

HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(names("xcopy robocopy"), _transfer),
    **dict.fromkeys(names("powershell pwsh"), _powershell),
    "cmd": _cmd,
    "findstr": _search,
    "forfiles": _for_files,
}
