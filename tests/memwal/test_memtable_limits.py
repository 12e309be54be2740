"""Automatic flushes, and the memory that they bound."""

import lance
import pytest
from support.extension import connect, quote, rows, scalar, shell
from support.oracle import create_table, lance_ids
from support.writing import flush, insert, insert_ids, open_memtable, refused, unflushed_ids


def flushed_rows(table):
    return [n for (n,) in rows(connect(), "SELECT physical_rows FROM lance_sstables(?)", table)]


def test_the_row_limit_flushes_after_the_commit(table):
    db = open_memtable(table, max_memtable_rows=3)
    insert_ids(db, 1, 2)
    db.execute("BEGIN")
    insert_ids(db, 3, 4)
    assert flushed_rows(table) == []
    db.execute("COMMIT")
    insert_ids(db, 5)
    assert (flushed_rows(table), lance_ids(table), unflushed_ids(db)) == ([4], [1, 2, 3, 4], [5])


def test_the_size_limit(table):
    db = open_memtable(table, max_memtable_size=10_000)
    for id in range(7):
        insert(db, (id, "x" * 3000, None))
    assert flushed_rows(table) == [4]


@pytest.mark.parametrize("setting", ["max_memtable_rows", "max_memtable_batches"])
def test_limits_default_to_the_tables_own(tmp_path, setting):
    table = create_table(tmp_path / "t.lance", unsharded=True, **{setting: 2})
    db = open_memtable(table)
    for id in range(5):
        insert_ids(db, id)
    assert flushed_rows(table) == [2, 2]


def test_an_argument_overrides_the_tables_default(tmp_path):
    table = create_table(tmp_path / "t.lance", unsharded=True, max_memtable_rows=2)
    insert_ids(open_memtable(table, max_memtable_rows=10), 1, 2, 3)
    assert flushed_rows(table) == []


def test_limits_count_over_all_shards_and_the_largest_goes_first(tmp_path):
    table = create_table(tmp_path / "t.lance", identity_column="name")
    db = open_memtable(table, max_memtable_rows=6)
    insert(db, *((id, name, None) for id, name in enumerate("aaabbc")))
    assert (flushed_rows(table), unflushed_ids(db)) == ([3], [3, 4, 5])


def test_a_transaction_over_its_limit_is_refused_and_can_still_commit(table):
    db = open_memtable(table, max_transaction_size=10_000)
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
        open_memtable(table).execute(
            """WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000)
               INSERT INTO t(id, name) SELECT i, ? FROM n""",
            ["x" * 2**20],
        )


@pytest.mark.parametrize(
    ("option", "value"),
    [("max_memtable_rows", 0), ("max_memtable_size", "1GB"), ("max_transaction_size", 2**40)],
)
def test_a_bad_limit_is_named(table, option, value):
    with refused(f"{option} must be a whole number.*'{value}'"):
        open_memtable(table, **{option: value})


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
