"""A clone inherits its source's compaction marks, and no row may get lost below them."""

import shutil
from contextlib import closing

import lance
import pytest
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
from support.releases import OLDEST, in_release
from support.shard_files import mem_wal_dir
from support.upkeep import call, compact, create, enable, flushed, merged_rows, problems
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
    with refused(f"{UNSHARDED}: the {HIDDEN}.*under sstable_hidden", untouched=clone):
        compact(clone)
    # The manual's way to recover.
    compact(clone, accept_gap="true")
    if kind == "shallow_clone":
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
