"""On an object store the MemWAL tables give the same rows, in few rounds of requests."""

import shutil
import sqlite3

import pytest
from support.extension import rows
from support.oracle import UNSHARDED
from support.probe import connect_probed, probe, store_requests
from support.shard_files import commit_change, copy_fixture, invent_shard, manifest_path, wal_path
from support.shard_ids import bucket_shard_id

SOURCES = [
    "lance_sstables(?)",
    "lance_sstables(?, 'all')",
    "lance_sstables(?, 3)",
    "lance_shards(?)",
    "lance_shards(?, 'all')",
    "lance_wal(?)",
]


@pytest.fixture
def remote():
    probe().probe_pretend_remote(True)
    yield connect_probed()
    probe().probe_pretend_remote(False)


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """The sample's four shards among 296 others, which have up to two entries and no files."""
    table = copy_fixture("events.lance", tmp_path_factory.mktemp("wide"))
    for bucket in range(4, 300):
        invent_shard(table, bucket_shard_id(bucket), bucket % 3)
    return table


def batch_sizes(db, sql, table):
    with store_requests() as seen:
        rows(db, sql, table)
    sizes = []
    for request in seen:
        if "_mem_wal/" in request.key:
            sizes.append(1 if request.starts_batch else sizes.pop() + 1)
    return sizes


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("condition", ["", "WHERE writer_epoch % 2 = 0"])
def test_batches_give_the_same_rows(db, remote, wide, source, condition):
    query = f"SELECT * FROM {source} {condition}"
    assert rows(remote, query, wide) == rows(db, query, wide) != []


@pytest.mark.parametrize(
    ("query", "most_rounds"),
    [
        ("SELECT generation FROM lance_sstables(?)", 4),
        ("SELECT generation FROM lance_sstables(?, 'all')", 4),
        ("SELECT disk_bytes, live_rows FROM lance_sstables(?)", 13),
        ("SELECT * FROM lance_shards(?)", 7),
        ("SELECT * FROM lance_wal(?)", 10),
    ],
)
def test_three_hundred_shards_take_a_few_rounds(remote, wide, query, most_rounds):
    sizes = batch_sizes(remote, query, wide)
    assert sum(sizes) >= 600 and max(sizes) == 256 and len(sizes) <= most_rounds


def test_what_is_read_ahead_fails_only_its_own_row(remote, tmp_path):
    table = copy_fixture("events.lance", tmp_path)
    first, second, third, _ = sorted(bucket_shard_id(bucket) for bucket in range(4))
    commit_change(table, second, sstables=[{"generation": 1, "path": ".."}])
    manifest_path(table, third, 99).touch()
    query = "SELECT shard_id, disk_bytes > 0 FROM lance_sstables(?) WHERE on_error = 'skip'"
    found = rows(remote, query, table)
    assert found[:2] == [(first, 1), (second, None)] and [row[1] for row in found[2:]] == [1, 1]
    with pytest.raises(sqlite3.Error, match=third):
        rows(remote, "SELECT * FROM lance_shards(?)", table)


def test_large_wal_entries_are_not_held_all_at_once(remote, tmp_path):
    table = copy_fixture("wal_lance10.lance", tmp_path)
    shutil.copy(wal_path(table, UNSHARDED, 4), wal_path(table, UNSHARDED, 5))
    with wal_path(table, UNSHARDED, 5).open("ab") as sparse:
        sparse.truncate(1 << 30)
    query = "SELECT row_count FROM lance_wal(?) WHERE position < 5"
    assert batch_sizes(remote, query, table) == [1, 1, 1, 4]
