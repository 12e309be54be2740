"""Where requests are round trips, the shards of a table share theirs."""

import lance
import pytest
from support.extension import connect, rows, scalar
from support.oracle import create_table
from support.probe import (
    FAIL,
    connect_probed,
    once_before,
    pretending_remote,
    store_requests,
)
from support.upkeep import base_rows, call, compact, problems
from support.views import stored_rows
from support.writing import flush, insert_ids, open_lance, open_unlocked, refused, simple_row

COUNT = 400


def sharded(path, shards):
    """Each shard has compacted rows, two SSTables and unflushed rows."""
    db = open_lance(create_table(path, bucket_column="id", num_buckets=shards))
    for part in range(4):
        insert_ids(db, *range(part * COUNT // 4, (part + 1) * COUNT // 4))
        if part < 3:
            flush(db)
        if part == 0:
            compact(path)
    return path


@pytest.fixture
def table(tmp_path):
    return sharded(tmp_path / "t.lance", 8)


def all_rows():
    return [simple_row(id) for id in range(COUNT)]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT sum(score) FROM t",
        "UPDATE t SET score = 0",
        "INSERT INTO t SELECT id + 1000, name, score FROM t",
        "SELECT lance_flush('t')",
    ],
)
def test_six_times_the_shards_take_few_more_round_trips(tmp_path, sql):
    def round_trips(shards):
        db = open_unlocked(sharded(tmp_path / f"{shards}.lance", shards))
        with pretending_remote(), store_requests() as requests:
            rows(db, sql)
        return sum(request.starts_batch for request in requests)

    assert round_trips(12) < 1.5 * round_trips(2)


@pytest.mark.parametrize("threads", ["1", "3", "16"])
def test_the_rows_are_the_same_on_any_number_of_threads(table, monkeypatch, threads):
    monkeypatch.setenv("LANCE_SQLITE_THREADS", threads)
    db = open_unlocked(table)
    assert rows(db, "SELECT * FROM t ORDER BY id") == all_rows()
    db.execute("UPDATE t SET score = -1 WHERE id % 3 = 0")
    shards = [sstable["shard_id"] for sstable in flush(db)]
    assert shards == sorted(shards) and len(set(shards)) == 8
    with pretending_remote():
        compact(table, db=connect_probed(), catalog="none")
    assert base_rows(table) == [(i, n, s if i % 3 else -1) for i, n, s in all_rows()]


def test_a_shard_that_fails_to_flush_does_not_stop_the_others(table):
    [(broken,)] = rows(connect(), "SELECT min(shard_id) FROM lance_shards(?)", table)
    db = open_unlocked(table)
    fails = lambda r: FAIL if r.operation == "write" and broken in r.key else None  # noqa: E731
    with store_requests(fails), refused(f"{broken}.*injected fault"):
        flush(db)
    assert [sstable["shard_id"] for sstable in flush(db)] == [broken]
    assert sorted(stored_rows(table, "id, name, score")) == all_rows() and problems(table) == []


def test_a_column_that_is_added_during_a_flush_keeps_its_values(table):
    def add_column():
        call("lance_alter", table, "ADD COLUMN more INTEGER")
        open_lance(table).execute("UPDATE t SET more = id")

    db = open_unlocked(table)
    with store_requests(once_before(lambda request: "/wal" in request.key, add_column)):
        flush(db)
    compact(table)
    assert sorted(lance.dataset(table).to_table()["more"].to_pylist()) == list(range(COUNT))


def test_the_problems_of_each_shard_are_those_found_on_a_disk(table):
    for path in sorted(table.glob("*_mem_wal/*/*_gen_3/data/*"))[::3]:
        path.unlink()
    sql = "SELECT code, path FROM lance_verify(?)"
    with pretending_remote():
        found = rows(connect_probed(), sql, table)
    assert len(found) == 3 and found == rows(connect(), sql, table)


def test_past_64_mib_the_shards_go_one_at_a_time(tmp_path):
    table = create_table(tmp_path / "t.lance", bucket_column="id", num_buckets=2)
    db = open_lance(table, max_memtable_size="1GiB")
    insert_ids(db, *range(10))
    db.execute("UPDATE t SET name = hex(zeroblob(4000000))")
    db = open_unlocked(table)
    with store_requests() as requests:
        assert scalar(db, "SELECT count(*) FROM t") == 10
    last_entry = max(
        i for i, r in enumerate(requests) if r.operation == "read" and "/wal/" in r.key
    )
    assert [request.starts_batch for request in requests[last_entry + 1 :][:4]] == [True, False] * 2
