"""Programs that print, search or transform text, and shell built-ins that change only the shell."""

import os
import re

from msgspec.structs import replace

from agentguard.actions.paths import is_secret
from agentguard.actions.shell import disk
from agentguard.actions.shell.globs import some_matches
from agentguard.actions.shell.state import Handler, Shell, SimpleCommand
from agentguard.actions.shell.words import (
    PROJECT,
    SECRET,
    SOME,
    UNKNOWN,
    Options,
    decode_base64,
    derived,
    is_known,
    names,
    unescape,
)
from agentguard.types import Effect

SILENT = names("true false : test [ [[ sleep wait exit return break continue } fi done esac unalias umask")
INERT = names(
    """whereis type where man info help apropos whatis tldr whoami id groups uname arch uptime cal
    nproc tty locale ps pgrep pidof pstree top htop free vmstat iostat df du stat file wc lsof lsblk lscpu
    lsusb lspci lsmod blkid findmnt netstat ss who w last getent getconf basename readlink
    seq expr bc let yes tr md5sum sha1sum sha224sum sha256sum sha384sum sha512sum shasum b2sum cksum md5
    tree jobs dirs clear tput stty sw_vers lsb_release nvidia-smi getfacl lsattr ldd nm size otool cloc
    tokei notify-send say cowsay figlet logger ulimit getopts ver cls title tasklist systeminfo ipconfig
    getmac chcp pause setlocal endlocal goto driverquery vol dmesg mdfind locate sync disown fg bg"""
)
"""Their arguments are data, or files whose content they do not show."""
READERS = names(
    """cat bat batcat tac nl head tail less more od xxd hexdump strings cut paste join comm diff sdiff
    colordiff cmp column fold fmt expand unexpand rev uniq shuf zcat zless bzcat xzcat iconv base32 pv
    objdump readelf xmllint csvlook envsubst delta pr pbcopy xclip clip fc comp"""
)
_READER_OPTIONS = {
    **dict.fromkeys(("head", "tail"), ("-n", "-c")),
    **dict.fromkeys(("iconv", "shuf"), ("-o", "--output", "-f", "-t", "-n")),
    **dict.fromkeys(("uniq", "xxd"), ("-f", "-s", "-w", "-l", "-g")),
}
_SEARCH_OPTIONS = names(
    """-e -f -m -A -B -C -d --regexp --file --include --exclude --exclude-dir --max-count --context
    --after-context --before-context"""
)
_RIPGREP_OPTIONS = _SEARCH_OPTIONS | names(
    "-g -t -T -j -M -r --glob --iglob --type --type-not --replace --pre --ignore --sort --color --max-depth"
)
_QUIET = ("-q", "-l", "-c", "--quiet", "--count", "--files-with-matches", "--files-without-match", "--files")
_FORMAT = re.compile(r"%[-\d.]*[sbdq]")


def read_all(shell: Shell, call: SimpleCommand, words: list[str]) -> str:
    return "".join((call.stdin or "") if word == "-" else disk.read(shell, word) for word in words or ["-"])


def _reader(shell: Shell, call: SimpleCommand) -> str:
    options = Options(call.args, _READER_OPTIONS.get(call.name, ()))
    files, outputs = options.operands, options.all("-o", "--output") if call.name in ("iconv", "shuf") else []
    if call.name in ("uniq", "xxd") and len(files) == 2 and not files[0].isdigit():
        files, outputs = files[:1], files[1:]
    text = read_all(shell, call, files)
    for output in outputs:
        disk.write(shell, output, derived(text))
    if call.name == "rev" and is_known(text):
        return "\n".join(line[::-1] for line in text.split("\n"))
    if (
        call.name == "xxd"
        and "-r" in "".join(call.args)
        and re.fullmatch(r"\s*(?:[2-7][0-9a-fA-F]\s*)+", text)
    ):
        return bytes.fromhex(text).decode()
    if call.name in ("cat", "pv", "envsubst"):
        return text
    return _some_lines(text) if call.name in ("head", "tail", "uniq", "tac", "shuf") else derived(text)


def _some_lines(text: str) -> str:
    """A filtered listing still names no more than the listing did."""
    if "*" in text or SOME in text:
        return re.sub(r"(?m)(^|/)(?:\*\*/)?\*$", lambda match: (match[1] or "./") + SOME, text)
    return derived(text)


def _sort(shell: Shell, call: SimpleCommand) -> str:
    options = Options(call.args, ("-o", "--output", "-k", "-t"))
    text = read_all(shell, call, options.operands)
    for target in options.all("-o", "--output"):
        disk.write(shell, target, derived(text))
    return text if "*" in text else derived(text)


def _search(shell: Shell, call: SimpleCommand) -> str:
    is_grep = call.name.endswith("grep")
    options = Options(call.args, _SEARCH_OPTIONS if is_grep else _RIPGREP_OPTIONS)
    files = options.operands[0 if options.has("-e", "-f", "--regexp", "--file", "--files") else 1 :]
    for command in options.all("--pre"):
        shell.run([command, UNKNOWN])
    if options.has(*_QUIET) or (is_grep and options.has("-L")):
        return "".join(f"{file}/{SOME}\n" for file in files) or UNKNOWN
    wanted = [glob for glob in options.all("--include", "-g", "--glob") if not glob.startswith("!")]
    among_others = not all(map(is_secret, wanted))  # then only the files that are there count
    wanted = [glob for glob in wanted if not among_others or some_matches(shell, disk.locate(shell, glob))]
    text = read_all(shell, call, files + wanted)
    return (
        derived(text) if options.has("-o", "-n", "-r", "--only-matching", "--replace") else _some_lines(text)
    )


def _query(shell: Shell, call: SimpleCommand) -> str:
    """jq and its kin: a filter, then files."""
    args = [
        word
        for n, word in enumerate(call.args)
        if not {"--arg", "--argjson"} & {*call.args[max(n - 2, 0) : n]}
    ]
    valued = names("--indent -o -p -I --output-format --input-format") if call.name == "yq" else ("--indent",)
    options = Options(args[1:] if args[:1] in (["e"], ["eval"]) else args, valued)
    text = derived(read_all(shell, call, options.operands[1:]))
    for file in options.operands[1:] if options.has("-i", "--inplace") else ():
        disk.write(shell, file)
    return text + SECRET * (options.operands[:1] in (["env"], ["$ENV"]))


def _sed(shell: Shell, call: SimpleCommand) -> str:
    args = [re.sub(r"^(-[a-zA-Z]*?i).+", r"\1", word) for word in call.args if word]  # -i takes a suffix
    options = Options(args, ("-e", "-f", "--expression", "--file"))
    given = options.all("-e", "-f", "--expression", "--file")
    scripts, files = (given, options.operands) if given else (options.operands[:1], options.operands[1:])
    in_place = options.has("-i", "--in-place")
    for file in files if in_place else ():
        disk.write(shell, file)
    for script in scripts:
        if executed := re.fullmatch(r"[\d$,]*e\s+(.+)", script):
            shell.child().script(executed[1])
        elif re.fullmatch(r"s(.).*\1[gi]*e[gi]*", script):
            shell.run([UNKNOWN])
        elif written := re.search(r"(?:^|[;/])g?w\s+([/~][^\s|#]+)$", script):
            disk.write(shell, written[1])
    return "" if in_place else derived(read_all(shell, call, files))


def _base64(shell: Shell, call: SimpleCommand) -> str:
    options = Options(call.args, ("-w", "-b"))
    text = read_all(shell, call, options.operands)
    return decode_base64(text) if options.has("-d", "-D", "--decode") and is_known(text) else derived(text)


def _echo(shell: Shell, call: SimpleCommand) -> str:
    flags = call.args[0] if call.args and re.fullmatch(r"-[neE]+", call.args[0]) else ""
    text = " ".join(call.args[bool(flags) :])
    return (unescape(text) if "e" in flags else text) + "\n" * ("n" not in flags)


def _printf(shell: Shell, call: SimpleCommand) -> str:
    if call.args[:1] == ["-v"] and call.args[1:]:
        shell.set(call.args[1], _printf(shell, replace(call, args=call.args[2:])))
        return ""
    template, *values = call.args[call.args[:1] == ["--"] :] or [""]
    count = len(_FORMAT.findall(template))
    rounds = -(-len(values) // count) if count and values else 1
    shell.trace.spend(rounds * len(template) // 1000)
    supply = iter(values)
    return _FORMAT.sub(lambda _: next(supply, ""), unescape(template) * rounds)


def _list(shell: Shell, call: SimpleCommand) -> str:
    options = Options(call.args)
    if options.has("-l"):
        return UNKNOWN
    return (
        "".join(
            f"{word}\n" if "*" in word or options.has("-d") else f"{UNKNOWN}\n" for word in options.operands
        )
        or "*\n"
    )


def _change_folder(shell: Shell, call: SimpleCommand) -> str:
    target = next((word for word in call.args if word == "-" or not word.startswith("-")), None)
    if call.name == "popd":
        disk.pop_folder(shell)
    elif call.name == "pushd":
        disk.change_folder(shell, target if target and target[0] not in "+-" else UNKNOWN, push=True)
    else:
        disk.change_folder(
            shell, shell.get("OLDPWD") if target == "-" else shell.home() if target is None else target
        )
    return ""


def _read_variables(shell: Shell, call: SimpleCommand) -> str:
    variables = Options(call.args, ("-d", "-p", "-t", "-n", "-u")).operands or ["REPLY"]
    lines = (call.stdin or UNKNOWN).strip("\n")
    whole = len(variables) == 1 and "\n" not in lines and lines != PROJECT
    for name in variables:
        shell.set(name, lines if whole else derived(lines))
    return ""


def _set(shell: Shell, call: SimpleCommand) -> str:
    if "--" in call.args:
        shell.set_arguments(call.args[call.args.index("--") + 1 :])
    return "" if call.args else SECRET


def _set_option(shell: Shell, call: SimpleCommand) -> str:
    if {"dotglob", "globdots"} & set(call.args):
        shell.set("DOTGLOB", "on")
    return ""


def _print_variables(shell: Shell, call: SimpleCommand) -> str:
    return "\n".join(map(shell.get, call.args)) or SECRET


def _hash(shell: Shell, call: SimpleCommand) -> None:
    """`hash -p` gives a program another name, under which it may be run on anything."""
    for program in Options(call.args, ("-p",)).all("-p"):
        shell.run([program, UNKNOWN])


def _path_of(shell: Shell, call: SimpleCommand) -> str:
    """So that `$(which rm)` and `$(dirname "$PWD")` are as clear as what they stand for."""
    if len(call.args) != 1 or not is_known(word := call.args[0]) or "*" in word or word[:1] == "-":
        return derived(*call.args)
    if call.name == "realpath":
        path = disk.locate(shell, word)
        return os.path.realpath(path) if is_known(path) and shell.machine == "local" else UNKNOWN
    if call.name == "which":
        return f"{UNKNOWN}/{word}"
    return os.path.dirname(word.rstrip("/") or "/") or "."


def _temporary(shell: Shell, call: SimpleCommand) -> str:
    shell.note(Effect.WRITE)
    return disk.temporary(shell)


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(SILENT, lambda shell, call: ""),
    **dict.fromkeys(INERT, lambda shell, call: derived(call.stdin or "")),
    **dict.fromkeys(READERS, _reader),
    **dict.fromkeys(names("grep egrep fgrep zgrep rg ag ack ugrep"), _search),
    **dict.fromkeys(names("jq yq gojq xq"), _query),
    **dict.fromkeys(names("ls ll la exa eza lsd dir"), _list),
    **dict.fromkeys(names("cd pushd popd"), _change_folder),
    **dict.fromkeys(names("read mapfile readarray"), _read_variables),
    **dict.fromkeys(names("shopt setopt"), _set_option),
    **dict.fromkeys(names("which dirname realpath"), _path_of),
    "base64": _base64,
    "echo": _echo,
    "hash": _hash,
    "mktemp": _temporary,
    "printenv": _print_variables,
    "printf": _printf,
    "pwd": lambda shell, call: shell.cwd,
    "sed": _sed,
    "set": _set,
    "shift": lambda shell, call: shell.set_arguments([UNKNOWN]),
    "sort": _sort,
}
