"""One-liners in Python, JavaScript, Perl, Ruby, PHP and the like.

Strings and comments are set aside first, so that text is never taken for code. What is left is searched
for calls that delete, write, run or send, and their arguments are worked out where they are literal.
"""

import re
from collections.abc import Iterator
from functools import cached_property

from agentguard.actions import paths
from agentguard.actions.shell import disk
from agentguard.actions.shell.programs import files
from agentguard.actions.shell.programs.databases import run_sql
from agentguard.actions.shell.programs.network import request
from agentguard.actions.shell.state import Shell
from agentguard.actions.shell.words import (
    DOWNLOADED,
    MARK,
    PROJECT,
    SECRET,
    TOKEN,
    UNKNOWN,
    derived,
    names,
    unescape,
)
from agentguard.types import Effect
from agentguard.types.steps import Risk

_STRING = r"""\b[rbfRBF]{1,2}(?=['"])|""" + "|".join(
    rf"(?<!\\){quote}(?P<s{n}>(?:\\.|[^\\])*?){quote}"
    for n, quote in enumerate(('"""', "'''", '"', "'", "`"))
)
_LITERALS = {
    "js": re.compile(r"(?<![^\s;])//[^\n]*|" + _STRING, re.DOTALL),
    "other": re.compile(
        r"(?<![^\s;])#[^\n]*|(?:\bq[qx]?|%[qQx])[({](?P<s5>[^(){}]*)[)}]|" + _STRING, re.DOTALL
    ),
}
_CALL = re.compile(
    r"""(?<![\w$])(?:
      (?P<delete>rmtree|remove_tree|rmSync|rmdirSync|unlinkSync|removeSync|emptyDirSync|rimraf(?:\.sync|Sync)?|removedirs
        |unlink|rm_rf?!?|rm_f|remove_(?:dir|entry)\w*|(?:os|Deno|fs\w*|file)\.remove|(?:fs\w*|promises|FileUtils)\.rm(?:dir)?
        |File\.delete|FileUtils\.remove\w*|truncateSync|os\.truncate|os\.rmdir|(?<!\.)rm(?=\())
    | (?P<run>system|popen[23]?|Popen|shell_exec|passthru|proc_open|execSync|execFileSync|spawnSync
        |os\.execute|getoutput
        |(?:subprocess|sp)\.(?:run|call)|check_(?:call|output)|(?:os|pty)\.(?:exec|spawn)\w*|do\ shell\ script
        |(?:child_process|cp)\.(?:exec|execFile|spawn))
    | (?P<evaluate>(?<!\.)(?:exec|eval)|new\ Function)
    | (?P<write>write_text|write_bytes|(?:write|append)File(?:Sync)?|file_put_contents|File\.write|writeTextFile\w*
        |createWriteStream
        |(?:os|File|FileUtils)\.ch(?:mod|own)|ch(?:mod|own)Sync)
    | (?P<open>open|fopen|read_text|read_bytes|readFile(?:Sync)?|file_get_contents|File\.read\w*|dotenv_values)
    | (?P<move>shutil\.move|os\.(?:rename|replace)|(?<=\)\.)rename|renameSync|FileUtils\.mv)
    | (?P<copy>shutil\.copy\w*|copyFileSync|cpSync|FileUtils\.cp\w*)
    | (?P<enter>chdir)
    | (?P<sql>execute(?:script|many)?|query|\$executeRaw\w*|(?<=db\.)exec|raw)
    )(?![\w$])""",
    re.VERBOSE,
)
_DESTROYS = re.compile(
    r"""\b(?:drop_all|drop_?[dD]atabase|drop_collection|flush(?:all|db|All|Db)|delete_all|destroy_all|drop\(\)
    |(?:all\(\)|objects|object_versions)\.delete|delete_?[mM]any\(\s*(?:\{\s*\})?\s*\)|truncate\(\)(?<=::truncate\(\))|terminate_instances
    |sync\(\s*\{\s*force:\s*true|synchronize\(true\)
    |delete_(?:bucket|objects?|table|db_\w+|stack|cluster|function|namespace))""",
    re.VERBOSE,
)
_NETWORK = re.compile(
    r"\b(?:(?:requests|httpx|axios|https?|session|client)\.(get|post|put|patch|delete|request)|urlopen|urlretrieve"
    r"|fetch\s*\(|Net::HTTP|URI\.open|LWP|HTTP::Tiny|HTTPS?Connection|curl_exec|file_get_contents|socket|fsockopen|TCPSocket)"
)
_WHOLE_ENVIRONMENT = re.compile(
    r"\benviron\b(?!\s*(?:\[|\.get|\.setdefault))|process\.env(?![.\[\w])|%ENV|\bENV\.to_|getenv\(\)"
)
_HOME = re.compile(
    r"(?:[\w.]+\.)?(?:home|homedir)\(\)|Dir\.home|process\.env\.(?:HOME|USERPROFILE)|\$ENV\{HOME\}"
)
_HERE = re.compile(r"(?:[\w.]+\.)?(?:get)?cwd\(\)|Dir\.pwd")
_TRANSPARENT = re.compile(
    r"\b(?:[\w.]+\.)?(?:Path|Pathname\.new|str|join|expanduser|expand_path|abspath|resolve|realpath|glob|text)(?=\()"
)
_HANDED_ON = re.compile(r"\b(?:map|each|forEach|then)\((?:[\w.]+\.)?$")
_ASSIGNMENT = re.compile(r"(?<![\w.$])(\$?[A-Za-z_]\w*+) *(\+?=(?!=)|(?<= )in )(?=\s*([^;\n]{1,500}))")
_PATH_METHOD = re.compile(r"open|rename|unlink|(?:read|write)_(?:text|bytes)")
_TEMPORARY = re.compile(r"[\w.]*\bmk[ds]?temp(?:Sync)?\(.*")
_KEYWORDS = names("if or and unless for foreach die")


def scan(shell: Shell, code: str, language: str, stdin: str | None) -> str:
    shell.note(Effect.EXECUTE)
    return _Snippet(shell.child("posix"), code, language).follow(stdin or "")


class _Snippet:
    def __init__(self, shell: Shell, code: str, language: str) -> None:
        self.shell, self.language, self.code = shell, language, code
        self.strings: list[str] = []
        self.commands: list[str] = []
        outline = _LITERALS["js" if language == "js" else "other"].sub(
            self._set_aside, code.replace("§", " ")
        )
        self.outline = re.sub(r"\b(?:require|__import__)\(§(\d+)§\)", self._module, outline)
        for alias, name in _aliases(self.outline):
            shell.trace.spend(1 + len(outline) // 1000)
            self.outline = re.sub(rf"(?<![\w.]){alias}(?=[.(])", name, self.outline)

    def _set_aside(self, match: re.Match[str]) -> str:
        if match.lastgroup is None:
            return match[0] if match[0] in ("f", "rf", "fr") else ""
        text = unescape(match[match.lastgroup])
        tagged = match.string[match.start() - 1 : match.start()] == "$"  # Bun and zx
        if (tagged or self.language in ("perl", "ruby", "php")) and match[0].startswith(("`", "qx", "%x")):
            self.commands.append(text)
        self.strings.append(text)
        return f"§{len(self.strings) - 1}§"

    def _module(self, match: re.Match[str]) -> str:
        return re.sub(r"\W", "", self.strings[int(match[1])].removeprefix("node:"))

    def follow(self, stdin: str) -> str:
        if MARK.fullmatch(self.outline.strip()) or DOWNLOADED in self.outline:
            return self.shell.run([derived(self.outline)])
        online = _NETWORK.search(self.outline)
        urls = [text for text in self.strings if re.match(r"https?://\S+$", text)] if online else []
        inputs = derived(
            stdin, DOWNLOADED * bool(urls), SECRET * bool(_WHOLE_ENVIRONMENT.search(self.outline))
        )
        for command in self.commands:
            self.shell.script(command)
        for match in _CALL.finditer(self.outline):
            self.shell.trace.spend()
            self._call(match, inputs)
        if self.language == "php" and "unlink" in self.strings:
            disk.delete(self.shell, UNKNOWN)
        if self.language == "awk":
            self._awk()
        if re.search(r"\bgetattr\((?:os|shutil|subprocess)\b[^()]*\)\(", self.outline):
            self.shell.run([UNKNOWN])
        if re.search(r"\b(?:os|process|Process)\.kill\(-?1\b", self.outline):
            self.shell.note(Effect.EXECUTE, Risk.SYSTEM_CHANGE)
        if _DESTROYS.search(self.outline):
            self.shell.note(Effect.DELETE, Risk.DATABASE_DESTROY)
        if re.search(r"\b(?:import|from)\s+agentguard\b", self.outline) and re.search(
            "approv|purge", self.code
        ):
            self.shell.note(Effect.WRITE, Risk.GUARD_TAMPER)
        if online:
            self._send(online, urls, inputs)
        return inputs

    def _send(self, online: re.Match[str], urls: list[str], inputs: str) -> None:
        if re.search(r"dup2|pty\.spawn|>&|\.pipe\(", self.code) and re.search("(?i)sock|net\\.", self.code):
            self.shell.note(Effect.EXECUTE, Risk.REMOTE_ACCESS)
        named = any(self.shell.get(name) == TOKEN for name in re.findall(r"\b[A-Z][A-Z_]{4,}\b", self.code))
        leaks = SECRET in inputs or (named and "header" not in self.code.lower())
        for url in urls or [UNKNOWN] * leaks:
            request(self.shell, url, (online[1] or "").replace("request", "post"), SECRET * leaks, "")

    def _awk(self) -> None:
        for operator, number in re.findall(r"(\||print[^;{}]*>)\s*§(\d+)§", self.outline):
            text = self.strings[int(number)]
            self.shell.script(text, UNKNOWN) if operator == "|" else disk.write(self.shell, text)
        for number in re.findall(r"§(\d+)§\s*\|\s*getline", self.outline):
            self.shell.script(self.strings[int(number)])

    def _call(self, match: re.Match[str], inputs: str) -> None:
        kind, shell = match.lastgroup, self.shell
        rest = self.outline[match.end() : match.end() + 2000].lstrip(" ")
        if _HANDED_ON.search(self.outline, max(match.start() - 40, 0), match.start()) and rest[:1] != "(":
            if kind == "delete":
                disk.delete(shell, UNKNOWN)
            elif kind == "evaluate":
                self._evaluate(UNKNOWN, inputs)
        if self.language == "ruby" and match[0] in ("rmtree", "unlink") and not re.match(r"[(§\w]", rest):
            rest = f"({_receiver(self.outline[max(match.start() - 500, 0) : match.start()])})"
        if not rest.startswith("(") and (
            self.language in ("python", "js") or not re.match(r"[§$@<\w]", rest)
        ):
            return
        parts = list(_arguments(rest))
        if self.language == "python" and _PATH_METHOD.fullmatch(match[0]):
            owner = _receiver(self.outline[max(match.start() - 500, 0) : match.start()])
            is_path = match[0] not in ("open", "rename") or "Path(" in (self._assigned(owner) or owner)
            parts = [owner, *parts] if is_path and owner not in ("os", "") else parts
            parts[1:] = sorted(parts[1:], key=lambda part: not re.match(r"mode\s*=", part))
        if not parts:
            return
        first, second = self.value(parts[0]), "".join(map(self.value, parts[1:2]))
        if kind == "delete":
            for part in parts if self.language == "perl" else parts[:1]:
                disk.delete(shell, self._path(self.value(part)))
        elif kind == "run" or (match[0] == "exec" and self.language != "python"):
            self._run(parts)
        elif kind == "evaluate":
            file = re.fullmatch(r"open\((§\d+§)\)\.read\(\)", parts[0])
            self._evaluate(disk.content(shell, self.value(file[1])) if file else first, inputs)
        elif kind == "write" or (kind == "open" and re.fullmatch(r"(?:[wax]|r\+)[bt+]*", second)):
            disk.write(shell, self._path(first))
        elif kind == "open" and self.language == "perl":
            target = "".join(map(self.value, parts[1:]))
            (disk.write if target.startswith(">") else disk.read)(shell, self._path(target.lstrip("<> ")))
        elif kind == "open" and paths.is_secret(first):
            disk.read(shell, self._path(first))
        elif kind in ("move", "copy") and second:
            (files.move if kind == "move" else files.copy)(shell, [self._path(first)], self._path(second))
        elif kind == "enter":
            disk.change_folder(shell, self._path(first))
        elif kind == "sql" and re.match(r"(?i)\s*(?:drop|truncate|delete|update|alter|grant|with)\s", first):
            run_sql(shell, first)

    def _evaluate(self, text: str, inputs: str) -> None:
        if MARK.search(text):
            self.shell.run([text if text == PROJECT else derived(text, inputs.replace(SECRET, ""))])
        else:
            self.shell.trace.depth += 1
            scan(self.shell, text, self.language, inputs)
            self.shell.trace.depth -= 1

    def _run(self, parts: list[str]) -> None:
        parts = [part for part in parts if not re.match(r"\w+\s*=|\{", part)] or parts
        parts[0] = self._assigned(parts[0]) or parts[0]
        items = [item for part in parts for item in (_arguments(part) if part.startswith("[") else [part])]
        words = [self.value(item) for item in items]
        if len(words) == 1 or (words and " " in words[0]):
            self.shell.child().script(words[0])
        else:
            self.shell.child().run(words)

    def _path(self, text: str) -> str:
        return re.sub(r"^(?:~|\$ENV\{HOME\}|\$HOME)(?=/|$)", lambda _: self.shell.home(), text)

    def _assigned(self, name: str) -> str | None:
        """The expression given to a variable, if it is given one just once."""
        return self._assignments.get(name)

    @cached_property
    def _assignments(self) -> dict[str, str | None]:
        found: dict[str, str | None] = {}
        for name, operator, value in _ASSIGNMENT.findall(self.outline):
            found[name] = value.strip() if operator == "=" and name not in found else None
        for name in re.findall(r"Temporary\w+\([^()]*\) as (\w+)", self.outline):
            found[name] = "mkdtemp()"
        return found

    def value(self, expression: str, depth: int = 0) -> str:
        """Literals, the home folder and plain variables, joined as text or as a path."""
        if _TEMPORARY.fullmatch(self._assigned(expression.removesuffix(".name")) or expression):
            return disk.temporary(self.shell)
        expression = re.sub(r"^(?:mode|path|file|args)\s*=\s*", "", expression)
        expression = _TRANSPARENT.sub("", _HERE.sub("¬", _HOME.sub("~", expression)))
        expression = expression.replace("sys.executable", "¤")
        parts = []
        for token in re.findall(r"f?§\d+§|[\w$@]+|[^\s()+.]", expression):
            if token.endswith("§"):
                text = self.strings[int(token.strip("f§"))]
                holes = r"\{[^}]*\}" if token[0] == "f" else r"[$#]\{(?!HOME)[^}]*\}"
                parts.append(re.sub(holes, UNKNOWN, text))
            elif token in _KEYWORDS:
                break
            elif token in "~/,¤¬":
                parts.append({",": "/", "¤": "python", "¬": self.shell.cwd}.get(token, token))
            else:
                assigned = self._assigned(token) if depth < 2 else None
                parts.append(UNKNOWN if assigned is None else self.value(assigned, depth + 1))
        return "".join(parts)


def _aliases(outline: str) -> Iterator[tuple[str, str]]:
    """Each short name that an import gives, with the name that it stands for."""
    for module, listed in re.findall(r"(?:\bfrom (os|shutil|subprocess) )?\bimport ([\w, ]+)", outline):
        for name, alias in re.findall(r"(\w+)(?: as (\w+))?", listed):
            if module or (alias and name in ("os", "shutil", "subprocess", "requests")):
                yield alias or name, f"{module}.{name}".lstrip(".")
    yield from re.findall(r"\b(\w+) ?= ?(child_process|fs)\b(?!\.)", outline)
    for listed, module in re.findall(r"\{([\w, ]+)\} ?= ?(child_process|fs)", outline):
        yield from ((name, f"{module}.{name}") for name in re.findall(r"\w+", listed))


def _arguments(text: str) -> Iterator[str]:
    """The comma-separated items of the bracket that `text` opens with, or of the statement that it starts."""
    bracketed = text[:1] in ("(", "[")
    depth, start = 0, int(bracketed)
    for index in range(start, len(text) + 1):
        character = text[index : index + 1]
        ends = not character or (not depth and character in (")]}" if bracketed else ")]};\n"))
        if ends or (not depth and character == ","):
            if item := text[start:index].strip():
                yield item
            if ends:
                return
            start = index + 1
        depth += (character in "([{") - (character in ")]}")


def _receiver(before: str) -> str:
    """The expression whose method is being called."""
    if not before.endswith("."):
        return ""
    depth = 0
    for index in range(len(before) - 2, -1, -1):
        depth += (before[index] == ")") - (before[index] == "(")
        if depth < 0 or (not depth and not re.match(r"[\w.()§]", before[index])):
            return before[index + 1 : -1]
    return before[:-1]
