"""The virtual tables and the writer on every object store, with Lance in the same bucket."""

import itertools
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from datetime import timedelta

import lance
import pyarrow as pa
import pytest
from support.extension import FIXTURES, LIBRARY, ROOT, connect, quote, records, rows, scalar
from support.oracle import UNSHARDED, create_table, lance_flush, lance_ids, lance_writer, to_table
from support.shard_files import mem_wal_dir, read_manifest
from support.storage.paths import copy_tree, file_names
from support.storage.proxy import DROP, complaint, lose_reply
from support.storage.requests import done, sizes
from support.storage.server import BUCKET
from support.writing import flush, insert_ids, open_memtable, refused, unflushed_ids

pytestmark = pytest.mark.buckets

FUNCTIONS = ["sstables", "shards", "wal", "feature_flags", "versions", "tags", "branches"]
FUNCTIONS += ["schema", "fragments", "indexes", "config", "files", "check"]
FILE_TIMES = {"flushed_at", "updated_at", "written_at", "modified_at"}


@pytest.fixture
def unwritten(place):
    return create_table(place / "fresh.lance", base=[(id, "a", 1.0) for id in (1, 2, 3)])


def answers(db, function, uri):
    found = records(db, f"SELECT * FROM lance_{function}(?)", uri)
    return sorted(
        str(
            {name: bool(value) if name in FILE_TIMES else value for name, value in row.items()}
        ).replace(str(uri), "")
        for row in found
    )


@pytest.mark.parametrize("local", sorted(FIXTURES.glob("*.lance")), ids=lambda path: path.stem)
def test_every_table_answers_as_it_does_on_disk(db, emulator, place, local):
    uri = copy_tree(local, place / local.name)
    assert answers(db, "sstables", uri)
    for function in FUNCTIONS:
        assert answers(db, function, uri) == answers(db, function, local), function
    assert rows(db, "SELECT table_uri, readable FROM lance_tables(?)", place) == [(uri, 1)]


def test_history_that_lance_wrote_to_the_bucket(db, unwritten):
    dataset = lance.dataset(unwritten)
    dataset.delete("id = 2")
    dataset.tags.create("kept", 1)
    dataset.create_branch("team/trial")
    expected = [(version["version"],) for version in dataset.versions()]
    assert rows(db, "SELECT version FROM lance_versions(?) ORDER BY 1", unwritten) == expected
    assert rows(db, "SELECT tag, version FROM lance_tags(?)", unwritten) == [("kept", 1)]
    deleted = "SELECT deleted_rows FROM lance_fragments(?, 'branch:team/trial')"
    assert scalar(db, deleted, unwritten) == 1
    assert rows(db, "SELECT * FROM lance_check(?) WHERE severity = 'error'", unwritten) == []


@pytest.mark.parametrize("name", ["a b=c+d", "100%", "a%20b", "a%2520b%23", "é%C3%A9"])
def test_a_uri_means_what_it_means_to_lance(db, place, name):
    table = create_table(f"{place}/{name}.lance")
    lance_flush(table, [(1, "a", 1.0)])
    writer = open_memtable(table)
    insert_ids(writer, 2)
    flush(writer)
    assert lance_ids(table) == [1, 2]
    found = scalar(db, "SELECT table_uri FROM lance_tables(?)", place)
    assert lance_ids(found) == [1, 2]


def test_each_replays_and_fences_the_other(db, table):
    ours = open_memtable(table)
    insert_ids(ours, 1)
    theirs = lance_writer(table)
    theirs.put(to_table(lance.dataset(table).schema, [(2, "b", 2.0)]))
    with refused("fenced"):
        insert_ids(ours, 3)
    ours = open_memtable(table)
    insert_ids(ours, 4)
    assert unflushed_ids(ours) == [1, 2, 4]
    with pytest.raises(Exception, match="(?i)fenced"):
        theirs.close()
    flush(ours)
    assert lance_ids(table) == [1, 2, 4]
    assert rows(db, "SELECT * FROM lance_check(?) WHERE path LIKE '%if-none-match'", table) == []


def test_writers_that_contend_with_lance_lose_no_acknowledged_row(table):
    command = [sys.executable, "-m", "support.busy_writer", table]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    writers = [
        subprocess.Popen([*command, str(first), "15"], env=environment, stdout=subprocess.PIPE)
        for first in (0, 15, 30)
    ]
    schema, acknowledged = lance.dataset(table).schema, set(range(45))
    writers[0].stdout.readline()  # they have begun
    for id in range(100, 200):
        with suppress(OSError, RuntimeError), lance_writer(table) as theirs:  # it may be fenced
            theirs.put(to_table(schema, [(id, "lance", 0.0)]))
            acknowledged.add(id)
        if len(acknowledged) == 45 + 4:
            break
    assert [writer.communicate() and writer.returncode for writer in writers] == [0, 0, 0]
    lance_flush(table)
    assert len(acknowledged) == 45 + 4 and acknowledged <= set(lance_ids(table))
    generations = [entry.generation for entry in read_manifest(table, UNSHARDED).sstables]
    assert generations == list(range(1, len(generations) + 1))


@pytest.mark.parametrize("lands", ["before", "never", "after the next commit"])
@pytest.mark.parametrize("cause", ["interrupted", "access denied"])
def test_a_commit_of_unknown_outcome_leaves_no_gap_or_duplicate(db, table, proxy, cause, lands):
    """The upload is interrupted in flight, or its reply is lost and its owner may not be read."""
    writer = open_memtable(table)
    insert_ids(writer, 1)
    uploads = []

    def rule(request):
        if not request.key.endswith(".arrow"):
            return None
        if not request.uploads:
            return complaint(403, "AccessDenied") if uploads else None
        if lands == "before" and not uploads:
            request.forward()
        uploads.append(request)
        if cause == "interrupted":
            writer.interrupt()
            proxy.stall(request)
        return DROP

    proxy.rule = rule
    with refused(f"may have been written.*{cause}"):
        insert_ids(writer, 2)
    proxy.rule = lambda request: None
    insert_ids(writer, 3)
    if lands == "after the next commit":
        assert uploads[0].forward().status in (409, 412)
    expected = [1, 2, 3] if lands == "before" else [1, 3]
    assert unflushed_ids(writer) == expected
    assert [entry["physical_rows"] for entry in flush(writer)] == [len(expected)]
    entries = rows(db, "SELECT position, row_count FROM lance_wal(?) ORDER BY 1", table)
    assert [position for position, _ in entries] == list(range(1, len(entries) + 1))
    assert sum(count for _, count in entries) == len(expected)
    assert lance_ids(table) == expected


@pytest.mark.parametrize("fault", [lose_reply, DROP, complaint(503, "SlowDown")])
def test_a_fault_in_each_upload_leaves_no_duplicate_gap_or_fence(db, table, proxy, fault):
    seen = set()

    def once_for_each_object(request):
        if request.uploads and request.key not in seen:
            seen.add(request.key)
            return fault(request) if callable(fault) else fault

    proxy.rule = once_for_each_object
    writer = open_memtable(table)
    for id in range(3):
        insert_ids(writer, id)
    assert [entry["physical_rows"] for entry in flush(writer)] == [3]
    entries = rows(db, "SELECT position, row_count FROM lance_wal(?) ORDER BY 1", table)
    assert entries == [(1, 1), (2, 1), (3, 1)]
    assert rows(db, "SELECT manifest_version, writer_epoch FROM lance_shards(?)", table) == [(2, 1)]
    assert lance_ids(table) == [0, 1, 2]


def test_a_store_that_ignores_the_condition_is_refused_before_a_claim(db, table, proxy):
    def answer_as_if_unconditional(request):
        reply = request.forward()
        reply.status = 200 if reply.status in (409, 412) else reply.status
        return reply

    proxy.rule = answer_as_if_unconditional
    with refused("the store ignores (If-None-Match|ifGenerationMatch)"):
        insert_ids(open_memtable(table), 1)
    assert sizes(done(mem_wal_dir(table), "list", "", recursive=True)) == {".if-none-match": 0}
    assert rows(db, "SELECT * FROM lance_shards(?)", table) == []


def test_a_writer_does_not_follow_a_change_of_endpoint(emulator, table, proxy, env):
    writer = open_memtable(table)
    insert_ids(writer, 1)
    env.update(emulator.point_at(emulator.endpoint))
    with refused("endpoint has changed"):
        insert_ids(writer, 2)


@pytest.mark.parametrize("waiting_for", ["a reply", "a retry"])
def test_an_interrupt_ends_the_wait(db, proxy, env, place, waiting_for):
    env.update(LANCE_SQLITE_STORE_TIMEOUT="3600", OBJECT_STORE_CLIENT_MAX_RETRIES="99")
    busy = complaint(503, "SlowDown", retry_after="5")
    proxy.rule = proxy.stall if waiting_for == "a reply" else lambda request: busy
    threading.Timer(0.3, db.interrupt).start()
    with refused("interrupted"):
        rows(db, "SELECT * FROM lance_sstables(?) WHERE on_error = 'skip'", place)
    assert len(proxy.requests) <= 3


def test_a_database_file_holds_no_secret_and_opens_without_the_network(table, proxy, tmp_path):
    path = tmp_path / "saved.db"
    db = open_memtable(table, connect(path))
    db.execute(f"CREATE VIRTUAL TABLE s USING lance_sstables('{table}')")
    db.close()
    assert table.server.secret.encode() not in path.read_bytes()
    proxy.requests.clear()
    db = connect(path)
    for sql in ("SELECT * FROM sqlite_schema", "PRAGMA table_info(t)", "PRAGMA table_info(s)"):
        assert rows(db, sql)
    assert not proxy.requests


def test_roots(db, table, place, proxy, env, tmp_path):
    env["LANCE_SQLITE_ROOTS"] = f"{tmp_path}, {place}/table.lance/"
    outside = [f"{table}2", place, place.parent, table.replace(BUCKET, f"{BUCKET}2")]
    outside += [f"{table}/../other", f"{table}/%2e%2e/other"]
    for uri in [*outside, f"{table}%2F..%2Fother"]:
        cause = "outside LANCE_SQLITE_ROOTS" if uri in outside else "cannot hold '.', '..'"
        with refused(cause):
            rows(db, "SELECT * FROM lance_versions(?)", uri)
        with refused(cause):
            open_memtable(uri)
    assert not proxy.requests
    for spelling in (
        table,
        f"{table[:2].upper()}{table[2:]}/",
        table.replace("table.", "%74able."),
    ):
        insert_ids(open_memtable(spelling), 1)
    env["LANCE_SQLITE_ROOTS"] = "/"
    with refused("outside LANCE_SQLITE_ROOTS"):
        rows(db, "SELECT * FROM lance_versions(?)", table)


def test_a_base_path_obeys_the_roots(db, unwritten, place, proxy, env):
    clone = f"{place}/clone.lance"
    lance.dataset(unwritten).shallow_clone(clone, 1)
    problems = "SELECT message FROM lance_check(?)"
    assert rows(db, problems, clone) == []
    env["LANCE_SQLITE_ROOTS"] = clone
    proxy.requests.clear()
    assert "outside LANCE_SQLITE_ROOTS" in scalar(db, problems, clone)
    assert not any("fresh.lance" in request.target for request in proxy.requests)


def test_the_whole_life_of_a_table(db, place):
    uri = place / "docs.lance"
    scalar(db, "SELECT lance_create(?, 'id INTEGER PRIMARY KEY, body TEXT')", uri)
    db.execute(f"CREATE VIRTUAL TABLE docs USING lance('{uri}')")
    for sql in [
        "INSERT INTO docs VALUES (1, 'a'), (2, 'b'), (3, 'c')",
        "UPDATE docs SET body = 'edited' WHERE id = 1",
        "DELETE FROM docs WHERE id = 2",
    ]:
        db.execute(sql)
        scalar(db, "SELECT lance_flush('docs')")
    scalar(db, "SELECT lance_compact(?, 'catalog=none')", uri)
    assert any("_gen_" in name for name in file_names(uri))
    scalar(db, "SELECT lance_vacuum(?, 'older_than=0s')", uri)
    assert not any("_gen_" in name for name in file_names(uri))
    expected = [{"id": 1, "body": "edited"}, {"id": 3, "body": "c"}]
    assert lance.dataset(uri).to_table().sort_by("id").to_pylist() == expected
    assert scalar(connect(), "SELECT count(*) FROM lance_rows(?)", uri) == 2
    assert rows(db, "SELECT * FROM lance_verify(?)", uri) == []


def test_lance_passes_over_our_marker(db, table):
    (table / "_versions/.if-none-match").write_bytes(b"")
    lance.dataset(table).insert(to_table(lance.dataset(table).schema, [(1, "a", 1.0)]))
    assert [version["version"] for version in lance.dataset(table).versions()] == [1, 2, 3]
    assert lance.dataset(table).cleanup_old_versions(older_than=timedelta(0)).old_versions == 2
    assert rows(db, "SELECT version FROM lance_versions(?)", table) == [(3,)]
    assert rows(db, "SELECT * FROM lance_check(?)", table) == []


def test_a_dashboard_waits_once_for_a_store_that_never_answers(db, proxy, env, place):
    env.update(LANCE_SQLITE_STORE_TIMEOUT="1", OBJECT_STORE_CLIENT_MAX_RETRIES="0")
    proxy.rule = proxy.stall
    uris = json.dumps([f"{place}/{number}.lance" for number in range(20)])
    sql = "SELECT code FROM json_each(?), lance_check(value)"
    assert rows(db, sql, uris) == [("table_unreadable",)] * 20
    assert len(proxy.requests) <= 3


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_libraries_are_loaded_only_for_a_bucket(place):
    script = """if True:
        import sqlite3, sys
        db = sqlite3.connect(":memory:")
        db.enable_load_extension(True)
        db.load_extension(sys.argv[1])
        for uri in sys.argv[2:]:
            db.execute("SELECT * FROM lance_check(?)", [uri]).fetchall()
            print(*{line.split()[-1] for line in open("/proc/self/maps")})
    """
    command = [sys.executable, "-c", script, LIBRARY, FIXTURES / "events.lance", place]
    local, remote = subprocess.check_output(command, text=True).splitlines()
    assert "libcurl" not in local and "libcrypto" not in local
    assert f"{os.environ.get('TEST_LIBCURL', '')}/libcurl" in remote


def test_a_table_that_was_replaced_within_a_second(db, proxy, place, tmp_path):
    def stop_the_clock(request):
        reply = request.forward()
        reply.headers["last-modified"] = "Wed, 04 Mar 2026 10:00:00 GMT"
        return reply

    # The two manifests must have one size, which the nanoseconds of their times can change.
    by_size = {}
    for attempt in itertools.count():
        made = tmp_path / str(attempt)
        lance.write_dataset(pa.table({"id": [attempt]}), made)
        [manifest] = made.glob("_versions/*.manifest")
        if (first := by_size.setdefault(manifest.stat().st_size, made)) != made:
            break
    proxy.rule, table = stop_the_clock, copy_tree(first, place / "t.lance")
    db.execute(f"CREATE VIRTUAL TABLE t USING lance({quote(table)})")
    assert rows(db, "SELECT id FROM t") == [(int(first.name),)]
    copy_tree(made, table)
    assert rows(db, "SELECT id FROM t") == [(attempt,)]
