"""lance_repair on the base table, and what it says of each of the doctor's errors."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta

import lance
import pyarrow as pa
import pytest
from support import manifests
from support.broken_rules import make_stable
from support.cleaning import cleanup
from support.damage import DAMAGE, halved, latest_shard_manifest, removed, table_hint, written
from support.doctor import age, codes, files, make_plain, make_sharded, sstable_path
from support.extension import ROOT, rows
from support.manifests import manifest_path, set_flags
from support.oracle import SIMPLE, to_table
from support.ordinary import KEYLESS, make_table
from support.probe import connect_probed, pretending_remote
from support.repairing import (
    advice,
    base_of,
    errors,
    opened,
    our_rows,
    repair,
    repair_as_advised,
    tuples,
    use_with_lance,
)
from support.upkeep import alter, call, compact, enable, flushed, merged_rows, new_row, with_backlog
from support.vacuuming import vacuum
from support.writing import refused, simple_row, snapshot

REMEDIES = (ROOT / "ext" / "upkeep" / "repair" / "remedies.c").read_text()
ERRORS = re.findall(
    r'\{"(\w+)",\s+AN_ERROR', (ROOT / "ext" / "doctor" / "problem.c").read_text(), re.S
)


def append(table, *ids):
    opened(table).insert(to_table(opened(table).schema, map(simple_row, ids)))


def upsert(table, *ids):
    merge = opened(table).merge_insert("id").when_matched_update_all()
    merge.when_not_matched_insert_all().execute(to_table(opened(table).schema, map(new_row, ids)))


def data_file(table, fragment=-1, file=0):
    return table / "data" / opened(table).get_fragments()[fragment].data_files()[file].path


def deletion_file(table, fragment=0):
    return table / opened(table).get_fragments()[fragment].deletion_file()


def ids(table):
    return [row[0] for row in base_of(table)]


def test_a_healthy_table_is_left_alone(tmp_path):
    table = make_table(tmp_path)
    before = snapshot(table)
    assert advice(table) == []
    assert repair(table) == {
        "version": 1,
        "steps": [],
        "lost_rows": 0,
        "set_aside": None,
        "remaining": [],
    }
    assert snapshot(table) == before


@pytest.mark.parametrize("damage", [halved, removed, lambda path: written(path, b"")])
def test_lost_commits_use_up_their_numbers_and_ids(tmp_path, damage):
    table = make_table(tmp_path, enable_stable_row_ids=True)
    append(table, 10, 11)
    append(table, 12)
    handles = [opened(table, version=version) for version in (1, 2, 3)]
    used = handles[-1].to_table(with_row_id=True)["_rowid"].to_pylist()
    for version in (2, 3):
        damage(manifest_path(table, version))
    [step] = advice(table)
    assert step["lost_rows"] == 3
    assert step["statement"] == f"SELECT lance_repair('{table}', 'accept_loss=true')"
    with refused("nothing was changed.*2 commits with 3 rows.*accept_loss=true", table):
        repair(table)
    done = repair(table, accept_loss=True)
    assert (done["version"], done["lost_rows"]) == (4, 3)
    for handle in handles:
        with pytest.raises(OSError, match="(?i)conflict|incompatible"):
            handle.insert(to_table(SIMPLE, [simple_row(40)]))
    append(table, 20)
    assert opened(table).get_fragments()[-1].fragment_id > 3
    assert opened(table).to_table(with_row_id=True)["_rowid"][-1].as_py() > max(used)
    assert use_with_lance([table]) == [[*map(simple_row, [*range(10), 20])]]


def test_without_its_transaction_a_lost_commit_is_taken_to_have_used_many_ids(tmp_path):
    table = make_table(tmp_path, enable_stable_row_ids=True)
    append(table, 10, 11)
    halved(manifest_path(table))
    removed(next(table.glob("_transactions/1-*")))
    assert repair(table, accept_loss=True)["lost_rows"] is None
    append(table, 20)
    assert opened(table).get_fragments()[-1].fragment_id > 2
    assert opened(table).to_table(with_row_id=True)["_rowid"][-1].as_py() > 11


@pytest.mark.parametrize("winner_is_left", [True, False])
def test_the_file_of_a_loser_does_not_stand_for_the_lost_commit(tmp_path, winner_is_left):
    table = make_table(tmp_path, enable_stable_row_ids=True)
    append(table, 10)
    rival = shutil.copytree(table, tmp_path / "rival")
    append(rival, 11)
    append(table, *range(20, 30))
    used = max(opened(table).to_table(with_row_id=True)["_rowid"].to_pylist())
    [winner] = table.glob("_transactions/2-*")
    # A commit that was rebased has the number of the version that it first read.
    winner.rename(winner.with_name("1" + winner.name[1:])) if winner_is_left else removed(winner)
    shutil.copy(next(rival.glob("_transactions/2-*")), table / "_transactions")
    halved(manifest_path(table))
    done = repair(table, accept_loss=True)
    if winner_is_left:
        assert done["lost_rows"] is None
    append(table, 40)
    assert opened(table).to_table(with_row_id=True)["_rowid"][-1].as_py() > used


def test_what_is_set_aside_stays(db, tmp_path):
    table = tmp_path / "t"
    with_backlog(table)
    append(table, 50)
    content = halved(manifest_path(table)).read_bytes()
    [kept] = (table / repair(table, accept_loss=True)["set_aside"]).iterdir()
    age(table)
    compact(table)
    vacuum(table)
    assert "passed_over" not in cleanup(table)
    opened(table).cleanup_old_versions(older_than=timedelta(0))
    assert kept.read_bytes() == content
    shown = files(db, table)[str(kept.relative_to(table))]
    assert (shown["kind"], shown["state"]) == ("set_aside", "unknown")
    assert codes(db, table) == []
    assert rows(db, "SELECT count(*) FROM lance_tables(?)", tmp_path) == [(1,)]


def test_a_writer_from_before_an_old_manifest_cannot_undo_its_commit(tmp_path):
    table = make_table(tmp_path)
    handle = opened(table)
    opened(table).delete("id = 1")
    append(table, 10)
    halved(manifest_path(table, 2))
    assert repair_as_advised(table) == []
    with pytest.raises(OSError, match="(?i)conflict|incompatible"):
        handle.optimize.compact_files()
    assert ids(table) == [0, *range(2, 11)]


@pytest.mark.parametrize("hint", [b"", b'{"version":1}', b'{"version":99}'])
def test_a_wrong_hint_costs_no_version(tmp_path, hint):
    table = make_table(tmp_path)
    append(table, 10)
    written(table_hint(table), hint)
    assert repair(table)["version"] == 2
    assert json.loads(table_hint(table).read_text()) == {"version": 2}


def test_the_lost_commit_that_turned_mem_wal_on_hides_no_row(tmp_path):
    table = make_table(tmp_path)
    enable(table)
    flushed(table, new_row(1), new_row(20))
    before = our_rows(table)
    halved(manifest_path(table))
    assert repair(table, accept_loss=True)["lost_rows"] == 0
    assert our_rows(table) == before


def test_the_values_of_a_lost_column_do_not_show_in_the_next(tmp_path):
    table = make_table(tmp_path)
    enable(table)
    alter(table, "ADD COLUMN extra INTEGER")
    flushed(table, (20, "new", 0.0, 7))
    halved(manifest_path(table))
    assert repair(table, accept_loss=True)["lost_rows"] is None
    alter(table, "ADD COLUMN extra INTEGER")
    compact(table)
    assert base_of(table)[-1] == (20, "new", 0.0, None)


def test_advice_on_a_large_table_decodes_it_once_a_loss_is_in_sight(tmp_path):
    table = make_table(tmp_path, count=1010)
    file = data_file(table, 0)
    written(file, bytes(file.stat().st_size))
    assert advice(table) == []
    written(table_hint(table), b"")
    assert [step["lost_rows"] for step in advice(table)] == [None]
    with refused("gives up 5 rows", table):
        repair(table)
    removed(data_file(table, 1))
    assert [step["lost_rows"] for step in repair_as_advised(table)] == [5, 5]


@pytest.mark.any_storage
def test_on_any_store(table):
    flushed(table, new_row(1), new_row(2))
    compact(table)
    flushed(table, new_row(3))
    flushed(table, new_row(4))
    before = our_rows(table)
    shard_manifest, manifest = latest_shard_manifest(table), manifest_path(table)
    for file in sstable_path(table, 2).glob("data/*"):
        file.unlink()
    shard_manifest.write_bytes(b"")
    manifest.write_bytes(manifest.read_bytes()[:100])
    done = repair(table, accept_loss=True, catalog="none")
    assert (len(done["steps"]), done["lost_rows"]) == (3, 0)
    assert (our_rows(table), errors(table)) == (before, [])
    assert merged_rows(table) == before


def test_an_object_store_needs_the_word_on_its_catalog(tmp_path):
    table = make_table(tmp_path)
    append(table, 10)
    halved(manifest_path(table))
    with pretending_remote(), closing(connect_probed()) as db:
        with refused("catalog=none", table):
            repair(table, db=db, accept_loss=True)
        assert repair(table, db=db, accept_loss=True, catalog="none")["version"] == 3


@pytest.mark.parametrize("vacuumed", [False, True])
def test_a_lost_compaction_loses_no_row(tmp_path, vacuumed):
    table = tmp_path / "t"
    expected = with_backlog(table)
    compact(table)
    if vacuumed:
        vacuum(table)
    halved(manifest_path(table))
    assert repair(table, accept_loss=True)["lost_rows"] == 0
    assert our_rows(table) == expected
    assert (base_of(table) == expected) == vacuumed
    assert errors(table) == []


@pytest.mark.parametrize("lost", [data_file, deletion_file])
def test_a_file_of_a_compaction_comes_from_its_sstables(tmp_path, lost):
    table = tmp_path / "t"
    expected = with_backlog(table)
    compact(table)
    removed(lost(table))
    assert repair_as_advised(table) == []
    assert our_rows(table) == expected
    assert not list(table.rglob("_compacted"))
    compact(table)
    assert base_of(table) == expected


@pytest.mark.parametrize("stable", [False, True])
@pytest.mark.parametrize("merger", ["ours", "lance"])
def test_a_merged_file_comes_from_the_older_ones_and_later_commits_stay(tmp_path, merger, stable):
    table = make_table(tmp_path, count=15, enable_stable_row_ids=stable)
    opened(table).delete("id = 6")
    call("lance_optimize", table) if merger == "ours" else opened(table).optimize.compact_files()
    call("lance_create_index", table, "score")
    merged = data_file(table)
    opened(table).delete("id = 8")
    upsert(table, 12, 30)
    before = base_of(table)
    halved(merged)
    # Only their places say which rows were deleted since, and another's merge may have sorted.
    assert len(repair_as_advised(table)) == (merger == "lance")
    assert use_with_lance([table]) == [before]


def test_a_lost_append_gives_up_its_fragment_alone(tmp_path):
    table = make_table(tmp_path)
    opened(table).delete("id = 1")
    append(table, 10)
    removed(data_file(table, 0))
    assert [step["lost_rows"] for step in repair_as_advised(table)] == [4]
    assert ids(table) == [*range(5, 11)]


def test_a_torn_update_goes_back_to_the_values_before(tmp_path):
    table = make_table(tmp_path)
    before = base_of(table)
    upsert(table, 1, 2, 30)
    written(data_file(table), b"")
    assert [step["lost_rows"] for step in repair_as_advised(table)] == [3]
    assert base_of(table) == before


def test_a_lost_column_keeps_the_other_columns(tmp_path):
    table = make_table(tmp_path)
    opened(table).add_columns({"twice": "CAST(id * 2 AS DOUBLE) + score - score"})
    opened(table).delete("id = 1")
    removed(data_file(table, 0, file=1))
    assert [step["lost_rows"] for step in repair_as_advised(table)] == [4]
    assert [row[3] for row in base_of(table)] == [None] * 4 + [10, 12, 14, 16, 18]


def test_damage_that_only_decoding_shows(db, tmp_path):
    table = make_table(tmp_path)
    file = data_file(table)
    written(file, bytes(file.stat().st_size))
    assert codes(db, table) == []
    assert [step["lost_rows"] for step in repair_as_advised(table)] == [5]


@pytest.mark.parametrize(
    ("schema", "stable", "returned"), [(KEYLESS, True, 1), (SIMPLE, False, 1), (KEYLESS, False, 2)]
)
def test_a_lost_deletion_file_brings_back_only_what_nothing_shows(
    tmp_path, schema, stable, returned
):
    table = make_table(tmp_path, schema, enable_stable_row_ids=stable)
    opened(table).delete("id = 0")
    upsert(table, 1)
    opened(table).delete("id = 2")
    append(table, 10)
    call("lance_create_index", table, "score")
    before = base_of(table)
    oldest = min(table.glob("_deletions/*"), key=lambda path: int(path.name.split("-")[1]))
    for path in set(table.glob("_deletions/*")) - {oldest}:
        removed(path)
    [step] = repair_as_advised(table)
    assert f"brings back {returned} deleted row" in step["reason"]
    assert use_with_lance([table]) == [sorted([*before, *map(simple_row, [2, 1][:returned])])]


@pytest.mark.parametrize("between", ["restore", "overwrite", "append"])
@pytest.mark.parametrize("is_cleaned", [False, True])
def test_older_deletions_count_only_where_the_history_leads_to_them(tmp_path, between, is_cleaned):
    table = make_table(tmp_path, KEYLESS, count=5)
    whole = opened(table).to_table()
    opened(table).delete("id = 0")
    opened(table).tags.create("kept", 2)
    if between == "restore":
        opened(table, version=1).restore()
    else:
        lance.write_dataset(whole if between == "overwrite" else whole[:0], table, mode=between)
    opened(table).delete("id = 1")
    if is_cleaned:
        opened(table).cleanup_old_versions(timedelta(0), error_if_tagged_old_versions=False)
    removed(deletion_file(table))
    [step] = repair_as_advised(table)
    is_in_doubt = is_cleaned and between != "overwrite"
    assert step["lost_rows"] == (None if is_in_doubt else 0)
    assert ids(table) == [*range(is_in_doubt or between == "append", 5)]


def test_stable_row_ids_give_a_lost_deletion_file_for_free(tmp_path):
    table = make_table(tmp_path, KEYLESS, enable_stable_row_ids=True)
    upsert(table, 1, 2)
    append(table, 10)
    before = tuples(opened(table).to_table(with_row_id=True))
    removed(deletion_file(table))
    assert repair_as_advised(table) == []
    assert tuples(opened(table).to_table(with_row_id=True)) == before


def test_a_stale_btree_is_built_again_and_another_kind_is_dropped(tmp_path):
    table = make_table(tmp_path)
    other = tmp_path / "other"
    lance.write_dataset(pa.table({"id": range(100, 110)}), other)
    for each in (table, other):
        call("lance_create_index", each, "id")
    [btree] = (table / "_indices").iterdir()
    shutil.copytree(next((other / "_indices").iterdir()), btree, dirs_exist_ok=True)
    with manifests.edit_manifest(table) as manifest:
        manifest.indices[0] = manifests.encode(
            manifests.replaced(manifests.decode(manifest.indices[0]), 10)
        )
    opened(table).create_scalar_index("name", "BITMAP")
    removed(next(path for path in (table / "_indices").iterdir() if path != btree))
    assert opened(table).count_rows("id = 3") == 0
    assert [step["code"] for step in repair(table)["steps"]] == [
        "index_stale",
        "index_file_missing",
    ]
    assert [index.name for index in opened(table).describe_indices()] == ["id_idx"]
    assert opened(table).count_rows("id = 3") == 1


def test_a_tag_is_given_up_only_when_its_version_is_lost(tmp_path):
    table = make_table(tmp_path)
    opened(table).tags.create("first", 1)
    append(table, 10)
    opened(table).tags.create("second", 2)
    removed(data_file(table, 0))
    halved(manifest_path(table))
    [left] = repair(table, accept_loss=True)["remaining"]
    assert left["code"] == "data_file_missing"
    assert list(opened(table).tags.list()) == ["first"]


@pytest.mark.parametrize("flags", [{"reader": 1 << 40}, {"writer": 1 << 40}])
def test_an_unknown_flag_is_no_damage(tmp_path, flags):
    table = make_table(tmp_path)
    append(table, 10)
    lost = data_file(table)
    set_flags(table, **flags)
    removed(lost)
    with refused("feature flag that this library does not know", table):
        repair(table, accept_loss=True)


def test_a_manifest_that_ends_whole_may_be_of_a_later_format(tmp_path):
    table = make_table(tmp_path)
    append(table, 10)
    written(manifest_path(table), b"\xff" * 100 + manifests.footer(3))
    with refused("may be of a later format", table):
        repair(table, accept_loss=True)


def test_a_file_of_the_source_of_a_clone_is_not_given_up(tmp_path):
    source = make_table(tmp_path)
    opened(source).shallow_clone(str(tmp_path / "clone"), 1)
    removed(data_file(source))
    with refused("base path", tmp_path):
        repair(tmp_path / "clone", accept_loss=True)


def test_every_error_has_a_sentence_for_where_it_has_no_repair():
    assert len(ERRORS) > 40
    assert sorted(re.findall(r"\[CODE_(\w+)\] =", REMEDIES)) == sorted(map(str.upper, ERRORS))


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    directory = tmp_path_factory.mktemp("originals")
    for make in (make_plain, make_sharded, make_stable):
        make(directory / make.__name__.removeprefix("make_"))
    return directory


@pytest.mark.parametrize(
    ("kind", "damage", "code", "saying"), [case for case in DAMAGE if case.values[2] in ERRORS]
)
def test_each_error_is_mended_or_explained(scratch, originals, kind, damage, code, saying):
    table = shutil.copytree(originals / kind, scratch / kind)
    damage(table)
    try:
        left = [step["reason"] for step in repair(table, accept_loss=True)["remaining"]]
    except sqlite3.OperationalError as error:
        left = [str(error)]
        assert re.search("has no repair.*, but |a read has failed", left[0], re.S)
        assert "no repair is known" not in left[0]
    assert bool(left) == bool(errors(table))
    if not left:
        base_of(table)
