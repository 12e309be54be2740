"""A vacuum frees space where there is none, and leaves no row in the entry at the cursor."""

import errno
import sqlite3

import pytest
from support.damage import latest_shard_manifest
from support.extension import connect, rows
from support.oracle import UNSHARDED, lance_flush, lance_ids
from support.probe import connect_probed, disk_calls, store_requests
from support.releases import OLDEST, RUNNING, in_release
from support.shard_files import hint_path, wal_path
from support.upkeep import call, compact, create, flushed
from support.vacuuming import (
    HOUR,
    flush_generations,
    let_time_pass,
    listed_generations,
    problems,
    vacuum,
    wal_positions,
)
from support.views import open_lance, stored_rows
from support.writing import flush, insert, insert_ids, open_memtable, simple_row

SECRET = (1, "erase this " * 1000, 0.0)


def holders(table):
    return [
        path.parent.name
        for path in table.glob("_mem_wal/**/*.*")
        if b"erase this" in path.read_bytes()
    ]


def test_on_a_full_disk_it_deletes_what_needs_no_write(tmp_path):
    table = create(tmp_path / "t.lance")
    flush_generations(table, 2)
    compact(table)
    no_room = disk_calls(lambda call, _: errno.ENOSPC if call == "write" else 0)
    with no_room, pytest.raises(sqlite3.Error, match="No space"):
        call("lance_vacuum", table, db=connect_probed(), older_than="0s")
    assert wal_positions(table) == [6] and listed_generations(table) == [1, 2]
    assert vacuum(table)["sstables"] == 2 and lance_ids(table) == list(range(6))


def test_the_space_that_it_frees_serves_for_its_writes(tmp_path):
    table = create(tmp_path / "t.lance")
    flush_generations(table, 2)
    compact(table)
    first = wal_path(table, UNSHARDED, 1)
    with disk_calls(lambda call, _: errno.ENOSPC if call == "write" and first.exists() else 0):
        assert vacuum(table, db=connect_probed())["sstables"] == 2


@pytest.mark.parametrize("release", sorted({OLDEST, RUNNING}))
def test_the_entry_at_the_cursor_loses_its_rows_and_still_places_a_fence(tmp_path, release):
    table = create(tmp_path / "t.lance")
    ours = open_memtable(table)
    insert(ours, SECRET)
    flush(ours)
    compact(table)
    assert "emptied_bytes" not in vacuum(table, "1h") and "wal" in holders(table)
    entry = wal_path(table, UNSHARDED, 1)
    size = entry.stat().st_size
    assert vacuum(table)["emptied_bytes"] == size - entry.stat().st_size > 10_000
    assert holders(table) == [] and problems(table) == []
    assert "emptied_bytes" not in vacuum(table)
    insert_ids(ours, 2)
    in_release(release, lance_flush, table, [simple_row(3)])
    assert lance_ids(table) == [1, 2, 3]
    with pytest.raises(sqlite3.Error):
        insert_ids(ours, 4)


@pytest.mark.parametrize("release", sorted({OLDEST, RUNNING}))
def test_lance_fences_a_writer_whose_last_entry_was_emptied(tmp_path, release):
    table = create(tmp_path / "t.lance")
    ours = open_memtable(table)
    insert(ours, SECRET)
    flush(ours)
    assert vacuum(table)["emptied_bytes"]
    in_release(release, lance_flush, table, [simple_row(2)])
    with pytest.raises(sqlite3.Error):
        insert_ids(ours, 3)
    assert lance_ids(table) == [1, 2]


@pytest.mark.any_storage
def test_emptied_entries_do_not_pile_up(place, emulator):
    table = create(place / "t.lance")
    db = open_memtable(table)
    for id in range(3):
        insert_ids(db, id)
        flush(db)
        vacuum(table)
        assert wal_positions(table) == [id + 1]
    assert lance_ids(table) == [0, 1, 2]


def test_an_entry_keeps_its_rows_while_its_sstable_cannot_be_read(tmp_path):
    table = create(tmp_path / "t.lance")
    flushed(table, SECRET)
    [data] = table.glob("_mem_wal/*/*_gen_1/data/*")
    data.write_bytes(bytes(data.stat().st_size))
    let_time_pass(table, 2 * HOUR)
    assert "emptied_bytes" not in vacuum(table, "1h") and holders(table) == ["wal"]


def test_a_reader_that_meets_an_emptied_entry_reads_its_sstable(tmp_path):
    table = create(tmp_path / "t.lance")
    writer, done = open_memtable(table), []
    insert_ids(writer, 1)

    def overtake(request):
        if request.operation == "read" and "/wal/" in request.key and not done:
            flush(writer)
            done.append(vacuum(table)["emptied_bytes"])

    reader = open_lance(table, connect_probed())
    with store_requests(overtake):
        assert rows(reader, "SELECT id FROM t") == [(1,)]
    assert done


def test_an_emptied_entry_above_the_cursor_is_a_gap(tmp_path):
    table = create(tmp_path / "t.lance")
    flushed(table, SECRET)
    vacuum(table)
    latest_shard_manifest(table).unlink()
    hint_path(table, UNSHARDED).unlink()
    for function in ("lance_check", "lance_verify"):
        assert ("wal_gap",) in rows(connect(), f"SELECT code FROM {function}(?)", table)
    with pytest.raises(sqlite3.Error, match="a vacuum has removed"):
        stored_rows(table)
