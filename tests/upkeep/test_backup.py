"""lance_backup makes a table that stands alone, and copies only what is new."""

import os
import shutil
import uuid

import lance
import pyarrow as pa
import pytest
from support.cleaning import cleanup, ids, versions
from support.doctor import append
from support.extension import connect, reference_table, reference_table_names, rows
from support.history import all_rows, backup, damage_found, disable, restore, tag, tags, untag
from support.oracle import SIMPLE, create_table, lance_flush, lance_writer, to_table
from support.probe import FAIL, connect_probed, once_before, store_requests
from support.releases import RELEASES, in_release
from support.upkeep import (
    alter,
    base_rows,
    call,
    compact,
    create,
    flushed,
    maintain,
    merged_rows,
    new_row,
    with_backlog,
    with_fragments,
)
from support.vacuuming import compact_with_lance, listed_generations, vacuum
from support.writing import insert, open_lance, refused


@pytest.fixture
def source(tmp_path):
    return tmp_path / "source" / "t.lance"


@pytest.fixture
def copy(tmp_path):
    return tmp_path / "backups" / "t.lance"


def with_everything(table):
    expected = with_backlog(table)
    lance.dataset(str(table)).create_scalar_index("id", "BTREE")
    tag(table, "old", at=2)
    insert(open_lance(table), new_row(40))
    return [*expected, new_row(40)]


@pytest.mark.any_storage
def test_there_and_back_with_pending_rows_and_a_tag(place, source, copy):
    expected = with_everything(source)
    there = place / "there.lance"
    first = backup(source, there)
    assert first["version"] == 5 and first["files"] > 20
    assert backup(source, there) == {"version": 5, "files": 0, "bytes": 0}
    insert(open_lance(source), new_row(41))
    assert backup(source, there)["files"] == 1
    shutil.rmtree(source)
    backup(there, copy)
    for table in [there, copy]:
        assert all_rows(table) == [*expected, new_row(41)] and damage_found(table) == []
        assert tags(table) == {"old": 2} and versions(table) == [2, 5]
    assert merged_rows(copy) == expected[:-1] and ids(copy, "old") == list(range(20))


def carry_on(uri):
    lance_flush(uri, [new_row(3)])
    lance.dataset(uri).validate()
    append_row = to_table(SIMPLE, [new_row(4)])
    lance.write_dataset(append_row, uri, mode="append").cleanup_old_versions()


@pytest.mark.newest_lance
@pytest.mark.parametrize("release", RELEASES)
def test_lance_replays_and_writes_a_copy(source, copy, release):
    create(source)
    flushed(source, new_row(1))
    insert(open_lance(source), new_row(2))
    backup(source, copy)
    in_release(release, carry_on, str(copy))
    assert merged_rows(copy) == [new_row(id) for id in [1, 2, 3, 4]]


def test_a_repeat_only_lists(source, copy):
    with_backlog(source)
    backup(source, copy)
    with store_requests() as seen:
        backup(source, copy, db=connect_probed())
    assert [request.operation for request in seen] == ["list"] * 3


def test_it_follows_upkeep_and_leaves_nothing_spent(source, copy):
    expected = with_everything(source)
    backup(source, copy)
    untag(source, "old")
    maintain(source)
    insert(open_lance(source), new_row(41))
    backup(source, copy)
    assert all_rows(copy) == [*expected, new_row(41)] and tags(copy) == {}
    assert not list(copy.glob("*_mem_wal/*/*_gen_*")) and len(list(copy.rglob("*.arrow"))) <= 4
    assert rows(connect(), "SELECT code FROM lance_check(?)", copy) == []
    # Version 5 stays if the pending entry was copied in the same tick as its successor.
    assert cleanup(copy)["versions"] and versions(copy) in ([8], [5, 8])
    assert vacuum(copy)["passed_over"] == []
    disable(source)
    backup(source, copy)
    assert base_rows(copy) == [*expected, new_row(41)]
    assert not list(copy.glob("*_mem_wal"))


def test_without_the_power_delete_spent_files_stay(source, copy, env):
    def shard_files():
        return {*copy.glob("*_mem_wal/*/*_gen_*/**/*"), *copy.rglob("*.arrow")}

    expected = with_everything(source)
    backup(source, copy)
    untag(source, "old")
    maintain(source)
    before = shard_files()
    env["LANCE_SQLITE_ALLOW"] = "rows,commit"
    backup(source, copy)
    assert all_rows(copy) == expected and damage_found(copy) == []
    disable(source)
    backup(source, copy)
    shutil.rmtree(next(source.glob("*_mem_wal")))
    call("lance_enable_mem_wal", source)
    with refused("needs the power 'delete'"):
        backup(source, copy)
    assert shard_files() >= before and all_rows(copy) == expected
    env["LANCE_SQLITE_ALLOW"] = "rows,commit,delete"
    backup(source, copy)
    assert not shard_files() and all_rows(copy) == expected


def test_a_tag_that_the_user_gave_the_copy_stays(source, copy):
    append(str(source), 0, 1)
    backup(source, copy)
    tag(copy, "monday")
    append(str(source), 1, 2)
    backup(source, copy)
    tag(source, "monday")
    with refused("has a tag 'monday' of its own"):
        backup(source, copy)
    assert tags(copy) == {"monday": 1}


def test_a_tagged_version_of_a_replaced_source_is_not_taken_for_the_one_before(source, copy):
    for first in [0, 10]:
        shutil.rmtree(source, ignore_errors=True)
        append(append(str(source), first, first + 1), first + 1, first + 2)
        tag(source, "first", at=1)
        if not first:
            backup(source, copy)
    append(str(source), 20, 21)
    cleanup(source)
    with refused("has since been replaced"):
        backup(source, copy)


def test_a_killed_call_shows_no_old_row_that_only_lance_can_flush(source, copy):
    schema = SIMPLE.append(pa.field("_shard_id", pa.int64()))
    create_table(source, schema)
    with lance_writer(source) as writer:
        writer.put(to_table(schema, [(1, "old", 1.0, 0)]))
        backup(source, copy)
        writer.put(to_table(schema, [(1, "new", 1.0, 0)]))
    compact_with_lance(source)
    stop = lambda r: FAIL if r.operation == "create" and "/manifest/" in r.key else None  # noqa: E731
    with store_requests(stop), refused("injected fault"):
        backup(source, copy, db=connect_probed())
    assert rows(connect(), "SELECT row ->> 'name' FROM lance_rows(?)", copy) == [("new",)]


def test_compacted_sstables_come_only_for_a_tag(source, copy):
    expected = with_backlog(source)
    compact(source)
    backup(source, copy)
    assert listed_generations(copy) == []
    tag(source, "before", at=4)
    backup(source, copy)
    assert listed_generations(copy) == [1, 2]
    restore(copy, "tag:before")
    assert all_rows(copy) == expected


@pytest.mark.parametrize("kind", ["clone", "branch"])
def test_a_copy_of_a_clone_or_a_branch_stands_alone(source, copy, tmp_path, kind):
    append(str(source), 0, 5).delete("id = 1")
    lance.dataset(str(source)).create_scalar_index("id", "BTREE")
    dataset, derived = lance.dataset(str(source)), source.with_name("clone")
    if kind == "clone":
        append(dataset.shallow_clone(str(derived), 3), 5, 6).tags.create("first", 3)
    else:
        append(dataset.create_branch("b"), 5, 6).tags.create("of_branch", ("b", 4))
        derived = source / "tree" / "b"
        assert backup(source, tmp_path / "main")["branches_left_out"] == 1
    backup(derived, copy)
    shutil.rmtree(source.parent)
    found = lance.dataset(str(copy)).scanner(["id"], filter="id < 3")
    assert "ScalarIndexQuery" in found.explain_plan() and found.to_table()["id"].to_pylist() == [
        0,
        2,
    ]
    assert append(str(copy), 6, 7).count_rows() == 6 and damage_found(copy) == []
    assert kind == "branch" or ids(copy, "first") == [0, 2, 3, 4]


@pytest.mark.newest_lance
def test_tables_of_every_release(tmp_path):
    def contents(table):
        dataset = lance.dataset(str(table))
        return dataset.version, str(dataset.to_table(blob_handling="all_binary").to_pylist())

    own = [name for name in reference_table_names() if "tests" in reference_table(name).parts]
    for name in own:
        source = reference_table(name)
        backup(source, tmp_path / name)
        assert contents(tmp_path / name) == contents(source), name
        assert len(damage_found(tmp_path / name)) <= len(damage_found(source)), name
    assert len(own) > 10


@pytest.mark.newest_lance
def test_blobs_beside_a_data_file(source, copy):
    value = os.urandom(300_000)
    schema = pa.schema([lance.blob_field("b")])
    batch = pa.table([lance.blob_array([value])], schema=schema)
    lance.write_dataset(batch, str(source), data_storage_version="2.2")
    assert list(source.glob("data/*/*.blob"))
    backup(source, copy)
    assert lance.dataset(str(copy)).take_blobs("b", indices=[0])[0].read() == value


def test_pending_rows_keep_their_columns(source, copy):
    create(source, "id INTEGER PRIMARY KEY, a TEXT, b TEXT")
    flushed(source, (1, "a1", "b1"))
    insert(open_lance(source), (2, "a2", "b2"))
    dataset = lance.dataset(str(source))
    dataset.alter_columns({"path": "a", "name": "renamed"})
    dataset.drop_columns(["b"])
    dataset.add_columns(pa.field("b", pa.string()))
    backup(source, copy)
    assert all_rows(copy) == all_rows(source) == [(1, "a1", None), (2, "a2", None)]


def test_a_column_that_comes_during_the_call_comes_with_its_values(source, copy):
    create(source, "id INTEGER PRIMARY KEY")

    def widen():
        alter(source, "ADD COLUMN a TEXT")
        insert(open_lance(source), (1, "a"))

    with store_requests(once_before(lambda request: request.operation == "create", widen)):
        backup(source, copy, db=connect_probed())
    assert all_rows(copy) == [(1, "a")]


def test_what_is_not_its_own_earlier_backup_is_refused(source, copy, tmp_path):
    with_fragments(source, range(2))
    flushed(source, new_row(5))
    append(str(other := tmp_path / "other"), 0, 1)
    for place in [source, source / "inner", source.parent]:
        with refused("overlap", untouched=tmp_path):
            backup(source, place)
    with refused("which no backup of this table put there", untouched=tmp_path):
        backup(source, other)
    with refused("not a Lance|does not exist|no such|No such", untouched=tmp_path):
        backup(tmp_path / "none", copy)
    copy.mkdir(parents=True)
    (copy / ".tmp-notes").write_text("mine")
    backup(source, copy)
    assert (copy / ".tmp-notes").exists()
    with refused("is a backup of another table", untouched=tmp_path):
        backup(other, copy)
    (copy / "notes.txt").write_text("mine")
    with refused("holds 'notes.txt'", untouched=tmp_path):
        backup(source, copy)


@pytest.mark.parametrize("change", ["commit", "wal", "source_replaced", "shard_begun_anew"])
def test_sides_that_have_gone_apart_are_refused(source, copy, change):
    create(source)
    insert(open_lance(source), new_row(1))
    backup(source, copy)
    if change == "commit":
        alter(copy, "ADD COLUMN a TEXT")
        alter(source, "ADD COLUMN b TEXT")
    elif change == "wal":
        insert(open_lance(copy), new_row(2))
    else:
        shutil.rmtree(source if change == "source_replaced" else source / "_mem_wal")
        insert(open_lance(create(source, if_not_exists="true")), new_row(3))
    before = all_rows(copy)
    with refused(
        "has been written to" if change in ("commit", "wal") else "has since been replaced"
    ):
        backup(source, copy)
    assert all_rows(copy) == before


def test_damage_is_mended_in_the_copy_and_refused_in_the_source(source, copy, tmp_path):
    append(str(source), 0, 5)
    backup(source, copy)
    [file] = (path.relative_to(source) for path in source.glob("data/*"))
    (copy / file).write_bytes(b"cut")
    assert backup(source, copy)["files"] == 1 and ids(copy) == [0, 1, 2, 3, 4]
    (source / file).write_bytes(b"cut")
    with refused(f"{file}: damaged: it has 3 bytes"):
        backup(source, tmp_path / "second")
    (source / file).unlink()
    with refused(f"{file}"):
        backup(source, tmp_path / "second")
    assert not list(tmp_path.glob("second/_versions/*"))


def test_many_files_at_once(source, copy):
    append(str(source), 0, 40, max_rows_per_file=1)
    lost = sorted(source.glob("data/*"))[20]
    content = lost.read_bytes()
    lost.unlink()
    with refused(lost.name):
        backup(source, copy)
    assert len(list(copy.glob("data/*"))) == 39
    lost.write_bytes(content)
    assert backup(source, copy)["files"] == 2 and ids(copy) == list(range(40))
    backup(source, fresh := copy.with_name("fresh"))
    assert snapshot_of(fresh / "data") == snapshot_of(source / "data")


def snapshot_of(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_powers_and_roots(source, copy, env):
    append(str(source), 0, 1)
    for allowed, missing in [("commit", "rows"), ("rows", "commit")]:
        env["LANCE_SQLITE_ALLOW"] = allowed
        with refused(f"lance_backup.*{missing}"):
            backup(source, copy)
    env.update(LANCE_SQLITE_ALLOW="rows,commit", LANCE_SQLITE_ROOTS=str(source.parent))
    with refused("LANCE_SQLITE_ROOTS"):
        backup(source, copy)
    (source / "data").rename(outside := source.parents[1] / "outside")
    (source / "data").symlink_to(outside)
    with refused("LANCE_SQLITE_ROOTS"):
        backup(source, source.with_name("inside"))
    assert not copy.parent.exists() and not list(source.parent.glob("inside/data/*"))


@pytest.mark.buckets
def test_a_large_file_goes_both_ways_in_pieces(emulator, proxy, place, source, copy):
    append(str(source), 0, 1)
    lance.dataset(str(source)).create_scalar_index("id", "BTREE")
    [directory] = source.glob("_indices/*")
    is_thorough = emulator.scheme == "s3"  # more parts than are read at once, and a second bucket
    (directory / "large").write_bytes(
        content := os.urandom(1_000_003) * (70 if is_thorough else 18)
    )
    backup(source, there := place / "a")
    if is_thorough:
        backup(there, there := place / "b")
    backup(there, copy)
    assert (copy / directory.relative_to(source) / "large").read_bytes() == content
    assert max(len(request.body) for request in proxy.requests) == 16 << 20
    ranges = [
        each.headers.get("range")
        for each in proxy.requests
        if each.path.endswith("/large") and each.method == "GET"
    ]
    assert len(ranges) >= 3 and all(ranges)


@pytest.mark.buckets("azure", "gcs")
@pytest.mark.parametrize("other", ["s3", "azure", "gcs"])
def test_from_one_kind_of_bucket_to_another(start_emulator, env, place, source, other):
    server = start_emulator(other)
    env.update(server.settings(server.endpoint))
    expected = with_everything(source)
    backup(source, first := place / "a")
    backup(first, second := server.path(uuid.uuid4().hex))
    backup(second, third := place / "b")
    assert all_rows(third) == expected and damage_found(third) == []
