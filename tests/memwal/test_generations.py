"""The generation that a WAL entry names never makes Lance, or us, skip an unflushed row."""

import shutil
from contextlib import suppress

import lance
import pytest
from support.arrow_data import encode
from support.extension import connect, rows
from support.keyless import KEYLESS, sstable_ids
from support.oracle import (
    SIMPLE,
    UNSHARDED,
    create_table,
    lance_flush,
    lance_writer,
    to_table,
)
from support.probe import FAIL, LOSE_REPLY, connect_probed, store_requests
from support.releases import NEWEST, OLDEST, in_release
from support.shard_files import drop_dir_id, manifest_path, read_manifest, wal_path
from support.upkeep import compact, create
from support.wal_files import entries, metadata_of, tags
from support.writing import flush, insert_ids, open_lance, refused, simple_row, unflushed_ids

BLOB_KEYS = ["generation", "generation_dir", "data_file", "creator_epoch", "batch_capacity"]
RESERVED = {"generation": "1", "writer_epoch": "9", "fence_sentinel": "true"}
RESERVED |= {f"mem_wal_target_{key}": "1" for key in BLOB_KEYS}
tagging = pytest.mark.newest_lance


@pytest.fixture
def keyless(tmp_path):
    return create_table(tmp_path / "t.lance", KEYLESS)


def commit_each(db, ids):
    for id in ids:
        insert_ids(db, id)


def add_foreign_entry(table, id, **metadata):
    schema = KEYLESS.with_metadata({"writer_epoch": "1", **metadata})
    data = encode(*to_table(schema, [simple_row(id)]).to_batches())
    wal_path(table, UNSHARDED, len(entries(table)) + 1).write_bytes(data)


def rename_in_entry(path, old, new):
    """Changes a key of the metadata, and leaves the layout ours."""
    assert len(old) == len(new) and path.read_bytes().count(old) == 1
    path.write_bytes(path.read_bytes().replace(old, new))


def as_released(path):
    """Makes an entry of ours name no generation and no version, as our releases wrote them."""
    for key in [b"generation", b"sqlite-lance:base_version"]:
        rename_in_entry(path, len(key).to_bytes(4, "little") + key, key_of_length(len(key)))


def key_of_length(length):
    return length.to_bytes(4, "little") + b"x" * length


def lance_puts_then_dies(table, ids, **limits):
    with lance_writer(table, **limits) as writer:
        for id in ids:
            writer.put(to_table(KEYLESS, [simple_row(id)]))
        killed = shutil.copytree(table, table.with_name("killed"))
    shutil.rmtree(table)
    killed.rename(table)


def lance_opens(table, **limits):
    """Under small limits Lance may flush a part of the WAL, and then refuse the rest."""
    with suppress(OSError):
        lance_writer(table, **limits).close()


@pytest.mark.parametrize("dir_id", [True, False])
def test_entries_name_the_sstable_that_they_are_meant_for(table, dir_id):
    db = open_lance(table if dir_id else drop_dir_id(table))
    commit_each(db, [1, 2])
    flush(db)
    insert_ids(db, 3)
    insert_ids(open_lance(table), 4)
    assert tags(table) == [1, 1, 2, 2]


def test_lance_13_replays_a_tail_without_a_directory_id(tmp_path):
    tables = [
        drop_dir_id(create_table(tmp_path / f"{n}.lance", SIMPLE.with_metadata(metadata)))
        for n, metadata in enumerate([{"a": "b"}, RESERVED])
    ]
    for table in tables:
        insert_ids(db := open_lance(table), 1)
        flush(db)
        insert_ids(db, 2)
        assert tags(table) == [1, 2]
    in_release(OLDEST, flush_each, tables)
    assert [sstable_ids(table) for table in tables] == [[1, 2], [1, 2]]


def flush_each(tables):
    for table in tables:
        lance_flush(table)


@pytest.mark.parametrize("dir_id", [True, False])
@pytest.mark.parametrize("schema", [SIMPLE, KEYLESS], ids=["keyed", "keyless"])
def test_a_tables_own_metadata_says_nothing_about_an_entry(tmp_path, schema, dir_id):
    table = create_table(tmp_path / "t.lance", schema.with_metadata(RESERVED | {"a": "b"}))
    db = open_lance(table if dir_id else drop_dir_id(table))
    insert_ids(db, 1)
    flush(db)
    insert_ids(db, 2)
    found = metadata_of(entries(table)[-1])
    assert found.pop(b"sqlite-lance:base_version") == b"2"
    assert found.pop(b"sqlite-lance:token").isdigit() and found.pop(b"sqlite-lance:synced") == b"1"
    assert found == {b"a": b"b", b"writer_epoch": b"1", b"generation": b"2"}
    assert unflushed_ids(open_lance(table)) == [2]
    lance_flush(table)
    assert sstable_ids(table) == [1, 2]


@tagging
@pytest.mark.parametrize("lance_again", [False, True])
@pytest.mark.parametrize("limit", ["max_memtable_rows", "max_memtable_batches"])
def test_a_wal_that_both_wrote_under_small_limits_of_lance(keyless, limit, lance_again):
    commit_each(open_lance(keyless), range(12))
    lance_puts_then_dies(keyless, range(100, 104))
    commit_each(open_lance(keyless), [200, 201])
    lance_opens(keyless, **{limit: 5})
    lance_flush(keyless) if lance_again else flush(open_lance(keyless), "all")
    assert sstable_ids(keyless) == [*range(12), *range(100, 104), 200, 201]


@tagging
def test_lance_replays_more_than_its_memtable_holds(tmp_path):
    table = create_table(tmp_path / "t.lance", KEYLESS, unsharded=True, max_memtable_rows=4)
    commit_each(open_lance(table, max_memtable_rows=100), range(7))
    commit_each(open_lance(table, max_memtable_rows=100), [7, 8])
    assert tags(table) == [1, 1, 1, 1, 2, 2, 2, 2, 3]
    lance_writer(table, max_memtable_rows=4).close()
    assert sstable_ids(table) == list(range(9))


@tagging
def test_we_never_name_a_generation_below_one_of_lance(keyless):
    insert_ids(open_lance(keyless), 1)
    add_foreign_entry(keyless, 2, generation="2")
    insert_ids(open_lance(keyless), 3)
    assert tags(keyless) == [1, 2, 2]
    lance_flush(keyless)
    assert sstable_ids(keyless) == [1, 2, 3]


def test_untagged_rows_that_we_take_over_are_flushed_before_ours_follow(keyless):
    commit_each(open_lance(drop_dir_id(keyless)), [1, 2])
    for path in entries(keyless):
        as_released(path)
    insert_ids(open_lance(keyless), 3)
    assert tags(keyless) == [0, 0, 2] and sstable_ids(keyless) == [1, 2]


@tagging
@pytest.mark.parametrize("lance_again", [False, True])
def test_we_keep_the_rows_that_lance_skips_after_splitting_untagged_ones(keyless, lance_again):
    commit_each(open_lance(drop_dir_id(keyless)), range(12))
    for path in entries(keyless):
        as_released(path)
    lance_puts_then_dies(keyless, [100, 101])
    lance_opens(keyless, max_memtable_rows=6)
    assert read_manifest(keyless, UNSHARDED).current_generation > max(tags(keyless)) > 0
    insert_ids(db := open_lance(keyless), 200)
    lance_flush(keyless) if lance_again else flush(db)
    assert sstable_ids(keyless) == [*range(12), 100, 101, 200]


def made_by_us(path):
    return create(path, "id INTEGER, name TEXT, score REAL")


def lance_15_follows_and_splits(table):
    lance_puts_then_dies(table, [100, 101])
    lance_opens(table, max_memtable_rows=6)
    lance_flush(table)


def test_lance_15_skips_nothing_behind_us_in_a_table_that_we_made(tmp_path):
    table = made_by_us(tmp_path / "t.lance")
    commit_each(open_lance(table), range(12))
    in_release(NEWEST, lance_15_follows_and_splits, table)
    assert sstable_ids(table) == [*range(12), 100, 101]


def lance_13_writes_then_we_do_then_it_splits(tables):
    """It leaves its trace in the WAL of one table, and in an SSTable of the other."""
    lance_puts_then_dies(tables[0], [100])
    lance_flush(tables[1], [simple_row(100)])
    for table in tables:
        commit_each(db := open_lance(table), [101])
        flush(db)
        commit_each(open_lance(table), range(12))
        assert set(tags(table)) == {0}
        lance_puts_then_dies(table, [], max_memtable_rows=5)
        assert read_manifest(table, UNSHARDED).replay_after_wal_entry_position > 5


def test_behind_lance_13_we_name_no_generation_until_a_later_release_writes(tmp_path):
    tables = [made_by_us(tmp_path / name) for name in ["wal.lance", "sstable.lance"]]
    in_release(OLDEST, lance_13_writes_then_we_do_then_it_splits, tables)
    in_release(NEWEST, flush_each, tables)
    for table in tables:
        assert sstable_ids(table) == [*range(12), 100, 101]
        insert_ids(open_lance(table), 200)
        assert tags(table)[-1] == read_manifest(table, UNSHARDED).current_generation


def lance_13_splits(table):
    lance_puts_then_dies(table, [], max_memtable_rows=5)


def test_our_next_commit_saves_tagged_rows_that_lance_13_has_split(tmp_path):
    table = made_by_us(tmp_path / "t.lance")
    commit_each(open_lance(table), range(12))
    in_release(OLDEST, lance_13_splits, table)
    assert read_manifest(table, UNSHARDED).current_generation > max(tags(table)) > 0
    insert_ids(open_lance(table), 200)
    in_release(NEWEST, flush_each, [table])
    assert sstable_ids(table) == [*range(12), 200]


def test_rows_that_lance_flushed_beyond_its_cursor_are_not_repeated(keyless):
    insert_ids(db := open_lance(keyless), 1)
    flush(db)
    add_foreign_entry(keyless, 1, generation="1")
    add_foreign_entry(keyless, 2, generation="2")
    assert unflushed_ids(open_lance(keyless)) == [2]


def test_a_row_that_lance_flushed_beyond_its_cursor_stays_deleted(table):
    insert_ids(db := open_lance(table), 1)
    flush(db)
    add_foreign_entry(table, 1, generation="1")
    add_foreign_entry(table, 2, generation="2")
    compact(table)
    lance.dataset(table).delete("id = 1")
    merged = "SELECT row ->> 'id' FROM lance_rows(?)"
    assert rows(connect(), merged, table) == [(2,)]
    flush(open_lance(table), "all")
    assert rows(connect(), merged, table) == [(2,)]


@pytest.mark.parametrize("key", ["generation", "mem_wal_target_generation"])
def test_a_key_that_our_first_release_copied_from_the_table_is_ignored(tmp_path, key):
    disguise = key[:-1] + "_"
    schema = KEYLESS.with_metadata({disguise: "1"})
    db = open_lance(table := drop_dir_id(create_table(tmp_path / "t.lance", schema)))
    insert_ids(db, 1)
    flush(db)
    insert_ids(db, 2)
    as_released(entries(table)[-1])
    rename_in_entry(entries(table)[-1], disguise.encode(), key.encode())
    flush(open_lance(table), "all")
    assert sstable_ids(table) == [1, 2]


@pytest.mark.parametrize("schema", [KEYLESS, SIMPLE], ids=["keyless", "keyed"])
@pytest.mark.parametrize("changed_since", [False, True])
def test_a_generation_that_is_the_tables_own_proves_nothing(tmp_path, schema, changed_since):
    metadata = {"generation": "7" if changed_since else "1"}
    table = create_table(tmp_path / "t.lance", schema.with_metadata(metadata))
    if changed_since:
        drop_dir_id(table)
    insert_ids(db := open_lance(table), 1)
    flush(db)
    add_foreign_entry(table, 2, generation="1")
    assert unflushed_ids(open_lance(table)) == [2]
    flush(open_lance(table), "all")
    assert sstable_ids(table) == [1, 2]


@tagging
@pytest.mark.parametrize("arrives", ["at once", "late", "never"])
def test_a_commit_after_a_flush_of_unknown_outcome(keyless, arrives):
    db = open_lance(keyless, connect_probed())
    insert_ids(db, 1)
    with (
        store_requests(lambda request: request.operation == "create" and LOSE_REPLY),
        refused("injected fault"),
    ):
        flush(db)
    published = manifest_path(keyless, UNSHARDED, 2)
    content = published.read_bytes()
    if arrives != "at once":
        published.unlink()
    insert_ids(db, 2)
    if arrives == "late":
        published.write_bytes(content)
    lance_flush(keyless)
    assert sstable_ids(keyless) == [1, 2]


@tagging
def test_a_flush_that_certainly_failed_leaves_the_generation_alone(table):
    insert_ids(db := open_lance(table, connect_probed()), 1)
    with store_requests(lambda request: request.operation == "create" and FAIL), refused("fault"):
        flush(db)
    insert_ids(db, 2)
    assert tags(table) == [1, 1]


def test_entries_and_sstables_follow_a_change_of_metadata(table):
    db = open_lance(table)
    insert_ids(db, 1)
    db.execute("BEGIN")
    insert_ids(db, 2)
    lance.dataset(table).update_schema_metadata({"owner": "search"})
    lance.dataset(table).update_field_metadata({"name": {"unit": "m"}})
    db.execute("COMMIT")
    assert metadata_of(entries(table)[-1])[b"owner"] == b"search"
    [entry] = flush(db)
    schema = lance.dataset(entries(table)[0].parent.parent / entry["path"]).schema
    assert schema.metadata[b"owner"] == b"search"
    assert schema.field("name").metadata[b"unit"] == b"m"
    assert sstable_ids(table) == [1, 2]
