"""Which WAL entries a vacuum keeps: fences, the cursor, a shard's value and the last copy."""

import pyarrow as pa
import pytest
from support.extension import rows
from support.oracle import (
    SIMPLE,
    UNSHARDED,
    create_table,
    lance_flush,
    lance_ids,
    lance_writer,
    to_table,
)
from support.probe import connect_probed, store_requests
from support.shard_files import stop_sharing, wal_path
from support.vacuuming import (
    DAY,
    compact_with_lance,
    flush_generations,
    let_time_pass,
    problems,
    reasons,
    sstable_directories,
    vacuum,
    wal_positions,
)
from support.writing import flush, insert, insert_ids, open_memtable, refused, simple_row


def put(writer, id):
    writer.put(to_table(SIMPLE, [simple_row(id)]))


def relabel(table, position, epoch):
    path = wal_path(table, UNSHARDED, position)
    entry = pa.ipc.open_stream(path.read_bytes()).read_all()
    entry = entry.replace_schema_metadata({"writer_epoch": str(epoch)})
    with pa.ipc.new_stream(str(path), entry.schema) as stream:
        stream.write_table(entry)


def damage_pages(sstable):
    """The size stays, so that only reading the rows shows it."""
    [file] = (sstable / "data").iterdir()
    content = file.read_bytes()
    file.write_bytes(b"\xff" * 256 + content[256:])


@pytest.mark.any_storage
def test_a_stalled_lance_writer_stays_fenced(table):
    stalled = lance_writer(table)
    put(stalled, 100)
    flush_generations(table, 2)
    vacuum(table)
    assert wal_positions(table) == [2, 8]
    with pytest.raises(OSError, match="fenced"):
        put(stalled, 101)
    assert lance_ids(table) == [*range(6), 100]


def test_our_stalled_writer_stays_fenced(table):
    stalled = open_memtable(table)
    insert_ids(stalled, 100)
    flush_generations(table, 2)
    compact_with_lance(table)
    let_time_pass(table, 2 * DAY)
    vacuum(table)
    with refused("fenced"):
        insert_ids(stalled, 101)
    assert lance_ids(table) == [*range(6), 100]


def test_lances_next_claim_fences_the_writer_that_flushed_last(table):
    """That takes the entry at the cursor."""
    flush_generations(table, 1)
    vacuum(table)
    assert "replay cursor" in reasons(table, "wal")[3]
    lance_flush(table, [simple_row(3)])
    assert wal_positions(table) == [3, 4, 5]
    assert lance_ids(table) == list(range(4))


@pytest.mark.parametrize("first", [1, 2, 17, 38, 39])
def test_an_epoch_that_begins_without_a_fence(table, first):
    db = open_memtable(table)
    for id in range(40):
        insert_ids(db, id)
    flush(db)
    for position in range(first, 41):
        relabel(table, position, 2)
    with store_requests() as seen:
        vacuum(table, db=connect_probed())
    assert wal_positions(table) == [first, 40]
    assert len([r for r in seen if r.operation == "read" and "/wal/" in r.key]) < 10
    assert vacuum(table)["files"] == 0


def test_every_fence_stays_through_many_vacuums(table):
    for writer in range(4):
        flush_generations(table, 1, first_id=3 * writer)
        vacuum(table)
    assert wal_positions(table) == [4, 8, 12, 15]
    assert reasons(table, "wal")[8] == "it is a fence against an earlier writer"


def test_an_unreadable_entry_may_be_a_fence(table):
    flush_generations(table, 2)
    wal_path(table, UNSHARDED, 3).write_bytes(b"torn")
    vacuum(table)
    assert wal_positions(table) == [3, 4, 6]


def test_the_grace_runs_from_the_flush_not_from_the_write(table):
    db = open_memtable(table)
    for id in range(6):
        insert_ids(db, id)
        if id == 2:
            flush(db)
    let_time_pass(table, 2 * DAY)
    flush(open_memtable(table), "all")
    assert reasons(table, "wal", "1d")[4] == "it was flushed during the grace period"
    vacuum(table, "1d")
    assert wal_positions(table)[:3] == [4, 5, 6]


@pytest.mark.parametrize("pruned", [False, True])
def test_entries_stay_while_their_sstable_cannot_be_read(table, pruned):
    flush_generations(table, 3)
    if pruned:
        for manifest in sorted(table.rglob("*.binpb"), key=lambda path: path.name[63::-1])[:-1]:
            manifest.unlink()
    damage_pages(sstable_directories(table)[2])
    assert problems(table) == []
    assert "may be the last copy" in reasons(table, "wal")[4]
    vacuum(table)
    assert wal_positions(table) == list(range(1 if pruned else 4, 10))


def test_a_compacted_sstable_is_not_read(table):
    flush_generations(table, 2)
    compact_with_lance(table)
    damage_pages(sstable_directories(table)[1])
    assert vacuum(table)["wal_entries"] == 5


def test_a_backlog_is_not_read_again_by_each_vacuum(table):
    flush_generations(table, 10)
    vacuum(table)
    flush_generations(table, 1, first_id=30)
    with store_requests() as seen:
        assert vacuum(table, db=connect_probed())["wal_entries"] == 3
    read = {r.key for r in seen if r.operation == "read" and "_gen_" in r.key and "/data/" in r.key}
    assert len(read) == 3


def test_an_identity_shard_keeps_its_value(db, tmp_path):
    table = create_table(tmp_path / "t.lance", identity_column="name")
    for round in range(6):
        writer = open_memtable(table)
        for id in range(3):
            insert(writer, (3 * round + id, "north", 0.0))
        flush(writer)
        stop_sharing(table)
        vacuum(table)
    [(shard, value)] = rows(db, "SELECT shard_id, shard_value FROM lance_shards(?)", table)
    assert value == "north"
    assert wal_positions(table, shard) == [1, 4, 8, 12, 16, 20, 23]
