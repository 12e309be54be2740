"""What an analyst types: conditions, orders and groups, beside pylance and DuckDB's extension."""

import sqlite3
from datetime import datetime

import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from bench.harness import case, duckdb_extension
from lance.dataset import ColumnOrdering
from support.extension import connect, quote, rows
from support.oracle import key_field, lance_writer
from support.views import open_lance

ROWS, USERS, SSTABLES, SSTABLE_ROWS = 2_000_000, 100_000, 20, 10_000
KINDS = {"click": 0.4, "view": 0.4, "purchase": 0.1, "signup": 0.099, "refund": 0.001}
SCHEMA = pa.schema(
    [
        key_field("id", pa.int64()),
        ("ts", pa.timestamp("us")),
        ("user_id", pa.int64()),
        ("kind", pa.string()),
        ("amount", pa.float64()),
        ("note", pa.string()),
    ]
)


def vocabulary():
    letters = np.random.default_rng(0).integers(ord("a"), ord("z") + 1, (600, 8), np.uint8)
    return pa.array(["overdue", *(bytes(w[: 4 + n % 5]).decode() for n, w in enumerate(letters))])


def events(ids, seed):
    noise, words = np.random.default_rng(seed), vocabulary()
    note = [words.take(noise.integers(0, len(words), len(ids))) for _ in range(6)]
    columns = [
        ids,
        1_772_000_000_000_000 + ids * 1_000_003,
        noise.integers(0, USERS, len(ids)),
        pa.array(KINDS).take(noise.choice(len(KINDS), len(ids), p=list(KINDS.values()))),
        noise.random(len(ids)),
        pc.binary_join_element_wise(*note, " "),
    ]
    return pa.record_batch(columns, schema=SCHEMA)


def make_events(table, scale):
    starts = range(0, ROWS * scale, 100_000)
    batches = (events(np.arange(start, start + 100_000), start) for start in starts)
    dataset = lance.write_dataset(pa.RecordBatchReader.from_batches(SCHEMA, batches), table)
    for column in ("id", "user_id"):
        dataset.create_scalar_index(column, "BTREE")


def make_pending(table, scale):
    make_events(table, scale)
    lance.dataset(table).initialize_mem_wal(unsharded=True, maintained_indexes=[])
    for generation in range(SSTABLES):
        ids = np.random.default_rng(generation).choice(ROWS * scale, SSTABLE_ROWS, replace=False)
        with lance_writer(table) as writer:
            writer.put(pa.Table.from_batches([events(ids, generation + 1)]))


def make_native(path, scale):
    make_events(path.with_name("source"), scale)
    db = open_lance(path.with_name("source"), connect(path), "temp.source")
    db.execute(
        "CREATE TABLE t(id INTEGER PRIMARY KEY, ts TEXT, user_id INTEGER, kind TEXT, amount REAL,"
        " note TEXT)"
    )
    db.execute("INSERT INTO t SELECT * FROM source")
    db.close()


class Agreement:
    """Makes contenders, which must all give the same first column."""

    def __init__(self):
        self.answers = set()

    def of(self, run, first_column=lambda found: [row[0] for row in found]):
        run()  # every contender is warm

        def contender(timer):
            with timer:
                found = run()
            self.answers.add(tuple(sorted(first_column(found))))
            assert len(self.answers) == 1 and all(self.answers)

        return contender


def duckdb_on(table, sql):
    import duckdb

    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    db.execute(f"LOAD {quote(duckdb_extension())}; CREATE VIEW t AS FROM {quote(table)}")
    return lambda: db.execute(sql).fetchall()


def beside_lance(name, title, sql, read, faster):
    @case(f"query-{name}", title, faster=faster, rounds=11)
    def query(work):
        table = work.data("queries", make_events)
        db, dataset, agreement = open_lance(table), lance.dataset(table), Agreement()
        contenders = {
            "ours": agreement.of(lambda: rows(db, sql)),
            "pylance": agreement.of(lambda: read(dataset), lambda found: found[0].to_pylist()),
        }
        if duckdb_extension():
            contenders["DuckDB"] = agreement.of(duckdb_on(table, sql))
        else:
            work.note("DuckDB did not run: duckdb-extension-lance is not installed")
        return contenders


def filtered(name, title, condition, faster, for_lance=None):
    def read(dataset):
        return dataset.to_table(filter=for_lance if for_lance is not None else condition)

    beside_lance(name, title, f"SELECT * FROM t WHERE {condition}", read, faster)


HOUR = "ts >= '2026-03-10 09:00:00' AND ts < '2026-03-10 10:00:00'"
LIKE = "note LIKE '%overdue%'"
filtered("double", "0.01% of 2,000,000 rows, by a double", "amount < 0.0001", 2)
filtered("string", "0.1% of them, by a string", "kind = 'refund'", 1.5)
filtered(
    "hour",
    "One hour of them, by a timestamp",
    HOUR,
    2,
    (pc.field("ts") >= datetime(2026, 3, 10, 9)) & (pc.field("ts") < datetime(2026, 3, 10, 10)),
)
filtered("keys", "A range of 100 keys, by a B-tree", "id BETWEEN 1234500 AND 1234599", 2)
filtered("user", "One user, by a B-tree", "user_id = 4242", 2)
beside_lance(
    "max",
    "The maximum of a column",
    "SELECT max(amount) FROM t",
    lambda dataset: [pa.array([pc.max(dataset.to_table(["amount"])[0])])],
    2,
)
beside_lance(
    "newest",
    "The newest ten rows",
    "SELECT * FROM t ORDER BY ts DESC LIMIT 10",
    lambda dataset: dataset.to_table(order_by=[ColumnOrdering("ts", ascending=False)], limit=10),
    5,
)
beside_lance(
    "offset",
    "Ten rows from an OFFSET of 1,500,000",
    "SELECT * FROM t LIMIT 10 OFFSET 1500000",
    lambda dataset: dataset.to_table(limit=10, offset=1_500_000),
    1,
)
beside_lance(
    "like",
    "Count the texts with a word, by LIKE",
    f"SELECT count(*) FROM t WHERE {LIKE}",
    lambda dataset: [pa.array([dataset.count_rows(LIKE)])],
    1,
)


@case("query-groups", "Group by a string, beside a native SQLite table", faster=2.5, rounds=3)
def groups(work):
    sql = "SELECT count(*), sum(amount), kind FROM t GROUP BY kind"
    db, agreement = open_lance(work.data("queries", make_events)), Agreement()
    native = sqlite3.connect(work.data("queries-native", make_native))
    return {
        "ours": agreement.of(lambda: rows(db, sql)),
        "native table": agreement.of(lambda: rows(native, sql)),
    }


@case("query-pending", "0.1% of the rows, with 20 SSTables pending", floor=1, rounds=11)
def pending(work):
    """The floor is twice the query on the base table alone, and a reading of as many rows."""
    table, sql = work.data("queries-pending", make_pending), "SELECT * FROM t WHERE kind = 'refund'"
    db, base = open_lance(table), open_lance(table, view="base")
    read_sstables = f"SELECT * FROM t LIMIT 1 OFFSET {SSTABLES * SSTABLE_ROWS * 9 // 10}"

    def floor(timer):
        with timer:
            assert rows(base, sql) and rows(base, sql) and rows(db, read_sstables)

    return {"ours": Agreement().of(lambda: rows(db, sql)), "floor": floor}
