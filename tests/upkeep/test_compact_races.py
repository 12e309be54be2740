"""Lance writers that lose to a compaction, and compactions that lose to others."""

import datetime

import lance
import pyarrow as pa
import pytest
from support import manifests
from support.oracle import SIMPLE, UNSHARDED, to_table, with_compaction_mark
from support.probe import connect_probed, store_requests
from support.releases import RELEASES, in_release
from support.shard_files import commit_change, mem_wal_dir
from support.storage.paths import copy_tree, file_names, remove_tree
from support.upkeep import (
    base_rows,
    compact,
    create,
    flushed,
    in_order,
    marks,
    merged_rows,
    new_row,
    overtaken,
    with_backlog,
)
from support.writing import simple_row


def upsert(dataset, *tuples, mark=None):
    merge = dataset.merge_insert("id").when_matched_update_all().when_not_matched_insert_all()
    merge = with_compaction_mark(merge, dataset.uri, mark) if mark else merge
    merge.execute(to_table(SIMPLE, tuples))


def changed(rows, *tuples, deleted=()):
    gone = {*deleted, *(row[0] for row in tuples)}
    return in_order([*(row for row in rows if row[0] not in gone), *tuples])


# What a Lance writer does, and how that changes the compacted rows; None where it must fail.
STALE_WRITES = {
    "append": (lambda d: d.insert(to_table(SIMPLE, [new_row(40)])), ([new_row(40)], [])),
    "config": (lambda d: d.update_config({"a": "b"}), ([], [])),
    "index": (lambda d: d.create_scalar_index("name", "BTREE"), ([], [])),
    "delete_beside": (lambda d: d.delete("id = 5"), ([], [5])),
    "delete_moved": (lambda d: d.delete("id IN (1, 20)"), ([], [1, 20])),
    "update_moved": (lambda d: d.update({"score": "9"}, "id = 1"), ([(1, "new", 9.0)], [])),
    "upsert_inserted": (lambda d: upsert(d, new_row(30, "again")), ([new_row(30, "again")], [])),
    "compact_files": (lambda d: d.optimize.compact_files(), None),
    "same_mark": (lambda d: upsert(d, new_row(1, "first"), mark=2), None),
}


def write_from_before_the_compaction(directory):
    template = f"{directory}/template.lance"
    expected, outcomes = with_backlog(template), {}
    for name, (write, _) in STALE_WRITES.items():
        table = copy_tree(template, f"{directory}/{name}.lance")
        stale = lance.dataset(table)
        compact(table)
        try:
            write(stale)
            failed = False
        except (OSError, ValueError, RuntimeError):
            failed = True
        found = base_rows(table, filter="name != 'other'")
        outcomes[name] = (failed, found, marks(table))
    return expected, outcomes


@pytest.mark.newest_lance
@pytest.mark.parametrize("release", RELEASES)
def test_a_stale_lance_writer_neither_doubles_nor_brings_back_a_row(tmp_path, release):
    compacted, outcomes = in_release(release, write_from_before_the_compaction, str(tmp_path))
    for name, (_, effect) in STALE_WRITES.items():
        written, deleted = effect or ([], [])
        rows = changed(compacted, *written, deleted=deleted)
        assert outcomes[name] == (effect is None, rows, {UNSHARDED: 2}), name


def data_files(table):
    return set(file_names(table / "data"))


# Rows 1, 20 and 30 are pending, and so override whatever the base table comes to hold for them.
RIVALS = {
    "append": (lambda d: d.insert(to_table(SIMPLE, map(simple_row, [30, 40]))), [40], []),
    "delete": (lambda d: d.delete("id IN (1, 5, 15)"), [], [5, 15]),
    "upsert": (lambda d: upsert(d, simple_row(2), simple_row(6)), [], []),
    "compact_files": (lambda d: d.optimize.compact_files(), [], []),
}


@pytest.mark.any_storage
@pytest.mark.parametrize("rival", RIVALS)
def test_a_lost_race_is_recomputed_without_writing_the_rows_again(place, rival):
    table = place / "t.lance"
    write, added, deleted = RIVALS[rival]
    expected = with_backlog(table, enable_stable_row_ids=rival != "delete")
    written = []

    def overtake():
        write(lance.dataset(str(table)))
        written.append(data_files(table))

    assert overtaken(compact, table, overtake)["passes"] == 1
    assert base_rows(table) == changed(expected, *map(simple_row, added), deleted=deleted)
    assert [data_files(table)] == written
    ids = lance.dataset(str(table)).to_table(with_row_id=True)["_rowid"].to_pylist()
    assert len(set(ids)) == len(ids)


@pytest.fixture
def backlog(tmp_path):
    return tmp_path / "t.lance", with_backlog(tmp_path / "t.lance")


def test_a_stale_merge_with_a_higher_mark_runs_again(backlog):
    table, expected = backlog
    stale = lance.dataset(table)
    compact(table)
    flushed(table, new_row(30, "third"))
    upsert(stale, new_row(30, "third"), mark=3)
    assert base_rows(table) == changed(expected, new_row(30, "third"))
    assert marks(table) == {UNSHARDED: 3} and compact(table)["sstables"] == 0


def test_a_stale_drop_of_the_mem_wal_index_drops_nothing(backlog):
    table, expected = backlog
    stale = lance.dataset(table)
    compact(table)
    stale.drop_index("__lance_mem_wal")
    assert marks(table) == {UNSHARDED: 2} and base_rows(table) == expected


def test_a_schema_change_during_the_commit_starts_the_pass_again(backlog):
    table, expected = backlog

    def rival():
        lance.dataset(table).drop_columns(["name"])
        lance.dataset(table).add_columns(pa.field("name", pa.int8()))

    overtaken(compact, table, rival)
    assert base_rows(table) == [(id, score, None) for id, _, score in expected]


def test_the_slower_of_two_compactors_finds_less_to_do(backlog):
    table, expected = backlog

    def rival():
        compact(table)
        lance.dataset(table).delete("id = 30")

    assert overtaken(compact, table, rival)["sstables"] == 0
    assert base_rows(table) == changed(expected, deleted=[30])


def test_a_put_into_the_hole_that_a_cleanup_left_is_no_win(backlog):
    table, expected = backlog

    def rival():
        for id in (40, 41):
            lance.dataset(table).insert(to_table(SIMPLE, [new_row(id)]))
        lance.dataset(table).cleanup_old_versions(datetime.timedelta(0))

    done = overtaken(compact, table, rival)
    assert (done["version"], done["passes"], done["sstables"]) == (7, 1, 2)
    assert base_rows(table) == changed(expected, new_row(40), new_row(41))
    # A cleanup that had seen only version 5 would take its files for garbage.
    lost, won = (lance.dataset(table, version).get_fragments()[-1] for version in (5, 7))
    assert lost.data_files()[0].path != won.data_files()[0].path


def during(table, operation, part_of_key, rival):
    """Compacts, and calls `rival` just before the first such request."""
    turn = iter([rival])

    def interpose(request):
        if request.operation == operation and part_of_key in request.key:
            next(turn, lambda: None)()

    with store_requests(interpose):
        return compact(table, db=connect_probed())


def test_a_cleanup_before_the_put_is_noticed_by_the_second_listing(backlog):
    table, _ = backlog

    def rival():
        for id in (40, 41):
            lance.dataset(table).insert(to_table(SIMPLE, [new_row(id)]))
        manifests.manifest_path(table, 5).unlink()

    assert during(table, "write", "_transactions/", rival)["version"] == 7
    assert 5 not in [version["version"] for version in lance.dataset(table).versions()]


def test_a_win_that_others_build_on_at_once_is_counted(backlog):
    table, expected = backlog
    done = []

    def interpose(request):
        done.extend({request.operation} & {"create", "list"})
        if request.operation == "list" and done[-2:] == ["create", "list"]:
            lance.dataset(table).delete("id = 30")

    with store_requests(interpose):
        result = compact(table, db=connect_probed())
    assert (result["version"], result["passes"], lance.dataset(table).version) == (5, 1, 6)
    assert base_rows(table) == changed(expected, deleted=[30])


@pytest.mark.parametrize(("operation", "key"), [("list", "mem_wal"), ("read", "_gen_")])
def test_sstables_that_another_compacts_and_collects_meanwhile(backlog, operation, key, env):
    table, expected = backlog
    env["LANCE_SQLITE_THREADS"] = "1"

    def rival():
        compact(table)
        commit_change(table, UNSHARDED, sstables=[])
        for directory in (mem_wal_dir(table) / UNSHARDED).glob("*_gen_*"):
            remove_tree(directory)

    assert during(table, operation, key, rival)["sstables"] == 0
    assert base_rows(table) == expected


def test_our_files_are_written_again_if_a_forced_cleanup_took_them(backlog):
    table, expected = backlog

    def rival():
        lance.dataset(table).update_config({"a": "b"})
        lance.dataset(table).cleanup_old_versions(datetime.timedelta(0), delete_unverified=True)

    overtaken(compact, table, rival)
    assert base_rows(table) == expected


def test_flushes_during_the_call_wait_for_the_next_one(tmp_path):
    table = create(tmp_path / "t.lance")
    flushed(table, new_row(1, "first"))
    done = overtaken(compact, table, lambda: flushed(table, new_row(1)), times=100)
    assert done["passes"] == 1 and marks(table) == {UNSHARDED: 1}
    assert base_rows(table) == [new_row(1, "first")] and merged_rows(table) == [new_row(1)]


def test_an_overwrite_during_the_commit_turns_mem_wal_off(backlog):
    table, _ = backlog
    other = to_table(SIMPLE, [simple_row(1)])
    done = overtaken(compact, table, lambda: lance.write_dataset(other, table, mode="overwrite"))
    assert (done["passes"], done["sstables"]) == (0, 0)
    assert base_rows(table) == [simple_row(1)]
