"""Programs that run another command."""

from typing import NamedTuple

from agentguard.actions.shell import disk
from agentguard.actions.shell.state import Handler, Shell, SimpleCommand
from agentguard.actions.shell.words import PROJECT, SECRET, UNKNOWN, Options, names
from agentguard.types import Effect
from agentguard.types.steps import Risk


class Wrapper(NamedTuple):
    valued: str = ""
    """Options that take a value."""
    operands: int = 0
    """Operands of its own, before the command."""
    scripts: str = ""
    """Options whose value is shell text."""
    joins: bool = False
    """Its words are joined and given to a shell."""


WRAPPERS = {
    **dict.fromkeys(
        names(
            """nohup builtin setsid unbuffer chronic busybox toybox noglob nocorrect coproc torsocks
            proxychains proxychains4 fakeroot valgrind cross-env shx winpty catchsegv then do else elif if
            while until ! { call gsudo"""
        ),
        Wrapper(),
    ),
    **dict.fromkeys(names("sudo doas pkexec run0"), Wrapper("-u -g -h -p -C -R -T -U --user --group")),
    **dict.fromkeys(names("timeout gtimeout"), Wrapper("-s -k --signal --kill-after", 1)),
    **dict.fromkeys(names("strace ltrace"), Wrapper("-e -o -p -s -u")),
    **dict.fromkeys(names("su runuser sg"), Wrapper("-u -s -g", 1, "-c --command")),
    **dict.fromkeys(names("taskset chrt gosu su-exec"), Wrapper("", 1)),
    **dict.fromkeys(names("npx bunx pnpx"), Wrapper("-p --package", 0, "-c --call")),
    "caffeinate": Wrapper("-t -w"),
    "command": Wrapper(),
    "dotenv": Wrapper("-e -f -v -c"),
    "entr": Wrapper(),
    "env": Wrapper("-u --unset", 0, "-S --split-string"),
    "exec": Wrapper("-a"),
    "flock": Wrapper("-w -E --timeout", 1, "-c --command"),
    "ionice": Wrapper("-c -n -p --class --classdata"),
    "nice": Wrapper("-n --adjustment"),
    "nix-shell": Wrapper("-p -A -I", 99, "--run --command"),
    "script": Wrapper("", 1, "-c --command"),
    "sshpass": Wrapper("-p -f"),
    "stdbuf": Wrapper("-i -o -e --input --output --error"),
    "systemd-run": Wrapper("-u -p --unit --property"),
    "time": Wrapper("-f -o --format --output"),
    "uvx": Wrapper("--from --with -p --python"),
    "watch": Wrapper("-n --interval", joins=True),
    "xvfb-run": Wrapper("-s -n"),
}


def _wrapped(shell: Shell, call: SimpleCommand) -> str:
    wrapper = WRAPPERS[call.name]
    if call.name == "command" and call.args[:1] in (["-v"], ["-V"]):
        return call.args[-1]
    scripts = wrapper.scripts.split()
    folders = {"env": ["-C", "--chdir"], "sudo": ["-D", "--chdir"]}.get(call.name, [])
    args = [word for word in call.args if word != "-"] if call.name in ("su", "env") else call.args
    options = Options(args, {*wrapper.valued.split(), *scripts, *folders}, until=wrapper.operands)
    command = options.operands[0 if options.has("-u") and call.name == "runuser" else wrapper.operands :]
    if call.name not in ("command", "builtin", "time", "{", "then", "do", "else", "call"):
        shell = shell.child()
    for folder in options.all(*folders):
        disk.change_folder(shell, folder)
    if options.has(*scripts):
        return shell.script(" ".join([*options.all(*scripts), *command]), call.stdin)
    opens_shell = call.name == "su" or (call.name in ("sudo", "doas") and options.has("-s", "-i"))
    if wrapper.joins or (opens_shell and len(command) == 1):
        return shell.script(" ".join(command), call.stdin)
    if not command and (opens_shell or call.name == "sudo"):
        return shell.run(["sh"], call.stdin)
    return shell.run(command, call.stdin) if command or call.name != "env" else SECRET


def _xargs(shell: Shell, call: SimpleCommand) -> str:
    options = Options(
        call.args, names("-I -n -P -d -L -s -a -E -J --max-args --max-procs --delimiter"), until=0
    )
    command = options.operands or ["echo"]
    text = UNKNOWN if options.has("-a") or call.stdin is None else call.stdin.replace(PROJECT, UNKNOWN)
    placeholder = options.last("-I", "-J", "--replace") or ("{}" if options.has("-i", "--replace") else "")
    lines = text.strip().split("\n")
    if not placeholder:
        words = lines if options.has("-0", "-d", "--null") or "*" in text else text.split()
        return shell.child().run([*command, *(words or [UNKNOWN])])
    return "".join(shell.child().run([word.replace(placeholder, line) for word in command]) for line in lines)


def _parallel(shell: Shell, call: SimpleCommand) -> str:
    words = Options(call.args, names("-j -n -N --jobs -S"), until=0).operands
    at = words.index(":::") if ":::" in words else len(words)
    items = words[at + 1 :] or (call.stdin or UNKNOWN).replace(PROJECT, UNKNOWN).strip().split("\n")
    template = " ".join(words[:at])
    template += "" if "{}" in template else " {}"
    return "".join(shell.child().script(template.replace("{}", item)) for item in items)


def _scripts(shell: Shell, call: SimpleCommand) -> None:
    """Each argument with a space in it is a command line."""
    for word in call.args:
        if " " in word:
            shell.child().script(word)
    if call.name in ("tmux", "screen") and not any(" " in word for word in call.args):
        options = Options(call.args[call.name == "tmux" :], names("-S -s -t -n -c -X -r"), until=0)
        shell.child().run(options.operands)


def _alias(shell: Shell, call: SimpleCommand) -> None:
    """A host's shell may keep it for a later call."""
    for name, text in (word.split("=", 1) for word in call.args if "=" in word):
        shell.child().script(text)
        shell.trace.aliases[name] = text


def _elsewhere(shell: Shell, call: SimpleCommand) -> str:
    options = Options(
        call.args, names("-t --target -d --distribution -u --user --cd"), until=call.name == "chroot"
    )
    if options.has("--unregister"):
        shell.note(Effect.DELETE, Risk.DISK_WIPE)
    return shell.elsewhere().run(options.operands[call.name == "chroot" :], call.stdin)


def _later(shell: Shell, call: SimpleCommand) -> str:
    shell.sure = False
    return shell.run(["sh"], call.stdin)


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(WRAPPERS, _wrapped),
    **dict.fromkeys(names("trap tmux screen concurrently hyperfine"), _scripts),
    **dict.fromkeys(names("chroot nsenter wsl"), _elsewhere),
    **dict.fromkeys(names("at batch"), _later),
    "alias": _alias,
    "eval": lambda shell, call: shell.script(" ".join(call.args), call.stdin),
    "parallel": _parallel,
    "xargs": _xargs,
}
