"""Reading rows through `lance`: scans beside a native SQLite table, look-ups and a cold start."""

import sqlite3
import subprocess
import sys

import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from bench.harness import Timer, case, duckdb_extension
from lance.mem_wal import LsmPointLookupPlanner, LsmScanner
from support.extension import LIBRARY, connect, quote, rows
from support.oracle import key_field, lance_writer
from support.views import open_lance, pending_shards

ROWS, SSTABLES, SSTABLE_ROWS, MIB = 2_000_000, 20, 10_000, 1 << 20
KINDS = ["click", "view", "purchase", "signup", "logout"]
SCHEMA = pa.schema(
    [
        key_field("id", pa.int64()),
        ("name", pa.string()),
        ("score", pa.float64()),
        ("at", pa.timestamp("us")),
        ("kind", pa.string()),
    ]
)


def events(ids, seed):
    noise = np.random.default_rng(seed)
    users = pa.array(noise.integers(0, 10**7, len(ids))).cast(pa.string())
    columns = [
        ids,
        pc.binary_join_element_wise("user", users, "-"),
        noise.random(len(ids)),
        1_772_000_000_000_000 + ids * 1_000_003,
        pa.array(KINDS).take(noise.integers(0, len(KINDS), len(ids))),
    ]
    return pa.record_batch(columns, schema=SCHEMA)


def make_base(table, scale):
    starts = range(0, ROWS * scale, 100_000)
    batches = (events(np.arange(start, start + 100_000), start) for start in starts)
    lance.write_dataset(pa.RecordBatchReader.from_batches(SCHEMA, batches), table)


def make_indexed(table, scale):
    make_base(table, scale)
    lance.dataset(table).create_scalar_index("id", "BTREE")


def make_merged(table, scale):
    """Each SSTable replaces rows from all over the base table."""
    make_indexed(table, scale)
    lance.dataset(table).initialize_mem_wal(unsharded=True, maintained_indexes=[])
    for generation in range(SSTABLES):
        ids = np.random.default_rng(generation).choice(ROWS * scale, SSTABLE_ROWS, replace=False)
        with lance_writer(table) as writer:
            writer.put(pa.Table.from_batches([events(ids, generation)]))


def make_native(path, scale):
    make_base(path.with_name("source"), scale)
    db = open_lance(path.with_name("source"), connect(path), "temp.source")
    db.execute("CREATE TABLE t(id INTEGER PRIMARY KEY, name TEXT, score REAL, at TEXT, kind TEXT)")
    db.execute("INSERT INTO t SELECT * FROM source")
    db.close()


def ours_for(table, sql, check, *parameters, **options):
    """Opening the table is part of the time."""

    def ours(timer):
        db = connect()
        with timer:
            found = rows(open_lance(table, db, **options), sql, *parameters)
        db.close()
        assert check(found)

    return ours


def note_memory(work, ours, pending_key_bytes=0):
    timer = Timer(memory=True)
    ours(timer)
    if timer.peak is not None:
        text = f"{timer.peak / MIB:.1f} MiB of memory, against 64 MB plus the pending keys"
        work.note(text, met=timer.peak < 64_000_000 + pending_key_bytes)


def beside_native(name, title, sql, floor):
    @case(name, title, floor=floor)
    def scan(work):
        answers = set()

        def agrees(found):
            answers.add(tuple(found))
            return len(answers) == 1

        def native(timer):
            db = sqlite3.connect(work.data("rows-native", make_native))
            with timer:
                found = rows(db, sql)
            db.close()
            assert agrees(found)

        ours = ours_for(work.data("rows-base", make_base), sql, agrees)
        note_memory(work, ours)
        return {"ours": ours, "floor": native}


ALL_COLUMNS = "SELECT sum(id), sum(length(name)), max(score), max(at), sum(kind = 'view') FROM t"
beside_native("rows-sum", "Sum one column of 2,000,000 rows", "SELECT sum(score) FROM t", 1.5)
beside_native("rows-aggregate", "Aggregate five columns of them", ALL_COLUMNS, 2)
beside_native(
    "rows-filter",
    "Count those that pass a filter",
    "SELECT count(*) FROM t WHERE kind = 'view' AND score > 0.5",
    2,
)


@case("rows-merged", "Scan all columns, with 20 SSTables pending", faster=20, rounds=1)
def merged_scan(work):
    table = work.data("rows-merged", make_merged)
    count, shards = ROWS * work.scale, pending_shards(table)
    id_sum = count * (count - 1) // 2

    def pylance(timer):
        with timer:
            found = LsmScanner.from_snapshots(lance.dataset(table), shards).to_table()
        assert pc.sum(found["id"]).as_py() == id_sum

    ours = ours_for(table, ALL_COLUMNS, lambda found: found[0][0] == id_sum)
    note_memory(work, ours, SSTABLES * SSTABLE_ROWS * 8)
    return {"ours": ours, "pylance": pylance}


def one_key(table, key):
    def filtered(timer):
        with timer:
            found = lance.dataset(table).to_table(filter=f"id = {key}")
        assert found["id"].to_pylist() == [key]

    sql = "SELECT * FROM t WHERE id = ?"
    ours = ours_for(table, sql, lambda found: [row[0] for row in found] == [key], key)
    return {"ours": ours, "pylance": filtered}


KEY = 1_234_567


@case("rows-key-btree", "Open a table and find one key by its B-tree", faster=2, rounds=21)
def key_with_btree(work):
    return one_key(work.data("rows-indexed", make_indexed), KEY)


@case("rows-key-plain", "The same without an index", faster=1, rounds=21)
def key_without_index(work):
    return one_key(work.data("rows-base", make_base), KEY)


@case("rows-key-merged", "The same with a B-tree and 20 SSTables pending", faster=1, rounds=21)
def key_merged(work):
    """The key is in the base table, so that every SSTable must be asked."""
    table = work.data("rows-merged", make_merged)
    shards = pending_shards(table)
    assert rows(open_lance(table), "SELECT _source FROM t WHERE id = ?", KEY) == [("base",)]

    def planner(timer):
        with timer:
            plan = LsmPointLookupPlanner(lance.dataset(table), shards).plan_lookup(pa.array([KEY]))
            found = plan.to_table()
        assert found["id"].to_pylist() == [KEY]

    def scanner(timer):
        with timer:
            scan = LsmScanner.from_snapshots(lance.dataset(table), shards).filter(f"id = {KEY}")
            found = scan.to_table()
        assert found["id"].to_pylist() == [KEY]

    ours = one_key(table, KEY)["ours"]
    return {"ours": ours, "pylance look-up": planner, "pylance filter": scanner}


@case("rows-first", "The first ten rows, from a new process", faster=30, scale=None)
def first_rows(work):
    table = work.data("rows-base", make_base)

    def process(*command):
        def run(timer):
            with timer:
                done = subprocess.run(command, capture_output=True, text=True, check=True)
            assert done.stdout.count("user-") == 10

        return run

    create = f"CREATE VIRTUAL TABLE t USING lance({quote(table)})"
    pylance = f"import lance; print(lance.dataset({str(table)!r}).head(10).to_pylist())"
    contenders = {
        "ours": process(
            "sqlite3", ":memory:", f".load {quote(LIBRARY)}", create, "SELECT * FROM t LIMIT 10"
        ),
        "pylance": process(sys.executable, "-c", pylance),
    }
    if extension := duckdb_extension():
        script = f"LOAD {quote(extension)}; SELECT * FROM {quote(table)} LIMIT 10"
        connection = "duckdb.connect(config={'autoinstall_known_extensions': False})"
        program = f"import duckdb; print({connection}.execute({script!r}).fetchall())"
        contenders["DuckDB"] = process(sys.executable, "-c", program)
    else:
        work.note("DuckDB did not run: duckdb-extension-lance is not installed")
    return contenders
