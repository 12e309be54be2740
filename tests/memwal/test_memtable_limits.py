"""Automatic flushes, and the memory that they bound."""

import lance
import pyarrow as pa
import pytest
from support.extension import connect, quote, rows, scalar, shell
from support.oracle import SIMPLE, create_table, key_field, lance_ids
from support.writing import flush, insert, insert_ids, open_lance, refused, unflushed_ids


def flushed_rows(table):
    return [n for (n,) in rows(connect(), "SELECT physical_rows FROM lance_sstables(?)", table)]


def test_the_row_limit_flushes_after_the_commit(table):
    db = open_lance(table, max_memtable_rows=3)
    insert_ids(db, 1, 2)
    db.execute("BEGIN")
    insert_ids(db, 3, 4)
    assert flushed_rows(table) == []
    db.execute("COMMIT")
    insert_ids(db, 5)
    assert (flushed_rows(table), lance_ids(table), unflushed_ids(db)) == ([4], [1, 2, 3, 4], [5])


def test_the_size_limit(table):
    db = open_lance(table, max_memtable_size=10_000)
    for id in range(7):
        insert(db, (id, "x" * 3000, None))
    assert flushed_rows(table) == [4]


@pytest.mark.parametrize("setting", ["max_memtable_rows", "max_memtable_batches"])
def test_limits_default_to_the_tables_own(tmp_path, setting):
    table = create_table(tmp_path / "t.lance", unsharded=True, **{setting: 2})
    db = open_lance(table)
    for id in range(5):
        insert_ids(db, id)
    assert flushed_rows(table) == [2, 2]


def test_an_argument_overrides_the_tables_default(tmp_path):
    table = create_table(tmp_path / "t.lance", unsharded=True, max_memtable_rows=2)
    insert_ids(open_lance(table, max_memtable_rows=10), 1, 2, 3)
    assert flushed_rows(table) == []


def test_limits_count_over_all_shards_and_the_largest_goes_first(tmp_path):
    table = create_table(tmp_path / "t.lance", identity_column="name")
    db = open_lance(table, max_memtable_rows=6)
    insert(db, *((id, name, None) for id, name in enumerate("aaabbc")))
    assert (flushed_rows(table), unflushed_ids(db)) == ([3], [3, 4, 5])


def test_a_transaction_over_its_limit_is_refused_and_can_still_commit(table):
    db = open_lance(table, max_transaction_size=10_000)
    db.execute("BEGIN")
    for id in range(3):
        insert(db, (id, "x" * 3000, None))
    with refused("size limit of 10000 bytes.*max_transaction_size"):
        insert(db, (3, "x" * 3000, None))
    db.execute("COMMIT")
    insert(db, (4, "x" * 3000, None))
    flush(db)
    assert lance_ids(table) == [0, 1, 2, 4]


@pytest.mark.heavy
def test_the_default_transaction_limit_is_one_gib(table):
    with refused(f"size limit of {2**30} bytes", table):
        open_lance(table).execute(
            """WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000)
               INSERT INTO t(id, name) SELECT i, ? FROM n""",
            ["x" * 2**20],
        )


@pytest.mark.parametrize(
    ("option", "value"),
    [("max_memtable_rows", 0), ("max_memtable_size", "a lot"), ("max_transaction_size", 2**40)],
)
def test_a_bad_limit_is_named(table, option, value):
    with refused(f"{option} is .*'{value}'"):
        open_lance(table, **{option: value})


@pytest.mark.heavy
def test_ten_million_rows_in_bounded_memory(tmp_path):
    table = create_table(tmp_path / "t.lance", bucket_column="id", num_buckets=4)
    script = [
        f"CREATE VIRTUAL TABLE t USING lance_memtable({quote(table)});",
        *(
            f"INSERT INTO t SELECT value, 'name', 0.5 FROM generate_series({n}, {n + 49_999});"
            for n in range(0, 10_000_000, 50_000)
        ),
        "SELECT 1 WHERE lance_flush('t') IS NULL;",
        ".shell grep VmHWM /proc/$PPID/status",
    ]
    done = shell("\n".join(script), "-bail")
    assert done.returncode == 0, done.stderr
    assert int(done.stdout.split()[1]) < 50_000  # KiB; the rows themselves are 280 MB
    assert scalar(connect(), "SELECT sum(physical_rows) FROM lance_sstables(?)", table) == 10**7
    sstables = table.glob("*_mem_wal/*/*_gen_*")
    assert sum(lance.dataset(path).count_rows() for path in sstables) == 10**7


def test_the_limit_on_batches_is_one_for_each_shard(tmp_path):
    table = create_table(tmp_path / "t.lance", identity_column="name", max_memtable_batches=2)
    insert_ids(db := open_lance(table), 1, 2, 3)
    insert_ids(db, 2)
    assert (flushed_rows(table), unflushed_ids(db)) == ([2], [1, 3])


LIMIT = 10_000_000
WIDE = pa.schema([key_field("id", pa.int64()), *((f"c{n}", pa.string()) for n in range(200))])


def growth_of_memory(table, statements):
    """The errors, and how far a shell's memory grows over a transaction and its commit."""
    peak = ".shell grep VmHWM /proc/$PPID/status"
    create = f"CREATE VIRTUAL TABLE t USING lance_memtable({quote(table)}, sync = off, "
    create += f"max_transaction_size = {LIMIT}, max_memtable_rows = 1000000000);"
    done = shell("\n".join([create, peak, "BEGIN;", *statements, "COMMIT;", peak]))
    before, after = (int(line.split()[1]) * 1024 for line in done.stdout.splitlines())
    return done.stderr, after - before


@pytest.mark.heavy
@pytest.mark.parametrize(("schema", "count"), [(WIDE, 500), (SIMPLE, 3500)], ids=["wide", "many"])
def test_the_transaction_limit_bounds_memory_over_many_shards(scratch, schema, count):
    table = create_table(scratch / "t.lance", schema, identity_column="id")
    inserts = [f"INSERT INTO t(id) VALUES ({id});" for id in range(count)]
    for _ in ("new shards", "shards to take over"):
        errors, growth = growth_of_memory(table, inserts)
        assert "size limit" in errors and LIMIT / 4 < growth < 3 * LIMIT
    assert scalar(connect(), "SELECT count(*) FROM lance_shards(?)", table) > 100


@pytest.mark.heavy
def test_statements_that_fail_give_their_memory_back(tmp_path):
    table = create_table(tmp_path / "t.lance", WIDE)
    overflow = (
        "INSERT INTO t(id, c{}) SELECT value, hex(zeroblob(9999)) FROM generate_series(1, 999);"
    )
    statements = ["INSERT INTO t(id) VALUES (0);", *map(overflow.format, range(10))]
    errors, growth = growth_of_memory(table, statements)
    assert errors.count("size limit") == 10 and growth < 3 * LIMIT
    assert unflushed_ids(open_lance(table)) == [0]


@pytest.mark.heavy
def test_a_small_commit_after_a_large_one_reserves_little(table):
    size = ".shell grep VmSize /proc/$PPID/status"
    statements = [
        f"CREATE VIRTUAL TABLE t USING lance_memtable({quote(table)}, sync = off);",
        "INSERT INTO t(id, name) SELECT value, hex(zeroblob(500)) FROM generate_series(1, 40000);",
        size,
        "INSERT INTO t(id, name) VALUES (0, 'small');",
        size,
    ]
    before, after = (
        int(line.split()[1]) * 1024 for line in shell("\n".join(statements)).stdout.splitlines()
    )
    assert after - before < LIMIT
    assert len(unflushed_ids(open_lance(table))) == 40_001
