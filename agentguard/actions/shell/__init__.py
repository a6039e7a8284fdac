"""What a shell command would do, in POSIX shells, PowerShell and cmd.

A dialect's module walks its syntax tree and hands each simple command to `dispatch`, which looks the
program up in `programs/`. All of them record steps on a `state.Shell`, and none runs anything.
"""

import re

from agentguard.actions.local import left_to_redaction, reading_of
from agentguard.actions.shell.literal import literal_words
from agentguard.actions.shell.state import MAX_LENGTH, Dialect, LineEffects, Shell, ShellReader, too_complex
from agentguard.actions.shell.views import only_shows_lines
from agentguard.actions.shell.words import SECRET, TOKEN, program_name
from agentguard.actions.workspace import Workspace
from agentguard.errors import Unreadable
from agentguard.types import Effect, Reading, Step

DIALECTS: dict[str, Dialect] = {
    **dict.fromkeys(("posix", "sh", "bash", "zsh", "dash", "ash", "ksh"), "posix"),
    **dict.fromkeys(("powershell", "pwsh", "ps", "ps1"), "powershell"),
    **dict.fromkeys(("cmd", "batch", "bat"), "cmd"),
}
_PRINTS_SECRETS = re.compile(r"(?i)^(?:env|set)$|^printenv\b|\benv:|[ -]token$|\bget-login-password\b")


def read_command(command: str | list[str], dialect: str, workspace: Workspace) -> Reading:
    """A list is an argument vector, which no shell expands."""
    known = DIALECTS.get(dialect) or DIALECTS.get(program_name(dialect.strip()))
    if known is None:
        raise Unreadable("unknown_dialect", "The shell dialect is unknown. Use posix, powershell or cmd.")
    _check(command if isinstance(command, list) else [command])
    shell = Shell(workspace.for_one_call(), known, workspace.cwd, LineEffects(ShellReader(_script, _command)))
    try:
        output = shell.run(command) if isinstance(command, list) else shell.script(command)
    except RecursionError:
        raise too_complex() from None
    if SECRET in output or TOKEN in output:
        printers = [step for step in shell.trace.steps if _prints_secrets(step.command)]
        shell.trace.steps += [
            Step(Effect.READ, command=step.command, shows_secret=True) for step in printers[:1]
        ]
        posix = known == "posix" and isinstance(command, str)
        if workspace.redacted and posix and only_shows_lines(str(command), shell.trace.steps):
            shell.trace.steps = [left_to_redaction(step, shell.workspace) for step in shell.trace.steps]
    return reading_of(shell.trace.steps, shell.trace.values, shell.trace.consequential)


def _prints_secrets(command: tuple[str, ...]) -> bool:
    """Unlike a program that is only handed one, and may never print it."""
    text = " ".join(command)
    if command[:1] in (("echo",), ("printf",)):
        return SECRET in text or TOKEN in text
    return _PRINTS_SECRETS.search(text) is not None


def _script(shell: Shell, text: str, stdin: str | None) -> str:
    """Grammars and tables are slow to load, so each is imported when a line first needs it."""
    if shell.dialect == "posix":
        if words := literal_words(text):
            return shell.run(words, stdin)
        from agentguard.actions.shell.posix import follow
    elif shell.dialect == "powershell":
        from agentguard.actions.shell.powershell import follow
    else:
        from agentguard.actions.shell.cmd import follow
    return follow(shell, text, stdin)


def _command(shell: Shell, words: list[str], stdin: str | None) -> str:
    from agentguard.actions.shell.dispatch import dispatch

    return dispatch(shell, words, stdin)


def _check(words: list[str]) -> None:
    try:
        text = "".join(words)
        valid = b"\0" not in text.encode()
    except (TypeError, UnicodeEncodeError):
        valid = False
    if not valid:
        raise Unreadable(
            "bad_command", "A command must be valid text, or a list of it, with no NUL character."
        )
    if len(text) > MAX_LENGTH:
        raise too_complex()
