"""Programs that delete, move, copy or change files."""

import os
import re

from agentguard.actions import local, paths
from agentguard.actions.shell import disk
from agentguard.actions.shell.state import Handler, Shell, SimpleCommand
from agentguard.actions.shell.words import DOWNLOADED, MARK, SECRET, UNKNOWN, Options, derived, names
from agentguard.types import Effect
from agentguard.types.steps import Risk

_OWNER_ONLY = names("600 400 700 0600 0700 go-rwx")
_OPEN_TO_ALL = re.compile(r"0?[0-7]?[0-7][0-7][2367]|0+|[2-7][0-7]{3}|.*[oa][+=]\w*w.*|.*\+\w*s.*|a-rwx")


def _remove(shell: Shell, call: SimpleCommand) -> None:
    options = Options(call.args)
    recursive = (
        call.name not in ("rm", "unlink") or options.has("-r", "-R") or options.abbreviates("--recursive")
    )
    for word in options.operands:
        disk.delete(shell, word, recursive=recursive)


def _remove_empty(shell: Shell, call: SimpleCommand) -> None:
    for word in Options(call.args).operands:
        if any(arg.lower() == "/s" for arg in call.args) or not shell.workspace.contains(
            disk.normal(shell, word)
        ):
            disk.delete(shell, word)
        else:
            shell.note(Effect.WRITE)


def _overwrite(shell: Shell, call: SimpleCommand) -> None:
    options = Options(call.args, ("-s", "--size", "-n", "--iterations", "-r"))
    size = options.last("-s", "--size")
    for word in options.operands:
        sized = size[:1] in ("+", ">") or (size[:1] > "0" and not os.path.isfile(disk.locate(shell, word)))
        grows = call.name == "truncate" and sized
        if grows or word.startswith("/dev/") or (call.name == "truncate" and word.endswith(".log")):
            disk.write(shell, word)
        else:
            disk.delete(shell, word)


def destination(shell: Shell, source: str, target: str, several: bool) -> str:
    into = several or target.endswith(("/", "\\")) or os.path.isdir(disk.locate(shell, target))
    return os.path.join(target, os.path.basename(source.replace("\\", "/").rstrip("/"))) if into else target


def copy(shell: Shell, sources: list[str], target: str) -> None:
    for source in sources:
        new = destination(shell, source, target, len(sources) > 1)
        stays_secret = paths.is_secret(new) and not disk.is_private(shell, os.path.dirname(source) or ".")
        text = disk.content(shell, source) if stays_secret else disk.read(shell, source, shown=False)
        disk.write(shell, new, text)


def move(shell: Shell, sources: list[str], target: str) -> None:
    for source in sources:
        new = destination(shell, source, target, len(sources) > 1)
        old, path = disk.locate(shell, source), disk.locate(shell, new)
        if shell.machine == "local" and not MARK.match(old) and target != "/dev/null":
            real = os.path.realpath(old)
            risk = local.touch(old, Effect.DELETE, shell.workspace, ask_git=False).risk
            stays = MARK.match(path) or shell.workspace.contains(os.path.realpath(path))
            if not (risk is Risk.WORKSPACE_DELETE and stays) and not local.is_scratch(
                old, real, shell.workspace
            ):
                disk.delete(shell, source, recursive=not stays)
            elif risk is Risk.WORKSPACE_DELETE:
                shell.trace.moved[os.path.normpath(path)] = os.path.normpath(old)
        elif target == "/dev/null" or (shell.machine == "remote" and not MARK.match(old)):
            disk.delete(shell, source)
        copy(shell, [source], new)
        shell.trace.written.setdefault(os.path.normpath(old), "")


def _transfer(shell: Shell, call: SimpleCommand) -> None:
    options = Options(call.args, names("-t --target-directory -S -m -o -g --mode"))
    sources, target = options.operands, options.last("-t", "--target-directory")
    if call.name == "install" and options.has("-d"):
        return shell.note(Effect.WRITE)
    if not target and len(sources) > 1:
        *sources, target = sources
    elif target:
        target += "/"
    links = call.name == "ln" or (call.name == "cp" and options.has("-l", "-s", "--link", "--symbolic-link"))
    if links:
        return _link(
            shell, sources, target or ".", hard=not options.has("-s", "--symbolic", "--symbolic-link")
        )
    return (move if call.name == "mv" else copy)(shell, sources, target) if target else None


def _link(shell: Shell, sources: list[str], target: str, *, hard: bool) -> None:
    for source in sources:
        link = disk.normal(shell, destination(shell, source, target, len(sources) > 1))
        disk.write(shell, link, disk.content(shell, source))
        if hard:  # a later call could not tell that the new name is the same file
            disk.guard(shell, source)
            disk.read(shell, source, shown=False)
        shell.trace.links[link] = disk.normal(
            shell, os.path.join("" if hard else os.path.dirname(link), source)
        )


def create(shell: Shell, words: list[str], *, folders: bool = True) -> None:
    """Making an empty file or a folder loses nothing, wherever it is."""
    for word in words:
        path = disk.locate(shell, word)
        if paths.is_guard_file(path):
            disk.write(shell, word)
        shell.trace.written.setdefault(os.path.normpath(path), UNKNOWN)
        if folders and not os.path.isfile(path):
            shell.trace.folders.add(os.path.normpath(path))
        shell.note(Effect.WRITE, None, path)


def _create(shell: Shell, call: SimpleCommand) -> None:
    create(shell, Options(call.args, ("-m", "-d", "-t", "-r")).operands, folders=call.name == "mkdir")


def _tee(shell: Shell, call: SimpleCommand) -> str:
    options = Options(call.args)
    for word in options.operands:
        disk.write(shell, word, call.stdin or UNKNOWN, append=options.has("-a", "--append"))
    return call.stdin or UNKNOWN


def _dd(shell: Shell, call: SimpleCommand) -> str:
    settings = dict(word.partition("=")[::2] for word in call.args)
    text = disk.read(shell, settings["if"]) if "if" in settings else call.stdin or UNKNOWN
    if "of" in settings:
        if MARK.match(settings["of"]):
            shell.note(Effect.DELETE, Risk.UNKNOWN_TARGET)
        disk.write(shell, settings["of"], derived(text))
    return text


def _permissions(shell: Shell, call: SimpleCommand) -> None:
    words = [word for word in call.args if not re.fullmatch(r"-[RvcfhHLP]+|--.*", word)]
    recursive = any(re.fullmatch(r"-\w*R\w*|--recursive", word) for word in call.args)
    opens = call.name == "chmod" and _OPEN_TO_ALL.fullmatch("".join(words[:1]))
    for word in words[1:]:
        path = disk.normal(shell, word)
        if recursive and (MARK.match(path) or (opens and path == shell.workspace.root)):
            shell.note(Effect.GRANT, Risk.GRANT if opens else Risk.UNKNOWN_TARGET, word)
        elif call.name == "chmod" and not recursive and words[0] in _OWNER_ONLY and "/." in path:
            shell.note(Effect.WRITE, Risk.GUARD_TAMPER if paths.is_guard_file(path) else None)  # as for a key
        else:
            disk.write(
                shell, word if opens else word.removesuffix("/**/*"), None
            )  # all that find lists, as -R


def pack(shell: Shell, members: list[str], archive: str) -> str:
    """An archive of the whole workspace, or of anything outside it, is private in bulk."""
    texts = [disk.read(shell, member, shown=False) for member in members]
    bulk = any(disk.is_private(shell, m) or disk.normal(shell, m) == shell.workspace.root for m in members)
    text = derived(*texts, SECRET * bulk)
    if archive not in ("", "-"):
        disk.write(shell, archive, text)
    return text


def _unpack(shell: Shell, text: str, folder: str, members: list[str]) -> None:
    disk.write(shell, folder)
    for member in members:
        disk.guard(shell, os.path.join(folder, member))
    if DOWNLOADED in text:
        shell.trace.unpacked.append(disk.normal(shell, folder))


def _tar(shell: Shell, call: SimpleCommand) -> str:
    args = ["-" + call.args[0], *call.args[1:]] if call.args and call.args[0][:1] != "-" else call.args
    args = [re.sub(r"^-(\w*)f(\w+)$", r"-\1\2f", word) if len(word) < 8 else word for word in args]
    options = Options(args, names("-f -C -T -X -I --file --directory --exclude --to-command"))
    folder, archive = options.last("-C", "--directory") or ".", options.last("-f", "--file")
    for command in (*options.all("--to-command"), *(a[5:] for a in options.all("--checkpoint-action"))):
        shell.child().script(command)
    if options.has("-x", "--extract"):
        _unpack(shell, (call.stdin or "") + disk.content(shell, archive), folder, options.operands)
    elif options.has("-c", "-r", "-u", "--create", "--append"):
        members = [os.path.join(folder, member) for member in options.operands]
        for member in members if options.has("--remove-files") else ():
            disk.delete(shell, member)
        return pack(shell, members, archive)
    return derived(call.stdin or "", disk.content(shell, archive))


def _zip(shell: Shell, call: SimpleCommand) -> str:
    args = call.args[: call.args.index("-x")] if "-x" in call.args else call.args
    options = Options(args, ("-P",) if call.name == "zip" else ("-o",))
    verb = options.operands.pop(0) if call.name != "zip" and options.operands else "a"
    if verb != "a" or not options.operands:
        if verb not in ("l", "t"):
            archive = disk.content(shell, "".join(options.operands[:1]))
            _unpack(shell, archive, options.last("-o") or ".", options.operands[1:])
        return UNKNOWN
    for member in (
        options.operands[1:] if (options.has("-m") and call.name == "zip") or "-sdel" in args else ()
    ):
        disk.delete(shell, member)
    return pack(shell, options.operands[1:], options.operands[0])


def _unzip(shell: Shell, call: SimpleCommand) -> None:
    options = Options(call.args, ("-d",))
    if not options.has("-l", "-t", "-p", "-v"):
        archive = disk.content(shell, "".join(options.operands[:1]))
        _unpack(shell, archive, options.last("-d") or ".", options.operands[1:])


def _compress(shell: Shell, call: SimpleCommand) -> str:
    options = Options(call.args)
    for word in () if options.has("-c", "-l", "-t", "--stdout") else options.operands:
        disk.write(shell, word)
    return derived(call.stdin or "", *(disk.read(shell, word, shown=False) for word in options.operands))


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(names("rm unlink rimraf del-cli trash trash-put del erase rd"), _remove),
    **dict.fromkeys(names("shred truncate srm wipe sdelete"), _overwrite),
    **dict.fromkeys(names("cp mv ln install ditto"), _transfer),
    **dict.fromkeys(names("mkdir touch mkfifo"), _create),
    **dict.fromkeys(names("chmod chown chgrp chattr setfacl chflags"), _permissions),
    **dict.fromkeys(names("tar bsdtar"), _tar),
    **dict.fromkeys(names("zip 7z 7za rar"), _zip),
    **dict.fromkeys(names("gzip gunzip bzip2 bunzip2 xz unxz zstd pigz dos2unix unix2dos"), _compress),
    **dict.fromkeys(names("dd dcfldd"), _dd),
    **dict.fromkeys(names("tee sponge"), _tee),
    "rmdir": _remove_empty,
    "unzip": _unzip,
}
