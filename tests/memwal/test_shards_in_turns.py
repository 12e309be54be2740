"""Where requests are round trips, the shards of a table share theirs."""

import itertools
import shutil
import sqlite3
import sys

import lance
import pytest
from support.extension import connect, rows, scalar
from support.hosts import walk
from support.oracle import create_table, lance_flush
from support.probe import (
    FAIL,
    connect_probed,
    once_before,
    pretending_remote,
    probe,
    reads_entry,
    store_requests,
)
from support.upkeep import base_rows, call, compact, create, problems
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


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT lance_backup(?1, ?1 || '.new')",
        "SELECT lance_backup(?1, ?1 || '.copy')",
        "SELECT * FROM lance_verify(?1)",
        "SELECT lance_repair(?1, 'catalog=none')",
        "SELECT lance_disable_mem_wal(?1, 'catalog=none')",
    ],
)
def test_and_not_twice_as_many_to_undo_check_or_back_up(tmp_path, sql):
    def round_trips(shards):
        table = sharded(tmp_path / f"{shards}.lance", shards)
        call("lance_backup", table, f"{table}.copy")
        insert_ids(open_lance(table), *range(COUNT, 2 * COUNT))
        with pretending_remote(), store_requests() as requests:
            rows(connect_probed(), sql, table)
        return sum(request.starts_batch for request in requests)

    assert round_trips(12) < 2 * round_trips(2)


def test_a_repair_plans_and_a_key_in_two_shards_is_found_as_on_a_disk(table):
    first, second = sorted(table.glob("*_mem_wal/*"))[1:3]
    [(key,)] = rows(open_lance(table), "SELECT max(id) FROM t WHERE _shard_id = ?", first.name)
    lance_flush(table, [simple_row(key)], shard=second.name)
    for path in sorted(table.glob("*_mem_wal/*/*_gen_3/data/*"))[::3]:
        path.unlink()
    sql = "SELECT reason FROM lance_advice(?) WHERE action = 'repair'"
    with pretending_remote():
        found = rows(connect_probed(), sql, table)
        codes = rows(connect_probed(), "SELECT code FROM lance_verify(?)", table)
    assert [reason[:8] for (reason,) in found[:3]] == ["In shard"] * 3
    assert found[:3] == rows(connect(), sql, table)[:3]
    assert codes.count(("key_in_two_shards",)) == 1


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


@pytest.fixture
def large(place):
    """Two shards with 17 entries each, of which the later shard's first has over 64 MiB."""
    table = create(place / "t.lance", "id INTEGER PRIMARY KEY, name TEXT", buckets=2)
    db = open_lance(table, max_memtable_size="1GiB")
    db.execute("BEGIN")
    db.executemany("INSERT INTO t VALUES (?, '')", [(id,) for id in range(8)])
    [(id,)] = rows(db, "SELECT id FROM t ORDER BY _shard_id DESC LIMIT 1")
    db.execute("UPDATE t SET name = hex(zeroblob(34000000)) WHERE id = ?", [id])
    db.execute("COMMIT")
    for _ in range(16):
        db.execute("UPDATE t SET name = '' WHERE id != ?", [id])
    return table


def shards_of_entry_reads(requests):
    """For each batch that reads entries, how many shards they are of."""
    batches = []
    for request in requests:
        batches += [set()] * request.starts_batch
        if reads_entry(request):
            batches[-1].add(request.key.split("/")[1])
    return [len(shards) for shards in batches if shards]


@pytest.mark.any_storage
def test_large_entries_are_read_for_one_shard_at_a_time(large):
    db = open_unlocked(large)
    with store_requests() as requests:
        assert scalar(db, "SELECT sum(length(name)) FROM t") == 68000000
    # The first batch shows the size. Then the first shard ends, and the second asks again.
    assert shards_of_entry_reads(requests) == [2, 1, 1, 1]


def test_a_large_shard_is_not_read_after_another_has_failed(large):
    db = open_unlocked(large)
    faults = iter([FAIL])
    observing = store_requests(lambda request: reads_entry(request) and next(faults, None))
    with observing as requests, refused("injected fault"):
        rows(db, "SELECT count(*) FROM t")
    assert shards_of_entry_reads(requests) == [2, 1]  # the second was refused unsent


def test_look_ups_read_no_sstable_for_nothing_or_again_and_again(table):
    def data_files_read(sql):
        with store_requests() as requests:
            rows(db, sql)
        return sum("_gen_" in request.key and "/data/" in request.key for request in requests)

    def look_up(ids):
        return f"SELECT count(name) + value FROM t WHERE id IN {tuple(ids)}"

    db = open_unlocked(table)
    assert data_files_read(f"SELECT ({look_up(range(60))}) FROM json_each('[1]')") == 0
    repeated = f"SELECT ({look_up(range(100, 300))}) FROM json_each('{[*range(10)]}')"
    assert 16 <= data_files_read(repeated) <= 2 * 16


def test_threads_that_cannot_start_leave_a_plain_loop(table):
    db = open_unlocked(table)
    probe().probe_thread_attempts(True)
    try:
        db.execute("UPDATE t SET score = -1")
        assert len(flush(db)) == 8
    finally:
        assert probe().probe_thread_attempts(False) > 0
    assert sorted(stored_rows(table, "id, score")) == [(id, -1) for id in range(COUNT)]


@pytest.fixture
def small(scratch):
    """Two shards with compacted rows, an SSTable and unflushed rows."""
    table = create_table(scratch / "template.lance", bucket_column="id", num_buckets=2)
    db = open_lance(table)
    for part in range(3):
        insert_ids(db, *range(4 * part, 4 * part + 4))
        if part < 2:
            assert len(flush(db)) == 2
        if part == 0:
            compact(table)
    return table


CHANGES = ["UPDATE t SET score = -1", "SELECT lance_flush('t') IS NULL"]


@pytest.mark.parametrize("sql", [*CHANGES, "SELECT * FROM lance_verify('t.lance')"])
def test_an_interrupt_at_each_round_trip(scratch, small, monkeypatch, sql):
    def interrupt(request):
        if request.starts_batch and next(batches) == last:
            db.interrupt()

    for last in itertools.count():
        monkeypatch.chdir(shutil.copytree(small, scratch / str(last) / "t.lance").parent)
        db, batches = open_unlocked("t.lance"), itertools.count()
        with pretending_remote(), store_requests(interrupt):
            try:
                assert rows(db, sql) in ([], [(0,)])
            except sqlite3.OperationalError as error:
                assert "interrupt" in str(error)
        db.execute("UPDATE t SET name = 'again'")
        flush(db)
        assert sorted(stored_rows("t.lance", "id, name")) == [(id, "again") for id in range(12)]
        if next(batches) <= last:
            break
    assert last > 5


@pytest.mark.skipif(sys.platform != "linux", reason="the host replaces glibc's malloc")
@pytest.mark.parametrize("sql", [*CHANGES, "SELECT * FROM lance_verify('t.lance')"])
def test_every_allocation_failure(scratch, small, sql):
    setup = "CREATE VIRTUAL TABLE t USING lance('t.lance')"
    afterwards = "SELECT count(*) FROM t; SELECT sum(id) FROM t"
    expected, after_failure = walk(scratch, setup, sql, afterwards, small, remote=True)
    assert {tuple(expected)} == after_failure == {("12", "66")}
