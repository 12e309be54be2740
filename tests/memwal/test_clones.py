"""A clone inherits its source's compaction marks, and no row may get lost below them."""

import shutil
import time
from contextlib import closing
from datetime import timedelta

import lance
import pytest
from support import manifests
from support.extension import connect, rows
from support.oracle import (
    SIMPLE,
    UNSHARDED,
    create_table,
    lance_flush,
    lance_writer,
    to_table,
    with_compaction_mark,
)
from support.probe import connect_probed, store_requests
from support.releases import OLDEST, in_release
from support.shard_files import mem_wal_dir
from support.upkeep import call, compact, create, enable, flushed, merged_rows, problems
from support.vacuuming import HOUR, let_time_pass, reasons, sstable_directories
from support.views import compact_with_lance, open_lance, stored_rows
from support.writing import flush, insert, open_memtable, refused, simple_row

HIDDEN = "generations up to 2 count as compacted only because this table was cloned"
either_kind = pytest.mark.parametrize("kind", ["shallow_clone", "deep_clone"])


def simple_rows(*ids):
    return [simple_row(id) for id in ids]


def clone_of(table, kind="shallow_clone", compactor=compact):
    """It has the rows 1 and 2, and the mark 2."""
    for id in (1, 2):
        flushed(table, simple_row(id))
    compactor(table)
    source, clone = lance.dataset(table), table.with_name("clone.lance")
    getattr(source, kind)(str(clone), source.version)
    return clone


def flush_each_with_lance(table, *ids):
    for id in ids:
        lance_flush(table, [simple_row(id)])


def collectable(table):
    return rows(connect(), "SELECT path FROM lance_garbage(?, '0s') WHERE collectable", table)


@pytest.mark.parametrize("compactor", [compact, compact_with_lance])
def test_a_clone_takes_rows_above_the_marks_of_its_source(table, compactor):
    clone = clone_of(table, compactor=compactor)
    db = open_lance(clone)
    db.execute("INSERT INTO t(id) VALUES (3)")
    db.execute("DELETE FROM t WHERE id = 1")
    assert stored_rows(clone, "id") == [(2,), (3,)]
    flush_each_with_lance(clone, 4)
    assert stored_rows(clone, "id") == [(2,), (3,), (4,)]


@pytest.mark.parametrize("unflushed", [(), (10,)])
@pytest.mark.parametrize("has_id", [True, False])
def test_a_commit_raises_a_shard_that_lance_began_below_the_mark(tmp_path, has_id, unflushed):
    live = clone_of((create_table if has_id else create)(tmp_path / "t.lance"))
    with lance_writer(live) as writer:
        for id in unflushed:
            writer.put(to_table(SIMPLE, [simple_row(id)]))
        clone = shutil.copytree(live, tmp_path / "stopped.lance")
    with closing(open_memtable(clone)) as db:
        insert(db, simple_row(20))
    flush_each_with_lance(clone, 21, 22, 23)
    assert merged_rows(clone) == simple_rows(1, 2, *unflushed, 20, 21, 22, 23)
    assert problems(clone) == []


@either_kind
def test_rows_that_lance_flushed_below_an_inherited_mark_are_not_lost(table, tmp_path, kind):
    clone = clone_of(table, kind)
    flush_each_with_lance(clone, 11, 12, 13)
    with refused(f"{UNSHARDED}: the {HIDDEN}.*lance_repair", untouched=clone):
        compact(clone)
    # The manual's way to recover.
    compact(clone, accept_gap="true")
    with refused(HIDDEN):
        stored_rows(clone)
    assert collectable(clone) == []
    shard = (mem_wal_dir(clone) / UNSHARDED).rename(tmp_path / "shard")
    db = open_lance(clone)
    for sstable in shard.glob("*_gen_[12]"):
        insert(db, *stored_rows(sstable, "id, name, score"))
    flush(db)
    assert sorted(stored_rows(clone)) == merged_rows(clone) == simple_rows(1, 2, 11, 12, 13)


def flush_three_and_compact_the_last(clone):
    flush_each_with_lance(clone, 11, 12, 13)
    merge = lance.dataset(clone).merge_insert("id").when_not_matched_insert_all()
    with_compaction_mark(merge, clone, 3).execute(to_table(SIMPLE, [simple_row(13)]))


def test_hidden_rows_are_found_after_lance_13_has_erased_the_directory_id(table):
    clone = clone_of(table)
    in_release(OLDEST, flush_three_and_compact_the_last, clone)
    assert "sstable_hidden" in dict(problems(clone))
    assert collectable(clone) == []


def test_a_clone_may_compact_its_own_rows_and_have_copies_of_its_sources(table):
    clone = clone_of(table)
    shutil.copytree(mem_wal_dir(table), mem_wal_dir(clone))
    flush_each_with_lance(clone, 3)
    compact(clone)
    assert stored_rows(clone) == simple_rows(1, 2, 3)
    assert rows(connect(), "SELECT * FROM lance_check(?)", clone) == []


@either_kind
@pytest.mark.parametrize("overwrite", [True, False])
def test_nothing_is_inherited_once_mem_wal_was_turned_on_again(tmp_path, kind, overwrite):
    clone = clone_of(create(tmp_path / "t.lance"), kind)
    if overwrite:
        lance.write_dataset(to_table(SIMPLE, simple_rows(1, 2)), clone, mode="overwrite")
    else:
        lance.dataset(clone).drop_index("__lance_mem_wal")
    enable(clone)
    for id in (3, 4, 5):
        flushed(clone, simple_row(id))
        compact(clone)
    assert stored_rows(clone) == simple_rows(1, 2, 3, 4, 5) and problems(clone) == []
    assert call("lance_vacuum", clone, older_than="0s")["sstables"] == 3


def clean_up(table):
    lance.dataset(table).update_config({"newer": "version"})
    lance.dataset(table).cleanup_old_versions(timedelta(0))


def renew_the_index_entry(table):
    lance.dataset(table).create_scalar_index("id", "BTREE")
    lance.dataset(table).optimize.optimize_indices()


def assert_hidden(table):
    with refused("count as compacted only because this table was cloned.*lance_repair"):
        stored_rows(table)
    with refused("count as compacted only because"):
        rows(connect(), "SELECT * FROM lance_rows(?)", table)
    assert "sstable_hidden" in dict(problems(table))
    assert collectable(table) == []


@either_kind
@pytest.mark.parametrize("again", [None, "shallow_clone", "deep_clone"])
def test_hidden_rows_are_refused_in_a_clone_of_a_clone_and_after_a_cleanup(table, kind, again):
    clone = clone_of(table, kind)
    if again:
        source, clone = lance.dataset(clone), table.with_name("second.lance")
        getattr(source, again)(str(clone), source.version)
    db = open_lance(clone)
    assert rows(db, "SELECT count(*) FROM t") == [(2,)]
    flush_each_with_lance(clone, 11, 12)
    with refused(HIDDEN):
        rows(db, "SELECT * FROM t WHERE id = 11")
    assert_hidden(clone)
    clean_up(clone)
    assert_hidden(clone)


@either_kind
def test_hidden_rows_that_were_copied_into_a_second_clone_are_refused(table, kind):
    clone, second = clone_of(table, kind), table.with_name("second.lance")
    flush_each_with_lance(clone, 11, 12)
    getattr(lance.dataset(clone), kind)(str(second), lance.dataset(clone).version)
    shutil.copytree(mem_wal_dir(clone), mem_wal_dir(second))
    assert_hidden(second)


def test_a_shard_that_lance_began_anew_below_its_mark_is_refused(table):
    clone_of(table)
    shutil.rmtree(mem_wal_dir(table))
    time.sleep(0.01)
    flush_each_with_lance(table, 11, 12)
    assert_hidden(table)


@either_kind
def test_a_vacuum_keeps_hidden_rows_of_which_no_trace_is_left(table, kind):
    clone = clone_of(table, kind)
    flush_each_with_lance(clone, 11, 12)
    renew_the_index_entry(clone)
    assert_hidden(clone)
    clean_up(clone)
    flushed(clone, simple_row(13))
    compact(clone)
    assert call("lance_vacuum", clone, older_than="0s")["trimmed"] == 0
    assert all("under Clones" in why for why in reasons(clone, "sstable").values())
    assert sorted(sstable_directories(clone)) == [1, 2, 3]


@pytest.mark.parametrize("is_clone", [False, True])
@pytest.mark.parametrize("flusher", [flushed, lambda table, row: lance_flush(table, [row])])
@pytest.mark.parametrize("compactor", [compact, compact_with_lance])
def test_a_healthy_table_is_read_and_vacuumed_after_a_cleanup(table, is_clone, flusher, compactor):
    if is_clone:
        table, source = table.with_name("clone.lance"), lance.dataset(table)
        source.shallow_clone(str(table), source.version)
    for id in (1, 2):
        flusher(table, simple_row(id))
    compactor(table)
    clean_up(table)
    assert stored_rows(table) == simple_rows(1, 2) and problems(table) == []
    if flusher is not flushed and compactor is not compact:
        assert call("lance_vacuum", table, older_than="0s")["trimmed"] == 0
        compact(table, accept_gap="true")
    assert call("lance_vacuum", table, older_than="0s")["sstables"] == 2


def test_a_writer_whose_clock_is_ahead_hides_nothing(table):
    flush_each_with_lance(table, 1)
    with manifests.edit_manifest(sstable_directories(table)[1]) as manifest:
        manifest.set(manifests.TIMESTAMP, [(1, int(time.time()) + 3600)])
    compact(table)
    clean_up(table)
    assert stored_rows(table) == simple_rows(1) and problems(table) == []


def test_the_search_for_hidden_rows_is_made_once_for_a_version(table):
    flush_each_with_lance(table, 1)
    compact(table)
    flush_each_with_lance(table, 2)
    db = open_lance(table, connect_probed())
    for expected in (3, 0):
        with store_requests() as seen:
            assert rows(db, "SELECT count(*) FROM t") == [(2,)]
        oldest = f"_versions/{manifests.manifest_name(1)}"
        assert len([r for r in seen if "_gen_1/" in r.key or r.key == oldest]) == expected


def begun_anew(table):
    flush_each_with_lance(table, 1, 2)
    compact(table)
    shutil.rmtree(mem_wal_dir(table) / UNSHARDED)
    time.sleep(0.02)
    flush_each_with_lance(table, 3, 4, 5)


def put_back_from_a_backup(table):
    shard, backup = mem_wal_dir(table) / UNSHARDED, table.with_name("backup")
    flush_each_with_lance(table, 1)
    compact(table)
    shutil.copytree(shard, backup)
    flush_each_with_lance(table, 2, 3)
    compact(table)
    shutil.rmtree(shard)
    backup.rename(shard)
    time.sleep(0.02)
    flush_each_with_lance(table, 10, 11, 12)


def go_on_regardless(table):
    compact(table, accept_gap="true")
    clean_up(table)


@pytest.mark.parametrize("hide", [begun_anew, put_back_from_a_backup])
@pytest.mark.parametrize(
    "renew", [lambda t: lance.dataset(t).create_scalar_index("id", "BTREE"), go_on_regardless]
)
def test_later_commits_do_not_clear_hidden_sstables(table, hide, renew):
    hide(table)
    time.sleep(0.02)
    renew(table)
    with refused("count as compacted only because"):
        stored_rows(table)
    assert [code for code, _ in problems(table)] == ["sstable_hidden"]
    assert collectable(table) == []


def test_an_early_vacuum_keeps_the_proof_and_the_date_that_a_cleanup_takes(table):
    flush_each_with_lance(table, 1, 2)
    compact_with_lance(table)
    assert call("lance_vacuum", table, older_than="1h")["trimmed"] == 0
    let_time_pass(table, 2 * HOUR)
    flushed(table, simple_row(3))
    compact_with_lance(table)
    clean_up(table)
    assert call("lance_vacuum", table, older_than="1h")["trimmed"] == 2
