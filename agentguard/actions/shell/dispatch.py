"""From one simple command to what is known about its program."""

import re
from itertools import islice, pairwise
from os.path import join, normpath

from msgspec.structs import replace

from agentguard.actions.shell import disk
from agentguard.actions.shell.programs import (
    cloud,
    cmdlets,
    code,
    containers,
    databases,
    desktop,
    edits,
    files,
    filters,
    find,
    forges,
    git,
    network,
    processes,
    scripts,
    text,
    tools,
    windows,
    wrappers,
)
from agentguard.actions.shell.programs.rules import EVERYDAY, MAY_RUN, RULES, RUNNERS
from agentguard.actions.shell.state import Handler, Shell, SimpleCommand
from agentguard.actions.shell.words import (
    DOWNLOADED,
    PROJECT,
    SECRET,
    UNKNOWN,
    derived,
    is_known,
    names,
    program_name,
)
from agentguard.types import Effect, Step
from agentguard.types.steps import Risk

_MODULES = (
    tools, cloud, text, files, find, edits, git, network, wrappers, code, containers, databases, windows,
    forges, processes,
)  # fmt: skip
HANDLERS: dict[str, Handler] = {name: handler for m in _MODULES for name, handler in m.HANDLERS.items()}
_VARIANT = re.compile(
    r"(python|pypy|pip|perl|ruby|php|lua|node|gcc|clang)-?[\d.]+|(mkfs|newfs)[._]\w+|g(rm|sed|find|tar)"
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_TAKES_TEXT = re.compile(
    r"(?i)-[mbtd]$|--?(?:text|mess|msg|body|title|desc|sub|note|comment|prompt|pat|query|rea)"
)
_ASKS = (["--help"], ["-h"], ["--version"], ["-V"], ["/?"], ["-?"])
_ACT_ANYWAY = ("shutdown", "halt", "poweroff", "reboot", *code.SHELLS)  # to these, -h means something else
_MAY_WRAP = EVERYDAY - {*RUNNERS, "docker"} | {"nix"}
_PROMPTS = (
    code.SHELLS | {*code.INTERPRETERS, *databases.CLIENTS} | names("pwsh irb mongosh redis-cli su deno")
)
_PROSE = re.compile(r"^(?:[A-Z][a-z]*|do|if|then|else|while|until|at|call)\b |[a-z]{2}[.,] [A-Za-z]|[a-z]\.$")
_MAX_GUESSES = 8


def is_listed(name: str) -> bool:
    return name in HANDLERS or name in RULES or _VARIANT.fullmatch(name) is not None


def dispatch(shell: Shell, words: list[str], stdin: str | None) -> str:
    if "=" in words[0] and _ASSIGNMENT.match(words[0]):  # after env, sudo or time
        shell.assign(*words[0].split("=", 1))
        return shell.run(words[1:], stdin)
    if words[0] in shell.trace.aliases:
        _alias(shell, words, stdin)
    origin, spelled = PROJECT, words[0]
    if shell.trace.written and ("/" in spelled or shell.dialect != "posix"):
        origin, spelled = (
            disk.content(shell, spelled),
            shell.trace.links.get(normpath(join(shell.cwd, spelled)), spelled),
        )
    call = SimpleCommand(program_name(spelled), words[1:], stdin)
    if "/" in words[0] and not words[0].startswith(("/bin/", "/usr/bin/")):
        shell.note(Effect.EXECUTE)  # whatever its name, it is not known only to read
    if DOWNLOADED in words[0] or DOWNLOADED in origin:
        shell.note(Effect.EXECUTE, Risk.DOWNLOAD_EXECUTE)
    elif call.name == PROJECT:
        shell.note(Effect.EXECUTE)
    elif not is_known(call.name) or "*" in call.name or ("?" in call.name and len(call.name) > 1):
        shell.note(Effect.EXECUTE, Risk.UNKNOWN_COMMAND)
    elif origin != PROJECT and is_known(origin):
        return scripts.run(shell, words, origin)
    elif call.args not in _ASKS or not _only_helps(shell, call):
        desktop.examine(shell, call)
        start = len(shell.trace.steps)
        output = _known(shell, call, spelled)
        if stdin is None and _waits_for_commands(call):
            shell.add(Step(Effect.READ, interactive=True))
        if output and SECRET in output and filters.shows_no_value(call):
            shell.clear(start, disk.reads_settings)
            return UNKNOWN
        return derived(stdin or "", *call.args) if output is None else output
    return derived(stdin or "")


def _waits_for_commands(call: SimpleCommand) -> bool:
    if call.name == "ssh":
        return network.opens_shell(call)
    if call.name in ("docker", "podman", "kubectl"):
        return not {"-it", "-i", "--stdin"}.isdisjoint(call.args) and program_name(call.args[-1]) in _PROMPTS
    if call.name in databases.CLIENTS:
        return not databases.is_given_statements(call)
    name = variant[1] if (variant := _VARIANT.fullmatch(call.name)) else call.name
    return name in _PROMPTS and all(
        word in ("-i", "-l", "-q", "-u", "-", "--login", "--norc") for word in call.args
    )


def _alias(shell: Shell, words: list[str], stdin: str | None) -> None:
    text = shell.trace.aliases.pop(words[0])  # it is not expanded within itself
    inner = shell.child()
    inner.set_arguments(words[1:])
    inner.script(f'{text} "$@"', stdin) if shell.dialect == "posix" else inner.run([text, *words[1:]], stdin)
    shell.trace.aliases[words[0]] = text


def _only_helps(shell: Shell, call: SimpleCommand) -> bool:
    if call.args == ["-h"] and call.name in _ACT_ANYWAY:
        return False
    return is_listed(call.name) or (shell.dialect == "powershell" and call.args == ["-?"])


def _known(shell: Shell, call: SimpleCommand, spelled: str) -> str | None:
    if shell.dialect != "posix":
        if shell.dialect == "powershell" and (cmdlet := cmdlets.find(call)):
            return cmdlets.run(shell, replace(call, name=cmdlet))
        if shell.dialect == "powershell":  # a native program gets each item of an array as a word
            call = replace(call, args=[each for word in call.args for each in _items(word)])
        if call.name in windows.BUILT_INS:
            return windows.BUILT_INS[call.name](shell, call)
    if call.name not in HANDLERS and (variant := _VARIANT.fullmatch(call.name)):
        call = replace(call, name=variant[variant.lastindex or 0])
    if call.name in _MAY_WRAP and not MAY_RUN.isdisjoint(call.args[:3]):
        _wraps(shell, call)
    if handler := HANDLERS.get(call.name):
        return handler(shell, call)
    if call.name.startswith(("remove-", "clear-", "format-")) and cmdlets.find(call) == call.name:
        return cmdlets.run(shell, call)
    return _unlisted(shell, call, spelled)


def _items(word: str) -> list[str]:
    return [word] if " " in word else word.split("\n")


def _unlisted(shell: Shell, call: SimpleCommand, spelled: str) -> str | None:
    """A script, or a program that may be a wrapper, a cloud tool or a reader of files."""
    if _wraps(shell, call):
        return None
    by_path = spelled.lower() != call.name
    if by_path and shell.workspace.contains(disk.normal(shell, spelled)):
        tools.project_script(shell, [spelled, *call.args])
        return None
    if by_path:
        scripts.on_disk(shell, [spelled, *call.args])
    return tools.unlisted(shell, call)


def _wraps(shell: Shell, call: SimpleCommand) -> bool:
    """Follow known programs among the arguments. That they run is only a guess, so only risks count."""
    starts = (
        index
        for index, (before, word) in enumerate(pairwise(["", *call.args]))
        if is_listed(program_name(word.partition(" ")[0]))
        and not (_TAKES_TEXT.match(before) or _PROSE.search(word))
    )
    trace = shell.trace
    for index in islice(starts, _MAX_GUESSES):
        steps, values, consequential = len(trace.steps), len(trace.values), trace.consequential
        if " " in call.args[index]:
            shell.child().script(call.args[index])
        else:
            shell.child().run(call.args[index:], call.stdin)
        guessed = trace.steps[steps:]
        if any(step.risk not in (None, Risk.UNPARSED, Risk.UNKNOWN_COMMAND) for step in guessed):
            trace.steps[steps:] = [replace(step, losses=()) for step in guessed]  # it may run them anywhere
            return True
        trace.steps[steps:] = [
            replace(step, effect=Effect.READ, risk=None, reaches="", interactive=False) for step in guessed
        ]
        trace.values[values:], trace.consequential = [], consequential
    return False
