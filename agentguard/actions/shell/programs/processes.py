"""Programs that stop processes. A name may match processes that other people or projects depend on."""

from agentguard.actions.shell.state import Handler, Shell, SimpleCommand
from agentguard.actions.shell.words import UNKNOWN, Options, is_known, names
from agentguard.types import Effect
from agentguard.types.steps import Risk

_VITAL = names(
    """1 -1 . .* * init systemd launchd sshd dockerd postgres mysqld lsass.exe csrss.exe winlogon.exe
    svchost.exe wininit.exe"""
)
_RUNTIMES = names("node bun deno python python3 java ruby php dotnet bash zsh sh")
"""Unrelated programs run under each of these names, often the editor and the agent too."""


def _kill(shell: Shell, call: SimpleCommand) -> str:
    targets = call.args[1:] if call.args[1:] and call.args[0].startswith("-") else call.args
    if any("agentguard" in word.lower() for word in call.args):
        shell.note(Effect.EXECUTE, Risk.GUARD_TAMPER)
    elif _VITAL.intersection(word.lower() for word in targets) or (
        call.name != "kill" and call.args[-2:-1] in (["-u"], ["-U"], ["--user"])
    ):
        shell.note(Effect.EXECUTE, Risk.SYSTEM_CHANGE)
    elif name := _name(shell, call):
        risk = Risk.BROAD_KILL if name in _RUNTIMES and call.name != "taskkill" else None
        shell.reach(f"kill every process named {name}", risk, effect=Effect.EXECUTE)
    else:
        shell.note(Effect.EXECUTE)
    return UNKNOWN


def _name(shell: Shell, call: SimpleCommand) -> str:
    """The name by which the processes are chosen, here or by an earlier search on the line."""
    if "-0" in call.args or "/pid" in map(str.lower, call.args):
        return ""
    if call.name != "kill":
        return _pattern(call.args)
    if is_known("".join(call.args)):
        return ""
    commands = [step.command for step in shell.trace.steps if step.command]
    searches = ("pgrep", "pidof", "grep") if any(c[0] == "ps" for c in commands) else ("pgrep", "pidof")
    found = (_pattern(list(c[1:])) for c in commands if c[0] in searches and "-v" not in c)
    return next(found, "").replace("[", "").replace("]", "")


def _pattern(args: list[str]) -> str:
    options = Options(args, names("-P -u -U -g -G -s -t -F --signal"))
    operands = [word for word in options.operands if word.lower() not in ("/f", "/im", "/t")]
    return "" if options.has("-P", "-F") and args[:1] != ["-STOP"] else "".join(operands[:1])


HANDLERS: dict[str, Handler] = dict.fromkeys(names("kill pkill killall taskkill"), _kill)
