"""lance_repair on MemWAL shards."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from support.damage import halved, latest_shard_manifest, removed, written
from support.doctor import sstable_path
from support.oracle import SIMPLE, UNSHARDED, create_table, lance_flush, lance_writer, to_table
from support.ordinary import KEYLESS
from support.repairing import (
    advice,
    base_of,
    opened,
    our_rows,
    repair,
    repair_as_advised,
    use_shard_with_lance,
)
from support.shard_files import manifest_versions, read_manifest, wal_path, write_manifest
from support.upkeep import compact, flushed, new_row
from support.vacuuming import vacuum, wal_positions
from support.writing import flush, insert, open_memtable, open_rows, refused


@pytest.fixture
def table(scratch):
    return create_table(scratch / "t", base=[new_row(0, "base")])


def unflushed(table, *ids):
    with closing(open_memtable(table)) as db:
        for id in ids:
            insert(db, new_row(id))


def ids(table):
    return [row[0] for row in our_rows(table)]


@pytest.mark.parametrize("damage", [halved, removed])
def test_a_lost_entry_costs_its_own_rows_and_fences_the_writer(table, damage):
    with closing(open_rows("lance", table)) as stale:
        for id in (1, 2, 3):
            insert(stale, new_row(id))
        damage(wal_path(table, UNSHARDED, 2))
        with refused("1 unflushed commit from position 2.*accept_loss", table):
            repair(table)
        done = repair(table, accept_loss=True)
        assert (done["set_aside"] is not None) == (damage is halved)
        with pytest.raises(sqlite3.OperationalError, match="fenced"):
            insert(stale, new_row(4))
        assert [id for (id,) in stale.execute("SELECT id FROM t ORDER BY id")] == [0, 1, 3]
    use_shard_with_lance(table)


def test_a_writer_of_lance_from_before_the_damage_is_fenced(tmp_path):
    """It may still write once it has failed, so its directory is not one that the test removes."""
    table = create_table(tmp_path / "t", base=[new_row(0, "base")])
    writer = lance_writer(table)
    for id in (1, 2, 3):
        writer.put(to_table(SIMPLE, [new_row(id)]))
    halved(wal_path(table, UNSHARDED, 1))
    repair(table, accept_loss=True)
    with pytest.raises(Exception, match="(?i)fenced"):
        writer.put(to_table(SIMPLE, [new_row(4)]))
    assert ids(table) == [0, 2, 3]


def cut_early(manifest):
    """One that is cut after its shard's id can be whole but for fields of our own."""
    written(manifest, manifest.read_bytes()[:9])


@pytest.mark.parametrize("damage", [cut_early, removed])
@pytest.mark.parametrize("then", ["nothing", "compact", "vacuum"])
@pytest.mark.parametrize("writer", ["ours", "lance"])
def test_a_lost_shard_manifest_loses_and_brings_back_nothing(table, damage, then, writer):
    for batch in ([new_row(1), new_row(2)], [new_row(2, "newer"), new_row(3)]):
        flushed(table, *batch) if writer == "ours" else lance_flush(table, batch)
    if then != "nothing":
        compact(table)
        opened(table).delete("id = 3")
    if then == "vacuum":
        vacuum(table)
    before, last = our_rows(table), max(manifest_versions(table, UNSHARDED))
    damage(latest_shard_manifest(table))
    assert repair_as_advised(table) == []
    assert read_manifest(table, UNSHARDED).version > last
    assert our_rows(table) == before
    use_shard_with_lance(table)


def test_a_writer_that_missed_the_lost_manifest_cannot_make_it_again(table):
    with closing(open_memtable(table)) as stale:
        insert(stale, new_row(1))
        lance_flush(table, [new_row(2)])
        last = max(manifest_versions(table, UNSHARDED))
        for _ in range(1, last):
            removed(latest_shard_manifest(table))
        assert repair_as_advised(table) == []
        assert sorted(manifest_versions(table, UNSHARDED)) == [*range(1, last + 2)]
        with pytest.raises(sqlite3.OperationalError, match="fenced"):
            insert(stale, new_row(3))
    assert ids(table) == [0, 1, 2]


def test_an_entry_that_is_gone_beside_a_lost_manifest_is_not_passed_over_unasked(table):
    flushed(table, new_row(1))
    unflushed(table, 2, 3)
    shutil.rmtree(latest_shard_manifest(table).parent)
    for position in sorted(wal_positions(table))[:-1]:
        removed(wal_path(table, UNSHARDED, position))
    assert [step["lost_rows"] for step in repair_as_advised(table)] == [None]
    assert ids(table) == [0, 1, 3]


def test_rows_without_a_key_do_not_come_twice(scratch):
    table = create_table(scratch / "t", KEYLESS)
    for id in (1, 2):
        flushed(table, new_row(id))
    unflushed(table, 3)
    shutil.rmtree(latest_shard_manifest(table).parent)
    assert repair_as_advised(table) == []
    assert ids(table) == [1, 2, 3]


@pytest.mark.parametrize("writer", ["ours", "lance"])
def test_a_lost_sstable_is_made_again_in_its_place(table, writer):
    for name in ("first", "second", "third"):
        batch = [new_row(1, name), new_row(len(name), name)]
        flushed(table, *batch) if writer == "ours" else lance_flush(table, batch[:1], batch[1:])
    before = our_rows(table)
    removed(sstable_path(table, 2))
    halved(next(sstable_path(table, 1).glob("data/*")))
    assert repair_as_advised(table) == []
    assert our_rows(table) == before
    use_shard_with_lance(table)


def test_an_sstable_without_a_count_may_have_had_rows_past_its_cursor(table):
    lance_flush(table, [new_row(1)], [new_row(2)])
    manifest = read_manifest(table, UNSHARDED)
    manifest.sstables[0].ClearField("physical_rows")
    write_manifest(table, UNSHARDED, manifest)
    flushed(table, new_row(3))
    manifest.replay_after_wal_entry_position -= 1
    write_manifest(table, UNSHARDED, manifest)
    removed(sstable_path(table, 1))
    assert [step["lost_rows"] for step in repair_as_advised(table)] == [None]


def test_making_an_sstable_again_evicts_no_writer(table):
    with closing(open_memtable(table)) as writer:
        insert(writer, new_row(1))
        flush(writer)
        removed(sstable_path(table, 1))
        repair(table)
        insert(writer, new_row(2))
        flush(writer)
    assert ids(table) == [0, 1, 2]


@pytest.mark.parametrize(("entries", "left"), [([2], [0, 1, 3, 4]), ([1, 2, 3], [0, 4])])
def test_a_lost_sstable_gives_up_only_what_the_wal_lacks(table, entries, left):
    unflushed(table, 1, 2, 3)
    with closing(open_memtable(table)) as db:
        flush(db, "all")
    flushed(table, new_row(4))
    removed(sstable_path(table, 1))
    for position in entries:
        written(wal_path(table, UNSHARDED, position), b"")
    assert [step["lost_rows"] for step in repair_as_advised(table)] == [len(entries)]
    assert ids(table) == left
    use_shard_with_lance(table)


@pytest.fixture
def clone(table):
    for id in (1, 2):
        flushed(table, new_row(id))
    compact(table)
    source = opened(table)
    source.shallow_clone(str(table.with_name("clone")), source.version)
    return table.with_name("clone")


@pytest.mark.parametrize("generations", [1, 2, 3])
def test_hidden_sstables_come_back_in_their_order(clone, generations):
    for number in range(generations):
        lance_flush(clone, [new_row(1, f"flush {number}"), new_row(10 + number)])
    [step] = advice(clone)
    assert (step["lost_rows"], "accept_loss" in step["statement"]) == (0, False)
    assert repair_as_advised(clone) == []
    assert our_rows(clone)[1:] == [
        new_row(1, f"flush {generations - 1}"),
        new_row(2),
        *map(new_row, range(10, 10 + generations)),
    ]
    use_shard_with_lance(clone)


def test_the_note_of_a_compaction_that_changed_nothing_goes_too(clone):
    lance_flush(clone, [new_row(10)])
    lance_flush(clone, [new_row(11)])
    compact(clone, accept_gap=True)
    assert repair_as_advised(clone) == []
    use_shard_with_lance(clone)


def test_a_branch_is_repaired_through_its_own_directory(clone, table):
    opened(table).create_branch("side")
    branch = table / "tree" / "side"
    lance_flush(branch, [new_row(10)])
    assert repair_as_advised(branch) == []
    assert ids(branch) == [0, 1, 2, 10]


def test_hidden_sstables_are_not_put_over_later_rows(clone):
    for number in range(3):
        lance_flush(clone, [new_row(1, f"flush {number}")])
    compact(clone, accept_gap=True)
    with refused("would replace theirs", clone):
        repair(clone, accept_loss=True)
    assert base_of(clone)[1] == new_row(1, "flush 2")
