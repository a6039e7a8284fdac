"""What an SQL text would do. Reads are recognised; everything else is consequential.

The work is done on sqlglot's tokens, not its trees: its parser gives up on procedural blocks, on
statements with no semicolon between them and on vendors' extensions, which is where writes hide.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from agentguard.errors import Unreadable
from agentguard.types import Effect, Reading, Role, Value

MAX_LENGTH = 1_000_000
MAX_NESTING = 8


def _set(words: str) -> frozenset[str]:
    return frozenset(words.upper().split())


_READS = _set("select with values table from show describe desc explain use commit end rollback go (")
_SESSION = (
    r"(?:BEGIN|START) (?:;|TRAN|WORK|ISOLATION|READ|DEFERRED|IMMEDIATE|EXCLUSIVE|SELECT)"
    r"|SET (?:SEARCH_PATH|NOCOUNT) "
)
_WRITES = _set("insert replace merge upsert create alter into comment rename")
_RUNS = _set("do call exec execute prepare copy load attach shutdown kill vacuum")
_MAY_READ = _READS | _set("begin start set")
_VERBS = _WRITES | _RUNS | _set("drop truncate delete update overwrite grant revoke")
_BEFORE_A_NOUN = _set(". on for key as of before after instead or show , grant revoke")
_FILLER = _set(
    """table tables database schema index view materialized sequence function procedure trigger type
    extension role user keyspace owned by if exists only from concurrently temporary foreign ignore
    low_priority quick all in group"""
)
_CLAUSE_ENDS = _set("; returning order limit select delete update insert drop truncate go end")
_READ_PRAGMAS = r"\w*(?:INFO|LIST|CHECK)"
_READ_FUNCTIONS = (
    r"PG_(?:SIZE|GET|TYPEOF|IS_|\w+_SIZE)\w*|JSONB?_\w+|(?:TO|ARRAY|REGEXP|STRING|DATE|ST|CURRENT)_\w+"
    r"|NOW|AGE|VERSION|DATETIME|JULIANDAY|STRFTIME|GETDATE|DATABASE|TOTAL|SQLITE_VERSION|ROW_TO_JSON|TOP|CAST"
)
_DESTRUCTIVE_FUNCTIONS = re.compile(r"PG_(?:TERMINATE|DROP)\w+|LO_UNLINK|DROP_CHUNKS|XP_CMDSHELL")
_STRING = r"'(?:[^'\\]++|\\[^'])*+'"
_ROW = rf"\s*+\((?:[\d\s,.+]++|-(?=\d)|{_STRING}|(?i:null|true|false|default|now\(\)))*+\)"
_PIECE = rf"""(?x){_STRING}|"[^"\\]*+"|(?P<name>`[\w ]++`|(?<![\w\])])\[[\w ]++\])|\[[\w ]*+\]|\$\d
    |--(?=\s)[^\r\n]*+(?!\r[^\n])|/\*(?:[^*/]++|\*(?!/)|/(?!\*))*+\*/
    |(?P<rows>\b(?i:values){_ROW}(?:\s*+,{_ROW})*+)|(?P<disputed>['"\\\#$`\[]|/\*|--)"""
"""Quoting and comments on which servers agree, rows of plain values, and last what they disagree on."""


class Act(NamedTuple):
    effect: Effect
    tables: tuple[str, ...] = ()
    grantees: tuple[str, ...] = ()
    broad: bool = False
    """A delete whose condition does not pick rows out by value."""
    removes: bool = False
    """It deletes some rows."""
    whole: bool = False
    """It destroys or overwrites every row of its tables."""


class _Token(NamedTuple):
    word: str
    """Upper case. `'` for a string, and `"` for a quoted name."""
    text: str
    plain: bool = False
    """A name, and no keyword."""


def read_sql(text: str) -> Reading:
    acts = read_acts(text)
    values = [Value(Role.TARGET, "", table) for act in acts for table in act.tables]
    values += [Value(Role.DESTINATION, "", grantee) for act in acts for grantee in act.grantees]
    effects = frozenset(Effect.DELETE if act.removes else act.effect for act in acts) or frozenset(
        {Effect.READ}
    )
    wipes = tuple(table for act in acts if act.whole for table in act.tables or ("*",))
    return Reading(effects, tuple(dict.fromkeys(values)), consequential=bool(acts), wipes=wipes)


def read_acts(text: str, depth: int = 0) -> list[Act]:
    """All that is not a read, under every way in which a server might split the text."""
    if len(text) > MAX_LENGTH or depth > MAX_NESTING:
        limits = f"{MAX_LENGTH:,} characters, or {MAX_NESTING} levels of nesting"
        raise Unreadable("sql_too_large", f"The SQL exceeds {limits}. Send it in smaller parts.")
    text = re.sub(r"/\*M?!\d*|\ufeff", " ", text)  # MySQL runs these comments
    agreed = _agreed(text)
    dialects = ("postgres", "mysql", "tsql") if agreed is None else ("postgres",)
    readings = [tokens for dialect in dialects if (tokens := _tokens(agreed or text, dialect)) is not None]
    if not readings:  # a server still runs what precedes an open quote
        words = [_Token(word.upper(), word) for word in re.findall(r"\w+|\S", text)]
        return [Act(Effect.EXECUTE), *_acts(words, depth)]
    return list(dict.fromkeys(act for tokens in readings for act in _acts(tokens, depth)))


def _agreed(text: str) -> str | None:
    """The text without its rows of data, if every server would split it alike."""
    parts, start = [], 0
    for piece in re.finditer(_PIECE, text):
        if piece.lastgroup == "disputed":
            return None
        if piece.lastgroup:
            parts += [text[start : piece.start()], f'"{piece[0][1:-1]}"' if piece["name"] else "VALUES (0)"]
            start = piece.end()
    return "".join(parts) + text[start:]


def _sqlglot() -> Any:
    """By its top name only: threads that enter by different submodules leave it half imported for good."""
    import sqlglot

    return sqlglot


@cache
def _tokenizer(dialect: str) -> Any:
    return _sqlglot().Dialect.get_or_raise(dialect)


def _tokens(text: str, dialect: str) -> list[_Token] | None:
    try:
        raw = _tokenizer(dialect).tokenize(text)
    except _sqlglot().errors.SqlglotError:
        return None
    commands = _tokenizer(dialect).tokenizer_class.COMMANDS
    tokens: list[_Token] = []
    for index, token in enumerate(raw):
        kind = token.token_type._name_  # `name` is ten times slower
        swallowed = (
            kind == "STRING"
            and index
            and raw[index - 1].token_type in commands
            and (index == 1 or raw[index - 2].text.upper() in (";", "BEGIN"))
        )
        if swallowed:  # sqlglot hands back the rest of such a statement as one string
            tokens += (_tokens("x " + token.text, dialect) or [_Token("", ""), _Token("'", token.text)])[1:]
        elif kind.endswith("STRING") or kind == "IDENTIFIER":
            tokens.append(_Token('"' if kind == "IDENTIFIER" else "'", token.text, kind == "IDENTIFIER"))
        else:
            tokens += [_Token(part.upper(), part, kind == "VAR") for part in token.text.split()]
    return tokens


def _acts(tokens: list[_Token], depth: int) -> Iterator[Act]:
    statement: list[_Token] = []
    for token in [*tokens, _Token(";", ";")]:
        statement.append(token)
        if token.word == ";":
            if len(statement) > 1:
                yield from _statement(statement, depth)
            statement = []


def _statement(tokens: list[_Token], depth: int) -> Iterator[Act]:
    words = [token.word for token in tokens]
    first = words[0]
    if (first == "SHOW" and "DROP" not in words) or (
        first == "EXPLAIN" and not {"ANALYZE", "ANALYSE"} & set(words)
    ):
        return
    if first == "PRAGMA" and "=" not in words and ("(" not in words or re.fullmatch(_READ_PRAGMAS, words[1])):
        return
    if first in ("GRANT", "REVOKE"):
        people = "TO" if "TO" in words else "FROM"
        yield Act(Effect.GRANT, _names_after("ON", tokens, words), _names_after(people, tokens, words))
        return
    if first in ("CREATE", "ALTER") and words[1] in ("USER", "ROLE", "LOGIN"):
        yield Act(Effect.GRANT, (), _names(tokens, 2))
        return
    places = (n for n, word in enumerate(words[:-1]) if word in _VERBS or "_" in word or words[n + 1] == "(")
    acts = [act for index in places if (act := _act_at(index, tokens, words))]
    if any(act.effect is Effect.EXECUTE for act in acts):  # its strings may be statements
        for token in tokens:
            if token.word == "'":
                acts += read_acts(token.text, depth + 1)
    if not acts and first not in _READS and not re.match(_SESSION, " ".join(words[:3])):
        acts.append(Act(Effect.EXECUTE))
    yield from acts


def _act_at(index: int, tokens: list[_Token], words: list[str]) -> Act | None:
    word, after = words[index], words[index + 1]
    before = words[index - 1] if index else ""
    if _DESTRUCTIVE_FUNCTIONS.fullmatch(word):
        return Act(Effect.DELETE)
    if after == "(" and word not in ("EXEC", "EXECUTE", "COPY"):
        called = tokens[index].plain and before not in ("AS", "WITH", "RECURSIVE", "INTO", "TABLE", ")")
        return Act(Effect.EXECUTE) if called and words[0] in _MAY_READ and not _is_pure(word) else None
    if word == "DROP" and words[0] == "ALTER":
        harmless = after in ("DEFAULT", "NOT", "CONSTRAINT", "INDEX", "KEY", "FOREIGN")
        return None if harmless else Act(Effect.DELETE, _names(tokens, 1))
    if (word == "REPLACE" and words[:4] == ["CREATE", "OR", "REPLACE", "TABLE"]) or (
        word == "OVERWRITE" and before == "INSERT"
    ):
        return Act(Effect.DELETE, _names(tokens, index + 1), whole=True)
    whole = before in ("ON", "AS") and (after in ("FROM", "TABLE") or words[index + 2 : index + 3] == ["SET"])
    if (before in _BEFORE_A_NOUN and not whole) or after in (",", ".", "=", ")"):
        return None
    if words[index - 2 : index] == ["ON", "COMMIT"] and words[0] == "CREATE" and after in (";", "ROWS", "AS"):
        return None
    if word in ("DROP", "TRUNCATE"):
        holds_rows = word == "TRUNCATE" or after in (
            "TABLE",
            "TABLES",
            "SCHEMA",
            "DATABASE",
            "KEYSPACE",
            "OWNED",
        )
        return Act(Effect.DELETE, _names(tokens, index + 1), whole=holds_rows)
    if word in ("DELETE", "UPDATE"):
        if after == "SET" or (before == "THEN" and words[0] == "MERGE"):
            return Act(Effect.WRITE)
        condition = _condition(tokens, index)
        if _is_everything(condition):
            return Act(Effect.DELETE, _names(tokens, index + 1), whole=True)
        by_value = {"=", "IN"} & {t.word for t in condition} and not {"OR", "NOT"} & {
            t.word for t in condition
        }
        return Act(Effect.WRITE, broad=word == "DELETE" and not by_value, removes=word == "DELETE")
    if word in ("GRANT", "REVOKE"):
        return Act(Effect.GRANT)
    if word in ("EXEC", "EXECUTE") or (word in _RUNS and not index):
        return Act(Effect.EXECUTE)
    return (
        Act(Effect.WRITE) if word in _WRITES and (not index or word not in ("COMMENT", "REPLACE")) else None
    )


def _is_pure(function: str) -> bool:
    parsers = (_tokenizer(dialect).parser_class for dialect in ("postgres", "mysql"))
    return bool(re.fullmatch(_READ_FUNCTIONS, function)) or any(
        function in parser.FUNCTIONS or function in parser.FUNCTION_PARSERS for parser in parsers
    )


def _condition(tokens: list[_Token], verb: int) -> list[_Token]:
    """The WHERE clause of the statement at `verb`, and not that of a subquery or a later statement."""
    depth, start = 0, None
    for index in range(verb + 1, len(tokens)):
        word = tokens[index].word
        depth += (word == "(") - (word == ")")
        another = word in ("UPDATE", "DELETE") and tokens[index - 1].word not in ("FOR", "KEY", ".")
        if another or depth < 0 or (depth == 0 and word in _CLAUSE_ENDS and (word != "END" or start)):
            return tokens[start:index] if start else []
        if depth == 0 and word == "WHERE":
            start = index + 1
    return []


def _is_everything(condition: list[_Token]) -> bool:
    text = " ".join(
        f"'{t.text}'" if t.word == "'" else t.text.upper() for t in condition if t.word not in "()"
    )
    always = r"|TRUE|[1-9]\d*|NOT FALSE|(\S+) = \1|\d+ (?:<>|!=|>|<|>=|<=) \d+|\S+ LIKE '%'|ID (?:IS NOT NULL|>=? 0)"
    return any(re.fullmatch(always, part) for part in text.split(" OR "))


def _names_after(keyword: str, tokens: list[_Token], words: list[str]) -> tuple[str, ...]:
    return _names(tokens, words.index(keyword) + 1) if keyword in words else ()


def _names(tokens: list[_Token], index: int) -> tuple[str, ...]:
    """The last part of each dotted name in a list such as `TABLE IF EXISTS a, b.c`."""
    last = len(tokens) - 1
    while index < last - 1 and tokens[index].word in _FILLER:
        index += 1
    names = []
    while index < last:
        following = tokens[index + 1].word
        if following != "." and tokens[index].word not in ("*", "("):
            names.append(tokens[index].text)
        if following not in (".", ","):
            break
        index += 2
    return tuple(names)
