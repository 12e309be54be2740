"""Conditions, orders and offsets that we take over give what a plain SQLite table gives.

LANCE_TEST_QUERY_SCALE multiplies the number of random queries.
"""

import os
import random
import sqlite3
import struct
from decimal import Decimal

import lance
import pyarrow as pa
import pytest
from support.extension import connect, rows, scalar
from support.oracle import key_field
from support.writing import flush, open_lance

SCALE = int(os.environ.get("LANCE_TEST_QUERY_SCALE", "1"))
NAN, INF, MOST = float("nan"), float("inf"), 2**63 - 1
[MINUS_NAN] = struct.unpack("<d", struct.pack("<Q", 0xFFF8 << 48))
REALS = [0.0, -0.0, 1.0, 1.5, -1.5, 0.1, 5.0, 300.0, INF, -INF, NAN, MINUS_NAN]
TEXTS = ["", " ", "a", "A", "a ", "ab", "aB_c", "b%", "5", "05", "5.0", "1x", "+", "-3", "é", "É"]
TEXTS += ["a\0b", "\uffff", "\U00010000", "\u0100", "NaN", "2026-03-04", "the quick brown Fox " * 3]
MOMENT = 1_772_618_400  # 2026-03-04 10:00
# Each column with its type, its collation and its values.
COLUMNS = {
    "i8": (pa.int8(), None, [-128, -1, 0, 1, 5, 127]),
    "i32": (pa.int32(), None, [-(2**31), -1, 0, 5, 300, 2**31 - 1]),
    "i64": (pa.int64(), None, [-MOST - 1, -1, 0, 1, 5, 2**53, 2**53 + 1, MOST]),
    "u16": (pa.uint16(), None, [0, 1, 5, 300, 65535]),
    "u32": (pa.uint32(), None, [0, 5, 2**31, 2**32 - 1]),
    "flag": (pa.bool_(), None, [False, True]),
    "f16": (pa.float16(), None, REALS),
    "f32": (pa.float32(), None, REALS),
    "f64": (pa.float64(), None, [*REALS, 2.0**53, 2.0**63, 5e-324]),
    "price": (pa.decimal128(10, 2), None, [Decimal(n) / 100 for n in (-150, 0, 10, 150, 500)]),
    "wide": (pa.decimal128(30, 2), "number", [Decimal(n) for n in (-1, 0, 5, 10**20)]),
    "span": (pa.duration("s"), None, [-1, 0, 5, MOST]),
    "day": (pa.date32(), "date", [-(2**31), -1, 0, 20_516, 20_517, 2**31 - 1]),
    "sec": (pa.timestamp("s"), "timestamp_s", [-MOST - 1, -1, 0, MOMENT, MOMENT + 1, MOST]),
    "ts": (pa.timestamp("us", "UTC"), "timestamp_us", [-1, MOMENT * 10**6, MOMENT * 10**6 + 1]),
    "clock": (pa.time32("s"), "time_s", [0, 1, 36_000, 86_399]),
    "word": (pa.string(), None, TEXTS),
    "text": (pa.large_string(), None, TEXTS),
    "raw": (pa.binary(), None, [b"", b"\0", b"5", b"a", b"a\0", b"ab", b"\xff"]),
    "pair": (pa.binary(2), None, [b"\0\0", b"ab", b"a\xff"]),
    "items": (pa.list_(pa.int8()), None, [[], [1], [5, 1]]),
}
SCHEMA = pa.schema([key_field("id", pa.int64()), *((n, c[0]) for n, c in COLUMNS.items())])
INDEXED = ["i64", "u32", "flag", "f32", "f64", "day", "sec", "ts", "word", "text"]
OPERANDS = [None, 0, 1, -1, 5, 300, 2**31, 2**53, 2**53 + 1, MOST, -MOST - 1, 0.1, 1.5, -1.5, -0.0]
OPERANDS += [2.0**63, -1e30, INF, -INF, b"", b"a", b"ab", *TEXTS, "2026", "2026-03", "10:00", "zz"]
OPERANDS += ["0.1", "1.5e0", ".5", "5.", "1e", "1e999", str(2**53 + 1), str(2**63)]
OPERANDS += ["2026-03-04 10:00", "2026-03-04T11:00:00.000001+01:00", "2026-03-04 10:00:00.5"]
PATTERNS = ["a%", "%b", "A_", "%", "", "%fox%", "%QUICK%fox %", "a", "é%", "%É", "5%", "%\ufffd"]
PATTERNS += [
    "_",
    "a\0%",
    "%a%b%",
    "a*",
    "*[A-Z]ox*",
    "?",
    "-*",
    "N*",
    "2026-03-*",
    "%n f%",
    5,
    None,
]
AFFINITIES = ["i", "r", "x", "n", "b", "nocase"]


def some_rows(ids, chance):
    """`text` has too many values for a dictionary."""
    columns = {"id": pa.array(ids, pa.int64())}
    for name, (type, _, pool) in COLUMNS.items():
        values = [chance.choice([*pool, None]) for _ in ids]
        if name == "text":
            values = [v if chance.random() < 0.3 else f"{v}{chance.random()}" for v in values]
        stored = pa.array(values, pa.float32() if name == "f16" else type)
        columns[name] = stored.cast(type)
    return pa.table(columns, SCHEMA)


def copy_to_plain(db):
    declared = rows(db, "SELECT name, type FROM pragma_table_info('t')")
    collation = {name: f"COLLATE lance_{c[1]}" for name, c in COLUMNS.items() if c[1]}
    columns = ", ".join(f"{name} {type} {collation.get(name, '')}" for name, type in declared)
    db.execute(f"CREATE TABLE plain({columns})")
    db.execute("INSERT INTO plain SELECT * FROM t")
    db.execute(
        "CREATE TABLE o(i INTEGER, r REAL, x TEXT, n NUMERIC, b BLOB, nocase TEXT COLLATE NOCASE)"
    )
    db.executemany("INSERT INTO o VALUES (?1, ?1, ?1, ?1, ?1, ?1)", [[v] for v in OPERANDS])
    db.execute("PRAGMA automatic_index = off")
    return db


def write_base(uri, chance, storage=None, indexed=False, **options):
    data = some_rows(range(900), chance)
    dataset = lance.write_dataset(
        data, uri, max_rows_per_file=450, data_storage_version=storage, **options
    )
    for column in INDEXED * indexed:
        dataset.create_scalar_index(column, "BTREE")
    lance.write_dataset(some_rows(range(900, 1000), chance), uri, mode="append")
    lance.dataset(uri).delete("id % 17 = 3")


def change_rows(db, remainder):
    """Rows get the values of others, so that each may start or cease to pass a condition."""
    columns = ", ".join(COLUMNS)
    db.execute(
        f"INSERT OR REPLACE INTO t SELECT id + 1, {columns} FROM t WHERE id % 7 = {remainder}"
    )
    db.execute(f"DELETE FROM t WHERE id % 31 = {remainder}")


def open_varied(uri, kind, db=None):
    options = {
        "2.0": {"storage": "2.0"},
        "indexed": {"indexed": True, "enable_stable_row_ids": True},
        "pending": {"indexed": True},
    }
    write_base(uri, random.Random(kind), **options.get(kind, {}))
    if kind == "pending":
        lance.dataset(uri).initialize_mem_wal(unsharded=True, maintained_indexes=[])
    db = open_lance(uri, db)
    if kind == "pending":
        change_rows(db, 0)
        flush(db)
        change_rows(db, 1)
    if kind in ("pending", "draft"):
        db.execute("BEGIN")
        change_rows(db, 2)
    return copy_to_plain(db)


@pytest.fixture(scope="module", params=["plain", "2.0", "indexed", "pending", "draft"])
def varied(request, tmp_path_factory):
    db = open_varied(tmp_path_factory.mktemp("varied") / "t.lance", request.param)
    yield db
    db.close()


def assert_same(db, sql, *parameters):
    """The plain table has the rows in the order of our scan, so even ties must agree."""
    ours, plain = (rows(db, sql.replace("$t", name), *parameters) for name in ("t", "plain"))
    assert ours == plain, (sql, parameters)
    return len(ours)


def literal(db, value):
    if isinstance(value, str) and "\0" in value:
        return "'a'"
    return {INF: "9e999", -INF: "-9e999"}.get(value) or scalar(db, "SELECT quote(?)", value)


def some_term(db, chance, parameters):
    column = chance.choice(["id", *COLUMNS, "word", "text"])

    def operand(pool=OPERANDS):
        value = chance.choice(pool)
        if pool is OPERANDS and chance.random() < 0.5:
            sql = f"SELECT {column} FROM plain WHERE rowid >= ? LIMIT 1"
            value = scalar(db, sql, chance.randint(1, 800))
        form = chance.randrange(8)
        if form < 2:
            return literal(db, value)
        if form == 2 and pool is OPERANDS:
            place = chance.randint(1, len(OPERANDS))
            return f"(SELECT {chance.choice(AFFINITIES)} FROM o WHERE rowid = {place})"
        parameters.append(value)
        bound = f"?{len(parameters)}"
        cast = f"CAST({bound} AS {chance.choice(['TEXT', 'NUMERIC', 'BLOB'])})"
        collated = f"{bound} COLLATE {chance.choice(['NOCASE', 'RTRIM', 'BINARY', 'lance_number'])}"
        return {3: cast, 4: collated, 5: f"coalesce({bound}, NULL)"}.get(form, bound)

    relation = chance.choice(["=", "!=", "<", "<=", ">", ">=", "IS", "IS NOT"])
    listed = f"SELECT {chance.choice(AFFINITIES)} FROM o WHERE rowid % 9 = {chance.randrange(9)}"
    forms = [
        *[lambda: f"{column} {relation} {operand()}"] * 6,
        lambda: f"{operand()} {relation} {column}",
        lambda: f"{column} BETWEEN {operand()} AND {operand()}",
        lambda: f"{column} IN ({operand()}, {operand()}, {operand()})",
        lambda: f"{column} IN ({listed})",
        lambda: f"{column} {chance.choice(['IS NULL', 'NOT NULL'])}",
        lambda: f"{column} {chance.choice(['LIKE', 'GLOB'])} {operand(PATTERNS)}",
        lambda: f"({column}, i8) {chance.choice(['<', '>', '>=', '='])} ({operand()}, 1)",
    ]
    return chance.choice(forms)()


def some_condition(db, chance, parameters):
    return " AND ".join(some_term(db, chance, parameters) for _ in range(chance.choice([1, 1, 2])))


def test_random_conditions(varied):
    chance, found = random.Random(scalar(varied, "SELECT sum(i8) FROM plain")), 0
    for _ in range(400 * SCALE):
        parameters = []
        sql = f"SELECT id FROM $t WHERE {some_condition(varied, chance, parameters)} ORDER BY +id"
        found += assert_same(varied, sql, *parameters) > 0
    assert found > 150


def test_each_stored_value_as_a_bound(varied):
    for column in COLUMNS.keys() - {"text"}:
        for (value,) in rows(varied, f"SELECT DISTINCT {column} FROM plain"):
            for relation in ["=", "<", ">"]:
                sql = f"SELECT count(*), sum(id) FROM $t WHERE {column} {relation} ?"
                assert_same(varied, sql, value)


def test_patterns(varied):
    for pattern in PATTERNS:
        for term in ["word LIKE ?", "text LIKE ?", "word GLOB ?", "text GLOB ?"]:
            assert_same(varied, f"SELECT id, word, text FROM $t WHERE {term}", pattern)


def test_bounds_that_come_from_another_table(varied):
    for column, others in {"f64": "x", "sec": "ix", "word": ["i", "nocase"]}.items():
        for other in others:
            for sql in [
                f"SELECT (SELECT sum(id) FROM $t WHERE {column} < o.{other}) FROM o",
                f"SELECT count(*), sum(id) FROM o LEFT JOIN $t ON {column} > o.{other}"
                " AND id < 99 WHERE f32 IS NULL",
                f"SELECT sum(id) FROM $t WHERE ({column}, i8) IN (SELECT {other}, 1 FROM o)",
            ]:
                assert_same(varied, sql)


def some_order(chance):
    columns = chance.sample(["id", *COLUMNS], chance.choice([1, 1, 2, 3]))
    return ", ".join(f"{column} {chance.choice(['ASC', 'DESC'])}" for column in columns)


def test_random_orders(varied):
    chance = random.Random(scalar(varied, "SELECT sum(u16) FROM plain"))
    for _ in range(150 * SCALE):
        parameters = []
        where = f"WHERE {some_term(varied, chance, parameters)}" if chance.random() < 0.5 else ""
        limit = f"LIMIT {chance.choice([0, 1, 3, 40, 400, -1])} OFFSET {chance.choice([0, 0, 7])}"
        shown = ", ".join(chance.sample(list(COLUMNS), 2))
        sql = f"SELECT id, {shown} FROM $t {where} ORDER BY {some_order(chance)} {limit}"
        assert_same(varied, sql, *parameters)


def test_the_extremes_of_each_column(varied):
    for column in ["id", *COLUMNS]:
        for sql in [
            f"SELECT max({column}) FROM $t",
            f"SELECT min({column}) FROM $t WHERE id > 500",
            f"SELECT max({column}), id FROM $t WHERE id < 700",
            f"SELECT max({column}) FROM $t WHERE id > 5 AND id % 400 = 0",
            f"SELECT {column} FROM $t ORDER BY {column} DESC",
            f"SELECT id FROM $t WHERE ({column}, id) > (5, 600) ORDER BY {column}, id LIMIT 9",
        ]:
            assert_same(varied, sql)


def test_hidden_columns_and_rowids_come_in_order_too(varied):
    sql = "SELECT rowid, _source, _generation, _shard_id FROM t ORDER BY {}id DESC LIMIT ?"
    assert "TEMP B-TREE" not in str(rows(varied, "EXPLAIN QUERY PLAN " + sql.format(""), 1))
    assert rows(varied, sql.format(""), 300) == rows(varied, sql.format("+"), 300)


def test_offsets(varied):
    both = "SELECT id FROM $t UNION ALL SELECT -id FROM $t"
    for offset in [0, 1, 450, 900, 1500, 5000, -1]:
        limit = f"LIMIT 30 OFFSET {offset}"
        for sql in [
            "SELECT * FROM $t",
            both,
            f"SELECT * FROM ({both})",
            "SELECT DISTINCT u16, i8 FROM $t",
            "SELECT id FROM $t WHERE i8 = u16",
            "SELECT id FROM $t WHERE i8 NOT NULL",
            "SELECT id FROM $t ORDER BY i8 NULLS LAST",
            "SELECT id FROM $t ORDER BY word COLLATE NOCASE",
            "SELECT id, sum(i8) OVER () FROM $t",
            "SELECT id FROM (SELECT * FROM $t LIMIT 700 OFFSET 9)",
        ]:
            assert_same(varied, f"{sql} {limit}")
        assert_same(varied, f"SELECT count(*), (SELECT id FROM $t {limit}) FROM ({both} {limit})")


def test_an_offset_under_an_order_that_sqlite_keeps_from_us(tmp_path):
    names = [f"c{n}" for n in range(64)]
    lance.write_dataset(pa.table({name: [3, 1, 2] for name in names}), tmp_path)
    sql = f"SELECT c0 FROM t ORDER BY {', '.join(names)} LIMIT 9 OFFSET 1"
    assert rows(open_lance(tmp_path), sql) == [(2,), (3,)]


@pytest.mark.parametrize("kind", ["pending", "draft"])
def test_an_order_does_not_see_what_is_written_while_it_is_read(tmp_path, kind):
    db = open_varied(tmp_path / "t.lance", kind)
    expected, found = rows(db, "SELECT id FROM plain ORDER BY id DESC"), []
    for row in db.execute("SELECT id FROM t ORDER BY id DESC"):
        found.append(row)
        if len(found) < 30:
            db.execute("INSERT INTO t(id) VALUES (?)", [row[0] + 5000])
            db.execute("DELETE FROM t WHERE id = ?", [len(found)])
    assert found == expected


def rows_handed_over(db, condition, *parameters):
    """SQLite calls the function first, for each row that we give it."""
    seen = []
    db.create_function("seen", 1, lambda id: seen.append(id) is None)
    rows(db, f"SELECT id FROM t WHERE seen(id) AND {condition}", *parameters)
    return len(seen)


@pytest.mark.parametrize(
    "condition",
    [
        "i8 = 5",
        "id BETWEEN 10 AND 500",
        "flag != 0 AND f16 > 1",
        "f64 <= '0.1'",
        "price > 1.49",
        "ts > datetime('2026-03-04 10:00')",
        "day < '2026-03'",
        "word > 'a' AND u16 IN (1, 300)",
        "raw = x'61'",
        "word IN ('NaN', 'é')",
        "items IS NULL",
        "text LIKE '%brown f%'",
    ],
)
def test_only_rows_that_pass_reach_sqlite(varied, condition):
    passing = scalar(varied, f"SELECT count(*) FROM plain WHERE {condition}")
    assert 0 < rows_handed_over(varied, condition) == passing < 600


@pytest.mark.parametrize("change", ["like", "glob", "any", "pragma", "nocase", "own", "denied"])
def test_what_the_host_has_redefined_is_left_to_it(tmp_path, change):
    db = open_varied(tmp_path / "t.lance", "plain", connect(cached_statements=0))
    terms = ["word LIKE '%b'", "word GLOB '*b'", "word = 'a' COLLATE NOCASE", "word < 'b'"]
    before = [rows(db, f"SELECT id FROM t WHERE {term}") for term in terms]
    if change == "pragma":
        db.execute("PRAGMA case_sensitive_like = ON")
    elif change in ("nocase", "own"):
        db.create_collation(change, lambda a, b: len(a) - len(b))
        terms.append(f"word IN (SELECT 'xy' COLLATE {change})")
    else:
        name, count = "glob" if change == "glob" else "like", -1 if change == "any" else 2
        db.create_function(name, count, lambda _, text: text == "5")
    if change == "denied":
        ignored = {sqlite3.SQLITE_PRAGMA: sqlite3.SQLITE_IGNORE}
        db.set_authorizer(lambda action, *_: ignored.get(action, sqlite3.SQLITE_OK))
    for term in [*terms, "word LIKE '%B%'"]:
        assert assert_same(db, f"SELECT id FROM $t WHERE {term}")
    after = [rows(db, f"SELECT id FROM t WHERE {term}") for term in terms]
    assert after != before or change == "pragma"


@pytest.mark.parametrize("encoding", ["UTF-16le", "UTF-16be"])
def test_text_has_another_order_in_utf16(tmp_path, encoding):
    db = connect()
    db.execute(f"PRAGMA encoding = '{encoding}'")
    open_varied(tmp_path / "t.lance", "plain", db)
    for text in ["b", "\u0100", "\ue000", "\U00010000"]:
        for term in ["word < ?", "word >= ?", "word = ?", "word LIKE ?"]:
            assert_same(db, f"SELECT id FROM $t WHERE {term}", text)
    assert_same(db, "SELECT id FROM $t ORDER BY word DESC LIMIT 150")
    assert_same(db, "SELECT word, count(*) FROM $t GROUP BY word")


@pytest.mark.parametrize("kind", ["pending", "draft"])
def test_changes_take_the_rows_of_their_conditions(tmp_path, kind):
    db, chance = open_varied(tmp_path / "t.lance", kind), random.Random(1)
    for step in range(40):
        parameters = []
        change = "UPDATE $t SET i32 = id, word = 'ab'" if step % 4 else "DELETE FROM $t"
        sql = f"{change} WHERE u16 = 5 AND {some_condition(db, chance, parameters)}"
        counts = {db.execute(sql.replace("$t", t), parameters).rowcount for t in ("t", "plain")}
        assert len(counts) == 1, sql
    for name in ("t", "plain"):
        last = f"SELECT rowid FROM {name} ORDER BY id DESC LIMIT 50"
        assert db.execute(f"DELETE FROM {name} WHERE rowid IN ({last})").rowcount == 50
    db.execute("COMMIT")
    everything = "SELECT * FROM {} ORDER BY +id"
    stored = rows(open_lance(tmp_path / "t.lance"), everything.format("t"))
    assert stored == rows(db, everything.format("plain"))


@pytest.mark.parametrize("kind", ["pending", "plain"])
@pytest.mark.parametrize(
    "query", ["SELECT id FROM t WHERE f64 > 2 AND f64 < 3", "SELECT max(u16) FROM t"]
)
def test_a_row_that_was_passed_over_is_guarded_too(tmp_path, kind, query):
    open_varied(tmp_path / "t.lance", kind).close()
    db, other = open_lance(tmp_path / "t.lance"), open_lance(tmp_path / "t.lance")
    db.execute("BEGIN")
    rows(db, query)
    assert other.execute("UPDATE t SET f64 = 2.5, u16 = 2 WHERE id = 5").rowcount == 1
    with pytest.raises(sqlite3.OperationalError) as raised:
        db.execute("INSERT INTO t(id) VALUES (5000)")
        db.execute("COMMIT")
    assert raised.value.sqlite_errorname == "SQLITE_BUSY_SNAPSHOT"
