"""SELECT refuses a table whose rows an older Lance has left where no reader looks."""

import datetime
import shutil
import time

import lance
import pytest
from support.extension import connect, rows
from support.oracle import SIMPLE, create_table, lance_flush, to_table, with_compaction_mark
from support.probe import connect_probed, store_requests
from support.releases import OLDEST, in_release
from support.shard_files import mem_wal_dir
from support.upkeep import compact, create, enable, flushed, problems
from support.views import open_lance, stored_rows
from support.writing import open_memtable, refused, simple_row

pytestmark = pytest.mark.newest_lance
WROTE_HERE = "/_mem_wal: no reader sees.*an older Lance wrote here.*move it out of the table"


def clean_up(table):
    lance.dataset(table).update_config({"newer": "version"})
    lance.dataset(table).cleanup_old_versions(datetime.timedelta(0))


def assert_refused(table, why):
    with refused(why):
        stored_rows(table)
    with refused(why):
        rows(connect(), "SELECT * FROM lance_rows(?)", table)
    with refused(why):
        rows(open_memtable(table), "SELECT * FROM t")
    with refused(why, untouched=table):
        compact(table)
    assert "mem_wal_cut_off" in dict(problems(table))


def compact_the_first_and_write_to_the_others(erased, *written):
    merge = lance.dataset(erased).merge_insert("id").when_not_matched_insert_all()
    with_compaction_mark(merge, erased, 1).execute(to_table(SIMPLE, [simple_row(1)]))
    for table in written:
        lance_flush(table, [simple_row(9)])


def turn_on(table):
    lance.dataset(table).initialize_mem_wal(unsharded=True)


def turn_on_again(table):
    lance.dataset(table).drop_index("__lance_mem_wal")
    time.sleep(0.01)
    turn_on(table)


def test_what_lance_13_leaves_behind_is_refused(table, tmp_path):
    flushed(table, simple_row(1))
    flushed(table, simple_row(2))
    directory = mem_wal_dir(table)
    written, clone = create_table(tmp_path / "written.lance"), tmp_path / "clone.lance"
    lance.dataset(written).deep_clone(str(clone), 2)
    reused = create(tmp_path / "reused.lance")
    flushed(reused, simple_row(1))
    turn_on_again(reused)
    others = [written, clone, reused]
    connections = [open_lance(other) for other in others]
    assert [rows(db, "SELECT * FROM t") for db in connections] == [[]] * 3

    in_release(OLDEST, compact_the_first_and_write_to_the_others, table, *others)
    for db in connections:
        with refused(WROTE_HERE):
            rows(db, "SELECT * FROM t WHERE id = 9")
    for _ in range(2):
        assert_refused(table, f"{directory.name}: no reader sees.*erased its id.*into _mem_wal")
        for other in others:
            assert_refused(other, WROTE_HERE)
        for each in [table, *others]:
            clean_up(each)

    assert rows(connect(), "SELECT count(*) FROM lance_rows(?, 'latest')", table) == [(1,)]
    directory.rename(table / "_mem_wal")
    assert stored_rows(table, "id") == [(1,), (2,)]
    shutil.rmtree(written / "_mem_wal")
    assert rows(connections[0], "SELECT * FROM t") == []


def test_a_directory_that_was_given_up_refuses_nothing(table, tmp_path):
    plain = create(tmp_path / "plain.lance")
    for each in (table, plain):
        flushed(each, simple_row(1))
    turn_on_again(plain)
    lance.dataset(table).drop_index("__lance_mem_wal")
    with refused("is left from an earlier MemWAL, whose rows would later pass for lost", table):
        enable(table)
    in_release(OLDEST, turn_on, table)
    for each in (table, plain):
        flushed(each, simple_row(2))
        compact(each)
        assert stored_rows(each, "id") == [(2,)] and problems(each) == []
    clean_up(plain)
    assert stored_rows(plain, "id") == [(2,)] and problems(plain) == []


@pytest.mark.parametrize(("make", "listed"), [(create, []), (create_table, ["_mem_wal"])])
def test_a_later_statement_looks_only_where_a_writer_may_have_come(tmp_path, make, listed):
    table = make(tmp_path / "t.lance")
    flushed(table, simple_row(1))
    db = open_lance(table, connect_probed())
    rows(db, "SELECT * FROM t")
    with store_requests() as seen:
        rows(db, "SELECT * FROM t")
    elsewhere = [r for r in seen if not r.key.startswith((mem_wal_dir(table).name, "_versions"))]
    assert [(r.key, r.starts_batch) for r in elsewhere] == [(key, False) for key in listed]


def test_a_new_index_and_a_cleanup_do_not_hide_what_lance_13_wrote(table):
    flushed(table, simple_row(1))
    compact(table)
    in_release(OLDEST, lance_flush, table, [simple_row(9)])
    lance.dataset(table).create_scalar_index("id", "BTREE")
    clean_up(table)
    assert_refused(table, WROTE_HERE)
