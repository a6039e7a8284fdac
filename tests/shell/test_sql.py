import subprocess
import sys
from random import Random

import pytest

from agentguard.actions.sql import read_sql
from agentguard.errors import Unreadable
from agentguard.types import Effect, Role


@pytest.mark.parametrize(
    "text",
    [
        "SELECT count(*), max(a), coalesce(b, 0), now() FROM t WHERE note = 'DROP TABLE t; --'",
        'select "delete", t.update, truncate(price, 2), replace(a, b, c) from t -- drop table t',
        "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT * FROM r",
        "(SELECT 1) UNION (SELECT 2);",
        "SELECT `order`, a::varchar(10), date_trunc('day', b), row_number() OVER (ORDER BY c) FROM t",
        "SELECT a FROM t WHERE b IN (1, 2) AND EXISTS (SELECT 1) AND NOT (c) GROUP BY (a) HAVING (sum(b) > 1)",
        "SELECT comment, copy, load FROM a JOIN b USING (id) WHERE x LIKE 'a\\_%'",
        "EXPLAIN DELETE FROM t",
        "EXPLAIN (ANALYZE, BUFFERS) SELECT 1",
        "SHOW CREATE TABLE t",
        "DESCRIBE t",
        "PRAGMA table_info(t)",
        "BEGIN; SELECT 1; COMMIT",
    ],
)
def test_a_read_is_not_taken_for_a_write(text):
    reading = read_sql(text)
    assert (reading.effects, reading.values, reading.consequential) == ({Effect.READ}, (), False)


@pytest.mark.parametrize(
    ("text", "tables"),
    [
        ("DROP TABLE IF EXISTS public.a, b CASCADE", ["a", "b"]),
        ('truncate table "Order Items"', ["Order Items"]),
        ("DELETE FROM a", ["a"]),
        ("DELETE FROM a WHERE id = 3 OR 1 = 1", ["a"]),
        ("UPDATE a SET b = (SELECT c FROM d WHERE e = 1)", ["a"]),
        ("SELECT 1; DROP TABLE a", ["a"]),
        ("SELECT 1 DROP TABLE a", ["a"]),
        ("SHOW x; DROP TABLE a", ["a"]),
        ("SHOW x\nDROP TABLE a", ["a"]),
        ("WITH stale AS (SELECT id FROM carts) DELETE FROM carts USING stale", ["carts"]),
        ("WITH gone AS (DELETE FROM a RETURNING *) SELECT * FROM gone WHERE id = 1", ["a"]),
        ("EXPLAIN ANALYZE DELETE FROM a", ["a"]),
        ("DO $$ BEGIN EXECUTE 'TRUNCATE a'; END $$", ["a"]),
        ("EXEC('DROP TABLE a')", ["a"]),
        ("ALTER TABLE a DROP COLUMN b", ["a"]),
        ("SELECT 'x\\'; DROP TABLE a; --'", ["a"]),
        ("SELECT 'x\\'y'; DROP TABLE a; -- '", ["a"]),
        ("SELECT 1; /*!50000 DROP TABLE a */", ["a"]),
        ("DROP TABLE a; SELECT 'open", ["a"]),
        ("SET NOCOUNT ON\nDELETE FROM a", ["a"]),
        ("PREPARE p AS DELETE FROM a; EXECUTE p", ["a"]),
        ("\ufeffDROP TABLE a", ["a"]),
        ("DELETE FROM [Order Items]", ["Order Items"]),
        ("DROP TABLE `a`", ["a"]),
        ("INSERT INTO b VALUES (1, 'x'), (2, 'y'); DROP TABLE a; INSERT INTO b VALUES (3, 'z')", ["a"]),
        ("SELECT 'VALUES (1,'; DROP TABLE a; SELECT ')'", ["a"]),
        ("SELECT 1 /* /* */; DROP TABLE a; -- */", ["a"]),
        ("SELECT 1 --1; DROP TABLE a", ["a"]),
    ],
)
def test_a_destructive_statement_is_not_missed(text, tables):
    reading = read_sql(text)
    assert Effect.DELETE in reading.effects
    assert [(value.role, value.value) for value in reading.values] == [(Role.TARGET, name) for name in tables]


@pytest.mark.parametrize(
    "text",
    [
        "INSERT INTO a VALUES (1) ON CONFLICT (id) DO UPDATE SET b = 1",
        "UPDATE a SET b = CASE WHEN c THEN 1 END WHERE id = 3",
        "SELECT * INTO b FROM a",
        "SELECT * FROM a INTO OUTFILE '/tmp/a'",
        "WITH n AS (INSERT INTO a VALUES (1) RETURNING id) SELECT * FROM n",
        "CREATE TABLE a (b int REFERENCES c ON DELETE CASCADE)",
        "SELECT close_all_accounts()",
        "SELECT setval('s', 1)",
        "CALL tidy()",
        "DO $$ BEGIN PERFORM 1; END $$",
        "PRAGMA journal_mode = OFF",
        "COPY a TO PROGRAM 'cat'",
        "not sql at all",
        'SELECT "close_all_accounts"()',
        "BEGIN close_all_accounts; END;",
        "START REPLICA",
        "CREATE TEMP TABLE a (b int) ON COMMIT DROP",
        "INSERT INTO a VALUES (1, 'DROP TABLE a; $5 [x] it''s'), (-2, NULL)",
    ],
)
def test_any_other_statement_is_consequential_but_no_delete(text):
    reading = read_sql(text)
    assert reading.consequential
    assert not reading.effects & {Effect.READ, Effect.DELETE}


def test_dropping_rows_of_data_never_changes_the_reading(monkeypatch):
    pieces = [
        "INSERT INTO a VALUES (1, ",
        "'",
        "'x'",
        ")",
        ", (2",
        "; DROP TABLE b;",
        "\\",
        " -- ",
        "/*",
        "*/",
        "\n",
    ]
    random = Random(0)
    texts = ["".join(random.choices(pieces, k=random.randint(2, 8))) for _ in range(1000)]
    quick = [Effect.DELETE in read_sql(text).effects for text in texts]
    monkeypatch.setattr("agentguard.actions.sql._agreed", lambda text: None)
    assert quick == [Effect.DELETE in read_sql(text).effects for text in texts]


def test_a_grant_names_its_tables_and_grantees():
    reading = read_sql("GRANT SELECT, DELETE ON TABLE a, b TO kim, ops")
    assert reading.effects == {Effect.GRANT}
    assert [(value.role, value.value) for value in reading.values] == [
        (Role.TARGET, "a"),
        (Role.TARGET, "b"),
        (Role.DESTINATION, "kim"),
        (Role.DESTINATION, "ops"),
    ]


def test_oversized_sql_is_refused():
    with pytest.raises(Unreadable, match="smaller parts"):
        read_sql("SELECT 1;" * 200_000)


def test_sqlglot_and_the_grammars_are_not_imported_early():
    code = (
        "import sys, agentguard.firewall; sys.exit(any(m in sys.modules for m in ('sqlglot', 'tree_sitter')))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
