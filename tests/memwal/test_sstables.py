"""lance_sstables, and what it shares with lance_shards and lance_wal: finding shards."""

import json
import shutil
import sqlite3
from datetime import datetime, timezone

import lance
import pytest
from support.extension import (
    FIXTURES,
    quote,
    records,
    reference_table,
    reference_table_names,
    rows,
    scalar,
)
from support.oracle import (
    SIMPLE,
    UNSHARDED,
    create_table,
    lance_flush,
    to_table,
    with_compaction_mark,
)
from support.probe import FAIL, connect_probed, store_requests
from support.releases import OLDEST, RUNNING
from support.shard_files import (
    commit_change,
    copy_fixture,
    hint_path,
    invent_shard,
    manifest_path,
    manifest_versions,
    measured_entry,
    mem_wal_dir,
    read_manifest,
    write_manifest,
)
from support.shard_ids import bucket_shard_id

EVENTS = FIXTURES / "events.lance"
BUCKETS = [bucket_shard_id(bucket) for bucket in range(4)]
SIZES = ["in_memory_bytes", "physical_rows", "primary_key_bytes"]
ENTRIES = f"SELECT shard_id, generation, path, {', '.join(SIZES)} FROM lance_sstables"
TABLES = ["lance_sstables", "lance_shards", "lance_wal"]


@pytest.fixture
def events(tmp_path):
    return copy_fixture("events.lance", tmp_path)


@pytest.fixture
def table(place):
    """One shard with one unmeasured SSTable and a WAL tail."""
    return copy_fixture("wal_lance10.lance", place)


def stored_entries(table, shard, version=None):
    return [
        (shard, e.generation, e.path, *(getattr(e, s) if e.HasField(s) else None for s in SIZES))
        for e in read_manifest(table, shard, version).sstables
    ]


def shard_requests(sql, *parameters):
    db = connect_probed()
    with store_requests() as seen:
        rows(db, sql, *parameters)
    return [request for request in seen if "_mem_wal" in request.key]


@pytest.mark.parametrize("name", reference_table_names())
def test_reference_tables(db, name):
    expected = json.loads(reference_table(name).with_suffix(".json").read_text())
    uri = reference_table(name)
    if expected["reader_flags"] & ~0x2FEDBF:
        for function in TABLES:
            with pytest.raises(sqlite3.Error, match="unsupported"):
                rows(db, f"SELECT * FROM {function}(?)", uri)
        return
    shards = expected["shards"]
    assert records(db, f"{ENTRIES}(?)", uri) == [
        {"shard_id": shard["shard_id"], **entry} for shard in shards for entry in shard["sstables"]
    ]
    assert records(
        db,
        """SELECT shard_id, manifest_version, writer_epoch, current_generation,
                  replay_after_wal_entry_position AS replay_after, sstables,
                  (SELECT count(row_count) FROM lance_wal(s.uri) w WHERE w.shard_id = s.shard_id)
                    AS wal_entries
           FROM lance_shards(?) s""",
        uri,
    ) == [{**shard, "sstables": len(shard["sstables"])} for shard in shards]


def test_sizes_are_null_exactly_where_an_old_release_left_them_out(db):
    found = rows(db, f"{ENTRIES}(?)", EVENTS)
    assert found == [entry for shard in sorted(BUCKETS) for entry in stored_entries(EVENTS, shard)]
    assert [row[3:] == (None,) * 3 for row in found] == [row[1] == 1 for row in found]
    assert len(found) == 9


@pytest.mark.any_storage
def test_each_size_is_absent_or_zero_by_itself(db, table):
    entries = [measured_entry(generation) for generation in range(1, 6)]
    for entry, size in zip(entries, SIZES, strict=False):
        del entry[size]
    entries[3].update(dict.fromkeys(SIZES, 0))
    entries[4].update(in_memory_bytes=2**64 - 1, physical_rows=2**63 - 1)
    commit_change(table, UNSHARDED, sstables=entries)
    assert [row[3:] for row in rows(db, f"{ENTRIES}(?)", table)] == [
        (None, 1001, 8008),
        (1000002, None, 8016),
        (1000003, 1003, None),
        (0, 0, 0),
        (str(2**64 - 1), 2**63 - 1, 8040),
    ]


@pytest.mark.any_storage
def test_entries_that_a_later_release_might_write(db, table):
    manifest = read_manifest(table, UNSHARDED)
    manifest.sstables.add(**measured_entry(2)).MergeFromString(b"\x30\x01")  # an unknown field
    manifest.sstables.add(generation=3, path="long" * 50)
    manifest.sstables.add(**measured_entry(4))
    for _ in range(2):
        write_manifest(table, UNSHARDED, manifest)
        assert rows(db, f"{ENTRIES}(?)", table) == stored_entries(table, UNSHARDED)
        del manifest.sstables[1]


def test_lazy_columns_agree_with_lance(db):
    found = records(db, "SELECT * FROM lance_sstables(?)", EVENTS)
    for entry in found:
        directory = mem_wal_dir(EVENTS) / entry["shard_id"] / entry["path"]
        sstable = lance.dataset(directory)
        files = [path for path in directory.rglob("*") if path.is_file()]
        assert entry["disk_bytes"] == sum(path.stat().st_size for path in files)
        assert entry["live_rows"] == sstable.count_rows()
        flushed_at = sstable.versions()[-1]["timestamp"].astimezone(timezone.utc)
        shown = datetime.fromisoformat(entry["flushed_at"].replace("Z", "+00:00"))
        assert abs((shown - flushed_at).total_seconds()) < 1e-5
    assert any(entry["live_rows"] < (entry["physical_rows"] or 0) for entry in found)


def test_manifest_argument(db):
    shard = BUCKETS[0]
    versions = manifest_versions(EVENTS, shard)
    of_shard = f"{ENTRIES}(?, ?) WHERE shard_id = '{shard}'"
    for version in versions:
        assert rows(db, of_shard, EVENTS, version) == stored_entries(EVENTS, shard, version)
    assert rows(db, of_shard, EVENTS, "2") == stored_entries(EVENTS, shard, 2)
    assert rows(db, f"{ENTRIES}(?, 1000)", EVENTS) == []
    assert rows(db, f"{ENTRIES}(?, 'all')", EVENTS) == [
        entry
        for shard in sorted(BUCKETS)
        for version in manifest_versions(EVENTS, shard)
        for entry in stored_entries(EVENTS, shard, version)
    ]


@pytest.mark.parametrize("argument", [0, -1, 1.5, "latest", "", "2 ", "9" * 30])
def test_a_bad_manifest_argument_is_never_skipped(db, argument):
    with pytest.raises(sqlite3.Error, match="manifest is a shard manifest version or 'all', not"):
        rows(db, "SELECT * FROM lance_sstables(?, ?) WHERE on_error = 'skip'", EVENTS, argument)


def test_a_created_table_sees_each_new_flush(db, tmp_path):
    uri = create_table(tmp_path / "t.lance")
    db.execute(f"CREATE VIRTUAL TABLE t USING lance_sstables({quote(uri)})")
    assert rows(db, "SELECT * FROM t") == []
    lance_flush(uri, [(902, "bb", 2), (903, None, 3)], [(902, "bbb", 22)])
    assert rows(db, f"SELECT generation, {', '.join(SIZES)}, live_rows FROM t") == [
        (1, 148 if RUNNING == OLDEST else 156, 3, 24, 2)
    ]


def test_a_compacted_generation_may_be_gone(db, tmp_path):
    uri = create_table(tmp_path / "t.lance", base=[(0, "base", 0)])
    for key in (1, 2, 3):
        lance_flush(uri, [(key, "x", 0)])
    merge = lance.dataset(uri).merge_insert("id").when_not_matched_insert_all()
    with_compaction_mark(merge, uri, 2)
    merge.execute(to_table(SIMPLE, [(1, "x", 0), (2, "x", 0)]))
    [first] = uri.glob("*_mem_wal/*/*_gen_1")
    shutil.rmtree(first)
    assert rows(
        db,
        "SELECT generation, compacted, disk_bytes > 0, live_rows, flushed_at > ''"
        " FROM lance_sstables(?)",
        uri,
    ) == [(1, 1, None, None, None), (2, 1, 1, 1, 1), (3, 0, 1, 1, 1)]
    backlog = "SELECT compacted_generation, sstables, pending_sstables FROM lance_shards(?)"
    assert rows(db, backlog, uri) == [(2, 3, 1)]


@pytest.mark.parametrize("hint", [None, "", "garbage", '{"version":1}', '{"version":99}'])
@pytest.mark.parametrize("delete_old", [False, True])
@pytest.mark.any_storage
def test_the_hint_and_old_manifests_make_no_difference(db, table, hint, delete_old):
    for generation in range(2, 6):
        commit_change(table, UNSHARDED, sstables=[measured_entry(generation)])
    expected = stored_entries(table, UNSHARDED)
    hint_path(table, UNSHARDED).unlink()
    if hint is not None:
        hint_path(table, UNSHARDED).write_text(hint)
    for version in manifest_versions(table, UNSHARDED)[:-1] if delete_old else []:
        manifest_path(table, UNSHARDED, version).unlink()
    assert rows(db, f"{ENTRIES}(?)", table) == expected
    assert expected[0][1] == 5


def test_stray_files_are_never_shards_manifests_or_entries(db, table):
    before = [rows(db, f"SELECT * FROM {function}(?)", table) for function in TABLES]
    root, newer = mem_wal_dir(table), manifest_path(table, UNSHARDED, 9)
    shard, entry = root / UNSHARDED, newer.stem + ".arrow"
    shutil.copytree(shard, root / f"{UNSHARDED}.bak")
    (root / BUCKETS[0] / "manifest").mkdir(parents=True)  # a claim that died early
    newer.mkdir()
    for stray in [
        root / ".DS_Store",
        root / BUCKETS[1],
        newer.with_name(newer.name + ".tmp.0123#1"),
        newer.with_name(newer.name[1:]),
        newer.with_name(".tmpAbCdEf"),
        shard / "wal" / (entry + ".tmp.0123"),
        shard / "wal" / ("2" + entry[1:]),
    ]:
        stray.write_text("x")
    assert [rows(db, f"SELECT * FROM {function}(?)", table) for function in TABLES] == before


def test_a_table_without_mem_wal_has_no_rows_whatever_lies_in_it(db, tmp_path):
    uri = tmp_path / "t.lance"
    lance.write_dataset(to_table(SIMPLE, []), uri)
    invent_shard(uri, UNSHARDED, 1)
    for function in TABLES:
        assert rows(db, f"SELECT * FROM {function}(?)", uri) == []


def test_the_directory_that_lance_15_names(db):
    uri = FIXTURES / "wal_lance15.lance"
    assert not (uri / "_mem_wal").exists()
    found = "SELECT generation, physical_rows, live_rows FROM lance_sstables(?)"
    assert rows(db, found, uri) == [(1, 2, 2)]
    assert rows(db, "SELECT shard_id, unflushed_rows FROM lance_shards(?)", uri) == [(UNSHARDED, 3)]


def test_a_directory_id_cannot_leave_the_table(db, tmp_path):
    uri = copy_fixture("wal_lance15.lance", tmp_path)
    [directory] = uri.glob("_*_mem_wal")
    for manifest in uri.glob("_versions/*.manifest"):
        manifest.write_bytes(
            manifest.read_bytes().replace(directory.name[1:9].encode(), b"/../../x")
        )
    with pytest.raises(sqlite3.Error, match="wal_lance15.lance.*directory id '/../../x'"):
        rows(db, "SELECT * FROM lance_sstables(?)", uri)


@pytest.mark.parametrize("function", TABLES)
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: b"", "is empty"),
        (lambda content: content[:-5], "not a valid ShardManifest"),
        # Padded tags of field 0 and of field 2**29, the second inside an entry.
        (lambda content: content + b"\x80\x00\x01", "not a valid ShardManifest"),
        (lambda content: content + b"B\x06\x80\x80\x80\x80\x10\x01", "not a valid ShardManifest"),
        (lambda content: content[:-20], "no valid shard id"),
        (lambda content: b"\x08\x7f" + content[2:], "says that it is version 127"),
    ],
)
def test_a_damaged_manifest_fails_or_is_skipped(db, events, function, damage, cause):
    broken = BUCKETS[1]
    path = manifest_path(events, broken, manifest_versions(events, broken)[-1])
    path.write_bytes(damage(path.read_bytes()))
    query = f"SELECT DISTINCT shard_id FROM {function}(?)"
    with pytest.raises(sqlite3.Error, match=f"{path}: damaged: .*{cause}"):
        rows(db, query, events)
    others = [(shard,) for shard in sorted(BUCKETS) if shard != broken]
    assert rows(db, f"{query} WHERE on_error = 'skip'", events) == others


@pytest.mark.parametrize("function", TABLES)
def test_a_missing_table_fails_or_is_skipped(db, tmp_path, function):
    with pytest.raises(sqlite3.Error, match="absent.lance"):
        rows(db, f"SELECT * FROM {function}(?)", tmp_path / "absent.lance")
    skipping = f"SELECT * FROM {function}(?) WHERE on_error = 'skip'"
    assert rows(db, skipping, tmp_path / "absent.lance") == []


@pytest.mark.parametrize("function", TABLES)
@pytest.mark.any_storage
def test_no_failed_request_passes_for_absence(table, function):
    db, query = connect_probed(), f"SELECT * FROM {function}(?)"
    with store_requests() as seen:
        rows(db, query, table)
    for failing in set(seen):
        with store_requests({failing: FAIL}.get), pytest.raises(sqlite3.Error):
            rows(db, query, table)


@pytest.mark.any_storage
def test_a_cleanup_between_the_listing_and_the_read(table):
    listed = manifest_path(table, UNSHARDED, manifest_versions(table, UNSHARDED)[-1])

    def commit_and_clean(request):
        if request.key.endswith(listed.name):
            commit_change(table, UNSHARDED, sstables=[measured_entry(7)])
            listed.unlink()

    with store_requests(commit_and_clean):
        assert rows(connect_probed(), "SELECT generation FROM lance_sstables(?)", table) == [(7,)]


def test_a_latest_manifest_that_never_opens_is_an_error(db, table):
    manifest_path(table, UNSHARDED, 9).symlink_to("nowhere")
    with pytest.raises(sqlite3.Error, match="binpb: cannot read"):
        rows(db, "SELECT * FROM lance_sstables(?)", table)


@pytest.mark.parametrize("path", ["../../../outside", "/etc", "..", ".", ""])
@pytest.mark.parametrize("column", ["disk_bytes", "live_rows", "flushed_at"])
def test_an_entry_cannot_lead_outside_its_shard(db, table, path, column):
    commit_change(table, UNSHARDED, sstables=[{"generation": 1, "path": path}])
    with pytest.raises(sqlite3.Error, match="does not stay inside"):
        rows(db, f"SELECT {column} FROM lance_sstables(?)", table)
    skipping = f"SELECT path, {column} FROM lance_sstables(?) WHERE on_error = 'skip'"
    assert rows(db, skipping, table) == [(path, None)]


def test_unselected_columns_cost_nothing():
    seen = shard_requests(f"{ENTRIES}(?)", EVENTS)
    assert [request.operation for request in seen] == ["list"] + ["list", "read"] * 4
    sized = shard_requests("SELECT disk_bytes FROM lance_sstables(?) WHERE generation = 4", EVENTS)
    assert [request.operation for request in sized if "_gen_" in request.key] == ["list"]
    opened = shard_requests("SELECT live_rows, flushed_at FROM lance_sstables(?)", EVENTS)
    assert sum(request.key.endswith(".manifest") for request in opened) == 9
    assert len(shard_requests(f"{ENTRIES}(?) LIMIT 1", EVENTS)) == 3


@pytest.mark.parametrize("function", TABLES)
def test_one_shard_id_reads_one_shard(db, function):
    query = f"SELECT * FROM {function}(?) WHERE shard_id = ?"
    seen = shard_requests(query, EVENTS, BUCKETS[2])
    assert seen and all(BUCKETS[2] in request.key for request in seen)
    everything = rows(db, f"SELECT * FROM {function}(?)", EVENTS)
    assert rows(db, query, EVENTS, BUCKETS[2]) == [r for r in everything if r[0] == BUCKETS[2]]
    for nothing in [UNSHARDED, BUCKETS[2].upper(), "../x", "", 7, None]:
        assert rows(db, query, EVENTS, nothing) == []


@pytest.mark.parametrize(
    "query",
    [
        "SELECT s.status, t.path FROM {shards} s JOIN {sstables} t USING (shard_id)",
        "SELECT s.shard_id, w.size_bytes, w.row_count FROM {shards} s LEFT JOIN {wal} w"
        " ON w.shard_id = s.shard_id AND NOT w.flushed",
        "SELECT a.path, b.live_rows FROM {sstables} a, {sstables} b WHERE a.path < b.path",
        "SELECT t.path, s.unflushed_rows FROM {sstables} t CROSS JOIN {shards} s USING (shard_id)",
        f"SELECT path FROM {{sstables}} WHERE shard_id IN ('{BUCKETS[0]}', 'x', '{BUCKETS[3]}')",
        f"SELECT path FROM {{sstables}} WHERE shard_id = '{BUCKETS[0]}' OR generation = 1",
        f"SELECT path FROM {{sstables}} WHERE shard_id = '{BUCKETS[0].upper()}' COLLATE NOCASE",
    ],
)
def test_joins_give_what_plain_copies_give(db, query):
    live = {name: f"lance_{name}({quote(EVENTS)})" for name in ["shards", "sstables", "wal"]}
    for name, function in live.items():
        db.execute(f"CREATE TABLE {name} AS SELECT * FROM {function}")
    expected = sorted(rows(db, query.format(**{name: name for name in live})), key=repr)
    assert expected and sorted(rows(db, query.format(**live)), key=repr) == expected


@pytest.mark.parametrize("function", TABLES)
def test_an_interrupt_stops_a_scan_that_yields_nothing(table, function):
    for bucket in range(100):
        manifest_path(table, bucket_shard_id(bucket), 1).parent.mkdir(parents=True)
    shutil.rmtree(mem_wal_dir(table) / UNSHARDED)
    db = connect_probed()

    def interrupt_at_a_shard(request):
        if request.key.endswith("/manifest"):
            db.interrupt()

    with (
        store_requests(interrupt_at_a_shard) as seen,
        pytest.raises(sqlite3.Error, match="interrupted"),
    ):
        rows(db, f"SELECT * FROM {function}(?) WHERE on_error = 'skip'", table)
    assert len(seen) < 50


def test_twelve_thousand_pending_sstables(db, table):
    shutil.rmtree(mem_wal_dir(table))
    invent_shard(table, UNSHARDED, 12_000)
    total = sum(measured_entry(generation)["physical_rows"] for generation in range(1, 12_001))
    assert scalar(db, "SELECT sum(physical_rows) FROM lance_sstables(?)", table) == total
    backlog = "SELECT pending_sstables, pending_physical_rows FROM lance_shards(?)"
    assert rows(db, backlog, table) == [(12_000, total)]


def test_a_huge_manifest_is_refused_unread(db, table):
    with manifest_path(table, UNSHARDED, 9).open("wb") as sparse:
        sparse.truncate(1 << 36)
    with pytest.raises(sqlite3.Error, match="binpb: .*over the limit"):
        rows(db, "SELECT * FROM lance_sstables(?)", table)
