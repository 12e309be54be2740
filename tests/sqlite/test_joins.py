"""Joins give what a plain SQLite table gives, and read a table once however many rows they have."""

import datetime as dt
import sqlite3
from decimal import Decimal

import lance
import pyarrow as pa
import pytest
from support.extension import ROOT, rows, scalar
from support.optimizing import growth_of_a_new_process
from support.oracle import SIMPLE, create_table, key_field, to_table
from support.probe import connect_probed, store_requests
from support.views import ordered
from support.writing import flush, insert, insert_ids, open_lance, refused, simple_row

MIB = 1 << 20
NOON = dt.datetime(2026, 3, 1, 12)
TEXTS = ["", "0", "1", "01", "1.0", " 1", "1 ", "+1", "1.", ".5", "1e1", "1E1", "0.3", "-0", "1x"]
TEXTS += ["a", "A", "a ", "é", "É", "a\0b", "a\0c", "1\0", "Inf", "NaN", "1e-400", "1e999", "e"]
TEXTS += ["9007199254740993", "9223372036854775808", "-9223372036854775809", "Longer Than A Word"]
INTEGERS = [-(2**63), -1, 0, 1, 10, 2**53, 2**53 + 1, 2**63 - 1]
REALS = [-0.0, 0.5, 1.0, 0.1 + 0.2, 0.3, 2.0**53, 2.0**63, -(2.0**63), 5e-324, float("inf")]
# The type in Lance, the same column in SQLite, and its values.
COLUMNS = {
    "int64": (pa.int64(), "INTEGER", INTEGERS),
    "int8": (pa.int8(), "INTEGER", [-1, 0, 1, 10]),
    "bool": (pa.bool_(), "INTEGER", [False, True]),
    "double": (pa.float64(), "REAL", [*REALS, float("nan")]),
    "float": (pa.float32(), "REAL", [0.3, 0.5, 1.0]),
    "decimal": (pa.decimal128(10, 2), "NUMERIC", [Decimal(x) for x in ("0.3", "1", "-1", "0")]),
    "wide": (pa.decimal128(30, 2), "TEXT COLLATE lance_number", [Decimal(x) for x in "01"]),
    "string": (pa.string(), "TEXT", TEXTS),
    "binary": (pa.binary(), "BLOB", [b"", b"1", b"a", b"A", b"a\0b"]),
    "date": (pa.date32(), "TEXT COLLATE lance_date", [NOON.date(), dt.date(1970, 1, 2)]),
    "instant": (pa.timestamp("s"), "TEXT COLLATE lance_timestamp_s", [NOON, NOON.replace(hour=0)]),
    "time": (pa.time32("s"), "TEXT COLLATE lance_time_s", [dt.time(12), dt.time(0, 0, 1)]),
}
VALUES = [None, *INTEGERS, *REALS, *TEXTS, b"", b"1", b"a", b"a\0b", "longer than a WORD  "]
VALUES += ["2026-03", "2026-03-01", "2026-03-01 12:00", "2026-03-01T14:00:00+02:00", "12:00"]
VALUES += [1772366400, "1772366400", "2026-03-01T12:00:00", "1.00"]
AFFINITIES = ["i", "r", "x", "n", "b", "nocase", "rtrim"]
JOINS = [
    "SELECT o.rowid, id FROM o CROSS JOIN {t} ON v = {o}",
    "SELECT o.rowid, id FROM o LEFT JOIN {t} ON {o} = v",
    "SELECT o.rowid, id FROM o CROSS JOIN {t} ON v IS +{o}",
    "SELECT o.rowid, id FROM o CROSS JOIN {t} ON v = {o} COLLATE NOCASE AND half = o.rowid % 2",
    "SELECT o.rowid, (SELECT sum(id) FROM {t} WHERE v = {o} AND half = 1) FROM o",
    "SELECT id FROM {t} WHERE (v, half) IN (SELECT {o}, rowid % 2 FROM o)",
    "SELECT id FROM {t} WHERE (half, v) IN (SELECT rowid % 2, {o} FROM o)",
    "SELECT id FROM {t} WHERE (half, v COLLATE NOCASE) IN (SELECT rowid % 2, {o} FROM o)",
    "SELECT id FROM {t} WHERE (v, half + 0) IN (SELECT {o}, rowid % 2 FROM o)",
    "SELECT id FROM {t} WHERE v IN (SELECT {o} FROM o)",
]


def add_others(db):
    db.execute(
        "CREATE TABLE o(i INTEGER, r REAL, x TEXT, n NUMERIC, b BLOB,"
        " nocase TEXT COLLATE NOCASE, rtrim TEXT COLLATE RTRIM)"
    )
    # The first ones only bring a join to hold the rows.
    insert(db, *((value,) * len(AFFINITIES) for value in [2] * 20 + ["b"] * 20 + VALUES), name="o")
    db.execute("PRAGMA automatic_index = off")


def spread(uri, type, values, has_mem_wal):
    """Rows in every part of a table, some of them replaced or deleted by a later part."""
    schema = pa.schema([key_field("id", pa.int64()), ("half", pa.int64()), ("v", type)])
    base = [(id, id % 2, value) for id, value in enumerate([*values, None] * 5)]
    dataset = lance.write_dataset(to_table(schema, base), uri, max_rows_per_file=16)
    if has_mem_wal:
        dataset.initialize_mem_wal(bucket_column="id", num_buckets=2)
    db = open_lance(uri, sync="off")
    for remainder, end in enumerate(["SELECT lance_flush('t')", "SELECT 1", "BEGIN"]):
        db.execute(f"UPDATE t SET id = id + 1000 WHERE id % 7 = {remainder}")
        db.execute(f"DELETE FROM t WHERE id % 17 = {remainder}")
        db.execute(end)
    db.execute("UPDATE t SET half = 1 - half WHERE id % 5 = 0")
    return db


@pytest.mark.parametrize(
    ("name", "has_mem_wal"),
    [*((name, True) for name in COLUMNS), ("int64", False), ("double", False), ("string", False)],
)
def test_every_affinity_and_collation(scratch, name, has_mem_wal):
    type, declared, values = COLUMNS[name]
    db = spread(scratch / "t.lance", type, values, has_mem_wal)
    db.execute(f"CREATE TABLE plain(id INTEGER, half INTEGER, v {declared})")
    db.execute("INSERT INTO plain SELECT * FROM t")
    add_others(db)
    found = 0
    for join in JOINS:
        for column in AFFINITIES:
            column = f"o.{column}"
            # Numbers after text leave several terms no safe plan; see test_lookup.py.
            if "half" in join and "TEXT" in declared and column in ("o.i", "o.r", "o.n", "o.b"):
                column = f"iif(typeof({column}) = 'text', NULL, {column})"
            ours, plain = (rows(db, join.format(t=t, o=column)) for t in ("t", "plain"))
            assert ordered(ours) == ordered(plain), (join, column)
            found += len(ours)
    assert found > 100


def test_a_uint64_is_joined_as_a_number(tmp_path):
    values = [0, 1, 2**63 - 1, 2**63, 2**64 - 1]
    db = spread(tmp_path / "t.lance", pa.uint64(), values, True)
    others = [1, "1", "01", 1.0, -1, 2.0**63, str(2**63), str(2**64 - 1), "x", None, "1e0"] * 3
    db.execute("CREATE TABLE o(x)")
    insert(db, *((value,) for value in others), name="o")
    one_by_one = [
        (place + 1, id)
        for place, value in enumerate(others)
        for (id,) in rows(db, "SELECT id FROM t WHERE v = ?", value)
    ]
    assert len(one_by_one) > 50
    assert sorted(rows(db, "SELECT o.rowid, id FROM o CROSS JOIN t ON v = x")) == sorted(one_by_one)


@pytest.mark.parametrize("collation", ["NOCASE", "own"])
def test_a_hosts_own_collation_decides(table, collation):
    def compare(left, right):
        return (left.casefold() > right.casefold()) - (left.casefold() < right.casefold())

    db = open_lance(table)
    db.create_collation(collation, compare)
    insert(db, (1, "é", 0), (2, "É", 0), (3, "e", 0))
    sql = f"SELECT count(*) FROM json_each(?) CROSS JOIN t ON name = value COLLATE {collation}"
    assert scalar(db, sql, '["é", "é", "é", "É"]') == 8


@pytest.fixture
def pending(tmp_path):
    """Rows 0 to 2999, over a base table, an SSTable and the WAL."""
    table = create_table(tmp_path / "t.lance", base=map(simple_row, range(2000)))
    db = open_lance(table)
    insert_ids(db, *range(1500, 2500))
    flush(db)
    insert_ids(db, *range(2400, 3000))
    return table


def numbers(count):
    return f"(WITH c(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM c LIMIT {count}) SELECT i FROM c)"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(t.score) FROM {} CROSS JOIN t ON name = 'n' || i",
        "SELECT count(t.name) FROM {} CROSS JOIN t ON score = i / 2.0",
        "SELECT sum((SELECT count(score) FROM t WHERE name = 'N' || i COLLATE NOCASE)) FROM {}",
    ],
)
def test_a_longer_join_reads_no_more(pending, sql):
    def requests(count):
        db = open_lance(pending, connect_probed())
        with store_requests() as seen:
            assert scalar(db, sql.format(numbers(count))) == count
        return len(seen)

    assert requests(3000) == requests(5)


def test_many_keys_in_random_order_are_not_read_one_by_one(tmp_path):
    table, count = tmp_path / "t.lance", 100_000
    columns = [pa.arange(0, count), pa.arange(0, count).cast("string"), pa.nulls(count, "double")]
    lance.write_dataset(pa.table(columns, SIMPLE), table, max_rows_per_file=500)
    db = open_lance(table, connect_probed())
    sql = f"SELECT sum(name = id) FROM {numbers(20_000)} CROSS JOIN t ON id = i * 7919 % {count}"
    with store_requests() as seen:
        assert scalar(db, sql) == 20_000
    assert len(seen) < 3000


@pytest.mark.parametrize("term", ["id = i", "name = 'n' || i"])
def test_held_rows_keep_their_rowids_and_hidden_columns(pending, term):
    db = open_lance(pending)
    db.execute("BEGIN")
    insert_ids(db, 5, 2450)
    columns = "t.rowid, t.*, _source, _generation, _shard_id"
    joined = rows(db, f"SELECT {columns} FROM {numbers(3000)} CROSS JOIN t ON {term}")
    assert sorted(joined) == sorted(rows(db, f"SELECT {columns} FROM t")) and len(joined) == 3000


@pytest.mark.parametrize("has_mem_wal", [True, False])
@pytest.mark.parametrize("term", ["id = i", "name = 'n' || i"])
def test_a_running_join_sees_its_connections_writes_and_rollbacks(tmp_path, term, has_mem_wal):
    table = tmp_path / "t.lance"
    dataset = lance.write_dataset(to_table(SIMPLE, map(simple_row, range(600))), table)
    if has_mem_wal:
        dataset.initialize_mem_wal(unsharded=True)
    db = open_lance(table)
    db.execute("BEGIN")
    insert_ids(db, 1000)
    join = db.execute(f"SELECT i, (SELECT score FROM t WHERE {term}) FROM {numbers(600)}")
    scores = dict(join.fetchmany(100))
    db.execute("UPDATE t SET score = -1 WHERE id = 150")
    db.execute("SAVEPOINT s")
    db.execute("UPDATE t SET score = -2 WHERE id = 350")
    scores |= join.fetchmany(200)
    # As many changes as before, so that their count does not tell the two states apart.
    db.execute("ROLLBACK TO s")
    db.execute("UPDATE t SET score = -3 WHERE id = 360")
    scores |= join.fetchmany(100)
    db.execute("DELETE FROM t WHERE id = 550")
    db.execute("COMMIT")
    scores |= join.fetchall()
    assert scores == {id: id / 2 for id in range(600)} | {150: -1, 360: -3, 550: None}


def test_a_change_takes_its_rows_from_a_join(pending):
    db = open_lance(pending)
    db.execute("CREATE TABLE o(name TEXT PRIMARY KEY, x)")
    db.execute(f"INSERT INTO o SELECT 'n' || (i * 10), -i FROM {numbers(300)}")
    db.execute("ANALYZE")
    sql = "UPDATE t SET score = o.x FROM o WHERE t.name = o.name || ''"
    assert rows(db, "EXPLAIN QUERY PLAN " + sql)[0][-1] == "SCAN o"
    db.execute(sql)
    changed = "SELECT id, score FROM t WHERE score <> id / 2.0 ORDER BY id"
    assert rows(open_lance(pending), changed) == [(i * 10, -i) for i in range(1, 300)]


@pytest.mark.parametrize(
    ("term", "changed", "conflicts"),
    [("id = i", 900, True), ("id = i", 1100, False), ("name = 'n' || i", 900, True)],
)
def test_a_commit_rests_on_the_held_rows_that_were_read(pending, term, changed, conflicts):
    db = open_lance(pending)
    db.execute("BEGIN")
    assert scalar(db, f"SELECT count(score) FROM {numbers(1000)} CROSS JOIN t ON {term}") == 1000
    open_lance(pending).execute(f"UPDATE t SET score = -1 WHERE id = {changed}")
    insert_ids(db, 5000)
    if conflicts:
        with refused("have changed since"):
            db.execute("COMMIT")
    else:
        db.execute("COMMIT")
    assert scalar(open_lance(pending), "SELECT count(*) FROM t") == 3001 - conflicts


@pytest.mark.parametrize("sql", ["t JOIN few", "few JOIN t"])
def test_the_smaller_table_is_the_one_that_is_held(pending, tmp_path, sql):
    few = create_table(tmp_path / "few.lance", base=map(simple_row, range(10)))
    db = open_lance(few, open_lance(pending), "few")
    plan = rows(db, f"EXPLAIN QUERY PLAN SELECT * FROM {sql} USING (score)")
    assert [step[-1].split()[1] for step in plan] == ["t", "few"]


def test_a_few_rows_are_looked_up_in_a_b_tree(tmp_path):
    table = tmp_path / "t.lance"
    dataset = lance.write_dataset(pa.table({"n": pa.arange(0, 200_000)}), table)

    def outer():
        db = open_lance(table)
        db.execute(f"CREATE TABLE o AS SELECT CAST(i AS INTEGER) AS n FROM {numbers(500)}")
        db.execute("ANALYZE")
        return rows(db, "EXPLAIN QUERY PLAN SELECT * FROM t JOIN o USING (n)")[0][-1].split()[1]

    assert outer() == "t"
    dataset.create_scalar_index("n", "BTREE")
    assert outer() == "o"


def test_a_short_join_stays_with_a_b_tree_under_pending_rows(tmp_path):
    table, count = tmp_path / "t.lance", 200_000
    columns = [pa.arange(0, count), [f"n{id}" for id in range(count)], pa.nulls(count, "double")]
    dataset = lance.write_dataset(pa.table(columns, SIMPLE), table, max_rows_per_file=10_000)
    dataset.create_scalar_index("name", "BTREE")
    dataset.initialize_mem_wal(unsharded=True, maintained_indexes=[])
    db = open_lance(table, connect_probed())
    insert(db, (3, "n4", 0))
    with store_requests() as seen:
        found = rows(db, f"SELECT i, id FROM {numbers(5)} CROSS JOIN t ON name = 'n' || i")
    assert sorted(found) == [(0, 0), (1, 1), (2, 2), (4, 3), (4, 4)]
    assert len({request.key for request in seen if request.key.startswith("data/")}) == 1


def test_the_table_with_a_condition_comes_first(pending):
    for filtered in "ab":
        sql = f"SELECT * FROM t a JOIN t b USING (name) WHERE {filtered}.score < 5"
        assert rows(open_lance(pending), "EXPLAIN QUERY PLAN " + sql)[0][-1].split()[1] == filtered


def test_a_table_that_is_gone_fails_when_the_join_runs(pending):
    db = open_lance(pending)
    pending.rename(pending.with_name("moved"))
    assert rows(db, "EXPLAIN QUERY PLAN SELECT * FROM t a JOIN t b USING (name)")
    with pytest.raises(sqlite3.OperationalError, match="no such table"):
        rows(db, "SELECT * FROM t a JOIN t b USING (name)")


@pytest.mark.heavy
def test_rows_past_the_limit_are_held_in_a_file(tmp_path):
    table, count, size = tmp_path / "t.lance", 600, MIB
    schema = pa.schema([("x", pa.float64()), ("blob", pa.binary()), ("l", pa.list_(pa.int8()))])
    batches = (
        pa.record_batch([[i], [bytes([i % 251]) * size], [[i % 100, None]]], schema)
        for i in range(count)
    )
    lance.write_dataset(pa.RecordBatchReader.from_batches(schema, batches), table)
    prepare = f"""
sys.path.insert(0, "{ROOT}/tests")
from support.writing import open_lance
db = open_lance("{table}")
ids = [i * 37 % {count} for i in range(40)]"""
    work = """
sql = "SELECT x, substr(blob, -1), l FROM json_each(?) CROSS JOIN t ON x = value"
found = db.execute(sql, [str(ids)]).fetchall()
assert found == [(i, bytes([i % 251]), f"[{i % 100},null]") for i in ids], found"""
    assert growth_of_a_new_process(prepare, work) < 480 * MIB
