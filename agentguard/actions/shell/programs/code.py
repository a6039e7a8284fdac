"""Shells and interpreters: where their code comes from, and what it says."""

import re
from typing import NamedTuple

from msgspec.structs import replace

from agentguard.actions.shell import disk
from agentguard.actions.shell.programs import tools
from agentguard.actions.shell.programs.snippets import scan
from agentguard.actions.shell.programs.text import read_all
from agentguard.actions.shell.state import Handler, Shell, SimpleCommand
from agentguard.actions.shell.words import DOWNLOADED, MARK, PROJECT, Options, derived, names
from agentguard.types import Effect
from agentguard.types.steps import Risk

SHELLS = names("sh bash zsh dash ash ksh mksh fish csh tcsh")
_STDIN = ("-", "/dev/stdin")
_SERVES = ("-d", "--directory")


class Interpreter(NamedTuple):
    language: str
    inline: str
    """Options whose value is code."""
    valued: str = ""


INTERPRETERS = {
    **dict.fromkeys(names("python pypy py ipython"), Interpreter("python", "-c", "-W -X")),
    **dict.fromkeys(
        names("node nodejs tsx ts-node"),
        Interpreter("js", "-e -p -pe --eval --print", "-r --require --import"),
    ),
    "elixir": Interpreter("other", "-e --eval", "-r -S"),
    "julia": Interpreter("other", "-e"),
    "lua": Interpreter("other", "-e"),
    "osascript": Interpreter("other", "-e"),
    "perl": Interpreter("perl", "-e -E", "-I -M"),
    "php": Interpreter("php", "-r", "-d -S -t"),
    "rscript": Interpreter("other", "-e"),
    "ruby": Interpreter("ruby", "-e", "-r -I"),
}


def script_file(shell: Shell, call: SimpleCommand, operands: list[str], language: str = "sh") -> str | None:
    """The code that a program is given as a file or on its input. None for a script of the project's."""
    name = operands[0] if operands else "-"
    text = call.stdin if name in _STDIN else disk.content(shell, name)
    if "://" in name or DOWNLOADED in name:
        return DOWNLOADED
    streamed = name in _STDIN or name.startswith("/dev/fd/")
    if text is not None and text != PROJECT and (streamed or DOWNLOADED in text or not MARK.fullmatch(text)):
        return text
    tools.project_script(shell, operands, language)
    return None


def _shell(shell: Shell, call: SimpleCommand) -> str | None:
    args = [re.sub(r"^\+(?=[a-zA-Z]+$)", "-", word) for word in call.args]
    options = Options(args, names("-o -O --rcfile --init-file"), until=0)
    inner = shell.child("posix")
    if options.has("-n") and args == call.args:
        return None
    if options.has("-c", "--command"):
        inner.set_arguments(options.operands[2:])
        inner.set("0", "".join(options.operands[1:2]) or "sh")
        return inner.script("".join(options.operands[:1]) or options.last("--command"), call.stdin)
    if options.has("-i") and call.stdin == DOWNLOADED:
        shell.note(Effect.EXECUTE, Risk.REMOTE_ACCESS)
    text = script_file(shell, call, [] if options.has("-s") else options.operands)
    inner.set_arguments(options.operands[not options.has("-s") :])
    return None if text is None else inner.script(text)


def _source(shell: Shell, call: SimpleCommand) -> str | None:
    """Loading a secret file into variables shows nothing."""
    text = script_file(shell, call, call.args[:1])
    if text is None:
        shell.sure &= (
            re.search(r"activate|\.env\b|nvm\.sh|/env$", "".join(call.args[:1])) is not None
        )  # it may cd
        return None
    return shell.script(text)


def _interpreter(shell: Shell, call: SimpleCommand) -> str | None:
    language, inline, valued = INTERPRETERS[call.name]
    args = call.args
    if language == "python":
        args = args[1:] if args and re.fullmatch(r"-[\d.]+", args[0]) else args
        at = next((n for n, word in enumerate(args) if re.match(r"-[BEIOsSu]*[mc]", word)), len(args))
        if at < len(args) and not Options(args[:at], ("-W", "-X")).operands:
            end = at + (2 if args[at][-1] in "mc" and len(args[at]) < 5 else 1)
            if module := Options(args[at:end], ("-m", "-c")).last("-m"):
                return _module(shell, call, module, args[end:])
            args = args[:end]
    in_place = language in ("perl", "ruby") and any(re.match(r"-[0\dlnpaw]*i", word) for word in args)
    args = [re.sub(r"^(-[0\dlnpaw]*i)[.~].*", r"\1", word) for word in args]
    options = Options(args, {*inline.split(), *valued.split()}, until=0)
    if options.has(*inline.split()):
        for word in options.operands if language in ("perl", "ruby") else ():
            disk.write(shell, word) if in_place else disk.read(shell, word)
        text: str | None = "\n".join(options.all(*inline.split()))
    else:
        text = script_file(shell, call, options.operands, language)
    return None if text is None else scan(shell, text, language, call.stdin)


def _module(shell: Shell, call: SimpleCommand, module: str, args: list[str]) -> str:
    if module in ("json.tool", "base64"):
        files = Options(args, ("--indent",)).operands
        for output in files[1:2]:
            disk.write(shell, output)
        return derived(read_all(shell, call, files[:1]))
    if module == "http.server" and disk.is_private(shell, Options(args, _SERVES).last(*_SERVES) or "."):
        shell.note(Effect.SEND, Risk.REMOTE_ACCESS)
    package = module.partition(".")[0]
    return shell.run(
        [package if package in tools.HANDLERS or package == "django" else f"./{module}", *args], call.stdin
    )


def _runtime(shell: Shell, call: SimpleCommand) -> str | None:
    """Deno and Bun are package managers too."""
    verb, *rest = call.args or [""]
    if verb in ("eval", "-e", "--eval"):
        return scan(shell, "".join(Options(rest).operands), "js", call.stdin)
    if verb == "run" and (text := "".join(Options(rest).operands[:1])) and ("://" in text or text == "-"):
        return _interpreter(shell, replace(call, name="node", args=[text]))
    return tools.everyday(shell, call)


def _awk(shell: Shell, call: SimpleCommand) -> str:
    options = Options(call.args, ("-F", "-v", "-f", "-i"))
    program, *files = ["", *options.operands] if options.has("-f") else options.operands or [""]
    if re.search(r"system\s*\(|\|\s*(?:\"|getline)|>\s*\"", program):
        scan(shell, program, "awk", call.stdin)
    for file in files if options.has("-i") else ():
        disk.write(shell, file)
    return derived(read_all(shell, call, [file for file in files if "=" not in file]))


def _editor(shell: Shell, call: SimpleCommand) -> None:
    options = Options(call.args, ("-c", "--cmd", "-S", "-u"))
    commands = options.all("-c", "--cmd") + [word for word in options.operands if word.startswith("+")]
    for command in commands:
        if escape := re.match(r"[+:\s]*(?:silent\s*)?!(.+)", command):
            shell.child().script(escape[1])
    for word in options.operands:
        if word not in commands:
            disk.read(shell, word, shown=False)
            if commands or call.stdin or call.name == "ed":
                disk.write(shell, word)


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(SHELLS, _shell),
    **dict.fromkeys(INTERPRETERS, _interpreter),
    **dict.fromkeys(names("source ."), _source),
    **dict.fromkeys(names("deno bun"), _runtime),
    **dict.fromkeys(names("awk gawk mawk nawk"), _awk),
    **dict.fromkeys(names("vi vim nvim ex ed nano emacs"), _editor),
}
