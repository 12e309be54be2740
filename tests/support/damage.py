"""Ways to damage the tables of support.doctor, each with the row that lance_check must give."""

import os
import shutil
import struct

import lance
import pyarrow as pa
import pytest

from support import manifests
from support.doctor import (
    DAY,
    age,
    mark_compacted,
    only,
    sstable_path,
)
from support.manifests import edit_manifest, manifest_path, set_flags
from support.oracle import UNSHARDED, create_table, lance_flush
from support.shard_files import (
    commit_change,
    has_dir_id,
    hint_path,
    manifest_versions,
    mem_wal_dir,
    read_manifest,
    wal_path,
)
from support.shard_files import manifest_path as shard_manifest_path

DAMAGE = []


def provokes(code, saying="", on="plain"):
    """Registers a function that damages a table and returns the path that must be blamed."""

    def register(damage):
        DAMAGE.append(pytest.param(on, damage, code, saying, id=damage.__name__))
        return damage

    return register


def removed(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    return path


def written(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def halved(path):
    return written(path, path.read_bytes()[: path.stat().st_size // 2])


def fifo(path):
    os.mkfifo(removed(path))
    return path


def data_file(table, version=None):
    [fragment] = lance.dataset(table, version).get_fragments()
    return table / "data" / only(fragment.data_files()).path


def arrow_deletions(table, offsets):
    path = only(table.glob("_deletions/*"))
    batch = pa.table({"row_id": pa.array(offsets, pa.uint32())})
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_file(path, batch.schema, options=options) as writer:
        writer.write(batch)
    return path


def point_data_file_at(table, *fields):
    with edit_manifest(table) as manifest:
        manifest.set(manifests.FRAGMENTS, [(2, [*fields, (4, 2), (5, 2)]), (4, 10)])
    return manifest_path(table)


def table_hint(table):
    return table / "_versions" / "latest_version_hint.json"


@provokes("table_missing")
def no_directory(table):
    removed(table)


@provokes("table_missing")
def no_versions(table):
    removed(table / "_versions")


@provokes("table_unreadable", "depth limit")
def endless_directories(table):
    table.joinpath(*["deeper"] * 70).mkdir(parents=True)


@provokes("manifest_unreadable", "last good version before it is 3")
def empty_latest_manifest(table):
    return written(manifest_path(table), b"")


@provokes("manifest_unreadable", "last good version before it is 1")
def torn_old_manifest(table):
    return halved(manifest_path(table, 2))


@provokes("manifest_unreadable", "no good version")
def first_manifest_is_a_fifo(table):
    return fifo(manifest_path(table, 1))


@provokes("manifest_unreadable")
def torn_detached_manifest(table):
    return written(table / "_versions" / f"d{2**63 + 5}.manifest", b"torn")


@provokes("manifest_names_mixed", "1 manifests have V1 names and 3")
def mixed_names(table):
    return manifest_path(table, 2).rename(table / "_versions" / "2.manifest").parent


@provokes("manifest_version_wrong", "named as version 4 but holds version 1")
def manifest_copied_over_another(table):
    return written(manifest_path(table), manifest_path(table, 1).read_bytes())


def change_last_field(table, number, value):
    with edit_manifest(table) as manifest:
        *others, last = [field for key, field in manifest.message if key == manifests.FIELDS]
        changed = manifests.replaced(manifests.decode(last), number, value)
        manifest.set(manifests.FIELDS, *others, changed)
    return manifest_path(table)


@provokes("schema_invalid", "parent id 77")
def field_without_its_parent(table):
    return change_last_field(table, 4, 77)


@provokes("type_unknown", "unknown type 'strung'")
def field_of_no_type(table):
    return change_last_field(table, 5, "strung")


@provokes("version_hint_wrong", "unreadable")
def empty_hint(table):
    return written(table_hint(table), b"")


@provokes("version_hint_wrong", "unreadable")
def hint_is_a_fifo(table):
    return fifo(table_hint(table))


@provokes("version_hint_wrong", "version 9, but the latest is 4")
def hint_ahead(table):
    return written(table_hint(table), b'{"version":9}')


@provokes("version_hint_wrong", "version 2, but the latest is 4")
def hint_behind(table):
    age(table, 5)
    return written(table_hint(table), b'{"version":2}')


@provokes("version_hint_wrong", "version 3, but the latest is 4")
def hint_left_behind_long_ago(table):
    written(table_hint(table), b'{"version":3}')
    age(table)
    return table_hint(table)


@provokes("transaction_missing")
def no_transaction(table):
    with edit_manifest(table) as manifest:
        manifest.transaction = None
    return removed(table / "_transactions" / manifest.get(manifests.TRANSACTION_FILE).decode())


@provokes("reader_flag_unsupported", "bit 9 (FLAG_FRAG_REUSE_WITH_STABLE_ROW_IDS), bit 63")
def reader_flags(table):
    set_flags(table, reader=1 << 63 | 512, writer=512)
    return manifest_path(table)


@provokes("writer_flag_unsupported", "bit 41")
def writer_flag(table):
    set_flags(table, writer=1 << 41)
    return manifest_path(table)


@provokes("flag_half_set", "bit 10")
def half_a_pair(table):
    set_flags(table, writer=1024)
    return manifest_path(table)


@provokes("stable_row_ids_with_fragment_reuse", "bit 9 is not set", on="stable")
def undeclared_reuse_with_stable_ids(table):
    manifests.add_fragment_reuse_index(table)
    return manifest_path(table)


@provokes("ref_unreadable")
def torn_tag(table):
    return written(table / "_refs/tags/torn.json", b'{"vers')


@provokes("ref_dangling", "version 1 of main")
def tag_without_its_version(table):
    lance.dataset(table).tags.create("first", 1)
    removed(manifest_path(table, 1))
    return table / "_refs/tags/first.json"


@provokes("ref_dangling", "branch 'a/b'")
def branch_without_its_directory(table):
    lance.dataset(table).create_branch("a/b")
    return removed(table / "tree/a/b")


def unnamed_branch(table):
    removed(table / "_refs/branches/side.json")
    return table / "tree/side"


@provokes("branch_orphan", "branch 'side'")
def old_branch_without_its_file(table):
    lance.dataset(table).create_branch("side")
    age(table, 2 * DAY)
    return unnamed_branch(table)


@provokes("branch_orphan", "tag kept")
def tagged_branch_without_its_file(table):
    lance.dataset(table).create_branch("side").tags.create("kept", ("side", 4))
    return unnamed_branch(table)


@provokes("reference_invalid", "../../secret")
def data_file_outside(table):
    return point_data_file_at(table, (1, "../../secret"))


@provokes("reference_invalid", "does not declare")
def undeclared_base_path(table):
    return point_data_file_at(table, (1, "far.lance"), (7, 3))


@provokes("base_path_unreachable", "hdfs")
def base_path_on_another_cloud(table):
    point_data_file_at(table, (1, "far.lance"), (7, 0))
    with edit_manifest(table) as manifest:
        manifest.set(18, [(4, "hdfs://bucket/far")])
    return "hdfs://bucket/far"


@provokes("data_file_missing", "version 4 of main")
def no_data_file(table):
    return removed(data_file(table))


@provokes("data_file_missing", "version 1 of main")
def no_data_file_for_a_tag(table):
    lance.dataset(table).tags.create("first", 1)
    return removed(data_file(table, 1))


@provokes("data_file_missing", "version 1 of old")
def no_data_file_for_a_branch(table):
    lance.dataset(table).create_branch("old", 1)
    return removed(data_file(table, 1))


@provokes("deletion_file_missing")
def no_deletion_file(table):
    return removed(only(table.glob("_deletions/*")))


@provokes("index_file_missing")
def no_index_file(table):
    return removed(only(table.glob("_indices/*/page_lookup.lance")))


@provokes("index_file_missing", "directory")
def no_directory_for_an_index_that_lists_no_files(table):
    with edit_manifest(table) as manifest:
        manifest.indices = [manifests.replaced(manifests.decode(only(manifest.indices)), 10)]
    return removed(only(table.glob("_indices/*")))


@provokes("old_version_incomplete", "version 1 of main")
def no_data_file_for_an_old_version(table):
    return removed(data_file(table, 1))


@provokes("file_unreadable", "not a regular file")
def data_file_is_a_directory(table):
    path = removed(data_file(table))
    path.mkdir()
    return path


@provokes("file_size_wrong", "bytes, but version 4 of main records")
def short_data_file(table):
    return halved(data_file(table))


@provokes("file_size_wrong", "empty")
def deletion_file_is_a_fifo(table):
    return fifo(only(table.glob("_deletions/*")))


@provokes("deletion_file_unreadable")
def torn_deletion_file(table):
    return halved(only(table.glob("_deletions/*")))


@provokes("deletion_count_wrong", "deletes 3 rows, but the manifest records 1")
def too_many_deletions(table):
    return arrow_deletions(table, [7, 2, 7, 5] * 100)


@provokes("deletion_count_wrong", "offset 10, but its fragment has 10 rows")
def deletion_beyond_the_fragment(table):
    return arrow_deletions(table, [10])


@provokes("deletion_count_wrong", "deletes 2 rows", on="sharded")
def too_many_deletions_in_a_bitmap(table):
    bitmap = struct.pack("<IIHHIHH", 12346, 1, 0, 1, 16, 0, 1)
    return written(only(sstable_path(table, 2).glob("_deletions/*")), bitmap)


@provokes("mem_wal_index_unreadable", on="sharded")
def garbage_in_the_mem_wal_index(table):
    type_url = "/lance.table.MemWalIndexDetails"
    with edit_manifest(table) as manifest:
        manifest.indices = [manifests.index_entry("__lance_mem_wal", type_url, b"\xff")]
    return manifest_path(table)


@provokes("mem_wal_abandoned", on="sharded")
def mem_wal_turned_off(table):
    directory = mem_wal_dir(table)
    lance.dataset(table).drop_index("__lance_mem_wal")
    return directory


@provokes("mem_wal_cut_off", "an older Lance wrote here", on="sharded")
def plain_directory_beside_an_id(table):
    if not has_dir_id(table):
        pytest.skip("this Lance gives a MemWAL no id")
    return shutil.copytree(mem_wal_dir(table), table / "_mem_wal")


@provokes("shards_on_unsharded_table", "has 2 shards", on="sharded")
def second_shard(table):
    lance_flush(table, [(1, "twin", 0.0)], shard="11111111-1111-4111-8111-111111111111")
    return mem_wal_dir(table)


def respell_in_manifest(table, old, new):
    path = manifest_path(table)
    assert len(old) == len(new)
    return written(path, path.read_bytes().replace(old, new))


@provokes("mem_wal_not_writable", "sharding transform 'truncated'", on="sharded")
def unknown_sharding(table):
    return respell_in_manifest(table, b"unsharded", b"truncated")


@provokes("mem_wal_not_writable", "'_shard_id' is reserved", on="sharded")
def reserved_column_name(table):
    lance.dataset(table).add_columns(pa.field("_shard_id", pa.string()))
    return manifest_path(table)


def remake_with_foreign_shard(table, shard, **sharding):
    create_table(removed(table), **sharding)
    lance_flush(table, [(1, "one", 0.0)], shard=shard)
    return mem_wal_dir(table) / shard


@provokes("shard_id_foreign", "matches no bucket", on="sharded")
def bucket_shard_with_a_random_id(table):
    shard = "11111111-1111-4111-8111-111111111111"
    return remake_with_foreign_shard(table, shard, bucket_column="id", num_buckets=4)


@provokes("shard_id_foreign", "matches no value of its rows", on="sharded")
def identity_shard_with_another_hash(table):
    shard = "11111111-1111-5111-8111-111111111111"
    return remake_with_foreign_shard(table, shard, identity_column="name")


@provokes("shard_manifest_missing", on="sharded")
def no_shard_manifests(table):
    return removed(mem_wal_dir(table) / UNSHARDED / "manifest").parent


def latest_shard_manifest(table):
    return shard_manifest_path(table, UNSHARDED, manifest_versions(table, UNSHARDED)[-1])


@provokes("shard_manifest_unreadable", "empty", on="sharded")
def empty_shard_manifest(table):
    return written(latest_shard_manifest(table), b"")


@provokes("shard_manifest_unreachable", "ends at version 0", on="sharded")
def no_hint_and_no_first_manifests(table):
    for version in (1, 2):
        removed(shard_manifest_path(table, UNSHARDED, version))
    return removed(hint_path(table, UNSHARDED))


@provokes("shard_manifest_unreachable", "ends at version 2", on="sharded")
def two_manifests_missing_above_the_hint(table):
    for version in (3, 4):
        removed(shard_manifest_path(table, UNSHARDED, version))
    return written(hint_path(table, UNSHARDED), b'{"version":2}')


@provokes("shard_hint_wrong", "unreadable", on="sharded")
def garbage_in_the_shard_hint(table):
    return written(hint_path(table, UNSHARDED), b'{"version":"x"}')


@provokes("wal_gap", "entries 7 to 8", on="sharded")
def wal_entries_missing(table):
    removed(wal_path(table, UNSHARDED, 8))
    return removed(wal_path(table, UNSHARDED, 7))


@provokes("wal_gap", "entry 10 is", on="sharded")
def end_of_the_wal_missing(table):
    commit_change(table, UNSHARDED, wal_entry_position_last_seen=10)
    return wal_path(table, UNSHARDED, 10)


@provokes("wal_entry_unreadable", on="sharded")
def torn_wal_entry(table):
    return halved(wal_path(table, UNSHARDED, 8))


@provokes("wal_entry_unreadable", "not a regular file", on="sharded")
def wal_entry_is_a_fifo(table):
    return fifo(wal_path(table, UNSHARDED, 8))


def rewrite_wal_entry(table, change):
    path = wal_path(table, UNSHARDED, 8)
    batch = change(pa.ipc.open_stream(path.read_bytes()).read_next_batch())
    with pa.ipc.new_stream(path, batch.schema) as writer:
        writer.write_batch(batch)
    return path


@provokes("wal_entry_unreadable", "writer_epoch", on="sharded")
def wal_entry_without_an_epoch(table):
    return rewrite_wal_entry(table, lambda batch: batch.replace_schema_metadata({}))


@provokes("wal_entry_unreadable", "UTF-8", on="sharded")
def wal_entry_with_invalid_text(table):
    path = wal_path(table, UNSHARDED, 8)
    return written(path, path.read_bytes().replace(b"tail", b"ta\xffl"))


@provokes("wal_entry_unreadable", "score", on="sharded")
def wal_entry_of_another_type(table):
    def change(batch):
        return batch.set_column(2, batch.schema.field(2).with_type(pa.int8()), pa.array([1], "i1"))

    return rewrite_wal_entry(table, change)


def add_wal_metadata(table, **metadata):
    return rewrite_wal_entry(
        table,
        lambda batch: batch.replace_schema_metadata(
            batch.schema.metadata | {key.encode(): value for key, value in metadata.items()}
        ),
    )


@provokes("wal_epoch_ahead", "writer of epoch 99", on="sharded")
def wal_entry_of_a_lost_writer(table):
    return add_wal_metadata(table, writer_epoch="99").parent.parent


@provokes("wal_needs_lance", "blob files", on="sharded")
def wal_entry_tied_to_blobs(table):
    return add_wal_metadata(table, mem_wal_target_generation="4")


@provokes("wal_needs_lance", 'column "bits"', on="sharded")
def column_that_only_lance_writes(table):
    lance.dataset(table).add_columns(pa.field("bits", pa.list_(pa.bool_(), 2)))
    return wal_path(table, UNSHARDED, 7)


@provokes("wal_over_limit", "limit", on="sharded")
def wide_column_added_over_unflushed_rows(table):
    lance.dataset(table).add_columns(pa.field("wide", pa.list_(pa.float32(), 6144)))
    return rewrite_wal_entry(table, lambda batch: batch.take([0] * 90_000))


@provokes("shard_not_writable", "sealed", on="sharded")
def sealed_shard(table):
    commit_change(table, UNSHARDED, status=1)
    return latest_shard_manifest(table)


@provokes("wal_batch_empty", "without rows", on="sharded")
def wal_entry_with_an_empty_batch(table):
    return rewrite_wal_entry(table, lambda batch: batch[:0])


def change_entries(table, change):
    entries = list(read_manifest(table, UNSHARDED).sstables)
    commit_change(table, UNSHARDED, sstables=change(entries) or entries)
    return latest_shard_manifest(table)


@provokes("generation_gap", "from 2 to 2", on="sharded")
def generation_left_out(table):
    change_entries(table, lambda entries: [entries[0], entries[2]])
    return mem_wal_dir(table) / UNSHARDED


@provokes("generation_disorder", on="sharded")
def generations_reversed(table):
    return change_entries(table, lambda entries: entries[::-1])


@provokes("compaction_mark_ahead", "generation 4 is marked", on="sharded")
def mark_above_the_last_generation(table):
    mark_compacted(table, 4)
    return mem_wal_dir(table) / UNSHARDED


@provokes("sstable_hidden", "generations up to 1 ", on="sharded")
def clone_whose_shard_lance_started(table):
    mark_compacted(table, 1)
    source = lance.dataset(table.rename(table.with_name("source")))
    source.shallow_clone(str(table), source.version)
    lance_flush(table, [(7, "hidden", 0.0)])
    return mem_wal_dir(table) / UNSHARDED


@provokes("sstable_missing", on="sharded")
def no_sstable_just_above_the_mark(table):
    mark_compacted(table, 2)
    return removed(sstable_path(table, 3))


@provokes("sstable_unreadable", on="sharded")
def torn_sstable_manifest(table):
    return halved(manifest_path(sstable_path(table, 2)))


@provokes("sstable_unreadable", "'../..'", on="sharded")
def sstable_outside_its_shard(table):
    removed(sstable_path(table, 2))
    return change_entries(table, lambda entries: setattr(entries[1], "path", "../.."))


@provokes("sstable_unreadable", "generation 2 has the path of another", on="sharded")
def two_entries_with_one_path(table):
    removed(sstable_path(table, 2))
    return change_entries(table, lambda entries: setattr(entries[1], "path", entries[0].path))


@provokes("sstable_file_missing", on="sharded")
def no_sstable_manifest(table):
    return removed(manifest_path(sstable_path(table, 2)))


@provokes("sstable_file_missing", on="sharded")
def no_sstable_data(table):
    return removed(only(sstable_path(table, 2).glob("data/*")))


@provokes("pk_index_missing", on="sharded")
def no_key_index(table):
    return removed(sstable_path(table, 2) / "_pk_index/page_lookup.lance")


@provokes("sstable_rows_wrong", "records 4 physical rows, but the SSTable has 3", on="sharded")
def wrong_physical_rows(table):
    change_entries(table, lambda entries: setattr(entries[1], "physical_rows", 4))
    return sstable_path(table, 2)


def unlisted_sstable(table, generation):
    return shutil.copytree(
        sstable_path(table, 1), mem_wal_dir(table) / UNSHARDED / f"0badf00d_gen_{generation}"
    )


@provokes("sstable_orphan", "generation 2", on="sharded")
def flush_that_lost_to_another(table):
    return unlisted_sstable(table, 2)


@provokes("sstable_orphan", "generation 4", on="sharded")
def flush_that_never_ended(table):
    directory = unlisted_sstable(table, 4)
    age(directory, 2 * DAY)
    return directory


@provokes("backup_unfinished", "different times")
def backup_that_was_killed(table):
    return written(table / "_backup" / "version-earlier", b"")
