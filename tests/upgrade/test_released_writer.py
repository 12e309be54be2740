"""Writers and readers of the last release go on while this library compacts and vacuums."""

import pytest
from support.extension import rows
from support.oracle import create_table, lance_ids
from support.released import READ_TABLES, released_connection
from support.upkeep import compact, create
from support.vacuuming import (
    DAY,
    flush_generations,
    let_time_pass,
    listed_generations,
    problems,
    vacuum,
    wal_positions,
)
from support.writing import flush, insert, insert_ids, open_memtable, refused, unflushed_ids


@pytest.fixture(params=[create_table, create], ids=["made by Lance", "made by us"])
def table(request, tmp_path):
    return request.param(tmp_path / "t.lance")


def released_writer(table):
    return open_memtable(table, released_connection())


def test_a_live_writer_goes_on(table):
    writer = released_writer(table)
    for id in range(0, 12, 3):
        insert_ids(writer, id)
        insert_ids(writer, id + 1)
        flush(writer)
        insert_ids(writer, id + 2)
        compact(table)
        assert vacuum(table)["sstables"] == 1
        assert unflushed_ids(writer) == [id + 2]
    flush(writer)
    assert listed_generations(table) == [5] and wal_positions(table) == [11, 12]
    assert lance_ids(table) == list(range(12)) and problems(table) == []


def test_a_stalled_writer_stays_fenced(table):
    stalled = released_writer(table)
    insert_ids(stalled, 100)
    flush_generations(table, 2)
    compact(table)
    let_time_pass(table, 2 * DAY)
    assert vacuum(table)["shard_manifests"] >= 3  # one more if we flushed its untagged entry
    with refused("fenced"):
        insert_ids(stalled, 101)
    assert lance_ids(table) == [*range(6), 100]


def test_a_new_writer_and_every_read_table_work_after_a_vacuum(table):
    flush_generations(table, 3)
    insert_ids(open_memtable(table), 9)
    compact(table)
    let_time_pass(table, 2 * DAY)
    vacuum(table)
    db = released_writer(table)
    for name in READ_TABLES:
        rows(db, f"SELECT * FROM lance_{name}(?)", table)
    assert rows(db, "SELECT * FROM lance_check(?)", table) == []
    assert rows(db, "SELECT sstables, unflushed_rows FROM lance_shards(?)", table) == [(0, 1)]
    insert_ids(db, 10)
    flush(db)
    assert lance_ids(table) == list(range(11)) and problems(table) == []


def test_the_value_of_an_identity_shard_is_still_found(tmp_path):
    table = create_table(tmp_path / "t.lance", identity_column="name")
    for id in range(6):
        db = released_writer(table)
        insert(db, (id, "north", 0.0))
        flush(db)
    compact(table)
    assert vacuum(table)["wal_entries"] == 4
    assert rows(db, "SELECT shard_value FROM lance_shards(?)", table) == [("north",)]


def test_it_and_our_sharing_writers_fence_each_other_and_lose_no_row(table):
    ours = [open_memtable(table), open_memtable(table)]
    for id in range(4):
        insert_ids(ours[id % 2], id)
        if id == 1:
            flush(ours[0])
    insert_ids(theirs := released_writer(table), 4)
    with refused("fenced"):
        insert_ids(ours[0], 99)
    flush(theirs)
    insert_ids(theirs, 5)
    insert_ids(open_memtable(table), 6)
    with refused("fenced"):
        insert_ids(theirs, 99)
    insert_ids(ours[1], 7)
    flush(ours[0])
    assert lance_ids(table) == list(range(8)) and problems(table) == []
