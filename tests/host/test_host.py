"""The library inside a C program that runs out of memory, runs for long, or has many threads."""

import shutil
import subprocess
import sys

import lance
import pyarrow as pa
import pytest
from support.extension import FIXTURES, LIBRARY, connect, quote, reference_table, rows
from support.history import backup, tag
from support.hosts import run_host, walk
from support.oracle import create_table, key_field, lance_flush, lance_ids
from support.ordinary import make_table
from support.upkeep import compact, create, flushed, with_fragments
from support.vacuuming import DAY, flush_generations, let_time_pass
from support.writing import flush, insert_ids, open_memtable, simple_row

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the hosts replace glibc's malloc")

MODULES = "SELECT name FROM pragma_module_list WHERE name LIKE 'lance%' ORDER BY name"
READ_TABLES = [
    name
    for (name,) in rows(connect(), MODULES)
    if name not in ("lance", "lance_help", "lance_memtable")
]
RICH = pa.schema(
    [
        key_field("id", pa.int64()),
        key_field("part", pa.string()),
        ("at", pa.timestamp("us")),
        ("vector", pa.list_(pa.float32(), 2)),
        ("items", pa.list_(pa.struct([("n", pa.int32()), ("text", pa.string())]))),
    ]
)
CREATE = "CREATE VIRTUAL TABLE t USING lance_memtable('t.lance');"
CREATE_WHOLE = "CREATE VIRTUAL TABLE t USING lance('t.lance');"
INSERT = """INSERT INTO t VALUES
    (1, 'a', '2026-01-02', '[1, 2]', '[{"n": 1, "text": "x"}, null]'),
    (2, printf('%.5000c', 'b'), NULL, NULL, NULL), (1, 'a', NULL, NULL, '[]');"""
FLUSH_AND_COUNT = """SELECT 1 WHERE lance_flush('t', 'all') IS NULL;
    SELECT sum(physical_rows) FROM lance_sstables('t.lance');
    SELECT count(*) FROM lance_check('t.lance') WHERE severity = 'error'"""


@pytest.mark.parametrize("name", sorted({*READ_TABLES} - {"lance_rows", "lance_advice"}))
def test_every_allocation_failure_in_a_read(name):
    uri = "." if name == "lance_tables" else "events.lance"
    walk(FIXTURES, "", f"SELECT * FROM {name}('{uri}') WHERE on_error = 'skip'")


@pytest.fixture
def template(scratch):
    """With one row that an earlier writer left in the WAL."""
    table = create_table(scratch / "template.lance", RICH)
    open_memtable(table).execute("INSERT INTO t(id, part, items) VALUES (0, 'z', '[{\"n\": 5}]')")
    return table


def test_every_allocation_failure_in_reading_the_memtable(scratch, template):
    walk(scratch, "", f"{CREATE} BEGIN; {INSERT} SELECT * FROM t; ROLLBACK", "", template)


@pytest.fixture
def layered(scratch):
    """With rows in the base table, which has a B-tree, in an SSTable and in the WAL."""
    base = [simple_row(id) for id in range(4)]
    table = create_table(scratch / "template.lance", base=base, bucket_column="id", num_buckets=1)
    lance.dataset(table).create_scalar_index("id", "BTREE")
    db = open_memtable(table)
    insert_ids(db, 3, 4)
    flush(db)
    insert_ids(db, 4, 5)
    return table


def test_every_allocation_failure_in_reading_the_merged_view(scratch, layered):
    join = "SELECT name FROM json_each('[0, 1, 2, 3, 4, 9]') CROSS JOIN t ON t.id = value"
    reads = f"{CREATE_WHOLE} SELECT * FROM t; SELECT * FROM t WHERE id IN (1, '3'); {join}"
    walk(scratch, "", reads, "", layered)


@pytest.mark.parametrize("name", ["lance_rows", "lance_advice"])
def test_every_allocation_failure_in_a_read_of_all_layers(scratch, layered, name):
    walk(scratch, "", f"SELECT * FROM {name}('t.lance') WHERE on_error = 'skip'", "", layered)


def test_every_allocation_failure_in_a_join_after_a_rollback(scratch, layered):
    steps = """BEGIN; REPLACE INTO t(id) VALUES (7), (8), (9); SAVEPOINT s;
        UPDATE t SET name = 'n1' WHERE id = 7; SELECT count(*) FROM t; ROLLBACK TO s;
        SELECT a.id, b.id FROM t a CROSS JOIN t b ON a.name = b.name; ROLLBACK"""
    walk(scratch, CREATE_WHOLE, steps, "", layered)


def test_every_allocation_failure_in_changing_rows(scratch, layered):
    changes = """BEGIN; UPDATE t SET id = 10 WHERE id = 1; DELETE FROM t WHERE id IN (3, 5);
        INSERT OR IGNORE INTO t(id) VALUES (4), (20); COMMIT"""
    expected, after_failure = walk(scratch, CREATE_WHOLE, changes, "SELECT sum(id) FROM t", layered)
    assert expected == ["36"]
    assert after_failure == {("15",), ("36",)}


def test_every_allocation_failure_in_a_commit(scratch, template):
    expected, after_failure = walk(scratch, CREATE, INSERT, FLUSH_AND_COUNT, template)
    assert expected == ["4", "0"]
    assert after_failure == {("1", "0"), ("4", "0")}


def test_every_allocation_failure_in_a_flush(scratch, template):
    flush_sql = "SELECT lance_flush('t') ->> '$[0].in_memory_bytes'"
    expected, after_failure = walk(scratch, CREATE + INSERT, flush_sql, FLUSH_AND_COUNT, template)
    assert expected == ["4", "0"]
    assert after_failure == {("4", "0")}


def test_every_allocation_failure_in_a_flush_with_indexes(scratch):
    put = "INSERT INTO t VALUES (1, 'Pears', 0, '[1, 2]'), (2, NULL, 0, NULL), (1, '', 0, '[3, 4]')"
    flush_sql = "SELECT lance_flush('t') ->> '$[0].in_memory_bytes'"
    template = shutil.copytree(reference_table("lance13_indexed"), scratch / "template.lance")
    expected, after_failure = walk(scratch, CREATE + put, flush_sql, FLUSH_AND_COUNT, template)
    assert {tuple(expected)} == after_failure == {("9", "0")}


def test_every_allocation_failure_in_a_vacuum(scratch):
    template = create_table(scratch / "template.lance")
    flush_generations(template, 1)
    compact(template)
    flush_generations(template, 1, first_id=3)
    let_time_pass(template, 2 * DAY)
    vacuum = "SELECT lance_vacuum('t.lance', 'older_than=0s')"
    afterwards = f"""{vacuum} -> 'passed_over'; SELECT count(*) FROM lance_rows('t.lance');
        SELECT count(*) FROM lance_garbage('t.lance') WHERE kind != 'shard_manifest'"""
    expected, after_failure = walk(scratch, "", vacuum, afterwards, template)
    assert {tuple(expected)} == after_failure == {("[]", "6", "2")}


def assert_flat(samples):
    (early_bytes, early_files), (late_bytes, late_files) = samples
    assert int(late_bytes) - int(early_bytes) < 512  # glibc's blocks vary a little in size
    assert late_files == early_files


@pytest.mark.heavy
def test_20_000_queries_leave_memory_and_files_flat(scratch, table):
    lance_flush(table, [(1, "a", 1.0)])
    insert_ids(open_memtable(table), 2)
    names = [name for name in READ_TABLES if name != "lance_advice"]  # which runs most others
    queries = [f"SELECT * FROM {name}({quote(table)})" for name in names] + ["SELECT * FROM t"]
    setup = f"CREATE VIRTUAL TABLE t USING lance_memtable({quote(table)})"
    rounds = -(-20_000 // len(queries))
    assert_flat(run_host("endurance", scratch, setup, ";".join(queries), rounds))


def test_advice_leaves_memory_and_files_flat(scratch, layered):
    assert_flat(
        run_host("endurance", scratch, "", f"SELECT * FROM lance_advice({quote(layered)})", 300)
    )


def test_1000_changes_leave_memory_and_files_flat(scratch):
    create_table(scratch / "t.lance", base=[simple_row(1)])
    work = "BEGIN; UPDATE t SET id = 2; INSERT OR IGNORE INTO t(id) VALUES (2); ROLLBACK"
    assert_flat(run_host("endurance", scratch, CREATE_WHOLE, work, 1000))


def test_1000_flushes_leave_memory_and_files_flat(scratch):
    table = create_table(scratch / "t.lance")
    work = "INSERT INTO t(id) VALUES (random()); SELECT lance_flush('t')"
    assert_flat(run_host("endurance", scratch, CREATE, work, 1000))
    assert rows(connect(), "SELECT sstables FROM lance_shards(?)", table) == [(1000,)]


def test_many_connections_on_many_threads(scratch):
    table = create_table(scratch / "t.lance", identity_column="name")
    shutil.copytree(FIXTURES / "events.lance", scratch / "events.lance")
    queries = [
        f"SELECT * FROM {name}('{uri}')"
        for name in READ_TABLES
        for uri in (["."] if name == "lance_tables" else ["t.lance", "events.lance"])
    ]
    acknowledged = {int(id) for (id,) in run_host("threads", scratch, table, ";".join(queries))}
    assert len(acknowledged) == 8 * 18
    flush(open_memtable(table), "all")
    assert acknowledged == set(lance_ids(table))


def test_loading_twice_keeps_claims_and_pending_rows(table):
    db = open_memtable(table)
    insert_ids(db, 1)
    db.execute("BEGIN")
    insert_ids(db, 2)
    db.load_extension(str(LIBRARY))
    insert_ids(db, 3)
    db.execute("COMMIT")
    assert [entry["physical_rows"] for entry in flush(db)] == [3]


def test_closing_with_unflushed_and_uncommitted_rows(scratch):
    table = create_table(scratch / "t.lance")
    setup = CREATE + "INSERT INTO t(id) VALUES (1); BEGIN"
    run_host("endurance", scratch, setup, "INSERT INTO t(id) VALUES (2)", 1)
    lance_flush(table)
    assert lance_ids(table) == [1]


def test_an_older_sqlite_gets_a_clear_message(tmp_path):
    [words] = run_host("old_sqlite", tmp_path)
    assert " ".join(words) == "1 sqlite-lance needs SQLite 3.40 or later; this is 3.39.4"


def test_the_library_exports_its_entry_point_alone_and_links_no_sqlite_or_curl():
    def output(*command):
        return subprocess.check_output([*command, f"{LIBRARY}.so"], text=True)

    exported = output("nm", "--dynamic", "--defined-only", "--format=just-symbols")
    assert exported.split() == ["sqlite3_lance_init"]
    needed = [line for line in output("readelf", "--dynamic").splitlines() if "NEEDED" in line]
    assert any("libprotobuf-c" in line for line in needed)
    assert not [line for line in needed if "sqlite" in line or "curl" in line]


@pytest.fixture
def one_thread(monkeypatch):
    """The host's allocator counts without a lock."""
    monkeypatch.setenv("LANCE_SQLITE_THREADS", "1")


def test_every_allocation_failure_in_creating_a_table(scratch, one_thread):
    (scratch / "empty").mkdir()
    make = "SELECT lance_create('t.lance', 'a TEXT, \"b\" INT[], PRIMARY KEY (a)', 'buckets=2')"
    count = "SELECT count(*) FROM lance_schema('t.lance') WHERE on_error = 'skip'"
    expected, after_failure = walk(scratch, "", make, count, scratch / "empty")
    assert expected == ["3"] and after_failure <= {("0",), ("3",)}


def test_every_allocation_failure_in_setting_a_key(scratch, one_thread):
    schema = pa.schema([pa.field("id", pa.int64(), nullable=False)])
    lance.write_dataset(pa.table([[1, 2]], schema), scratch / "template.lance")
    enable = "SELECT lance_enable_mem_wal('t.lance', 'key=id')"
    count = "SELECT count(*) FROM lance_rows('t.lance')"
    expected, after_failure = walk(scratch, "", enable, count, scratch / "template.lance")
    assert {tuple(expected)} == after_failure == {("2",)}


def test_every_allocation_failure_in_a_compaction(scratch, one_thread):
    template = scratch / "template.lance"
    with_fragments(template, range(3), enable_stable_row_ids=True, maintained_indexes=[])
    for id in (1, 2):
        flushed(template, (id, "new", 10), shard=f"{id:08}-0000-4000-8000-000000000000")
    total = "SELECT sum(row ->> 'score') FROM lance_rows('t.lance')"
    expected, after_failure = walk(scratch, "", "SELECT lance_compact('t.lance')", total, template)
    assert {tuple(expected)} == after_failure == {("20.0",)}


def test_every_allocation_failure_in_a_commit_without_mem_wal(scratch, one_thread):
    template = make_table(scratch, count=3, name="template", enable_stable_row_ids=True)
    create = "CREATE VIRTUAL TABLE t USING lance('t.lance', max_memtable_rows = 2)"
    work = """BEGIN; INSERT OR REPLACE INTO t VALUES (9, 'a', 10), (1, 'b', 10), (8, 'c', 10);
              UPDATE t SET score = 20 WHERE id = 9; DELETE FROM t WHERE id = 2; COMMIT"""
    total = "SELECT sum(row ->> 'score') FROM lance_rows('t.lance')"
    expected, after_failure = walk(scratch, create, work, total, template)
    assert expected == ["40.0"] and {("1.5",)} <= after_failure <= {("1.5",), ("40.0",)}


def test_every_allocation_failure_in_an_import(scratch, one_thread):
    template = create(scratch / "template.lance", mem_wal="false")
    lines = (f"{id},one of a few names: {id % 3}" for id in range(200))
    (scratch / "rows.csv").write_text("\n".join(["id,name", *lines]))
    work = "SELECT lance_import('t.lance', 'rows.csv')"
    count = "SELECT count(DISTINCT row) FROM lance_rows('t.lance')"
    expected, after_failure = walk(scratch, "", work, count, template)
    assert expected == ["200"] and {("0",)} <= after_failure <= {("0",), ("200",)}


def test_every_allocation_failure_in_an_index_build_and_in_advice(scratch, one_thread):
    template = scratch / "template.lance"
    lance.write_dataset(pa.table({"s": ["b", None, "a"]}), template, enable_stable_row_ids=True)
    work = """SELECT lance_create_index('t.lance', 's', 'max_bytes=1');
              SELECT statement FROM lance_advice('t.lance', '0s')"""
    count = "SELECT count(*) FROM lance_rows('t.lance')"
    expected, after_failure = walk(scratch, "", work, count, template)
    assert {tuple(expected)} == after_failure == {("3",)}


@pytest.mark.parametrize(
    "work",
    [
        "lance_restore('t.lance', 1)",
        "lance_disable_mem_wal('t.lance') -> 'sstables'",
        "lance_backup('template.lance', 't.lance') -> 'version'",
    ],
    ids=["restore", "disable", "backup"],
)
def test_every_allocation_failure_in_undoing_and_backing_up(scratch, one_thread, work):
    template = create(scratch / "template.lance", "id INTEGER PRIMARY KEY")
    open_memtable(template).execute("INSERT INTO t VALUES (1)")
    if "backup" in work:
        tag(template, "first")
        backup(template, scratch / "earlier.lance")
    if "disable" not in work:
        flushed(template, (2,))
        compact(template)
    start = scratch / "earlier.lance" if "backup" in work else template
    first = "SELECT count(*) FROM lance_rows('t.lance') WHERE row ->> 'id' = 1"
    expected, after_failure = walk(scratch, "", f"SELECT {work}", first, start)
    assert {tuple(expected)} == after_failure == {("1",)}
