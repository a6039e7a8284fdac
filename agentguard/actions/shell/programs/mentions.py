"""The files that are named to a program whose arguments are not understood."""

import re
from itertools import pairwise

from agentguard.actions import paths
from agentguard.actions.shell import disk
from agentguard.actions.shell.state import Shell, SimpleCommand
from agentguard.actions.shell.words import names

_OUTPUT = re.compile(r"-o|--?(?:out|output|dest)(?:-?(?:file|dir|path))?")
_OUTPUTS = {"cpio": "-D", "ssh-keygen": "-f"}
_WRITES_LAST = names("ffmpeg convert magick")
_INPUT = re.compile(
    r"-[cf]|--?(?:.*(?:policy|conf|settings|schema|exclude|ignore).*|in|input|from.*|file|probe|intent)"
)
_REWRITES = re.compile(r"-[wi]|--(?:write|fix|in-?place|apply).*")
_ONLY_LOOKS = re.compile(
    r"(?i)lint|check|valid|verify|test|diff|spell|view|\b(?:agentguard|code|open|trivy|semgrep|gitleaks|show)\b"
)
_SYSTEM_FILE = re.compile(r"/(?:etc|boot|s?bin|lib|usr/(?!local/|src/)\w+|var/lib|dev)/|/$")


def examine(shell: Shell, call: SimpleCommand) -> None:
    """It may rewrite any of them, which matters for AgentGuard's own files and for the system's."""
    text = " ".join(call.args)
    if "." not in text and "/" not in text:
        return
    signs = " ".join([call.name, *(word for word in call.args if "." not in word and "/" not in word)])
    may_write = not _ONLY_LOOKS.search(signs) or any(map(_REWRITES.fullmatch, call.args))
    source = call.args[call.args.index("cp") + 1] if "cp" in call.args[:-1] else None  # as in `docker cp`
    for option, word in pairwise(["", *call.args]):
        if word[:1] == "-":
            option, _, word = word.partition("=")
        if not word or word == source or "://" in word or "\n" in word:
            continue
        if (
            (call.name in _WRITES_LAST and word == call.args[-1])
            or _OUTPUT.fullmatch(option)
            or (option == _OUTPUTS.get(call.name) and _creates(call))
        ):
            _output(shell, word)
        elif may_write and not _INPUT.fullmatch(option) and " " not in word:
            disk.guard(shell, word)


def _creates(call: SimpleCommand) -> bool:
    return call.name != "ssh-keygen" or "-t" in call.args


def _output(shell: Shell, word: str) -> None:
    """Build tools write beside the workspace and into the home folder as a matter of course."""
    path = disk.normal(shell, word)
    if _SYSTEM_FILE.match(word) or paths.is_sensitive(path) or paths.is_secret(path):
        disk.write(shell, word)
    else:
        disk.guard(shell, word)
