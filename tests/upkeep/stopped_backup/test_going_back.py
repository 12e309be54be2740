"""lance_repair takes a copy back from a backup that was stopped."""

import itertools
import shutil
import sqlite3
from contextlib import closing, suppress
from datetime import timedelta
from functools import partial

import lance
import pytest
from support.history import all_rows, backup, damage_found, disable
from support.oracle import lance_flush
from support.probe import (
    FAIL,
    connect_probed,
    creates,
    once_before,
    pretending_remote,
    store_requests,
)
from support.releases import RELEASES, in_release
from support.repairing import repair, repair_as_advised
from support.storage.paths import copy_tree
from support.trading import (
    COLUMNS,
    RECORD,
    WALKS_ALL,
    WRITES,
    after_so_many,
    dying_at,
    look_up,
    move,
    named_rows,
    removes_record,
    stop_before,
    trade,
    without_shards,
)
from support.upkeep import compact, create, merged_rows
from support.writing import flush, insert, open_lance, open_unlocked, refused


def flush_all_and_append(table):
    for shard in table.glob("_mem_wal/*"):
        if any(shard.glob("manifest/*.binpb")):
            lance_flush(table, shard=shard.name)
    dataset = lance.dataset(str(table))
    dataset.validate()
    dataset.insert(dataset.schema.empty_table())
    lance.dataset(str(table)).cleanup_old_versions(timedelta(0), delete_unverified=True)


@pytest.mark.newest_lance
@pytest.mark.parametrize("release", RELEASES)
def test_lance_takes_over_a_repaired_copy(stopped, release):
    copy, before = stopped
    repair_as_advised(copy)
    in_release(release, flush_all_and_append, copy)
    assert merged_rows(copy) == all_rows(copy) == before


def test_a_handle_from_before_the_repair_cannot_bring_the_stopped_version_back(stopped):
    copy, before = stopped
    handle = lance.dataset(str(copy))
    repair_as_advised(copy)
    with pytest.raises(OSError):
        handle.delete("true")
    assert all_rows(copy) == before


def test_a_repaired_copy_is_a_table_of_its_own_even_if_that_took_no_commit(source, template, keys):
    before = all_rows(template)
    trade(source, keys)
    stop_before(source, template, removes_record)
    repair_as_advised(template)
    with refused("empty or new place"):
        backup(source, template)
    assert all_rows(template) == before and lance.dataset(str(template)).version == 1


def test_a_repair_does_not_run_beside_the_backup(source, template, keys):
    def try_to_repair():
        with refused("locked"):
            repair(template, accept_loss="true")

    trade(source, keys)
    with store_requests(once_before(removes_record, try_to_repair)):
        backup(source, template, db=connect_probed())
    assert all_rows(template) == all_rows(source)


@pytest.fixture(params=["had_shards", "had_none"])
def half_compacted(request, scratch, source, keys):
    """A stopped copy whose new base table lacks a row that has moved to a new shard."""
    if request.param == "had_none":
        without_shards(source)
    backup(source, copy := scratch / "copy")
    before = all_rows(copy)
    with closing(open_lance(source)) as db:
        insert(db, (keys[0][9], "new"))
        move(db, "a", keys[2][0])
        flush(db)
    compact(source, shard=min(source.glob("_mem_wal/*")).name)
    stop_before(source, copy, removes_record)
    return copy, before


def test_a_repair_may_be_killed_too(scratch, source, half_compacted):
    stopped, before = half_compacted
    wanted = {row[0] for row in before + all_rows(source)}
    for writes in itertools.count(0, 1 if WALKS_ALL else 4):
        copy = copy_tree(stopped, scratch / str(writes))
        is_fatal = after_so_many(writes, lambda request: request.operation in WRITES)
        with dying_at(is_fatal) as dead, suppress(sqlite3.OperationalError):
            repair(copy, accept_loss="true", db=connect_probed())
        assert all_rows(copy) == look_up(open_lance(copy), wanted) == before, writes
        repair(copy, accept_loss="true")
        assert all_rows(copy) == before and damage_found(copy) == []
        if not dead:
            break


def test_a_query_meets_the_repair(scratch, half_compacted):
    stopped, before = half_compacted
    for target in itertools.count():
        copy, numbers = copy_tree(stopped, scratch / str(target)), itertools.count()

        def is_due(request, numbers=numbers, target=target):
            return request.starts_batch and next(numbers) == target

        with store_requests(once_before(is_due, partial(repair, copy, accept_loss="true"))):
            assert named_rows(copy, connect_probed()) == before, target
        if next(numbers) <= target:
            break


def lose_newest_manifests_and_repair(table):
    expected = all_rows(table)
    for shard in table.glob("_mem_wal/*"):
        newest = max(shard.glob("manifest/*.binpb"), key=lambda path: path.stem[::-1])
        newest.write_bytes(b"")
    repair(table)
    assert all_rows(table) == expected


@pytest.mark.parametrize("operation", ["create", "delete"])
def test_no_later_repair_takes_the_sstables_of_a_stopped_call_for_lost_flushes(
    source, template, keys, operation
):
    """Each has as many rows as the copy's own WAL."""
    with closing(open_lance(source)) as db:
        insert(db, (keys[0][5], "theirs"), (keys[2][5], "theirs"))
        flush(db)
    stop_before(source, template, lambda request: request[:2] == (operation, RECORD))
    before = all_rows(template)
    assert repair_as_advised(template) and all_rows(template) == before
    with closing(open_lance(template)) as db:
        insert(db, *((bucket[6], "mine") for bucket in keys))
    lose_newest_manifests_and_repair(template)


def test_nor_where_the_copy_needed_no_repair_to_be_used(source, template, keys):
    with closing(open_lance(source)) as db:
        insert(db, (keys[0][5], "theirs"))
        flush(db)
    stop_before(source, template, lambda request: request[:2] == ("create", RECORD))
    assert damage_found(template) == []
    with closing(open_lance(template)) as db:
        insert(db, (keys[0][6], "mine"), (keys[1][6], "mine"))
    lose_newest_manifests_and_repair(template)


def test_a_repaired_copy_that_loses_a_shards_manifests_is_judged_as_any_table(stopped):
    copy, _ = stopped
    repair_as_advised(copy)
    shard = min(copy.glob("_mem_wal/*"))
    shutil.rmtree(shard / "manifest")
    shutil.rmtree(shard / "wal")
    assert [code for code, _ in damage_found(copy)] == ["shard_manifest_missing"]
    with refused("SSTables, but no manifest"):
        disable(copy)


def test_nor_after_a_compaction_of_its_own(source, template, keys):
    for key in keys[0][5:7]:
        with closing(open_lance(source)) as db:
            insert(db, (key, "theirs"))
            flush(db)
    stop_before(source, template, lambda request: request[:2] == ("create", RECORD))
    with closing(open_lance(template)) as db:
        insert(db, (keys[0][7], "mine"))
        flush(db)
        compact(template)
        insert(db, (keys[0][8], "mine"), (keys[1][8], "mine"))
    with refused("may be those of a backup"):
        lose_newest_manifests_and_repair(template)


def test_a_tag_of_lance_on_the_stopped_version_keeps_a_repair_from_taking_it(stopped):
    copy, before = stopped
    dataset = lance.dataset(str(copy))
    dataset.tags.create("mine", dataset.version)
    with refused("remove the tag"):
        repair(copy, accept_loss="true")
    dataset.tags.delete("mine")
    repair_as_advised(copy)
    assert all_rows(copy) == before


def test_the_empty_directories_of_a_shard_do_not_keep_mem_wal_on(source):
    with closing(open_lance(source)) as db:
        flush(db, "all")
    compact(source)
    before = all_rows(source)
    for path in [*min(source.glob("_mem_wal/*")).rglob("*")]:
        if path.is_file():
            path.unlink()
    disable(source)
    assert all_rows(source) == before


def test_a_repair_that_another_overtakes_in_a_bucket_takes_no_later_row(source, template, keys):
    with closing(open_lance(source)) as db:
        insert(db, (keys[2][5], "theirs"))
    stop_before(source, template, removes_record)
    options = {"accept_loss": "true", "catalog": "none"}

    def overtake():
        repair(template, **options, db=connect_probed())
        insert(open_lance(template), (keys[2][6], "mine"))

    stall = once_before(lambda request: request.operation in WRITES, overtake)
    with pretending_remote(), store_requests(stall), refused("repair it again"):
        repair(template, **options, db=connect_probed())
    assert (keys[2][6], "mine") in all_rows(template) and damage_found(template) == []


def test_rows_that_may_be_replayed_over_their_compaction_are_announced(scratch):
    """After a flush that failed, an entry names a later generation than the one that takes it."""
    source, copy = create(scratch / "source", COLUMNS), scratch / "copy"
    with closing(open_unlocked(source)) as one, closing(open_unlocked(source)) as two:
        for id, db in enumerate([one, two, one]):
            insert(db, (id, "first"))
        with store_requests(lambda r: FAIL if "_gen_" in r.key else None), refused("injected"):
            flush(one)
        insert(two, (7, "deleted"))
        backup(source, copy)
        insert(two, (8, "theirs"))
        stop_before(source, copy, creates("wal"))
    flush(open_lance(copy), "all")
    compact(copy)
    lance.dataset(str(copy)).delete("id = 7")
    with refused("may be replayed"):
        lose_newest_manifests_and_repair(copy)
