"""What lance_vacuum deletes, and what it keeps for versions, tags, indexes and readers."""

import random
import shutil

import lance
import lancedb
import pyarrow as pa
import pytest
from support.extension import records, rows, scalar
from support.oracle import (
    SIMPLE,
    UNSHARDED,
    create_table,
    key_field,
    lance_flush,
    lance_ids,
    lance_rows,
    lance_writer,
    to_table,
)
from support.probe import connect_probed, creates, store_requests
from support.releases import OLDEST, in_release
from support.rte import with_rte
from support.shard_files import (
    commit_change,
    drop_dir_id,
    hint_path,
    manifest_path,
    manifest_versions,
    mem_wal_dir,
    read_manifest,
    wal_path,
)
from support.shard_ids import bucket_shard_id
from support.upkeep import call, compact, create
from support.vacuuming import (
    DAY,
    HOUR,
    MINUTE,
    compact_with_lance,
    flush_generations,
    garbage,
    let_time_pass,
    listed_generations,
    problems,
    reasons,
    sstable_directories,
    vacuum,
    wal_positions,
)
from support.views import open_lance
from support.writing import flush, insert_ids, open_memtable, refused, simple_row, snapshot


@pytest.fixture
def compacted(table):
    """Generations 1 and 2 are compacted, and 3 is pending. Entry 7 is a fence."""
    flush_generations(table, 2)
    compact_with_lance(table)
    flush_generations(table, 1, first_id=6)
    return table


def assert_passed_over(table, why, older_than="0s"):
    assert all(why in row["reason"] for row in garbage(table, older_than))
    before = snapshot(table)
    [shard] = vacuum(table, older_than)["passed_over"]
    assert shard["shard_id"] == UNSHARDED and why in shard["reason"]
    assert snapshot(table) == before


@pytest.mark.any_storage
def test_compacted_sstables_and_flushed_entries_go(compacted):
    before = read_manifest(compacted, UNSHARDED)
    result = vacuum(compacted)
    assert (result["sstables"], result["wal_entries"], result["trimmed"]) == (2, 8, 2)
    assert (list(sstable_directories(compacted)), wal_positions(compacted)) == ([3], [7, 10])
    del before.sstables[:2]
    before.version += 1
    assert read_manifest(compacted, UNSHARDED) == before
    assert hint_path(compacted, UNSHARDED).read_text() == f'{{"version":{before.version}}}'
    assert lance_ids(compacted) == list(range(9)) and problems(compacted) == []
    assert vacuum(compacted)["files"] == 0
    lance_flush(compacted, [simple_row(9)])
    assert lance_ids(compacted) == list(range(10))


def test_the_dry_run_changes_nothing_and_agrees_with_lance_files(db, compacted):
    before = snapshot(compacted)
    found = garbage(compacted)
    assert snapshot(compacted) == before
    assert {row["shard_id"] for row in found} == {UNSHARDED}
    history = """SELECT kind, sum(size_bytes) FROM lance_files(?)
        WHERE state = 'history' AND path GLOB '*_mem_wal/*' GROUP BY 1"""
    by_kind = "SELECT kind, sum(size_bytes) FROM lance_garbage(?) GROUP BY 1"
    assert rows(db, by_kind, compacted) == rows(db, history, compacted)


def test_by_default_things_stay_for_seven_days(db, compacted):
    collectable = "SELECT count(*) FROM lance_garbage(?) WHERE collectable"
    let_time_pass(compacted, 7 * DAY - MINUTE)
    assert scalar(db, collectable, compacted) == 0
    assert call("lance_vacuum", compacted)["trimmed"] == 0
    let_time_pass(compacted, 2 * MINUTE)
    assert scalar(db, collectable, compacted) == call("lance_vacuum", compacted)["files"] > 8
    assert listed_generations(compacted) == [3]


@pytest.mark.parametrize(("older_than", "delay"), [("2h", HOUR), ("10m", 10 * MINUTE)])
def test_a_directory_goes_a_while_after_its_entry(compacted, older_than, delay):
    let_time_pass(compacted, 3 * HOUR)
    assert "a later one deletes it" in reasons(compacted, "sstable", older_than)[1]
    assert vacuum(compacted, older_than)["trimmed"] == 2
    let_time_pass(compacted, delay - MINUTE)
    assert "a reader may still use it" in reasons(compacted, "sstable", older_than)[2]
    assert vacuum(compacted, older_than)["sstables"] == 0
    let_time_pass(compacted, 2 * MINUTE)
    assert vacuum(compacted, older_than)["sstables"] == 2


def test_the_grace_runs_from_the_compaction_not_from_the_flush(table):
    flush_generations(table, 1)
    compact_with_lance(table)
    flush_generations(table, 1, first_id=3)
    let_time_pass(table, 2 * DAY)
    compact_with_lance(table)
    assert "was the latest during the grace period" in reasons(table, "sstable", "1d")[2]
    vacuum(table, "1d")
    assert listed_generations(table) == [2]


def remove_old_versions(table):
    for old in sorted((table / "_versions").glob("*.manifest"))[1:]:
        old.unlink()


@pytest.mark.parametrize("compactor", [compact, compact_with_lance])
def test_the_grace_runs_from_the_compaction_where_lance_has_removed_the_versions(table, compactor):
    flush_generations(table, 2)
    let_time_pass(table, 2 * DAY)
    compactor(table)
    remove_old_versions(table)
    assert "may have been compacted during the grace" in reasons(table, "sstable", "1d")[1]
    assert vacuum(table, "1d")["trimmed"] == 0
    let_time_pass(table, 2 * DAY)
    assert vacuum(table, "1d")["trimmed"] == 2


def test_a_cleanup_that_is_quicker_than_the_grace_does_not_starve_the_vacuum(table):
    flush_generations(table, 2)
    compact(table)
    flush_generations(table, 1, first_id=6)
    let_time_pass(table, 2 * DAY)
    compact(table)
    remove_old_versions(table)
    vacuum(table, "1d")
    assert listed_generations(table) == [3]


def flush_during_a_replay(table):
    lance_writer(table, max_memtable_batches=2).close()


def test_an_sstable_that_lance_13_flushed_during_a_replay_stops_nothing(tmp_path):
    table = create(tmp_path / "t.lance")
    db = open_memtable(table)
    for id in (1, 1, 2, 3, 4):
        insert_ids(db, id)
    in_release(OLDEST, flush_during_a_replay, table)
    assert "pk_index_missing" in dict(problems(table))
    result = vacuum(table)
    assert result["wal_entries"] == 5 and result["passed_over"] == []
    assert rows(open_lance(table), "SELECT id FROM t WHERE id IN (1, 9)") == [(1,)]
    compact(table)
    assert vacuum(table)["sstables"] == 3
    assert lance_ids(table) == [1, 2, 3, 4] and problems(table) == []


def test_a_copy_that_a_vacuum_tore_is_an_error(table, tmp_path, db):
    flush_generations(table, 1)
    directory = mem_wal_dir(table)
    copy = tmp_path / "copy.lance"
    shutil.copytree(table, copy, ignore=shutil.ignore_patterns(directory.name))
    compact(table)
    vacuum(table)
    shutil.copytree(directory, copy / directory.name)
    with refused("gap in the generations"):
        rows(open_lance(copy), "SELECT * FROM t")
    found = rows(db, "SELECT severity, code FROM lance_check(?)", copy)
    assert found == [("error", "generation_gap")]


@pytest.mark.parametrize("name", ["old_mem_wal_tables", "_mem_wal"])
def test_a_base_path_that_only_has_the_name_of_the_directory_stops_nothing(tmp_path, name):
    source, clone = lance.dataset(create(tmp_path / name / "t.lance")), tmp_path / "clone.lance"
    source.shallow_clone(str(clone), source.version)
    flush_generations(clone, 1)
    compact(clone)
    assert vacuum(clone)["sstables"] == 1


def test_a_lancedb_handle_of_the_grace_period_reads_right(tmp_path):
    table = create_table(tmp_path / "t.lance", base=[(1, "old", 0.0)])
    lance_flush(table, [(1, "new", 0.0)])
    let_time_pass(table, 2 * DAY)
    handle = lancedb.connect(tmp_path).open_table("t")
    compact_with_lance(table)
    vacuum(table, "1d")
    assert with_rte(handle.search()).to_arrow()["name"].to_pylist() == ["new"]


def test_a_tag_keeps_what_its_restore_needs(table):
    lance.dataset(table).tags.create("empty", 1)  # from before MemWAL, so it needs nothing
    flush_generations(table, 1)
    compact_with_lance(table)
    dataset = lance.dataset(table)
    dataset.tags.create("first", dataset.version)
    flush_generations(table, 1, first_id=3)
    compact_with_lance(table)
    assert reasons(table, "sstable") == {
        1: None,
        2: "the tag 'first' names version 3, which needs it",
    }
    vacuum(table)
    lance.dataset(table, version="first").restore()
    assert lance_ids(table) == list(range(6)) and problems(table) == []


@pytest.mark.parametrize("damaged", ["_refs/tags/a.json", f"_versions/{2**64 - 3}.manifest"])
def test_what_an_unreadable_tag_or_version_might_need_stays(compacted, damaged):
    lance.dataset(compacted).tags.create("a", 2)
    (compacted / damaged).write_bytes(b"?")
    vacuum(compacted)
    assert listed_generations(compacted) == [1, 2, 3]


def test_a_restore_after_a_vacuum_leaves_a_gap_that_stops_the_next(compacted):
    let_time_pass(compacted, 2 * HOUR)
    vacuum(compacted, "1h")
    lance.dataset(compacted, version=2).restore()
    assert_passed_over(compacted, "generation 1 is neither listed nor compacted")
    assert sorted(sstable_directories(compacted)) == [1, 2, 3]
    lance.dataset(compacted, version=3).restore()
    assert lance_ids(compacted) == list(range(9)) and problems(compacted) == []


def test_an_interrupted_vacuum_is_finished_by_the_next(compacted):
    db = connect_probed()
    with store_requests(lambda r: r.operation == "rmdir" and db.interrupt()), refused("interrupt"):
        call("lance_vacuum", compacted, db=db, older_than="0s")
    vacuum(compacted)
    assert wal_positions(compacted) == [7, 10]
    assert list(sstable_directories(compacted)) == [3]


def test_data_files_that_a_base_path_keeps_in_the_mem_wal_directory(compacted):
    inside = lance.DatasetBasePath(
        str(sstable_directories(compacted)[1]), name="adopted", is_dataset_root=True
    )
    lance.dataset(compacted).add_bases([inside])
    assert_passed_over(compacted, "a base path of the table lies inside")


def test_a_restore_during_the_vacuum_stops_it(compacted):
    def restore(request):
        if request.operation == "sync" and lance.dataset(compacted).version == 3:
            lance.dataset(compacted, version=2).restore()

    with store_requests(restore), refused("restored or replaced during the vacuum"):
        call("lance_vacuum", compacted, db=connect_probed(), older_than="0s")
    assert lance_ids(compacted) == list(range(9))


def test_sstables_wait_for_the_vector_index(tmp_path):
    schema = pa.schema([key_field("id", pa.int64()), ("vec", pa.list_(pa.float32(), 4))])
    choose = random.Random(1)
    tuples = [(id, [choose.random() for _ in range(4)]) for id in range(65)]
    table = tmp_path / "t.lance"
    dataset = lance.write_dataset(to_table(schema, tuples[:64]), table)
    dataset.create_index("vec", "IVF_FLAT", name="near", num_partitions=1)
    dataset.create_scalar_index("id", "BTREE", name="by_id")
    dataset.initialize_mem_wal(unsharded=True, maintained_indexes=["near", "by_id"])
    lance_flush(table, tuples[64:])
    compact_with_lance(table)
    assert "the vector index 'near' has not caught up" in reasons(table, "sstable")[1]
    assert vacuum(table)["trimmed"] == 0
    lance.dataset(table).optimize.optimize_indices(index_names=["near"])
    assert vacuum(table)["sstables"] == 1
    nearest = {"column": "vec", "q": tuples[64][1], "k": 1}
    assert lance.dataset(table).to_table(nearest=nearest)["id"].to_pylist() == [64]


def test_leftovers_stay_an_hour_and_a_flush_under_way_longer(compacted):
    shard = mem_wal_dir(compacted) / UNSHARDED
    temporary = [
        shard / "wal" / ".tmp0123",
        shard / "manifest" / "version_hint.json#1",
        wal_path(compacted, UNSHARDED, 11).with_suffix(".arrow.tmp.ab"),
    ]
    strangers = [shard / "notes.txt", shard / "wal" / "notes.txt", compacted / "data" / ".tmp0123"]
    for path in temporary + strangers:
        path.write_bytes(b"x")
    failed, under_way, with_blobs = (
        shutil.copytree(sstable_directories(compacted)[3], shard / name)
        for name in ["00000000_gen_3", "00000000_gen_4", "00000001_gen_3"]
    )
    (with_blobs / "data" / "1.blob").write_bytes(b"x")
    let_time_pass(compacted, HOUR - MINUTE)
    assert len(garbage(compacted, kind="leftover")) == 6
    assert vacuum(compacted)["leftovers"] == 0
    let_time_pass(compacted, 2 * MINUTE)
    assert vacuum(compacted, "2h")["leftovers"] == 0
    assert vacuum(compacted)["leftovers"] == 4
    assert not any(path.exists() for path in [*temporary, failed])
    assert all(path.exists() for path in [*strangers, under_way, with_blobs])


def test_a_failed_flush_is_still_a_leftover_after_its_rival_went(compacted):
    failed = sstable_directories(compacted)[1].with_name("00000000_gen_1")
    shutil.copytree(sstable_directories(compacted)[1], failed)
    assert [vacuum(compacted)["sstables"] for _ in range(2)] == [2, 0]
    assert failed.exists()
    let_time_pass(compacted, HOUR + MINUTE)
    assert vacuum(compacted)["leftovers"] == 1


def test_a_shard_manifest_stays_for_a_day_after_the_next_came(table):
    flush_generations(table, 2)
    let_time_pass(table, DAY - MINUTE)
    assert vacuum(table)["shard_manifests"] == 0
    let_time_pass(table, 2 * MINUTE)
    flush_generations(table, 1, first_id=6)
    assert vacuum(table, "2d")["shard_manifests"] == 0
    with store_requests() as seen:
        vacuum(table, db=connect_probed())
    assert manifest_versions(table, UNSHARDED) == [3, 4, 5]
    pruned = [r for r in seen if r.operation == "delete" and r.key.endswith(".binpb")]
    assert [table / r.key for r in pruned] == [manifest_path(table, UNSHARDED, v) for v in (1, 2)]
    assert all(request.starts_batch for request in pruned)


@pytest.mark.parametrize("hint", [None, "", '{"version":1}'])
def test_the_hint_is_mended_before_old_manifests_go(table, hint):
    flush_generations(table, 4)
    path = hint_path(table, UNSHARDED)
    path.unlink() if hint is None else path.write_text(hint)
    let_time_pass(table, 2 * DAY)
    assert vacuum(table)["shard_manifests"] == 4
    lance_flush(table, [simple_row(12)])
    assert lance_ids(table) == list(range(13)) and problems(table) == []


def test_a_hint_that_was_lost_after_a_pruning_is_mended(table):
    flush_generations(table, 4)
    let_time_pass(table, 2 * DAY)
    vacuum(table)
    hint_path(table, UNSHARDED).unlink()
    before = [code for code, _ in problems(table)]
    vacuum(table)
    assert (before, problems(table)) == (["shard_manifest_unreachable"], [])


def test_a_vacuum_that_loses_every_race_says_so_and_keeps_the_sstables(compacted):
    def come_first(request):
        if creates("manifest")(request):
            commit_change(compacted, UNSHARDED)

    before = sorted(compacted.rglob("*_gen_*/**/*"))
    with store_requests(come_first), refused("first 64 times in a row; try again later"):
        call("lance_vacuum", compacted, db=connect_probed(), older_than="0s")
    assert before and sorted(compacted.rglob("*_gen_*/**/*")) == before


def test_a_hint_that_is_ahead(compacted):
    hint_path(compacted, UNSHARDED).write_text('{"version":99}')
    assert_passed_over(compacted, "hint names version 99")


@pytest.mark.parametrize(("status", "why"), [(1, "SEALED"), (7, "a status that we do not know")])
def test_a_shard_that_is_not_active(compacted, status, why):
    commit_change(compacted, UNSHARDED, status=status)
    assert_passed_over(compacted, why)


def test_a_shard_that_was_made_again_below_its_mark(compacted):
    commit_change(compacted, UNSHARDED, sstables=[], current_generation=2)
    assert_passed_over(compacted, "compacted beyond the generations")


def test_a_listed_path_that_is_no_sstables_name(compacted):
    entries = list(read_manifest(compacted, UNSHARDED).sstables)
    entries[0].path = "wal"
    commit_change(compacted, UNSHARDED, sstables=entries)
    assert_passed_over(compacted, "not under their generations' names")


def test_an_unreadable_shard_manifest(compacted):
    manifest_path(compacted, UNSHARDED, 5).write_bytes(b"")
    assert_passed_over(compacted, "the shard manifest is empty")


def test_a_base_table_that_has_lost_the_compacted_rows(compacted):
    for file in (compacted / "data").iterdir():
        file.unlink()
    assert_passed_over(compacted, "lance_check finds an error: data_file_missing")


def test_an_error_in_one_shard_spares_that_shard_alone(tmp_path):
    table = create_table(tmp_path / "t.lance", bucket_column="id", num_buckets=2)
    db = open_memtable(table)
    for _ in range(3):
        insert_ids(db, *range(10))
    flush(db)
    insert_ids(db, *range(10))
    sick, healthy = bucket_shard_id(0), bucket_shard_id(1)
    wal_path(table, sick, 4).write_bytes(b"torn")
    [skipped] = vacuum(table)["passed_over"]
    assert skipped["shard_id"] == sick and "wal_entry_unreadable" in skipped["reason"]
    assert (wal_positions(table, sick), wal_positions(table, healthy)) == ([1, 2, 3, 4], [3, 4])


@pytest.mark.parametrize("linked", [".", UNSHARDED, f"{UNSHARDED}/wal", f"{UNSHARDED}/*_gen_1"])
def test_a_link_is_never_followed(compacted, tmp_path, linked):
    directory = mem_wal_dir(compacted)
    [inside] = [directory] if linked == "." else directory.glob(linked)
    outside = inside.rename(tmp_path / "outside")
    inside.symlink_to(outside)
    before = snapshot(outside)
    assert_passed_over(compacted, "symbolic link")
    assert snapshot(outside) == before


def test_an_sstable_that_holds_a_link_stays(compacted, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside" / "precious").write_bytes(b"x")
    (sstable_directories(compacted)[1] / "data" / "link").symlink_to(tmp_path / "outside")
    assert reasons(compacted, "sstable") == {1: "it holds a symbolic link", 2: None}
    vacuum(compacted)
    assert (tmp_path / "outside" / "precious").exists()


@pytest.mark.newest_lance
def test_marks_that_an_erased_directory_id_left_behind(compacted):
    """They cover generations of the new directory that were never compacted."""
    drop_dir_id(compacted)
    for id in range(100, 104):
        lance_flush(compacted, [simple_row(id)])
    assert_passed_over(compacted, "mem_wal_cut_off")


@pytest.mark.newest_lance
def test_a_mem_wal_directory_that_is_not_in_use_is_left_alone(compacted):
    unused = shutil.copytree(mem_wal_dir(compacted), compacted / "_0badcafe_mem_wal")
    before = snapshot(unused)
    assert vacuum(compacted)["sstables"] == 2
    assert snapshot(unused) == before


def test_a_directory_of_tables(compacted, tmp_path):
    lance.write_dataset(SIMPLE.empty_table(), tmp_path / "plain.lance")
    broken = shutil.copytree(compacted, tmp_path / "broken.lance")
    min((broken / "_versions").glob("*.manifest")).write_bytes(b"?")
    with refused(f"failed for 1 of 3 tables.*\n{broken}"):
        call("lance_vacuum", tmp_path, older_than="0s", recursive="true")
    assert (len(sstable_directories(compacted)), len(list(broken.rglob("*_gen_*")))) == (1, 3)


def test_refusals(db, compacted, tmp_path, monkeypatch):
    plain = tmp_path / "plain.lance"
    lance.write_dataset(SIMPLE.empty_table(), plain)
    assert records(db, "SELECT * FROM lance_garbage(?)", plain) == []
    assert call("lance_vacuum", plain)["files"] == 0
    for age in ["7", "-1d", "1.5h", "99999999999999999999d"]:
        with refused("older_than", untouched=compacted):
            call("lance_vacuum", compacted, older_than=age)
        with refused("older_than is an age with a unit"):
            garbage(compacted, age)
    monkeypatch.setenv("LANCE_SQLITE_ALLOW", "rows,commit")
    with refused("LANCE_SQLITE_ALLOW", untouched=compacted):
        call("lance_vacuum", compacted, older_than="0s")
    assert garbage(compacted)


def test_a_dry_run_with_nothing_to_collect_reads_no_entry_and_no_sstable(compacted):
    with store_requests() as seen:
        assert rows(connect_probed(), "SELECT reason FROM lance_garbage(?)", compacted)
    assert not [r for r in seen if r.operation == "read" and ("_gen_" in r.key or "/wal/" in r.key)]


def test_a_loop_of_flush_compact_and_vacuum_stays_bounded(table):
    db = open_memtable(table)
    sizes = []
    for _ in range(6):
        for id in range(3):
            insert_ids(db, id)
        flush(db)
        compact_with_lance(table)
        vacuum(table)
        files = [
            p for p in mem_wal_dir(table).rglob("*") if p.is_file() and p.parent.name != "manifest"
        ]
        sizes.append((len(files), sstable_directories(table), listed_generations(table)))
    assert sizes == [(1, {}, [])] * 6
    assert lance_rows(table) == [simple_row(id) for id in range(3)]


def test_a_live_lance_writer_goes_on(table):
    flush_generations(table, 1)
    with lance_writer(table) as writer:
        writer.put(to_table(SIMPLE, [simple_row(3)]))
        compact_with_lance(table)
        assert vacuum(table)["sstables"] == 1
        writer.put(to_table(SIMPLE, [simple_row(4)]))
    assert listed_generations(table) == [2]
    assert lance_ids(table) == list(range(5)) and problems(table) == []
