"""Writing through a shard. Lance has its Arrow batches ready, and we have a table in memory.

Opening and claiming the shard are timed on both sides, except where a title says "alone".
"""

import os
import random
import shutil
from contextlib import closing

from bench.harness import case, compiled
from bench.writing import (
    COPY_RANGE,
    ROWS,
    check,
    compare_sstables,
    embedding_rows,
    new_table,
    publish_bare,
    simple_rows,
    source_of,
    sstables,
    with_rivals,
)
from support.extension import connect, scalar
from support.oracle import UNSHARDED, lance_writer
from support.shard_files import wal_path
from support.writing import flush, open_lance


def bytes_under(directory):
    return b"".join(path.read_bytes() for path in directory.rglob("*") if path.is_file())


def ingest(work, data, commit_rows, compare=False, **options):
    db = source_of(data)
    db.load_extension(str(compiled("sink")))
    columns = ", ".join(data.column_names)
    starts = range(0, len(data), commit_rows)
    batches = [data.slice(start, commit_rows) for start in starts]
    written = []

    def ours(timer):
        table = new_table(work.scratch(), data.schema)
        with timer:
            open_lance(table, db, **options)
            for start in starts:
                db.execute(COPY_RANGE, (start, start + commit_rows))
            flush(db)
        db.execute("DROP TABLE t")
        check(table, data)
        written.append(table)

    def run_lance(open_writer, timer):
        table = new_table(work.scratch(), data.schema)
        with timer:
            writer = open_writer(table)
            for batch in batches:
                writer.put(batch)
            writer.flush()
        check(table, data)

    def floor(timer):
        """Has SQLite hand over the rows, and publishes the bytes that we last wrote for them."""
        db.execute(f"CREATE VIRTUAL TABLE t USING sink(CREATE TABLE x({columns}))")
        with timer:
            for start in starts:
                db.execute(COPY_RANGE, (start, start + commit_rows))
        db.execute("DROP TABLE t")
        assert scalar(db, "SELECT sink_values()") == len(data) * data.num_columns
        entries = [path.read_bytes() for path in written[-1].glob("*_mem_wal/*/wal/*")]
        publish_bare(work.scratch(), entries, timer, sync=options.get("sync") != "off")
        publish_bare(work.scratch(), list(map(bytes_under, sstables(written[-1]))), timer)

    yield with_rivals(ours, run_lance) | {"floor": floor}
    if compare and work.scale == 1:  # afterwards, so that memory is measured on a fresh heap
        compare_sstables(work, db, data)


@case("ingest", "INSERT ... SELECT 90,000 rows, then flush")
def one_commit(work):
    yield from ingest(work, simple_rows(ROWS * work.scale), ROWS * work.scale, compare=True)


@case("ingest-commits", "The same rows as 90 commits, then flush")
def many_commits(work):
    yield from ingest(work, simple_rows(ROWS * work.scale), 1000)


@case("ingest-commits-unsynced", "The same 90 commits with sync = 'off'")
def many_unsynced_commits(work):
    yield from ingest(work, simple_rows(ROWS * work.scale), 1000, sync="off")


@case("ingest-embeddings", "20,000 rows with 768 floats each, then flush", faster=1.5, rounds=5)
def embeddings(work):
    count = 20_000 * work.scale
    yield from ingest(work, embedding_rows(count), count, compare=True)


@case("ingest-stream", "1,000,000 rows as 100 commits, flushed at the limit", rounds=3)
def stream(work):
    yield from ingest(work, simple_rows(1_000_000 * work.scale), 10_000)


@case("ingest-stream-unsynced", "The same 100 commits with sync = 'off'", rounds=3)
def unsynced_stream(work):
    yield from ingest(work, simple_rows(1_000_000 * work.scale), 10_000, sync="off")


@case("commit", "200 one-row commits alone", floor=1.25)
def one_row_commits(work):
    data = simple_rows(200 * work.scale + 1)
    first, *tuples = [tuple(row.values()) for row in data.to_pylist()]
    first_batch, *batches = [data.slice(start, 1) for start in range(len(data))]
    statement = "INSERT OR REPLACE INTO t VALUES (?, ?, ?)"

    sample = new_table(work.scratch())
    with closing(open_lance(sample)) as db:
        db.execute(statement, first)
    entry = max((p.read_bytes() for p in wal_path(sample, UNSHARDED, 1).parent.iterdir()), key=len)

    def ours(timer):
        table = new_table(work.scratch())
        with closing(open_lance(table)) as db:
            db.execute(statement, first)
            with timer:
                for row in tuples:
                    db.execute(statement, row)
            flush(db)
        check(table, data)

    def run_lance(open_writer, timer):
        table = new_table(work.scratch())
        writer = open_writer(table)
        writer.put(first_batch)
        with timer:
            for batch in batches:
                writer.put(batch)
        writer.flush()
        check(table, data)

    def floor(timer):
        publish_bare(work.scratch(), [entry] * len(tuples), timer)

    return {**with_rivals(ours, run_lance), "floor": floor}


def shuffled_rows(count):
    return simple_rows(count).take(random.Random(1).sample(range(count), count))


def make_unflushed(path, scale):
    """A table whose writer stopped after 1,000 commits of 10 rows."""
    live = new_table(path.with_name("live.lance"))
    limits = {"max_memtable_rows": 20_000 * scale, "max_memtable_batches": 2000 * scale}
    with lance_writer(live, **limits) as writer:
        for batch in shuffled_rows(10_000 * scale).to_batches(10):
            writer.put(batch)
        shutil.copytree(live, path)
    shutil.rmtree(live)


# lancedb opens a shard only to write to it, so it cannot take part.
@case("replay", "Reopen, replay 1,000 WAL entries and flush", faster=2)
def replay(work):
    unflushed = work.data("unflushed", make_unflushed)
    data = shuffled_rows(10_000 * work.scale)

    def settled_copy():
        table = work.scratch(unflushed)
        os.sync()  # or the first sync of the run would pay for the copy
        return table

    def ours(timer):
        table = settled_copy()
        with closing(connect()) as db, timer:
            flush(open_lance(table, db), "all")
        check(table, data)

    def pylance(timer):
        table = settled_copy()
        with timer:
            lance_writer(table).close()
        check(table, data)

    return {"ours": ours, "pylance": pylance}
