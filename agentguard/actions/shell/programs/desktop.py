"""Commands that read or drive a program of the user's, such as the terminal or browser with the console."""

import re

from agentguard.actions.shell.programs.patterns import first_match, table
from agentguard.actions.shell.state import Shell, SimpleCommand
from agentguard.actions.shell.words import Options, is_known, names
from agentguard.types import Effect
from agentguard.types.steps import Risk

_ON_A_PANE = names("capture-pane capturep send-keys send pipe-pane pipep paste-buffer pasteb")
_NAMED = re.compile(r"[^!-<>-~]*[^\W\d_]")
"""It starts with a letter, after any icon or `=`."""
_INPUT = "xdotool xte ydotool wtype cliclick"
_PATTERNS = {
    "screen": "-X hardcopy|stuff|log !-S",
    _INPUT: "!--version",
    "osascript": "*chrom*|*safari*|*firefox*|*brave*|*microsoft?edge*|*terminal*|*iterm*|*system?events*",
    "gdb lldb strace ltrace": "-p|--pid|--attach*|-p[0-9]*",
    "gcore": "!--version",
    "py-spy": "^dump -l|--locals",
    "tcpdump tshark ngrep": "!-r|-D|-I",
    "chrome google-chrome chromium chromium-browser firefox": (
        "--remote-debugging-*|--marionette !--user-data-dir|--profile|--headless*"
    ),
    "ps": "-E; ^e|eww|eaux*|auxe|auxew*|auxwwe|axe|axew*",
}
_RULES = {name: table({True: text}) for programs, text in _PATTERNS.items() for name in programs.split()}


def examine(shell: Shell, call: SimpleCommand) -> None:
    if shell.machine == "local" and _intrudes(shell, call):
        shell.note(Effect.EXECUTE, Risk.OTHER_PROGRAM)


def _intrudes(shell: Shell, call: SimpleCommand) -> bool:
    if call.name == "tmux":
        return _is_users_pane(call.args)
    if call.name not in _RULES or (call.name in _INPUT.split() and _has_own_display(shell)):
        return False
    return first_match(_RULES[call.name], call.args) is not None


def _is_users_pane(args: list[str]) -> bool:
    """An agent names the sessions that it starts. The user's are reached by number, or by default."""
    if _ON_A_PANE.isdisjoint(args) or args[0].startswith(("-L", "-S")):
        return False
    target = Options(args, ("-t", "-S", "-E")).last("-t")
    return is_known(target) and not _NAMED.match(target)


def _has_own_display(shell: Shell) -> bool:
    display = shell.get("DISPLAY")
    return "xvfb-run" in shell.wrappers or (is_known(display) and len(display.partition(".")[0]) > 2)
