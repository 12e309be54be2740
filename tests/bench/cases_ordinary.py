"""Commits to a table without MemWAL."""

from contextlib import closing

import lance
import numpy
from bench.harness import Timer, case
from bench.writing import publish_bare, simple_rows
from support.oracle import to_table
from support.ordinary import KEYLESS
from support.writing import open_lance, simple_row

COMMITS = 1000
ROWS = 2_000_000
DELETED = 100
LOADED = 20_000_000
MOST_LOAD_BYTES = 256 << 20


def empty_table(work):
    table = work.scratch()
    lance.write_dataset(KEYLESS.empty_table(), table)
    return table


@case("plain-commits", "Ordinary table: 1,000 one-row commits", faster=2, scale=None, rounds=3)
def commits(work):
    rows, written = [simple_row(id) for id in range(COMMITS)], []

    def check(table):
        dataset = lance.dataset(table)
        assert dataset.version == COMMITS + 1 and dataset.to_table() == to_table(KEYLESS, rows)

    def ours(timer):
        table = empty_table(work)
        with closing(open_lance(table)) as db, timer:
            for row in rows:
                db.execute("INSERT INTO t VALUES (?, ?, ?)", row)
        check(table)
        written.append(table)

    def pylance(timer):
        table = empty_table(work)
        dataset, batches = lance.dataset(table), [to_table(KEYLESS, [row]) for row in rows]
        with timer:
            for batch in batches:
                dataset.insert(batch)
        check(table)

    def floor(timer):
        """Only makes the same files durable: the data, the transaction and the manifest of each."""
        files = [path.read_bytes() for path in written[-1].glob("*/*") if path.suffix != ".json"]
        publish_bare(work.scratch(), files, timer)

    return {"ours": ours, "pylance": pylance, "floor": floor}


def make_rows(path, scale):
    lance.write_dataset(simple_rows(ROWS * scale).cast(KEYLESS), path)


@case("plain-delete", "Ordinary table: delete 100 scattered rows of 2,000,000", faster=2)
def deletion(work):
    template, count = work.data("ordinary", make_rows), ROWS * work.scale
    ids = numpy.random.default_rng(1).choice(count, DELETED, replace=False)
    condition = f"id IN ({', '.join(map(str, ids))})"

    def check(table):
        dataset = lance.dataset(table)
        assert (dataset.count_rows(), dataset.count_rows(condition)) == (count - DELETED, 0)

    def ours(timer):
        table = work.scratch(template)
        with closing(open_lance(table)) as db, timer:
            db.execute(f"DELETE FROM t WHERE {condition}")
        check(table)

    def pylance(timer):
        table = work.scratch(template)
        dataset = lance.dataset(table)
        with timer:
            dataset.delete(condition)
        check(table)

    return {"ours": ours, "pylance": pylance}


@case("plain-load", "Ordinary table: INSERT … SELECT of 20,000,000 rows", scale=None, rounds=1)
def load(work):
    def ours(timer):
        table, meter = empty_table(work), Timer(memory=True)
        with closing(open_lance(table)) as db, meter, timer:
            db.execute(f"""
                WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {LOADED})
                INSERT INTO t SELECT i, 'name-' || i, i / 2.0 FROM n""")
        assert lance.dataset(table).count_rows() == LOADED
        work.note(
            f"The load takes at most {MOST_LOAD_BYTES >> 20} MiB", meter.peak < MOST_LOAD_BYTES
        )

    return {"ours": ours}
