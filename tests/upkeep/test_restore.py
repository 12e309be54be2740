"""lance_restore, with Lance as the judge."""

import itertools
import os
import shutil
import sqlite3
from contextlib import closing, suppress

import lance
import pytest
from support.cleaning import clean_with_lance, ids, versions
from support.doctor import append, numbers
from support.extension import scalar
from support.history import all_rows, damage_found, disable, restore, tag, tags
from support.oracle import SIMPLE, UNSHARDED, create_table, lance_flush, lance_writer, to_table
from support.probe import FAIL, connect_probed, once_before, store_requests
from support.releases import RELEASES, in_release
from support.storage.paths import copy_tree
from support.upkeep import (
    alter,
    base_rows,
    call,
    compact,
    create,
    enable,
    flushed,
    marks,
    merged_rows,
    new_row,
    overtaken,
    with_backlog,
    with_fragments,
)
from support.vacuuming import DAY, compact_with_lance, let_time_pass, listed_generations, vacuum
from support.writing import insert, open_lance, refused, simple_row


def make(path, **options):
    """Version 2 has the ids 0 to 5, and version 4 has 0, 2 to 5 and 10."""
    append(str(path), 0, 3, **options)
    append(str(path), 3, 6).delete("id = 1")
    append(str(path), 10, 11)
    return path


def go_on(uri):
    dataset = lance.dataset(uri)
    dataset.validate()
    dataset = append(dataset, 20, 21)
    dataset.validate()
    clean_with_lance(uri)
    [row_id] = dataset.to_table(filter="id = 20", with_row_id=True)["_rowid"].to_pylist()
    return ids(uri), [each.fragment_id for each in dataset.get_fragments()], row_id


@pytest.mark.newest_lance
@pytest.mark.parametrize("release", RELEASES)
def test_no_fragment_id_or_row_id_is_given_out_twice(place, release):
    table = make(place / "t.lance", enable_stable_row_ids=True)
    stale = lance.dataset(str(table))
    assert restore(table, 2) == restore(table, 2) == {"version": 5, "restored": 2}
    with pytest.raises(OSError, match="[Rr]estore"):
        stale.delete("id = 10")
    assert in_release(release, go_on, str(table)) == ([0, 1, 2, 3, 4, 5, 20], [0, 1, 3], 7)


@pytest.mark.parametrize("form", ["number", "tag", "time", "main"])
def test_each_form_of_at(place, db, form):
    table = make(place / "t.lance")
    tag(table, "good", at=2)
    time = scalar(db, "SELECT timestamp FROM lance_versions(?) WHERE version = 2", table)
    at = {"number": 2, "tag": "tag:good", "time": f"time:{time}", "main": "branch:main:2"}[form]
    assert restore(table, "latest") == {"version": 4, "restored": 4}
    assert restore(table, at) == {"version": 5, "restored": 2}
    assert ids(table) == [0, 1, 2, 3, 4, 5] and tags(table) == {"good": 2}
    assert restore(table, 4)["version"] == 6 and ids(table) == [0, 2, 3, 4, 5, 10]


def test_a_version_of_a_branch_becomes_the_newest_of_that_branch(place):
    table = make(place / "t.lance")
    append(append(lance.dataset(str(table)).create_branch("a/b"), 7, 8), 8, 9)
    assert restore(table, "branch:a/b:5") == {"version": 7, "restored": 5, "branch": "a/b"}
    branch = lance.dataset(str(table)).checkout_version(("a/b", None))
    assert append(branch, 9, 10).to_table()["id"].to_pylist() == [0, 2, 3, 4, 5, 10, 7, 9]
    assert versions(table) == [1, 2, 3, 4] and tags(table) == {} and damage_found(table) == []


def test_the_schema_indexes_and_config_go_back_but_not_the_field_ids(place, db):
    table = make(place / "t.lance")
    lance.dataset(str(table)).create_scalar_index("id", "BTREE")
    lance.dataset(str(table)).drop_index("id_idx")
    lance.dataset(str(table)).update_config({"a": "b"})
    lance.dataset(str(table)).add_columns({"more": "id"})
    query = "SELECT field_id FROM lance_schema(?) WHERE name = ?"
    used = scalar(db, query, table, "more")
    restore(table, 5)
    dataset = lance.dataset(str(table))
    assert dataset.schema == numbers(0, 1).schema and "a" not in dataset.config()
    assert "ScalarIndexQuery" in dataset.scanner(filter="id = 3").explain_plan()
    alter(table, "ADD COLUMN other INTEGER")
    assert scalar(db, query, table, "other") > used
    assert scalar(db, "SELECT count(*) FROM lance_config(?) WHERE key LIKE '%field-id'", table) == 1


def test_refusals(place):
    table = make(place / "t.lance")
    with refused("there is no version 9", untouched=table):
        restore(table, 9)
    with refused("nothing was restored"):
        overtaken(lambda uri, db: restore(uri, 2, db=db), table, lambda: append(table, 30, 31))
    [file] = lance.dataset(str(table), version=1).get_fragments()[0].data_files()
    (table / "data" / file.path).unlink()
    with refused("version 1 is not whole"):
        restore(table, 1)
    assert versions(table) == [1, 2, 3, 4, 5] and tags(table) == {}


def fates(pending=0, again=0, lost=0, sstables=0):
    names = ["pending_rows", "pending_again", "lost_rows", "lost_sstables"]
    return dict(zip(names, [pending, again, lost, sstables], strict=True)).items()


@pytest.mark.buckets("s3")
def test_on_an_object_store(place):
    test_compacted_rows_are_pending_again(place)
    with refused("catalog=none"):
        call("lance_restore", place / "t.lance", 5)


def test_compacted_rows_are_pending_again(place):
    table = place / "t.lance"
    expected = with_backlog(table)
    before = compact(table)["version"] - 1
    writer = open_lance(table)
    insert(writer, new_row(40))
    assert restore(table, before).items() >= fates(pending=9, again=8)
    assert merged_rows(table) == expected and vacuum(table)["sstables"] == 0
    insert(writer, new_row(41))
    assert all_rows(table) == [*expected, new_row(40), new_row(41)]


def test_vacuumed_rows_are_lost_only_when_accepted(place):
    table = with_fragments(place / "t.lance", range(2))
    for id in [5, 6]:
        flushed(table, new_row(id))
        compact(table)
        if id == 5:
            vacuum(table)
    with refused("lacks the rows of 1 SSTables .* add accept_loss=true", untouched=table):
        restore(table, 2)
    assert restore(table, 2, accept_loss="true").items() >= fates(1, 1, sstables=1)
    assert all_rows(table) == merged_rows(table) == [simple_row(0), simple_row(1), new_row(6)]
    assert marks(table) == {UNSHARDED: 1} and damage_found(table) == []


def test_to_before_mem_wal_and_back(place):
    table = with_fragments(place / "t.lance", range(2))
    flushed(table, new_row(5))
    writer = lance_writer(table)
    writer.put(to_table(SIMPLE, [new_row(6)]))
    with refused("its 2 pending rows would be lost", untouched=table):
        restore(table, 1)
    assert restore(table, 1, accept_loss="true").items() >= fates(lost=2)
    with pytest.raises(OSError, match="[Ff]enced"):
        writer.put(to_table(SIMPLE, [new_row(7)]))
    assert all_rows(table) == [simple_row(0), simple_row(1)]
    assert restore(table, 2).items() >= fates(pending=2, again=2)
    flushed(table, new_row(8))
    assert [row[0] for row in merged_rows(table)] == [0, 1, 5, 6, 8]


def test_a_row_that_comes_at_the_last_moment_is_not_lost(place):
    table = with_fragments(place / "t.lance", range(2))
    writer = open_lance(table)
    late = once_before(lambda r: r.operation == "create", lambda: insert(writer, new_row(5)))
    with store_requests(late), refused("its 1 pending rows would be lost"):
        restore(table, 1, db=connect_probed())
    insert(open_lance(table), new_row(6))
    assert [row[0] for row in all_rows(table)] == [0, 1, 5, 6] and tags(table) == {}


def test_turning_mem_wal_off_is_undone(place):
    table = place / "t.lance"
    expected = with_backlog(table)
    restore(table, disable(table)["version"] - 1)
    flushed(table, new_row(50))
    assert merged_rows(table) == [*expected, new_row(50)] and damage_found(table) == []


def test_pending_rows_and_other_columns(place):
    table = create(place / "t.lance", "id INTEGER PRIMARY KEY, a TEXT NOT NULL, b TEXT")
    alter(table, "DROP COLUMN a")
    without = alter(table, "ADD COLUMN c TEXT")["version"] - 1
    insert(open_lance(table), (1, "b", "c"))
    with refused('column "a" of version .* may not fit the 1 rows', untouched=table):
        restore(table, without - 1, accept_loss="true")
    with refused('has no column "c", so 1 pending rows', untouched=table):
        restore(table, without)
    restore(table, without, accept_loss="true")
    alter(table, "ADD COLUMN c TEXT")
    assert all_rows(table) == [(1, "b", None)]


def test_rows_that_are_pending_again_must_fit_after_mem_wal_was_turned_off(place):
    table = create(place / "t.lance", "id INTEGER PRIMARY KEY, a TEXT NOT NULL, b TEXT NOT NULL")
    without_a = alter(table, "DROP COLUMN a")["version"]
    insert(open_lance(table), (1, "b"))
    disable(table)
    alter(table, "DROP COLUMN b")
    with refused('column "a" of version 1 may not fit', untouched=table):
        restore(table, 1)
    restore(table, without_a)
    assert all_rows(table) == [(1, "b")]


@pytest.mark.parametrize("flushes", [0, 1, 3])
def test_the_marks_of_a_deleted_mem_wal_hide_no_rows_of_the_next(place, flushes):
    table = create(place / "t.lance")
    for id in [1, 2]:
        flushed(table, new_row(id))
    early = compact(table)["version"]
    disable(table)
    shutil.rmtree(table / "_mem_wal")
    with refused("shards are gone.* accept_loss=true", untouched=table):
        restore(table, early)
    call("lance_enable_mem_wal", table)
    for id in range(flushes):
        flushed(table, new_row(10 + id))
    if flushes:
        with refused("was begun anew", untouched=table):
            restore(table, early, accept_loss="true")
    else:
        restore(table, early, accept_loss="true")
        lance_flush(table, [new_row(3)])
        assert merged_rows(table) == [new_row(id) for id in [1, 2, 3]]


def test_an_entry_of_lance_from_the_moment_of_a_restore_is_read_after_a_cleanup(place):
    table = create_table(place / "t.lance")
    tag(table, "early")
    for value in "ab":
        lance.dataset(str(table)).update_config({"a": value})
    lance_writer(table).put(to_table(SIMPLE, [new_row(1)]))
    restored = restore(table, "tag:early")["version"]
    lance.dataset(str(table)).update_config({"a": "c"})
    times = {v["version"]: v["timestamp"].timestamp() for v in lance.dataset(str(table)).versions()}
    for entry in table.rglob("wal/*.arrow"):
        os.utime(entry, (times[restored] - 1e-4,) * 2)
    (table / "_versions" / f"{2**64 - 1 - 3}.manifest").unlink()
    assert all_rows(table) == [new_row(1)]


def test_a_receipt_from_before_does_not_date_a_later_compaction(place):
    table = with_fragments(place / "t.lance", range(2))
    flushed(table, new_row(5))
    compact(table)
    restore(table, 2)
    let_time_pass(table, 30 * DAY)
    compact_with_lance(table)
    clean_with_lance(table)
    vacuum(table, "7d")
    assert listed_generations(table) == [1]


@pytest.mark.parametrize("outer", ["upkeep", "restore"])
def test_a_restore_is_whole_or_refused_beside_upkeep(scratch, outer):
    template, outcomes = with_fragments(scratch / "template", range(2)), set()
    flushed(template, new_row(0), new_row(1))
    compact(template)
    for function in ["lance_vacuum", "lance_cleanup"]:
        for target in itertools.count(0, 1 if "WALK_STRIDE" in os.environ else 3):
            table = copy_tree(template, scratch / f"{function}{target}")
            counter, done = itertools.count(), []

            def undo(db=None, table=table, done=done):
                with suppress(sqlite3.OperationalError):
                    done.append(restore(table, 2, db=db))

            def tidy(db=None, table=table, function=function):
                with suppress(sqlite3.OperationalError):
                    call(function, table, older_than="0s", db=db)

            first, second = (tidy, undo) if outer == "upkeep" else (undo, tidy)
            is_due = lambda _, counter=counter, target=target: next(counter) == target  # noqa: E731
            with (
                store_requests(once_before(is_due, second)) as seen,
                closing(connect_probed()) as db,
            ):
                first(db)
            if target >= len(seen):
                break
            assert all_rows(table) == [new_row(0), new_row(1)] and tags(table) == {}
            assert base_rows(table)[0] == (simple_row(0) if done else new_row(0))
            outcomes.add((function, bool(done)))
    assert len(outcomes) == 4


def test_a_vacuum_that_planned_earlier_yields_to_a_restore_that_has_yet_to_commit(place):
    table = with_fragments(place / "t.lance", range(2))
    flushed(table, new_row(5))
    compact(table)
    stages = ["vacuum"]

    def decide(request):
        if request.operation == "create" and stages[-1] == "vacuum":
            stages.append("restore")
            with refused("injected fault"):
                restore(table, 2, db=connect_probed())
            stages.append("vacuum goes on")
        elif request.operation == "create" and request.key.startswith("_versions"):
            stages.append("stalled")
        return FAIL if stages[-1] == "stalled" else None

    with store_requests(decide), refused("is being restored"):
        call("lance_vacuum", table, older_than="0s", db=connect_probed())
    assert vacuum(table)["sstables"] == 0 and listed_generations(table) == [1]
    assert restore(table, 2).items() >= fates(1, 1) and tags(table) == {}


def test_going_back_before_mem_wal_refuses_to_leave_sstables_without_a_manifest(tmp_path):
    table = create(tmp_path / "t.lance", mem_wal="false")
    enable(table)
    flushed(table, new_row(1))
    for part in [*table.glob("_mem_wal/*/manifest"), *table.glob("_mem_wal/*/wal")]:
        shutil.rmtree(part)
    with refused("SSTables but no manifest.*accept_loss"):
        restore(table, 1)
