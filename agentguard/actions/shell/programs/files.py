"""Programs that delete, move, copy or change files."""

import os
import re

from agentguard.actions import local, paths
from agentguard.actions.shell import disk
from agentguard.actions.shell.state import Call, Handler, Shell
from agentguard.actions.shell.words import MARK, SECRET, SOME, UNKNOWN, Options, derived, names
from agentguard.types import Effect
from agentguard.types.steps import Risk

_FIND_RUNS = ("-exec", "-execdir", "-ok", "-okdir")
_FIND_NEUTRAL = names(
    "-type -depth -delete -print -print0 -xdev -mindepth -maxdepth -name -iname -o -or -prune"
)
_OWNER_ONLY = names("600 400 700 0600 0700 go-rwx")
_OPEN_TO_ALL = re.compile(r"0?[0-7]?[0-7][0-7][2367]|0+|[2-7][0-7]{3}|.*[oa][+=]\w*w.*|.*\+\w*s.*|a-rwx")


def _remove(shell: Shell, call: Call) -> None:
    options = Options(call.args)
    recursive = (
        call.name not in ("rm", "unlink") or options.has("-r", "-R") or options.abbreviates("--recursive")
    )
    for word in options.operands:
        disk.delete(shell, word, recursive=recursive)


def _remove_empty(shell: Shell, call: Call) -> None:
    for word in Options(call.args).operands:
        if any(arg.lower() == "/s" for arg in call.args) or not shell.workspace.contains(
            disk.normal(shell, word)
        ):
            disk.delete(shell, word)
        else:
            shell.note(Effect.WRITE)


def _overwrite(shell: Shell, call: Call) -> None:
    options = Options(call.args, ("-s", "--size", "-n", "--iterations", "-r"))
    for word in options.operands:
        grows = call.name == "truncate" and not re.fullmatch(r"0\w*|-.*", options.last("-s", "--size"))
        if grows or word.startswith("/dev/") or (call.name == "truncate" and word.endswith(".log")):
            disk.write(shell, word)
        else:
            disk.delete(shell, word, recoverable=False)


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
            real = shell.workspace.real(old)
            risk = local.touch(old, Effect.DELETE, shell.workspace, ask_git=False).risk
            stays = MARK.match(path) or shell.workspace.contains(shell.workspace.real(path))
            if not (risk is Risk.WORKSPACE_DELETE and stays) and not local.is_scratch(
                old, real, shell.workspace
            ):
                disk.delete(shell, source, recursive=not stays)
        elif target == "/dev/null" or (shell.machine == "remote" and not MARK.match(old)):
            disk.delete(shell, source)
        copy(shell, [source], new)
        shell.trace.moved.add(os.path.normpath(path))
        shell.trace.written.setdefault(os.path.normpath(old), "")


def _transfer(shell: Shell, call: Call) -> None:
    options = Options(call.args, names("-t --target-directory -S -m -o -g --mode"))
    sources, target = options.operands, options.last("-t", "--target-directory")
    if call.name == "install" and options.has("-d"):
        return shell.note(Effect.WRITE)
    if not target and len(sources) > 1:
        *sources, target = sources
    elif target:
        target += "/"
    return (move if call.name == "mv" else copy)(shell, sources, target) if target else None


def _link(shell: Shell, call: Call) -> None:
    operands = Options(call.args).operands
    if operands:
        source, target = operands[0], operands[-1] if operands[1:] else "."
        link = disk.normal(shell, destination(shell, source, target, False))
        disk.write(shell, link, disk.content(shell, source))
        shell.trace.links[link] = os.path.normpath(os.path.join(os.path.dirname(link), source))


def create(shell: Shell, words: list[str]) -> None:
    """Making an empty file or a folder loses nothing, wherever it is."""
    for word in words:
        path = disk.locate(shell, word)
        if paths.is_guard_file(path):
            disk.write(shell, word)
        disk.made(shell, path)
        shell.trace.written.setdefault(os.path.normpath(path), UNKNOWN)
        shell.note(Effect.WRITE, None, path)


def _create(shell: Shell, call: Call) -> None:
    create(shell, Options(call.args, ("-m", "-d", "-t", "-r")).operands)


def _tee(shell: Shell, call: Call) -> str:
    options = Options(call.args)
    for word in options.operands:
        disk.write(shell, word, call.stdin or UNKNOWN, append=options.has("-a", "--append"))
    return call.stdin or UNKNOWN


def _dd(shell: Shell, call: Call) -> str:
    settings = dict(word.partition("=")[::2] for word in call.args)
    text = disk.read(shell, settings["if"]) if "if" in settings else call.stdin or UNKNOWN
    if "of" in settings:
        if MARK.match(settings["of"]):
            shell.note(Effect.DELETE, Risk.UNKNOWN_TARGET)
        disk.write(shell, settings["of"], derived(text))
    return text


def _permissions(shell: Shell, call: Call) -> None:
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
            before = dict(shell.trace.written)
            disk.write(shell, word if opens else word.removesuffix("/**/*"))  # all that find lists, as -R
            shell.trace.written = before  # the content is as it was


def pack(shell: Shell, members: list[str], archive: str) -> str:
    """An archive of the whole workspace, or of anything outside it, is private in bulk."""
    texts = [disk.read(shell, member, shown=False) for member in members]
    bulk = any(disk.is_private(shell, m) or disk.normal(shell, m) == shell.workspace.root for m in members)
    text = derived(*texts, SECRET * bulk)
    if archive not in ("", "-"):
        disk.write(shell, archive, text)
    return text


def _tar(shell: Shell, call: Call) -> str:
    args = ["-" + call.args[0], *call.args[1:]] if call.args and call.args[0][:1] != "-" else call.args
    args = [re.sub(r"^-(\w*)f(\w+)$", r"-\1\2f", word) if len(word) < 8 else word for word in args]
    options = Options(args, names("-f -C -T -X -I --file --directory --exclude --to-command"))
    folder, archive = options.last("-C", "--directory") or ".", options.last("-f", "--file")
    for command in (*options.all("--to-command"), *(a[5:] for a in options.all("--checkpoint-action"))):
        shell.child().script(command)
    if options.has("-x", "--extract"):
        disk.write(shell, folder)
    elif options.has("-c", "-r", "-u", "--create", "--append"):
        members = [os.path.join(folder, member) for member in options.operands]
        for member in members if options.has("--remove-files") else ():
            disk.delete(shell, member)
        return pack(shell, members, archive)
    return derived(call.stdin or "", disk.content(shell, archive))


def _zip(shell: Shell, call: Call) -> str:
    args = call.args[: call.args.index("-x")] if "-x" in call.args else call.args
    options = Options(args, ("-P",))
    verb = options.operands.pop(0) if call.name != "zip" and options.operands else "a"
    if verb != "a" or not options.operands:
        shell.note(Effect.READ if verb in ("l", "t") else Effect.WRITE)
        return UNKNOWN
    for member in (
        options.operands[1:] if (options.has("-m") and call.name == "zip") or "-sdel" in args else ()
    ):
        disk.delete(shell, member)
    return pack(shell, options.operands[1:], options.operands[0])


def _unzip(shell: Shell, call: Call) -> None:
    options = Options(call.args, ("-d",))
    if not options.has("-l", "-t", "-p", "-v"):
        disk.write(shell, options.last("-d") or ".")


def _compress(shell: Shell, call: Call) -> str:
    options = Options(call.args)
    for word in () if options.has("-c", "-l", "-t", "--stdout") else options.operands:
        disk.write(shell, word)
    return derived(call.stdin or "", *(disk.read(shell, word, shown=False) for word in options.operands))


def _find(shell: Shell, call: Call) -> str:
    args = [word for word in call.args if word not in ("-H", "-L", "-P")]
    count = next((n for n, word in enumerate(args) if word[:1] in ("-", "(", "!")), len(args))
    tests: list[str] = []
    commands: list[list[str]] = []
    words = iter(args[count:])
    for word in words:
        if word in _FIND_RUNS:
            commands.append([])
            for part in words:
                if part == ";" or (part == "+" and commands[-1][-1:] == ["{}"]):
                    break
                commands[-1].append(part)
        elif word in ("-fprint", "-fprintf", "-fls"):
            disk.write(shell, next(words, ""))
        else:
            tests.append(word)
    found = [path for top in args[:count] or ["."] for path in _found(top.rstrip("/"), tests)]
    inner, output = shell.child(), ""
    inner.sure &= not {"-L", "-follow"} & set(call.args)  # through links it may leave the workspace
    inner.sure &= "-execdir" not in args or all(command[-1:] == ["{}"] for command in commands)
    empty_only = "-empty" in tests and not {"-o", "-or", "!", "-not"} & set(tests)
    for path in found:
        if "-delete" in tests and empty_only and shell.workspace.contains(disk.normal(shell, path)):
            shell.note(Effect.WRITE)
        elif "-delete" in tests:
            disk.delete(inner, path)
        for command in commands:
            output += inner.run([part.replace("{}", path) for part in command])
    return derived(output) if commands or "-printf" in tests else "".join(f"{path}\n" for path in found)


def _found(top: str, tests: list[str]) -> list[str]:
    """Patterns that cover all that `find` could match."""
    if "-delete" in tests:
        tests = tests[: tests.index("-delete")]
    kept = [w for n, w in enumerate(tests) if not {"!", "-not"} & {*tests[max(n - 2, 0) : n + 1]}]
    if "-prune" in kept and "-o" in kept[kept.index("-prune") :]:
        kept = kept[kept.index("-prune") + 2 :]
    branches = " \0".join(kept).replace("\0-or ", "\0-o ").split("\0-o ")
    wanted = [re.search(r"-i?name \0([^\0]*?)(?: \0| $|$)", branch) for branch in branches]
    if all(wanted) and not ("(" in tests and {"!", "-not"} & set(tests[: tests.index("(")][-1:])):
        shallow = "-maxdepth 1" in " ".join(tests)
        return [f"{top}/{'' if shallow else '**/'}{match[1]}" for match in wanted if match]
    narrowed = any(word.startswith("-") and word not in _FIND_NEUTRAL for word in tests) or "!" in tests
    return [f"{top}/{SOME}" if narrowed or "-name" in tests else f"{top}/**/*"]


def _fd(shell: Shell, call: Call) -> str:
    at = next(
        (n for n, w in enumerate(call.args) if w in ("-x", "-X", "--exec", "--exec-batch")), len(call.args)
    )
    operands = Options(call.args[:at], names("-e -t -d -E --extension --type --exclude")).operands
    found = [f"{top}/{SOME}" for top in operands[1:] or ["."]]
    command = [word for word in call.args[at + 1 :] if word != ";"]
    for path in found if command else ():
        shell.run([word.replace("{}", path) for word in command] + [path] * ("{}" not in command))
    return "\n".join(found)


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(names("rm unlink rimraf del-cli trash trash-put del erase rd"), _remove),
    **dict.fromkeys(names("shred truncate srm wipe sdelete"), _overwrite),
    **dict.fromkeys(names("cp mv install ditto"), _transfer),
    **dict.fromkeys(names("mkdir touch mkfifo"), _create),
    **dict.fromkeys(names("chmod chown chgrp chattr setfacl chflags"), _permissions),
    **dict.fromkeys(names("tar bsdtar"), _tar),
    **dict.fromkeys(names("zip 7z 7za rar"), _zip),
    **dict.fromkeys(names("gzip gunzip bzip2 bunzip2 xz unxz zstd pigz dos2unix unix2dos"), _compress),
    **dict.fromkeys(names("fd fdfind"), _fd),
    **dict.fromkeys(names("dd dcfldd"), _dd),
    **dict.fromkeys(names("tee sponge"), _tee),
    "find": _find,
    "ln": _link,
    "rmdir": _remove_empty,
    "unzip": _unzip,
}
