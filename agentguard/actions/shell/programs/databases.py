"""Database clients, and the statements that they are given."""

import os
import re
from itertools import pairwise
from typing import NamedTuple

from agentguard.actions import paths, sql
from agentguard.actions.shell import disk
from agentguard.actions.shell.state import Handler, Shell, SimpleCommand
from agentguard.actions.shell.words import (
    DOWNLOADED,
    MARK,
    PROJECT,
    SECRET,
    UNKNOWN,
    Options,
    is_known,
    names,
)
from agentguard.types import Effect, Role, Value
from agentguard.types.steps import Risk

MAX_FILE = 20_000_000
MAX_WHOLE = 100_000
"""Of a longer file, only the statements that start with a risky verb are read."""


class DatabaseClient(NamedTuple):
    inline: str
    """Options whose value is a statement."""
    files: str = ""
    operands: int | None = None
    """Where given, the operands after this many are statements."""


CLIENTS = {
    **dict.fromkeys(names("psql pgcli usql ysqlsh"), DatabaseClient("-c --command", "-f --file")),
    **dict.fromkeys(names("mysql mariadb mycli mysqlsh"), DatabaseClient("-e --execute --init-command")),
    **dict.fromkeys(names("sqlite3 sqlite duckdb litecli"), DatabaseClient("-cmd -c -s", "-init", 1)),
    **dict.fromkeys(names("sqlcmd osql isql"), DatabaseClient("-Q -q", "-i")),
    **dict.fromkeys(
        names("clickhouse-client clickhouse snowsql"), DatabaseClient("-q --query", "-f --queries-file")
    ),
    **dict.fromkeys(
        names("cqlsh hive beeline spark-sql trino presto"), DatabaseClient("-e --execute", "-f --file")
    ),
    "sqlplus": DatabaseClient(""),
}
_DESTRUCTIVE_SQL = (
    r"(?i)\s*(?:drop\s+\w+\s|truncate\s+\S|delete\s+from\s|update\s+\S+\s+set\s|alter\s+table\s"
    r"|match\s.*\sdelete\s)"
)
_RISKY_STATEMENT = (
    r"(?im)(?:^|;)[ \t]*+((?:drop|truncate|delete|update|alter|grant|revoke|do|with)\s[^;]{0,2000}+)"
)
_INCLUDE = r"(?m)^[ \t]*(?:\\ir?|\\include|\.read|source|\\\.|:r)[ \t]+['\"]?([^\s;'\"]+)"
_MONGO_DESTROYS = (
    r"\.(?:drop(?:Database|User|AllUsers)?\s*\(|shutdownServer"
    r"|(?:deleteMany|remove|updateMany)\s*\(\s*(?:\{\s*\}|\)|\{[^}]*\$))"
)
_MONGO_READS = r"(?s)(?!.*\.(?:insert|update|delete|remove|replace|create|rename|findOneAnd|runCommand))"
_REDIS_DESTROYS = (
    r"(?im)(?:^|\s|['\"])(?:flushall|flushdb|shutdown|slaveof|replicaof|swapdb"
    r"|config set|cluster reset|debug segfault|acl deluser)\b"
)
_REDIS_READS = (
    r"(?i)(?:[hm]?get\w*|keys|\w?scan|ping|info|p?ttl|type|exists|dbsize|\w*(?:len|range|card|members)"
    r"|monitor|memory|slowlog)\b|$"
)


def run_sql(shell: Shell, text: str) -> None:
    if DOWNLOADED in text:
        return shell.note(Effect.EXECUTE, Risk.DOWNLOAD_EXECUTE)
    if MARK.match(text.strip()):
        shell.unusual(Effect.EXECUTE)
        text = re.sub(rf"^(?:\s|{MARK.pattern})+", "", text)
    for word in re.findall(_INCLUDE, text):
        run_sql_file(shell, word)
    for command in re.findall(r"(?m)^[ \t]*(?:\\!|\.shell|\.system|system)\s+(.+)", text):
        shell.child().script(command)
    if re.search(r"(?m)^[ \t]*(?:\\(?![dlxcqt!])|\.(?!tab|sch|head|mode|dump|ind|data|quit|exit))\w", text):
        shell.unusual(Effect.EXECUTE)
    for act in sql.read_acts(MARK.sub("unknown", re.sub(r"(?m)^[ \t]*[\\.].*", ";", text))):
        destroys = act.effect is Effect.DELETE or act.broad
        risk = Risk.DATABASE_DESTROY if destroys else Risk.GRANT if act.effect is Effect.GRANT else None
        shell.note(act.effect, risk, ", ".join(act.tables))
        shell.trace.consequential = True
        shell.trace.values += [Value(Role.TARGET, "", table) for table in act.tables if is_known(text)]
    return None


def run_sql_file(shell: Shell, word: str) -> None:
    """A file is read where it is there to read; else only its name can tell."""
    text, path = disk.content(shell, word), disk.normal(shell, word)
    if text == PROJECT and shell.machine == "local" and os.path.isfile(path):
        text = _on_disk(shell, path)
    if text == PROJECT and re.search(
        r"(?i)(?<![a-z])(?:drop|truncate|wipe|purge|destroy)", os.path.basename(word)
    ):
        shell.note(Effect.DELETE, Risk.DATABASE_DESTROY)
    shell.trace.depth += 1
    shell.trace.spend()
    run_sql(shell, text)
    shell.trace.depth -= 1


def _on_disk(shell: Shell, path: str) -> str:
    if path in shell.trace.followed:
        return ""
    shell.trace.followed.add(path)
    if (text := disk.load(shell, path, MAX_FILE)) is None:
        shell.note(Effect.EXECUTE, Risk.UNKNOWN_COMMAND, path)
        return ""
    text = re.sub(r"(?m) FROM stdin;$(?:\n(?!\\\.$).*)*+", " FROM stdin;", text)  # a dump's rows
    if len(text) <= MAX_WHOLE:
        return text
    return UNKNOWN + ";".join(dict.fromkeys(re.findall(_RISKY_STATEMENT, text)))


def find_sql(shell: Shell, call: SimpleCommand) -> None:
    """For a tool that is not known to be a client: any argument that reads as destructive SQL."""
    for before, word in pairwise(["", *call.args, "", call.stdin or ""]):
        if " " not in word and word.isprintable():  # a statement has several words
            continue
        text = word.partition("=")[2] if word.startswith("--") else word
        option = word if word.startswith("--") else before
        if re.match(_DESTRUCTIVE_SQL, text) and not re.match(
            r"-[mbt]$|--(?:mess|title|body|desc|note|comm[e]|sea|gr|te)", option
        ):
            run_sql(shell, text)


def is_given_statements(call: SimpleCommand) -> bool:
    inline, files, skipped = CLIENTS[call.name]
    options = Options(call.args, {*inline.split(), *files.split()})
    listed = options.has(*inline.split(), *files.split(), "-l", "--list", "--version", "-V")
    return listed or (skipped is not None and len(options.operands) > skipped)


def _client(shell: Shell, call: SimpleCommand) -> str:
    inline, files, skipped = CLIENTS[call.name]
    flags = r"-(?!cmd$|init$)[a-z]{3,}" if skipped else r"-p.+"  # sqlite3's long options have one dash
    args = [word for word in call.args if not re.fullmatch(flags, word)]
    options = Options(args, {*inline.split(), *files.split(), "-h", "-u", "-U", "-d", "-D", "-S", "-P"})
    statements = options.all(*inline.split()) + (options.operands[skipped:] if skipped is not None else [])
    for database in options.operands[: skipped or 0]:
        disk.guard(shell, database)
        if paths.is_secret(disk.locate(shell, database)):  # such as a browser's cookies
            disk.read(shell, database)
    for text in statements + [call.stdin] * bool(call.stdin):
        run_sql(shell, text or "")
    piped = shell.trace.opened[::-1][: (call.stdin or "").count(PROJECT)]
    for word in options.all(*files.split()):
        if word != "-":
            run_sql_file(shell, word)
    for path in piped:  # these are local, wherever the client runs
        run_sql_file(
            Shell(shell.workspace, "posix", shell.workspace.cwd, shell.trace, command=shell.command), path
        )
    return UNKNOWN


def _mongo(shell: Shell, call: SimpleCommand) -> str:
    code = "\n".join([*Options(call.args, ("--eval", "-e")).all("--eval", "-e"), call.stdin or ""])
    bare = re.sub(r"'[^']*'|\"[^\"]*\"", "''", code)
    if re.search(_MONGO_DESTROYS, bare) or re.search(r"\b(?:dropDatabase|drop)\s*:", bare):
        shell.note(Effect.DELETE, Risk.DATABASE_DESTROY)
    elif not (code.strip() and is_known(code) and re.match(_MONGO_READS, bare)):
        shell.unusual(Effect.EXECUTE)
    return UNKNOWN


def _redis(shell: Shell, call: SimpleCommand) -> str:
    words = Options(call.args, names("-h -p -a -n -u -s -r -i --user --pass --pattern")).operands
    text = " ".join(words) or call.stdin or ""
    if re.match(_REDIS_READS, text) and "\n" not in text.strip():
        return UNKNOWN
    many = re.match(r"(?i)(?:del|unlink)\s", text) and (not is_known(text) or "*" in text)
    if many or re.search(_REDIS_DESTROYS, text) or re.match(r"(?i)eval\s.*\bdel\b", text):
        shell.note(Effect.DELETE, Risk.DATABASE_DESTROY)
    shell.unusual(Effect.WRITE)
    return UNKNOWN


def _dump(shell: Shell, call: SimpleCommand) -> str:
    """A whole database is private in bulk."""
    for target in Options(call.args, ("-f", "--file", "--result-file")).all("-f", "--file", "--result-file"):
        disk.write(shell, target, SECRET)
    return SECRET


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(CLIENTS, _client),
    **dict.fromkeys(names("mongo mongosh"), _mongo),
    **dict.fromkeys(names("redis-cli valkey-cli keydb-cli"), _redis),
    **dict.fromkeys(names("pg_dump pg_dumpall mysqldump mariadb-dump mongodump mongoexport"), _dump),
}
