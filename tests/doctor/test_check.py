"""lance_check: each code is provoked by damage to a table that Lance made."""

import json
import os
import re
import shutil

import lance
import pyarrow as pa
import pytest
from support import manifests
from support.damage import (
    DAMAGE,
    change_entries,
    change_last_field,
    hint_ahead,
    latest_shard_manifest,
    no_data_file,
    no_key_index,
    point_data_file_at,
    removed,
    table_hint,
    unlisted_sstable,
    unnamed_branch,
    wal_entries_missing,
    written,
)
from support.doctor import (
    append,
    codes,
    mark_compacted,
    numbers,
    only,
    paths_in_state,
    problems,
    sstable_path,
)
from support.extension import FIXTURES, ROOT, reference_table, reference_table_names, rows, shell
from support.manifests import edit_manifest
from support.oracle import UNSHARDED, lance_flush, lance_rows
from support.pages import page_text, sections, sql_blocks
from support.shard_files import commit_change, hint_path, mem_wal_dir, wal_path
from support.shard_files import manifest_path as shard_manifest_path

PAGE = (ROOT / "docs" / "operations.md").read_text()
SEVERITIES = dict(re.findall(r"^\| `(\w+)` \| (error|warning) \|", PAGE, re.MULTILINE))


@pytest.mark.parametrize(("fixture", "damage", "code", "saying"), DAMAGE)
def test_damage_gives_exactly_its_row(db, request, fixture, damage, code, saying):
    table = request.getfixturevalue(fixture)
    blamed = damage(table)
    path = blamed and str(blamed).removeprefix(f"{table}/")
    [problem] = problems(db, table)
    assert saying in problem.pop("message")
    assert problem == {"severity": SEVERITIES[code], "code": code, "path": path}
    if code.endswith(("_file_missing", "_incomplete")) or code == "sstable_missing":
        assert paths_in_state(db, table, "missing") == {path}


def test_every_code_is_documented_and_provoked():
    source = (ROOT / "ext" / "doctor" / "problem.c").read_text()
    in_source = dict(re.findall(r'\{"(\w+)",\s+an?_(error|warning)', source.lower()))
    assert len(in_source) == source.count("[CODE_")
    assert in_source == SEVERITIES
    tests = "".join(path.read_text() for path in ROOT.glob("tests/doctor/test_verify*.py"))
    verified = re.findall(r'"(\w+)"', tests)
    only_verified = re.findall(
        r"(?m)^\| `(\w+)`", sections(PAGE, 3)["Findings of lance_verify alone"]
    )
    assert set(only_verified) <= set(verified)
    assert {case.values[2] for case in DAMAGE} == set(in_source) - set(only_verified)


def test_every_kind_and_state_is_documented():
    source = (ROOT / "ext" / "census" / "file_tree.c").read_text()
    names = re.findall(r'\[(?:KIND|STATE)_\w+\] = "(\w+)"', source)
    columns, states = sections(page_text("reference.md"), 3)["lance_files(uri)"].split("| State |")
    kinds = re.findall(r"`(\w+)`", re.search(r"\| `kind` \|(.*)", columns)[1])
    assert sorted(names) == sorted(kinds + re.findall(r"(?m)^\| `(\w+)` \|", states))


def test_the_queries_of_the_page_run():
    queries, *_ = sql_blocks(sections(PAGE, 2)["Checking a table"])
    result = shell(queries, "-bail", cwd=FIXTURES)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_healthy_tables_give_no_rows(db, plain, sharded):
    for table in [plain, sharded, *FIXTURES.glob("*.lance")]:
        assert problems(db, table) == []


@pytest.mark.parametrize("name", reference_table_names())
def test_reference_tables(db, name):
    expected = {
        "flag_512": {"reader_flag_unsupported"},
        "flag_bit40": {"reader_flag_unsupported"},
        "flag_bit63": {"reader_flag_unsupported"},
        "flag_writer_only": {"writer_flag_unsupported"},
        "frag_reuse_stable": {"reader_flag_unsupported", "stable_row_ids_with_fragment_reuse"},
        "lance0_10_reused_ids": {"fragment_invalid"},
        "old_0_10_5": {"fragment_invalid"},
        "old_0_5_9": {"data_file_missing"},
    }
    assert set(codes(db, reference_table(name))) == expected.get(name, set())


def test_a_refused_uri_is_a_row(db):
    assert codes(db, "hdfs://bucket/table") == ["table_unreadable"]


def test_one_broken_table_does_not_end_a_query_over_many(db, plain, sharded, tmp_path):
    no_data_file(plain)
    uris = json.dumps([str(tmp_path / "absent"), str(sharded), str(plain), str(plain)])
    found = rows(db, "SELECT t.key, code FROM json_each(?) AS t, lance_check(t.value)", uris)
    assert found == [(0, "table_missing"), (2, "data_file_missing"), (3, "data_file_missing")]


def test_errors_come_before_warnings(db, plain):
    hint_ahead(plain)
    no_data_file(plain)
    assert codes(db, plain) == ["data_file_missing", "version_hint_wrong"]


def test_what_may_be_collected_may_be_gone(db, sharded):
    mark_compacted(sharded, 2)
    removed(sstable_path(sharded, 1))
    removed(sstable_path(sharded, 2) / "_pk_index")
    for number in range(1, 6):
        removed(wal_path(sharded, UNSHARDED, number))
        removed(shard_manifest_path(sharded, UNSHARDED, number))
    assert problems(db, sharded) == []
    assert paths_in_state(db, sharded, "missing") == set()
    change_entries(sharded, lambda entries: entries[2:])
    assert problems(db, sharded) == []


def test_stray_names_are_no_problem(db, sharded):
    removed(table_hint(sharded))
    removed(hint_path(sharded, UNSHARDED))
    for directory in [sharded, *(path for path in sharded.rglob("*") if path.is_dir())]:
        written(directory / ".DS_Store", b"")
        written(directory / ".tmpAbc123", b"")
        os.mkfifo(directory / "pipe")
    written(sharded / "_versions" / f"{manifests.manifest_name(3)}#1", b"")
    written(wal_path(sharded, UNSHARDED, 20).with_suffix(".arrow.tmp.00ff"), b"")
    assert problems(db, sharded) == []


def test_a_flush_in_flight_and_a_hint_on_its_way_are_no_problem(db, sharded):
    os.utime(only(unlisted_sstable(sharded, 4).glob("data/*")))
    hint = hint_path(sharded, UNSHARDED)
    before = hint.read_bytes()
    commit_change(sharded, UNSHARDED)
    written(hint, before)
    os.utime(latest_shard_manifest(sharded))
    assert problems(db, sharded) == []


def test_large_deletion_files_and_unusual_indexes_are_healthy(db, tmp_path):
    dataset = lance.write_dataset(numbers(0, 70000), tmp_path, max_rows_per_file=69000)
    dataset.delete("id % 7 = 0")
    assert {path.suffix for path in tmp_path.glob("_deletions/*")} == {".arrow", ".bin"}
    dataset.tags.create("deleted", dataset.version)
    dataset.create_scalar_index("text", "BTREE", train=False)
    dataset.create_scalar_index("id", "ZONEMAP")
    append(tmp_path, 0, 5).optimize.compact_files(defer_index_remap=True)
    assert problems(db, tmp_path) == []


def test_a_branch_that_is_being_made_is_no_problem(db, plain):
    lance.dataset(plain).create_branch("side")
    unnamed_branch(plain)
    assert problems(db, plain) == []


def test_no_type_that_lance_writes_is_unknown(db, tmp_path):
    member = pa.struct([("x", pa.int8())])
    types = [
        *(pa.null(), pa.bool_(), pa.uint16(), pa.float16(), pa.decimal256(40, 2), pa.binary(3)),
        *(pa.large_string(), pa.large_binary(), pa.string_view(), pa.binary_view()),
        *(pa.date32(), pa.date64(), pa.time32("s"), pa.time64("ns"), pa.duration("ms")),
        *(pa.timestamp("us", "+05:30"), pa.dictionary(pa.int8(), pa.string())),
        *(pa.list_(member), pa.large_list(member), pa.large_list(pa.int8()), pa.list_(member, 2)),
        *(pa.map_(pa.string(), pa.int8()), pa.json_(), pa.uuid()),
        pa.fixed_shape_tensor(pa.float32(), [2, 2]),
    ]
    fields = [pa.field(f"c{i}", type) for i, type in enumerate(types)]
    schema = pa.schema([*fields, lance.blob_field("blob")])
    lance.write_dataset(pa.Table.from_batches([], schema), tmp_path, data_storage_version="2.2")
    assert problems(db, tmp_path) == []


@pytest.mark.parametrize(("number", "value"), [(4, 77), (5, "strung")])
def test_lance_agrees_that_a_schema_is_unusable(plain, number, value):
    change_last_field(plain, number, value)
    with pytest.raises(Exception, match=f"{value}|aborted"):
        lance.dataset(plain, session=lance.Session()).to_table()


def test_lance_agrees_that_the_key_index_is_needed(db, sharded):
    assert len(lance_rows(sharded)) == 7
    no_key_index(sharded)
    with pytest.raises(OSError, match="page_lookup"):
        lance_rows(sharded)


def test_lance_agrees_that_a_gap_loses_rows(db, sharded):
    wal_entries_missing(sharded)
    assert codes(db, sharded) == ["wal_gap"]
    lance_flush(sharded)
    assert [key for key, name, _ in lance_rows(sharded) if name == "tail"] == []


def test_shards_of_a_branch_are_checked(db, sharded):
    lance.dataset(sharded).create_branch("side")
    shutil.copytree(mem_wal_dir(sharded), sharded / "tree/side" / mem_wal_dir(sharded).name)
    assert problems(db, sharded) == []
    removed(sstable_path(sharded / "tree/side", 2))
    assert only(problems(db, sharded))["path"].startswith(
        f"tree/side/{mem_wal_dir(sharded).name}/{UNSHARDED}/"
    )


def test_a_linked_mem_wal_is_checked(db, sharded, tmp_path):
    mem_wal_dir(sharded).symlink_to(mem_wal_dir(sharded).rename(tmp_path / "fast_disk"))
    assert problems(db, sharded) == []
    wal_entries_missing(sharded)
    assert codes(db, sharded) == ["wal_gap"]


def test_a_linked_shard_is_checked(db, sharded, tmp_path, monkeypatch):
    (mem_wal_dir(sharded) / UNSHARDED).symlink_to(
        (mem_wal_dir(sharded) / UNSHARDED).rename(tmp_path / "fast_disk")
    )
    assert problems(db, sharded) == []
    wal_entries_missing(sharded)
    assert codes(db, sharded) == ["wal_gap"]
    monkeypatch.setenv("LANCE_SQLITE_ROOTS", str(sharded))
    assert "outside LANCE_SQLITE_ROOTS" in only(problems(db, sharded))["message"]


@pytest.mark.parametrize(
    ("find", "code"),
    [
        (manifests.manifest_path, "manifest_unreadable"),
        (latest_shard_manifest, "shard_manifest_unreadable"),
        (lambda table: mem_wal_dir(table) / UNSHARDED, "file_unreadable"),
        (mem_wal_dir, "file_unreadable"),
    ],
)
def test_a_link_that_leads_nowhere_is_not_taken_for_a_cleanup(db, sharded, tmp_path, find, code):
    path = find(sharded)
    path.rename(tmp_path / "unmounted")
    path.symlink_to("nowhere")
    found = [(problem["code"], sharded / problem["path"]) for problem in problems(db, sharded)]
    assert (code, path) in found


def test_a_file_in_place_of_the_mem_wal_directory(db, sharded):
    shutil.rmtree(mem_wal_dir(sharded))
    mem_wal_dir(sharded).write_text("")
    assert codes(db, sharded) == ["file_unreadable"]


def test_a_refused_base_path_is_not_mistaken_for_a_directory_of_the_table(db, plain, monkeypatch):
    point_data_file_at(plain, (1, removed(table_hint(plain)).name), (7, 0))
    with edit_manifest(plain) as manifest:
        manifest.set(18, [(4, "_versions")])
    monkeypatch.setenv("LANCE_SQLITE_ROOTS", str(plain))
    assert codes(db, plain) == ["base_path_unreachable"]
