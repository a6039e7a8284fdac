"""Programs that change files in place, or the files that a patch names."""

import re

from agentguard.actions.shell import disk
from agentguard.actions.shell.state import Handler, Shell, SimpleCommand
from agentguard.actions.shell.words import Options, names
from agentguard.types import Effect

_PATCHED = re.compile(
    r"^(?:\+\+\+ (?:b/)?|--- a/|[^\S\n]*+\*\*\* (?:(?P<removes>Delete File)|Add File|Update File|Move to): )"
    r"(?P<path>[^\t\n]+)",
    re.MULTILINE,
)


def patched(shell: Shell, patch: str) -> None:
    """A unified diff or an `apply_patch` envelope, where the line spells it out."""
    shell.note(Effect.WRITE)
    for match in _PATCHED.finditer(patch):
        (disk.delete if match["removes"] else disk.write)(shell, match["path"].strip())


def _patch(shell: Shell, call: SimpleCommand) -> None:
    options = Options(call.args, names("-p -i -d -o -F -z --input --directory --output"))
    if options.has("--dry-run"):
        return
    shell = shell.child()
    for folder in options.all("-d", "--directory"):
        disk.change_folder(shell, folder)
        disk.write(shell, ".")
    for word in options.all("-o", "--output") or options.operands[:1]:
        disk.write(shell, word)
    patched(shell, call.stdin or "")


def _apply_patch(shell: Shell, call: SimpleCommand) -> None:
    patched(shell, call.stdin or "".join(call.args))


def _after_pattern(shell: Shell, call: SimpleCommand) -> None:
    options = Options(call.args)
    for word in () if options.has("-n", "-p", "--preview") else options.operands[1 + (call.name == "sd") :]:
        disk.write(shell, word)


def _allocate(shell: Shell, call: SimpleCommand) -> None:
    for word in Options(call.args, names("-l -o --length --offset")).operands:
        disk.write(shell, word)


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(names("rename prename sd"), _after_pattern),
    **dict.fromkeys(names("apply_patch applypatch"), _apply_patch),
    "fallocate": _allocate,
    "patch": _patch,
}
