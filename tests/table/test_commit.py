"""What a new version carries over, and the tables that we refuse to commit to."""

import json

import lance
import pytest
from support import manifests
from support.oracle import SIMPLE, to_table
from support.shard_files import has_dir_id, mem_wal_dir
from support.upkeep import (
    base_rows,
    call,
    compact,
    create,
    enable,
    flushed,
    new_row,
    overtaken,
    with_backlog,
)
from support.writing import refused, simple_row

UPDATE = 108


def latest(table):
    return manifests.read_manifest(manifests.manifest_path(table))


def values(message, number):
    return [value for each, value in message if each == number]


def test_the_manifest_and_the_transaction(tmp_path):
    table = tmp_path / "t.lance"
    with_backlog(table)
    dataset = lance.dataset(table)
    dataset.update_config({"setting": "1"})
    dataset.update_metadata({"owner": "me"})
    dataset.update_schema_metadata({"about": "rows"})
    with manifests.edit_manifest(table) as manifest:
        manifest.set(4, 1)
        manifest.set(8, "a tag")
    before, directory = latest(table), mem_wal_dir(table)
    version = compact(table)["version"]
    after = latest(table)
    for copied in (1, 5, 15, 16, 19):
        assert values(after.message, copied) == values(before.message, copied) != []
    assert values(after.message, 2)[1] == values(before.message, 2)[1]
    assert (after.get(4), after.get(8), after.get(9), after.get(10)) == (None, None, 1, 9)
    assert after.get(11) == 3 and b"sqlite-lance" in after.get(13)
    assert mem_wal_dir(table) == directory
    hint = json.loads((table / "_versions" / "latest_version_hint.json").read_text())
    assert hint == {"version": version}

    assert (table / "_transactions" / after.get(12).decode()).read_bytes() == after.transaction
    transaction = dict(manifests.decode(after.transaction))
    assert set(transaction) == {1, 2, UPDATE} and transaction[1] == version - 1
    update = manifests.decode(transaction[UPDATE])
    assert values(update, 1) == [b"\2"] and values(update, 6) == [b"\0\1\2"]
    assert values(update, 2) + values(update, 3) == values(after.message, 2)[::2]
    assert {number for number, _ in update} - {11} == {1, 2, 3, 5, 6}
    assert not has_dir_id(table) or directory.name == f"_{dict(update)[11].decode()}_mem_wal"


def test_the_flag_of_deletion_files_follows_the_fragments(table):
    for tuples, deleted, flag in [([new_row(1), new_row(2)], [], 0), ([], [1], 1), ([], [2], 0)]:
        flushed(table, *tuples, deleted=deleted)
        compact(table)
        assert latest(table).get(9, 0) == latest(table).get(10, 0) == flag


def test_old_manifest_names_are_kept(tmp_path):
    table = tmp_path / "t.lance"
    lance.write_dataset(SIMPLE.empty_table(), table, enable_v2_manifest_paths=False)
    enable(table)
    flushed(table, new_row(1))
    compact(table)
    assert manifests.manifest_path(table).name == "3.manifest" and base_rows(table) == [new_row(1)]


def test_a_shallow_clone_leaves_its_source_alone(tmp_path):
    source = tmp_path / "source.lance"
    dataset = lance.write_dataset(to_table(SIMPLE, map(simple_row, range(4))), source)
    dataset.delete("id = 0")
    clone = tmp_path / "clone.lance"
    dataset.shallow_clone(str(clone), dataset.version)
    before = {path: path.read_bytes() for path in source.rglob("*") if path.is_file()}
    enable(clone)
    flushed(clone, new_row(1), deleted=[2])
    compact(clone)
    assert base_rows(clone) == [new_row(1), simple_row(3)]
    assert {path: path.read_bytes() for path in source.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize("bit", [2, 5, 7, 8])
def test_ordinary_flags_are_committed_over(table, bit):
    flushed(table, new_row(1))
    manifests.set_flags(table, (bit != 5) << bit, 1 << bit)
    compact(table)
    assert base_rows(table) == [new_row(1)]


@pytest.mark.parametrize("bit", [6, 9, 11, 12, 13, 14, 15, 16, 17, 19, 20, 21, 40])
def test_other_flags_are_refused_by_name(table, bit):
    flushed(table, new_row(1))
    manifests.set_flags(table, (bit not in (15, 17)) << bit, 1 << bit)
    with refused(rf"bit {bit}\b", untouched=table):
        compact(table)


@pytest.mark.parametrize("number", [17, 22, 27, 1000])
def test_an_unknown_field_might_be_an_offset(tmp_path, number):
    table = tmp_path / "t.lance"
    lance.write_dataset(SIMPLE.empty_table(), table)
    with manifests.edit_manifest(table) as manifest:
        manifest.set(number, 5)
    with refused(f"unsupported manifest field {number}", untouched=table):
        enable(table)


@pytest.mark.any_storage
@pytest.mark.parametrize("midway", [False, True])
def test_a_staged_manifest_shows_another_way_of_committing(table, midway):
    flushed(table, new_row(1))
    staged = table / "_versions" / f"{manifests.manifest_name(3)}-0f0e4c2a-aaaa"
    lists = iter([not midway, False, True])

    def stage():
        if next(lists):
            staged.write_bytes(b"")

    with refused(f"{staged.name} is a staged manifest"):
        overtaken(compact, table, stage, at="list", times=3)
    assert lance.dataset(str(table)).version == 2


@pytest.mark.buckets
def test_a_commit_to_a_bucket_needs_a_word_on_catalogs(place):
    table = create(place / "t.lance")
    flushed(table, new_row(1))
    lance.write_dataset(SIMPLE.empty_table(), str(place / "plain.lance"))
    for function, uri in [
        ("lance_compact", table),
        ("lance_enable_mem_wal", place / "plain.lance"),
    ]:
        with refused("DynamoDB.*catalog=none"):
            call(function, uri)
        assert call(function, uri, catalog="none")["version"] == 2


def test_no_other_catalog_is_supported(table):
    with refused("catalog can only be none"):
        compact(table, catalog="dynamodb")
    with refused(r"s3\+ddb"):
        compact("s3+ddb://bucket/t.lance?ddbTableName=versions", catalog="none")


def test_the_legacy_data_format_is_refused(tmp_path):
    table = tmp_path / "t.lance"
    lance.write_dataset(SIMPLE.empty_table(), table)
    with manifests.edit_manifest(table) as manifest:
        manifest.set(15)
    with refused("unsupported storage version 0.1", untouched=table):
        enable(table)
