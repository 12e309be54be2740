"""The columns of lance_shards and lance_wal. test_sstables.py covers how shards are found."""

import os
import sqlite3
import struct

import lancedb
import pyarrow as pa
import pytest
from support.extension import FIXTURES, records, rows, scalar
from support.oracle import UNSHARDED, create_table, key_field, lance_flush, to_table
from support.probe import connect_probed, store_requests
from support.shard_files import (
    commit_change,
    copy_fixture,
    invent_shard,
    manifest_path,
    manifest_versions,
    measured_entry,
    number_of,
    read_manifest,
    wal_path,
)
from support.shard_ids import bucket_shard_id

EVENTS = FIXTURES / "events.lance"
BUCKETS = [bucket_shard_id(bucket) for bucket in range(4)]
BACKLOG = """SELECT pending_sstables, pending_unmeasured, pending_in_memory_bytes,
                    pending_physical_rows, pending_primary_key_bytes FROM lance_shards(?)"""
TAIL = "SELECT wal_tail_position, unflushed_rows FROM lance_shards(?)"


@pytest.fixture
def table(place):
    """WAL entry 1 is flushed, 2 is a fence, and 3 and 4 hold three unflushed rows."""
    return copy_fixture("wal_lance10.lance", place)


def wal_requests(sql, *parameters):
    with store_requests() as seen:
        rows(connect_probed(), sql, *parameters)
    return [request.operation for request in seen if "/wal" in request.key]


def test_every_manifest_version_is_shown_as_stored(db):
    stored = [
        (shard, read_manifest(EVENTS, shard, version))
        for shard in sorted(BUCKETS)
        for version in manifest_versions(EVENTS, shard)
    ]
    assert rows(
        db,
        """SELECT shard_id, manifest_version, writer_epoch, current_generation, sstables,
                  replay_after_wal_entry_position, wal_entry_position_last_seen
           FROM lance_shards(?, 'all')""",
        EVENTS,
    ) == [
        (shard, m.version, m.writer_epoch, m.current_generation, len(m.sstables))
        + (m.replay_after_wal_entry_position, m.wal_entry_position_last_seen)
        for shard, m in stored
    ]


def test_the_backlog_of_the_sample(db):
    newer = read_manifest(EVENTS, BUCKETS[0]).sstables[1:]
    second = read_manifest(EVENTS, BUCKETS[1]).sstables[1:]

    def sums(entries):
        sizes = [(e.in_memory_bytes, e.physical_rows, e.primary_key_bytes) for e in entries]
        return tuple(map(sum, zip(*sizes, strict=True)))

    assert rows(db, f"{BACKLOG} ORDER BY shard_value", EVENTS) == [
        (4, 1, *sums(newer)),
        (1, 0, *sums(second)),
        (0, 0, 0, 0, 0),
        (1, 1, None, None, None),
    ]
    marks = "SELECT shard_id, shard_value, compacted_generation FROM lance_shards(?) ORDER BY 2"
    assert rows(db, marks, EVENTS) == list(zip(BUCKETS, range(4), [None, 1, 2, None], strict=True))


def test_entries_without_a_key_are_measured_all_the_same(db, table):
    entry = {"generation": 1, "in_memory_bytes": 90, "physical_rows": 2}
    commit_change(table, UNSHARDED, sstables=[entry])
    assert rows(db, BACKLOG, table) == [(1, 0, 90, 2, None)]


@pytest.mark.any_storage
def test_a_sum_never_wraps(db, table):
    entries = [{**measured_entry(g), "in_memory_bytes": 2**63} for g in (1, 2)]
    commit_change(table, UNSHARDED, sstables=entries)
    with pytest.raises(sqlite3.Error, match="binpb: .*overflow"):
        rows(db, BACKLOG, table)


def test_status_spec_and_time(db, table):
    commit_change(table, UNSHARDED, status=1, shard_spec_id=3)
    commit_change(table, UNSHARDED, status=7)
    latest = manifest_versions(table, UNSHARDED)[-1]
    os.utime(manifest_path(table, UNSHARDED, latest), (0, 86400.5))
    found = rows(db, "SELECT status, shard_spec_id FROM lance_shards(?, 'all')", table)
    assert found[-3:] == [("active", 0), ("sealed", 3), ("unknown:7", 3)]
    assert (
        scalar(db, "SELECT updated_at FROM lance_shards(?)", table) == "1970-01-02T00:00:00.500000Z"
    )


def test_a_shard_value_that_cannot_be_derived_is_null(db, table, tmp_path):
    invent_shard(table, BUCKETS[0], 0)
    values = "SELECT shard_id, shard_value FROM lance_shards(?)"
    assert rows(db, values, table) == [(BUCKETS[0], None), (UNSHARDED, 0)]
    events = copy_fixture("events.lance", tmp_path)
    invent_shard(events, bucket_shard_id(4), 0)
    assert dict(rows(db, values, events))[bucket_shard_id(4)] is None


IDENTITIES = [
    (pa.string(), "é", "é".encode()),
    (pa.int16(), -2, struct.pack("<h", -2)),
    (pa.uint32(), 2**32 - 1, b"\xff" * 4),
    (pa.bool_(), True, b"\1"),
]


@pytest.mark.parametrize(("type", "value", "stored"), IDENTITIES)
def test_identity_values(db, tmp_path, type, value, stored):
    schema = pa.schema([key_field("id", pa.int64()), ("tenant", type)])
    uri = create_table(tmp_path / "t.lance", schema, identity_column="tenant")
    routed = lancedb.connect(tmp_path).open_table("t").merge_insert("id")
    routed.when_matched_update_all().when_not_matched_insert_all().execute(
        to_table(schema, [(1, value)])
    )
    values = "SELECT shard_value FROM lance_shards(?) WHERE shard_id {} ?"
    assert scalar(db, values.format("<>"), uri, UNSHARDED) == value

    lance_flush(uri, [(2, value)])  # into a shard whose id does not come from the value
    assert scalar(db, values.format("="), uri, UNSHARDED) is None
    commit_change(uri, UNSHARDED, shard_field_entries=[{"field_id": "bucket", "value": stored}])
    assert scalar(db, values.format("="), uri, UNSHARDED) == value


@pytest.mark.parametrize("name", ["events", "wal_lance8", "wal_lance10"])
def test_wal_entries_agree_with_pyarrow(db, name):
    uri, expected = FIXTURES / f"{name}.lance", []
    for path in uri.glob("*_mem_wal/*/wal/*.arrow"):
        shard, position = path.parent.parent.name, number_of(path.name)
        entry = pa.ipc.open_stream(path.read_bytes()).read_all()
        flushed = position <= read_manifest(uri, shard).replay_after_wal_entry_position
        epoch, fence = (entry.schema.metadata.get(k) for k in (b"writer_epoch", b"fence_sentinel"))
        size = path.stat().st_size
        expected.append((shard, position, flushed, size, int(epoch), bool(fence), entry.num_rows))
    columns = "shard_id, position, flushed, size_bytes, writer_epoch, fence, row_count"
    assert rows(db, f"SELECT {columns} FROM lance_wal(?)", uri) == sorted(expected)
    assert {row[5] for row in expected} == {row[2] for row in expected} == {False, True}


def test_written_at_is_the_time_of_the_file(db, table):
    os.utime(wal_path(table, UNSHARDED, 3), (0, 60))
    written = "SELECT written_at FROM lance_wal(?) WHERE position = 3"
    assert scalar(db, written, table) == "1970-01-01T00:01:00.000000Z"


@pytest.mark.any_storage
def test_the_tail_until_lance_replays_it(db, table):
    assert rows(db, TAIL, table) == [(4, 3)]
    lance_flush(table)
    assert rows(db, TAIL, table) == [(5, 0)]
    history = "SELECT DISTINCT replay_after_wal_entry_position, unflushed_rows"
    assert rows(db, f"{history} FROM lance_shards(?, 'all')", table)[:2] == [(0, 5), (1, 3)]


def test_the_tail_without_a_wal_or_beyond_a_gap(db, table):
    wal_path(table, UNSHARDED, 3).unlink()
    assert rows(db, TAIL, table) == [(4, 1)]
    for position in (1, 2, 4):
        wal_path(table, UNSHARDED, position).unlink()
    assert rows(db, TAIL, table) == [(None, 0)]


@pytest.mark.any_storage
def test_an_unreadable_entry_fails_only_the_columns_that_need_it(db, table):
    path = wal_path(table, UNSHARDED, 3)
    path.write_bytes(path.read_bytes()[:-40])
    assert scalar(db, "SELECT count(size_bytes) FROM lance_wal(?)", table) == 4
    for query in [TAIL, "SELECT row_count FROM lance_wal(?)"]:
        with pytest.raises(sqlite3.Error, match=path.name):
            rows(db, query, table)
    assert rows(db, f"{TAIL} WHERE on_error = 'skip'", table) == [(4, None)]
    skipping = "SELECT row_count FROM lance_wal(?) WHERE on_error = 'skip'"
    assert rows(db, skipping, table) == [(2,), (0,), (None,), (1,)]


def test_an_entry_cleaned_up_during_the_scan_has_nulls(table):
    first = wal_path(table, UNSHARDED, 1)

    def clean_up(request):
        if request.key.endswith(first.name):
            first.unlink()

    with store_requests(clean_up):
        entry = records(connect_probed(), "SELECT * FROM lance_wal(?)", table)[0]
    assert [entry[c] for c in ("position", "writer_epoch", "fence", "row_count")] == [1] + [
        None
    ] * 3


def test_the_wal_is_read_only_as_far_as_the_query_needs():
    uri = FIXTURES / "wal_lance10.lance"
    assert wal_requests(BACKLOG, uri) == []
    assert wal_requests("SELECT shard_value FROM lance_shards(?)", EVENTS) == []
    assert wal_requests("SELECT wal_tail_position FROM lance_shards(?)", uri) == ["list"]
    assert wal_requests(TAIL, uri) == ["list"] + ["read"] * 3
    assert wal_requests("SELECT * FROM lance_shards(?, 'all')", uri) == ["list"] + ["read"] * 4
    assert wal_requests("SELECT size_bytes, written_at FROM lance_wal(?)", uri) == ["list"]
    assert wal_requests("SELECT * FROM lance_wal(?) WHERE position = 3", uri) == ["list", "read"]
