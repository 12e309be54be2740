"""lance_cleanup: what goes, and what keeps a version or a file."""

import os
import shutil
import sqlite3

import lance
import pyarrow as pa
import pytest
from support import damage, manifests
from support.cleaning import (
    PAST_IDS,
    clean_with_lance,
    cleanup,
    ids,
    ids_by_version,
    names,
    opened,
    versions,
    with_past,
)
from support.doctor import append, numbers, only, stray
from support.extension import connect, reference_table_names, rows
from support.probe import FAIL, connect_probed, store_requests
from support.storage.paths import ObjectPath
from support.trading import RECORD
from support.upkeep import call, problems
from support.vacuuming import DAY, HOUR, let_time_pass

NOTHING = {"versions": 0, "files": 0, "bytes": 0, "kept": {}}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return with_past(tmp_path_factory.mktemp("cleanup") / "t.lance")


@pytest.fixture
def past(original, tmp_path):
    return shutil.copytree(original, tmp_path / "t.lance")


def size_of(table):
    return sum(path.stat().st_size for path in table.rglob("*") if path.is_file())


def empty_directories(table):
    return [path for path in table.glob("*/*") if path.is_dir() and not any(path.iterdir())]


def assert_leaves_what_lance_leaves(table):
    twin = shutil.copytree(table, table.with_name("twin"))
    clean_with_lance(twin)
    before, size, count = names(table), size_of(table), len(versions(table))
    result = cleanup(table)
    assert names(table) == names(twin) and empty_directories(table) == []
    assert result["versions"] == count - len(versions(table)) > 0
    assert (result["files"], result["bytes"]) == (len(before - names(table)), size - size_of(table))
    assert cleanup(table)["files"] == 0
    return result


@pytest.mark.parametrize(
    "options",
    [{}, {"enable_stable_row_ids": True}, {"enable_v2_manifest_paths": False}],
    ids=["plain", "stable row ids", "V1 names"],
)
def test_it_leaves_what_lance_leaves(tmp_path, options):
    table = with_past(tmp_path / "t.lance", **options)
    assert_leaves_what_lance_leaves(table)
    opened(table).validate()
    assert ids(table) == PAST_IDS and problems(table) == []
    assert opened(table).to_table(filter="id = 7").num_rows == 1


def test_storage_0_1(tmp_path):
    table = tmp_path / "t.lance"
    lance.write_dataset(numbers(0, 5), table, data_storage_version="legacy")
    lance.write_dataset(numbers(5, 9), table, mode="overwrite", data_storage_version="legacy")
    assert_leaves_what_lance_leaves(table)
    assert ids(table) == [5, 6, 7, 8]


@pytest.mark.parametrize("name", reference_table_names())
def test_a_reference_table_reads_as_before(reference_copy, name):
    def outcome():
        try:
            return rows(connect(), "SELECT * FROM lance_rows(?)", table)
        except sqlite3.Error as error:
            return str(error)

    table = reference_copy(name)
    before, errors = outcome(), problems(table)
    try:
        cleanup(table)
    except sqlite3.Error:
        assert errors
    assert (outcome(), problems(table)) == (before, errors)


@pytest.mark.any_storage
def test_on_every_store(place, emulator):
    table = with_past(place / "t.lance")
    opened(table).tags.create("first", 1)
    if isinstance(table, ObjectPath):
        with pytest.raises(sqlite3.Error, match="catalog=none"):
            call("lance_cleanup", table, older_than="0s")
    assert cleanup(table, "1h")["files"] == 0
    before, latest = names(table), opened(table).version
    result = cleanup(table)
    assert ids_by_version(table) == {1: list(range(10)), latest: PAST_IDS}
    assert result["files"] == len(before - names(table)) and names(table) < before
    assert cleanup(table) == NOTHING | {"kept": {"tagged": 1}}


def test_a_version_is_as_old_as_its_successor(past):
    let_time_pass(past, 30 * DAY)
    latest = opened(past).version
    append(past, 20, 21)
    append(past, 21, 22)
    assert call("lance_cleanup", past)["kept"] == {"recent": 2}
    assert versions(past) == [latest, latest + 1, latest + 2]
    assert ids(past, latest) == PAST_IDS


def test_keep(past):
    before = ids_by_version(past)
    assert cleanup(past, keep=100)["files"] == 0
    assert cleanup(past, keep=3)["kept"] == {"newest": 2}
    assert ids_by_version(past) == dict(list(before.items())[-3:])


def test_a_tag_keeps_its_version_and_its_index(past):
    opened(past).tags.create("indexed", 4)
    before = ids(past, 4)
    assert assert_leaves_what_lance_leaves(past)["kept"] == {"tagged": 1}
    assert ids(past, 4) == before
    assert opened(past, 4).to_table(filter="id = 2").num_rows == 1


@pytest.mark.parametrize("way", ["directly", "by a link", "in a copy"])
def test_a_branch_keeps_its_parent_and_its_files(past, way):
    append(opened(past).create_branch("side", 2), 50, 51)
    place = past.with_name("other")
    if way == "by a link":
        place.symlink_to(past)
    elif way == "in a copy":
        shutil.copytree(past, place)
    assert cleanup(past if way == "directly" else place)["kept"] == {"branched": 1}
    if way == "in a copy":
        shutil.rmtree(past)
        place.rename(past)
    side = opened(past).checkout_version(("side", None))
    assert sorted(side.to_table()["id"].to_pylist()) == [*range(20), 50]
    assert versions(past)[0] == 2 and problems(past) == []


@pytest.mark.parametrize("in_a_copy", [False, True])
def test_a_branch_without_its_file_keeps_the_files_that_it_names(past, in_a_copy):
    needed = {fragment.data_files()[0].path for fragment in opened(past, 2).get_fragments()}
    opened(past).create_branch("side", 2)
    only(past.glob("_refs/branches/*")).unlink()
    table = shutil.copytree(past, past.with_name("other")) if in_a_copy else past
    let_time_pass(table, 30 * DAY)
    assert cleanup(table)["versions"] and cleanup(table) == NOTHING
    assert len(versions(table)) == 1 and needed < names(table / "data")


def test_a_detached_version_keeps_its_files(past):
    fragment = lance.fragment.LanceFragment.create(past, numbers(50, 51))
    operation = lance.LanceOperation.Append([fragment])
    latest = opened(past).version
    detached = lance.LanceDataset.commit(
        past, operation, read_version=latest, detached=True
    ).version
    lance.write_dataset(numbers(0, 1), past, mode="overwrite")
    let_time_pass(past, 30 * DAY)
    assert cleanup(past)["versions"]
    assert ids(past, detached) == [*PAST_IDS, 50]


def test_a_commit_under_way_keeps_its_files(past):
    fragment = lance.fragment.LanceFragment.create(past, numbers(50, 51))
    let_time_pass(past, 7 * DAY - HOUR)
    assert cleanup(past)["versions"]
    operation = lance.LanceOperation.Append([fragment])
    lance.LanceDataset.commit(past, operation, read_version=opened(past).version)
    assert ids(past) == [*PAST_IDS, 50]


def test_files_that_nothing_names(past):
    cleanup(past)
    index = "_indices/11111111-1111-4111-8111-111111111111"
    known = ["data/a.lance", "data/a/1.blob", "data/.tmp1", "_versions/.tmp2", f"{index}/x/y"]
    known += ["_deletions/0-1-2.arrow", "_deletions/0-1-3.bin", "_transactions/1-a.txn"]
    unknown = ["notes.txt", "data/a.parquet", "data/b/1.blob", "_blobs/c.blob", "_fri/d"]
    unknown += ["_indices/mine/x", "_mem_wal/e", "tree/x/data/f.lance", "other/data/g.lance"]
    before = names(past)
    for name in known + unknown:
        (past / name).parent.mkdir(parents=True, exist_ok=True)
        (past / name).write_bytes(b"x")
    assert cleanup(past) == NOTHING
    let_time_pass(past, 8 * DAY)
    assert cleanup(past, "9d") == NOTHING
    assert cleanup(past) == NOTHING | {"files": len(known), "bytes": len(known)}
    assert names(past) == before | set(unknown) and empty_directories(past) == []


def test_an_index_goes_or_stays_whole(past):
    directory = past / "_indices/11111111-1111-4111-8111-111111111111"
    directory.mkdir()
    (directory / "old").write_bytes(b"x")
    let_time_pass(past, 30 * DAY)
    (directory / "new").write_bytes(b"x")
    live = past / "_indices" / str(opened(past).describe_indices()[0].segments[0].uuid)
    unlisted = stray(past, f"{live.relative_to(past)}/unlisted.lance")
    cleanup(past)
    assert (directory / "old").exists() and (past / unlisted).exists()


@pytest.mark.newest_lance
@pytest.mark.parametrize("managed", [False, True])
def test_blobs(tmp_path, managed):
    table, metadata = tmp_path / "t.lance", {"lance.blob.managed": "true"} if managed else None
    schema = pa.schema([lance.blob_field("b"), ("id", pa.int8())], metadata=metadata)
    for id, mode in enumerate(["create", "overwrite", "append"]):
        data = pa.table([lance.blob_array([bytes([id]) * (5 << 20)]), [id]], schema=schema)
        lance.write_dataset(data, table, mode=mode)
    opened(table).optimize.compact_files()
    blobs = set(table.rglob("*.blob"))
    has_flag = manifests.read_manifest(manifests.manifest_path(table)).get(9, 0) & 1 << 14
    let_time_pass(table, 30 * DAY)
    if has_flag:
        assert cleanup(table)["versions"] and set(table.rglob("*.blob")) == blobs
    else:
        assert_leaves_what_lance_leaves(table)
        assert set(table.rglob("*.blob")) < blobs
    taken = opened(table).take_blobs("b", indices=[0, 1])
    assert [blob.read()[-1] for blob in taken] == [1, 2]


def test_a_recursive_call_keeps_what_shallow_clones_need(past):
    clone = past.with_name("z.lance")
    opened(past).shallow_clone(clone, 4)
    before = ids(clone)
    append(clone, 50, 51)
    for _ in range(2):
        let_time_pass(past.parent, 30 * DAY)
        result = cleanup(past.parent, recursive="true")
        assert ids(clone) == [*before, 50] and ids(past) == PAST_IDS
        assert opened(clone).to_table(filter="id = 2").num_rows == 1
    assert [table["files"] for table in result["tables"]] == [0, 0]
    assert len(versions(past)) == len(versions(clone)) == 1
    shutil.rmtree(clone)
    assert only(cleanup(past.parent, recursive="true")["tables"])["files"] > 0


def test_a_table_that_cannot_be_fetched_may_be_a_clone(past):
    clone = past.with_name("z.lance")
    opened(past).shallow_clone(clone, 2)
    before, first = names(past), f"_versions/{manifests.manifest_path(clone).name}"

    def deny(request):
        met = [earlier for earlier in seen if earlier.key == first]
        return FAIL if request.key == first and len(met) == 2 else None

    with store_requests(deny) as seen:
        result = cleanup(past.parent, recursive="true", db=connect_probed())
    assert "z.lance may be a clone" in result["tables"][0]["passed_over"]
    assert names(past) == before


def test_a_clone_deletes_nothing_in_its_source(past):
    clone = past.with_name("clone.lance")
    opened(past).shallow_clone(clone, 4)
    lance.write_dataset(numbers(0, 1), clone, mode="overwrite")
    before = names(past)
    assert cleanup(clone)["versions"] == 1
    assert names(past) == before


def unknown_field(table):
    with manifests.edit_manifest(table, 2) as manifest:
        manifest.set(99, "data/other.lance")


def linked_data(table):
    (table / "data").symlink_to((table / "data").rename(table.with_name("elsewhere")))


def empty_latest_data(table):
    name = opened(table).get_fragments()[0].data_files()[0].path
    (table / "data" / name).write_bytes(b"")


def staged(table):
    name = f"{manifests.manifest_name(99)}-11111111-1111-4111-8111-111111111111"
    (table / "_versions" / name).write_bytes(b"x")


def torn_tag(table):
    opened(table).tags.create("t", 1)
    (table / "_refs/tags/t.json").write_bytes(b"")


def dangling_tag(table):
    opened(table).tags.create("t", 1)
    manifests.manifest_path(table, 1).unlink()


@pytest.mark.parametrize(
    ("harm", "saying"),
    [
        (lambda table: damage.halved(manifests.manifest_path(table, 2)), "unreadable"),
        (lambda table: damage.halved(manifests.manifest_path(table)), "unreadable"),
        (lambda table: manifests.set_flags(table, writer=1 << 40, version=2), "feature flag"),
        (lambda table: manifests.manifest_path(table).unlink(), "a hint names"),
        (unknown_field, "a field that is not understood"),
        (linked_data, "symbolic link"),
        (empty_latest_data, "a repair may need"),
        (staged, "staged"),
        (torn_tag, "a tag or a branch is unreadable"),
        (dangling_tag, "a tagged version has no manifest"),
        (lambda table: lance.write_dataset(numbers(0, 1), table / "data/x"), "another table"),
    ],
)
def test_where_it_is_unsure_it_keeps_everything(past, harm, saying):
    harm(past)
    stray(past)
    before = names(past.parent)
    result = cleanup(past)
    assert saying in result.pop("passed_over")
    assert result == NOTHING and names(past.parent) == before


def test_it_finishes_a_cleanup_of_lance_that_was_killed(past):
    (past / "data" / opened(past, 1).get_fragments()[0].data_files()[0].path).unlink()
    cleanup(past)
    assert ids_by_version(past) == {opened(past).version: PAST_IDS}
    assert rows(connect(), "SELECT * FROM lance_check(?)", past) == []


def test_the_keys_of_auto_cleanup_are_not_acted_on(past):
    config = {"lance.auto_cleanup.interval": "1000", "lance.auto_cleanup.older_than": "0s"}
    opened(past).update_config(config)
    assert call("lance_cleanup", past)["files"] == 0


def test_with_nothing_old_it_reads_no_manifest(past):
    with store_requests() as seen:
        call("lance_cleanup", past, db=connect_probed())
    assert [request.key for request in seen if request.operation != "list"] == [RECORD]


def test_it_needs_the_power_to_delete(past, monkeypatch):
    monkeypatch.setitem(os.environ, "LANCE_SQLITE_ALLOW", "commit")
    with pytest.raises(sqlite3.Error, match="delete"):
        cleanup(past)
